"""The answer to a new request. Nothing here changes anything, so a dry run is the same code."""

from typing import NamedTuple

from apps.kernel.admission import Verdict
from apps.kernel.book import Book
from apps.kernel.holds import Hold
from apps.kernel.meters.gate import Gate
from apps.kernel.meters.meter import Meter
from apps.kernel.scheduler.estimate import Estimate, estimate
from apps.kernel.scheduler.fit import blocker_of, refusal_of
from apps.kernel.scheduler.order import place_of
from apps.kernel.scheduler.overflow import displaced_by, full_gates
from apps.kernel.selection import complete_hold, cost_refusal
from apps.kernel.ticket import Ticket
from apps.kernel.values import SECOND_MS

_RETRY_WHEN_UNKNOWN_MS = SECOND_MS
_STALE_PACE_MS = 10 * SECOND_MS


class Grant(NamedTuple):
    hold: Hold
    omitted: tuple[str, ...]


class Wait(NamedTuple):
    verdict: Verdict
    estimate: Estimate
    displaced: tuple[tuple[Ticket, Gate], ...]


def decide(book: Book, ticket: Ticket) -> Grant | Wait | Verdict:
    admission, needs, now = ticket.admission, ticket.hold.binding, book.now
    if verdict := cost_refusal(book, ticket, ticket.hold):
        return verdict
    if admission.ancestors and (verdict := book.families.overgrowth(admission)):
        return verdict
    blocker = blocker_of(ticket, needs, now)
    if blocker is None:
        if admission.deadline and now + _time_needed_ms(ticket, now) >= admission.deadline:
            return Verdict("REJECTED", "DEADLINE_EXCEEDED")
        return Grant(*complete_hold(book, ticket))
    if verdict := refusal_of(needs, now):
        return verdict
    if admission.ancestors and (gauge := book.families.deadlocked_at(ticket)):
        return Verdict("REJECTED", "RESERVATION_FAILED", gauge.limit.name)
    return _wait_or_refuse(ticket, blocker, now)


def waiting_verdict(blocker: Meter, expected: Estimate, now: int) -> Verdict:
    """A shut gate or a held quota explains a wait best; otherwise, the limit that will take longest."""
    return (expected.meter if expected.meter and blocker.can_be_fenced else blocker).delay(now)


def deferral(verdict: Verdict, expected: Estimate, now: int) -> Verdict:
    retry_at = expected.start_at or max(expected.not_before, now + _RETRY_WHEN_UNKNOWN_MS)
    return Verdict("DEFERRED", verdict.reason, verdict.limit, max(retry_at, now + 1))


def finish_at(ticket: Ticket, start_at: int, duration_ms: float) -> int:
    calendar = ticket.demand.terms.calendar
    return calendar.after(start_at, int(duration_ms)) if calendar else start_at + int(duration_ms)


def _wait_or_refuse(ticket: Ticket, blocker: Meter, now: int) -> Wait | Verdict:
    admission = ticket.admission
    expected = estimate(ticket, place_of(ticket, now), now)
    verdict = waiting_verdict(blocker, expected, now)
    if admission.deadline and finish_at(ticket, expected.not_before, ticket.duration.with_margin_ms()) >= (
        admission.deadline
    ):
        return Verdict("REJECTED", "DEADLINE_EXCEEDED", verdict.limit)
    if expected.not_before > admission.expires_at or admission.expires_at <= now:
        return deferral(verdict, expected, now)
    displaced = []
    for gate in full_gates(ticket):
        other = displaced_by(ticket, gate)
        if other is None:
            full = Verdict("REJECTED", "QUEUE_FULL", gate.limit.name)
            return (
                full if gate.rules.spec.queue.overflow_strategy == "REJECT" else deferral(full, expected, now)
            )
        displaced.append((other, gate))
    return Wait(verdict, expected, tuple(displaced))


def _time_needed_ms(ticket: Ticket, now: int) -> int:
    """A learned duration that refused everything would never be corrected, so a stale one gives way."""
    duration = ticket.duration
    if now - duration.own.seen_at > max(_STALE_PACE_MS, 5 * duration.own.mean_ms):
        return duration.declared_with_margin_ms()
    return duration.with_margin_ms()

"""One pass of the alert rules. It reads only what has changed since the last pass."""

from collections.abc import Iterable
from functools import partial
from time import monotonic
from typing import NamedTuple
from uuid import UUID

from django.db import connection, transaction

from apps.admission import live
from apps.admission.models import TURNS_AN_ERA, Cell
from apps.attention import feed, items
from apps.attention.causes import (
    announced,
    counters,
    governance,
    plans,
    receivers,
    refusals,
    resources,
    unknown_outcomes,
)
from apps.attention.delivery import routing
from apps.attention.findings import Finding
from apps.attention.models import Entry, Item, Progress
from apps.configuration import published
from apps.kernel.alert_schema import Alerts
from apps.kernel.book import Book

_KEYS_A_LOOK = 2000
"""A look holds up the runner's loop."""
_EVENTS_A_STEP = 1000
_RECORDS_A_SWEEP = 200_000
_RESTATE_SECONDS = 300
"""How often every finding is stated afresh, in case a sweep in another process left an item behind."""

_PULSE = f"""
    SELECT head.epoch, head.turn, head.number, revision.number,
        (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
        EXISTS (SELECT FROM attention_entry WHERE position IS NULL)
            OR (SELECT min(position) < max(position) FROM attention_progress WHERE name <> 'items'),
        EXISTS (SELECT FROM attention_item WHERE is_live),
        EXISTS (
            SELECT FROM attention_receiver AS receiver
            WHERE is_active AND not_before <= now() AND EXISTS (
                SELECT FROM attention_delivery
                WHERE receiver_id = receiver.id AND status = 'PENDING' AND due_at <= now()
            )
        ),
        array(
            SELECT id FROM attention_receiver WHERE is_active AND failures >= {receivers.FAILURES} ORDER BY id
        )
    FROM admission_head AS head, audit_revision AS revision
"""
_NOTABLE_RECORDS = """
    SELECT tenant, CASE WHEN reason = ANY(%(reasons)s) THEN reason END, count(*), max(at),
        max(admission_id::text)
    FROM admission_record
    WHERE number > %(after)s AND number <= %(through)s
        AND (reason = ANY(%(reasons)s) OR state = ANY(%(states)s) OR action = 'reconcile')
    GROUP BY 1, 2
"""


class _Pulse(NamedTuple):
    epoch: UUID
    turn: int
    record: int
    revision: int
    now: int
    has_events: bool
    has_items: bool
    has_deliveries: bool
    failing_receivers: list[int]


class Sweeper:
    """What it remembers only spares work: a new one finds the same items. Drop it after any error."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._last: _Pulse | None = None
        self._record = 0
        self._alerts = Alerts()
        self._counters = counters.Counters()
        self._resources = resources.Resources()
        self._refusals = refusals.Refusals()
        self._plans = plans.Plans()
        self._stated: dict[str, dict[str, Finding]] = {}
        self._restate_at = 0.0

    def sweep(self) -> bool:
        """Says whether there is anything to send."""
        with connection.cursor() as cursor:
            cursor.execute(_PULSE)
            pulse = _Pulse(*cursor.fetchone())
        if self._last and (self._last.epoch != pulse.epoch or self._last.turn > pulse.turn):
            self._forget()  # The database was restored.
        last = self._last
        is_restating = last is None or monotonic() > self._restate_at
        is_edited = last is None or pulse.revision != last.revision
        if is_restating:
            self._stated, self._restate_at = {}, monotonic() + _RESTATE_SECONDS
        if is_edited:
            self._alerts = published.current().configuration.alerts
        if is_restating or is_edited or self._may_have_changed(last, pulse):
            self._look(last)
        self._read_records(last, pulse, is_restating=is_restating)
        if pulse.has_items:
            items.pass_time(self._alerts)
        types, has_sent = _dispatch() if pulse.has_events else ([], False)
        if is_restating or is_edited or any(each.startswith(governance.EVENTS) for each in types):
            self._state(governance.PREFIX, governance.findings())
        if is_restating or self._plans.is_stale or any(each.startswith(plans.EVENTS) for each in types):
            self._state(plans.PREFIX, self._plans.findings())
        if is_restating or last is None or pulse.failing_receivers != last.failing_receivers:
            self._state(receivers.PREFIX, receivers.findings(pulse.failing_receivers))
        self._last = pulse
        return has_sent or pulse.has_deliveries

    def _may_have_changed(self, last: _Pulse | None, pulse: _Pulse) -> bool:
        return (
            last is None
            or pulse.turn != last.turn
            or bool(self._resources.uneasy)
            or pulse.now >= self._counters.due_at
        )

    def _look(self, last: _Pulse | None) -> None:
        cells = Cell.objects.exclude(key__startswith="share")
        if last:
            cells = cells.filter(era__gte=last.turn // TURNS_AN_ERA, turn__gt=last.turn)
        changed = list(cells.values_list("key", flat=True))

        def look(book: Book) -> tuple[list[Finding], list[str]]:
            keys = [*changed, *self._counters.stale(book)]
            self._counters.read(book, keys[:_KEYS_A_LOOK])
            return self._resources.findings(book, changed), keys

        found, keys = live.look(look)
        for start in range(_KEYS_A_LOOK, len(keys), _KEYS_A_LOOK):
            live.look(partial(self._counters.read, keys=keys[start : start + _KEYS_A_LOOK]))
        self._state(resources.PREFIX, found)
        self._state(counters.PREFIX, self._counters.findings())

    def _read_records(self, last: _Pulse | None, pulse: _Pulse, *, is_restating: bool) -> None:
        unsure = set()
        if last is None:
            self._record = pulse.record
            unsure.update(unknown_outcomes.tenants_with_any())
        if is_restating:
            open_ones = Item.objects.filter(is_live=True, alert=unknown_outcomes.ALERT)
            unsure.update(open_ones.values_list("tenant", flat=True))
        if self._record < pulse.record:
            through = min(pulse.record, self._record + _RECORDS_A_SWEEP)
            wanted = {"reasons": list(refusals.REASONS), "states": list(unknown_outcomes.STATES)}
            with connection.cursor() as cursor:
                cursor.execute(_NOTABLE_RECORDS, wanted | {"after": self._record, "through": through})
                rows = cursor.fetchall()
            self._record = through
            unsure.update(row[0] for row in rows if row[1] is None)
            items.report(*filter(None, (self._refusals.add(self._alerts, *row) for row in rows if row[1])))
        for tenant in sorted(unsure):
            items.report_all(
                unknown_outcomes.prefix_of(tenant), unknown_outcomes.findings(tenant, pulse.turn)
            )

    def _state(self, prefix: str, findings: Iterable[Finding]) -> None:
        before, now = self._stated.get(prefix), {each.cause: each for each in findings}
        if before is None:
            items.report_all(prefix, now.values())
        else:
            items.report(*(each for cause, each in now.items() if before.get(cause) != each))
            items.end(*(before.keys() - now.keys()))
        self._stated[prefix] = now


def _dispatch() -> tuple[list[str], bool]:
    """Hands each new event, once, to the rules and the receivers. Gives their types, and whether any went."""
    end = feed.number()
    with transaction.atomic():
        progress = Progress.objects.select_for_update().get(name="dispatched")
        if progress.position >= end:
            return [], False
        entries = list(feed.between(Entry.objects.all(), progress.position, end)[:_EVENTS_A_STEP])
        for entry in entries:
            announced.react(entry.event)
        has_sent = routing.route(entries)
        progress.position = (len(entries) == _EVENTS_A_STEP and entries[-1].position) or end
        progress.save()
    return [entry.event.type for entry in entries], has_sent

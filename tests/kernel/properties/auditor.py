"""Follows the records, keeps books of its own, and adds everything up again for each question.

Nothing here imports the kernel. A broken promise is an AssertionError that starts with its name.
"""

from collections import Counter
from dataclasses import dataclass, field

from tests.kernel.properties.rules import Rules, charge, period_of

HOLDING = ("OFFERED", "ADMITTED")
NEVER_RAN = ("DEFERRED", "SHED", "EXPIRED")
SETTLED = ("COMPLETED", "FAILED", "UNKNOWN")
REFUSED = ("REJECTED", *NEVER_RAN)
MAY_BECOME = {
    **dict.fromkeys((None, *NEVER_RAN), ("QUEUED", "ADMITTED", "REJECTED", "DEFERRED")),
    "QUEUED": ("QUEUED", *HOLDING, *REFUSED, "CANCELLED"),
    "OFFERED": (*HOLDING, "EXPIRED", "CANCELLED"),
    "ADMITTED": ("ADMITTED", *SETTLED, "CANCELLED", "LEASE_EXPIRED"),
    "LEASE_EXPIRED": SETTLED,
    "CANCELLED": SETTLED,
    "UNKNOWN": SETTLED,
}


@dataclass
class Work:
    id: str
    request: dict
    whose: dict
    priority: str
    state: str | None = None
    estimate: dict = field(default_factory=dict)
    held: dict = field(default_factory=dict)
    """The estimate, and what was presumed of the units that it left out."""
    is_unconfirmed: bool = False
    charged: dict = field(default_factory=dict)
    reported: list = field(default_factory=list)
    """Every charge that it has had."""
    recorded: Counter = field(default_factory=Counter)
    costs: dict = field(default_factory=dict)
    usage: dict | None = None
    granted_at: int = 0
    started_at: int = 0
    start_number: int = 0
    settled_at: int = 0
    lease_ends_at: int = 0


class Auditor:
    def __init__(self, is_calm):
        """Unless it is calm, circuits and pools may hold work back, so why work waits is not judged."""
        self._is_calm = is_calm
        self.works = {}
        self.seen = Counter()
        """How often each step and reason came up."""
        self.command = {}
        """The fields of the command under way."""
        self._raises = []
        self._number = 0
        self._rate_since = {}
        self._changed_at = 0
        self._has_just_shed = False

    def configure(self, configuration, now):
        self._configuration, self._changed_at = configuration, now
        self._raises = [each for each in self._raises if each[2] > now]
        raised = {name: limit for name, limit, _ in self._raises}
        self.rules = Rules(configuration, raised)
        self._rate_since = {
            rule.name: self._rate_since.get(rule.name, self._number) for rule in self.rules.all
        }

    def note_raise(self, name, limit, until, now):
        self._raises = [*(each for each in self._raises if each[0] != name), (name, limit, until)]
        self.configure(self._configuration, now)

    def follow(self, records, now, stored_of):
        """One turn's records. From `stored_of(id)` it learns only what was chosen, omitted or presumed,
        and whether a charge awaits confirmation."""
        if any(until <= now for _, _, until in self._raises):
            self.configure(self._configuration, now)
        for record in records:
            self._number += 1
            assert record.number == self._number, "records: a number is missing or repeated"
            self.seen.update([record.action, record.state, record.reason])
            self._follow(record, stored_of)
            self._has_just_shed = record.action == "shed"
        for work in self.in_state(*HOLDING):
            _note_presumed(work, stored_of(work.id))
        for work in self.in_state("ADMITTED"):
            assert work.lease_ends_at > now, f"leak: {work.id} outlives its lease"
        for work in self.in_state("QUEUED"):
            assert not self.must_start(work, now), f"work conservation: {work.id} fits, yet waits"

    def in_state(self, *states):
        return [work for work in self.works.values() if work.state in states]

    def books(self, rule, now):
        """By counter, what is consumed and what is reserved, of a limit that is no rate."""
        consumed, reserved = Counter(), Counter()
        for work in self.works.values():
            if not work.granted_at or (rule.span and not self._in_period(rule, work, now)):
                continue
            if work.state in HOLDING:
                reserved.update(rule.counts(work.whose, work.priority, work.held))
            elif rule.span:
                charged = _within_grant(work) if work.is_unconfirmed and rule.is_shared else work.charged
                consumed.update(rule.counts(work.whose, work.priority, charged))
        return consumed, reserved

    def must_start(self, work, now):
        """It surely fits, and no other waiter could be keeping that room behind a fence."""
        if not self._is_calm or self._may_not_fit(work, now) or self._may_be_held_back(work):
            return False
        lines = self.rules.estimate(work.request)
        fencing = [
            other
            for other in self.in_state("QUEUED")
            if other is not work and not self._is_blocked_by_own_limits(other, now)
        ]
        if not any(self._may_not_fit(other, now) for other in fencing):
            return True
        for rule, counter, amount in self._needs(work, lines):
            if _can_be_fenced(rule):
                kept = sum(
                    rule.counts(other.whose, other.priority, self.rules.estimate(other.request)).get(
                        counter, 0
                    )
                    or (rule.measure == "tokens")
                    for other in fencing
                )
                if self._most_used(rule, counter, now) + kept + (amount or 1) > rule.limit_for(counter):
                    return False
        return True

    def _may_be_held_back(self, work):
        """By its tenant's unconfirmed charges, for headroom, or as one too many that have no estimate."""
        if self._has_unconfirmed(work) or self._may_leave_headroom(work):
            return True
        running = [each.estimate for each in self.in_state(*HOLDING)]
        return any(
            not line["tokens"]
            and sum(resource in each and not each[resource]["tokens"] for each in running) >= 4
            for resource, line in self.rules.estimate(work.request).items()
        )

    def _may_leave_headroom(self, work):
        """Its tenant is running such work on a resource where others' has run too."""
        kind = work.whose["tenant"], work.priority
        for resource in self.rules.estimate(work.request):
            there = [each for each in self.works.values() if resource in each.estimate]
            own = [each for each in there if (each.whose["tenant"], each.priority) == kind]
            if len(own) < len(there) and any(each.state in HOLDING for each in own):
                return True
        return False

    def _has_unconfirmed(self, work):
        return any(
            each.is_unconfirmed and each.whose["tenant"] == work.whose["tenant"]
            for each in self.works.values()
        )

    def _note_excess(self, work, stored):
        work.is_unconfirmed = stored.is_unconfirmed
        if work.is_unconfirmed:
            work.reported.append(_within_grant(work))
            assert any(
                amount > 10 * work.estimate[resource][measure]
                for resource, line in work.charged.items()
                for measure, amount in line.items()
            ), f"balances: {work.id} is near its grant, yet shared limits leave it out"

    def _follow(self, record, stored_of):
        command, now = self.command, record.at
        work = self.works.get(record.admission_id)
        if work is None:
            work = self.works[record.admission_id] = self._new_work(record)
        before, after = work.state, record.state
        assert after in MAY_BECOME.get(before, ()), f"ends once: {work.id} went from {before} to {after}"
        if record.action == "admit":
            work.priority = command.get("priority", "NORMAL")
            self._check_first_answer(work, record)
        if record.action == "reprioritise":
            work.priority = command["priority"]
        if after in REFUSED:
            assert record.reason, f"reasons: {work.id} is {after} for no reason"
            self._check_used_up(work, record)
        if after in HOLDING and before not in HOLDING:
            self._grant(work, stored_of(work.id), now)
        if after == "ADMITTED" and before != "ADMITTED":
            self._start(work, now)
        work.state = after
        if record.action == "renew":
            work.lease_ends_at = max(work.lease_ends_at, now + command["leaseMs"])
        if record.action == "grace":
            work.lease_ends_at = max(work.lease_ends_at, now + min(work.request["leaseMs"], 10_000))
        if after == "LEASE_EXPIRED":
            assert now >= work.lease_ends_at, f"leases: {work.id} expired early"
            work.charged = work.estimate
        if after in SETTLED:
            work.usage, work.settled_at = command["usage"] or work.usage, now
            if command["usage"] or not work.usage:
                work.charged = charge(work.estimate, work.costs, command["outcome"], work.usage)
                work.reported.append(work.charged)
            self._note_excess(work, stored_of(work.id))
        self._check_ledger(work, record)

    def _new_work(self, record):
        request, parent = self.command, self.works.get(self.command.get("parentId"))
        whose = {
            "tenant": record.tenant,
            "user": request.get("userId") or (parent.whose["user"] if parent else None),
            "agent": request.get("agentId") or (parent.whose["agent"] if parent else None),
            "capability": request.get("capability"),
        }
        return Work(record.admission_id, request, whose, "")

    def _check_first_answer(self, work, record):
        if self._has_just_shed:
            return  # It was decided while the waiter that it pushed out still had its fence.
        has_other_terms = work.request.keys() & {"deadline", "maxLatencyMs", "maxCost", "parentId"}
        if record.state != "ADMITTED" and not has_other_terms and record.reason != "LOAD_SHED":
            assert not self.must_start(work, record.at), f"work conservation: {work.id} fits, yet is refused"

    def _check_used_up(self, work, record):
        is_judged = self._is_calm and "parentId" not in work.request and not self._has_unconfirmed(work)
        if is_judged and record.reason in ("QUOTA_EXCEEDED", "BUDGET_EXCEEDED"):
            assert any(
                self.books(rule, record.at)[0][counter] + (amount or 1) > rule.limit_for(counter)
                for rule, counter, amount in self._needs(work, self.rules.estimate(work.request))
                if rule.name == record.detail.limit
            ), f"reasons: {record.detail.limit} is not used up for {work.id}"

    def _grant(self, work, stored, now):
        chosen = next((line.resource for line in stored.lines if line.asked), None)
        if chosen is None and not self._is_calm:
            return  # An offer that ended in the same turn leaves no trace of its pool's member.
        lines = self.rules.estimate(self.rules.served_by(work.request, chosen), stored.omitted)
        for resource in lines:
            assert not self._is_shut(resource, now), (
                f"limits: {work.id} was granted {resource}, which is shut"
            )
        for rule, counter, amount in self._needs(work, lines):
            used, limit = self._least_used(rule, counter, now), rule.limit_for(counter)
            assert not amount or used + amount <= limit, f"limits: {work.id} passes {rule.name} {counter}"
        if "maxCost" in work.request:
            money = sum(line["USD"] + line["EUR"] for line in lines.values())
            assert money <= float(work.request["maxCost"]) * 1e9, f"limits: {work.id} passes its maxCost"
        assert now <= work.request.get("deadline", now), f"limits: {work.id} was granted past its deadline"
        work.estimate, work.granted_at = lines, now
        _note_presumed(work, stored)
        work.costs = {resource: self.rules.resources[resource].get("cost") for resource in lines}

    def _start(self, work, now):
        work.state, work.started_at, work.start_number = "ADMITTED", now, self._number
        work.lease_ends_at = now + work.request["leaseMs"]
        if work.granted_at > self._changed_at:
            for rule, counter, amount in self._needs(work, work.estimate):
                if amount and isinstance(rule.span, int):
                    started = self._least_used(rule, counter, now)
                    assert started <= rule.limit, f"limits: {work.id} starts too soon for {rule.name}"

    def _check_ledger(self, work, record):
        for each in record.charges or ():
            assert record.charged_at == work.granted_at, f"records: {work.id} is charged to another time"
            work.recorded[each.resource, "quantity"] += each.quantity
            work.recorded[each.resource, "tokens"] += each.amounts.get("inputTokens", 0)
            work.recorded[each.resource, each.currency] += each.money
        expected = Counter(
            {
                (resource, measure): line[measure]
                for resource, line in work.charged.items()
                for measure in ("quantity", "tokens", "USD", "EUR")
            }
        )
        assert work.recorded == expected, f"records: {work.id} adds up to {work.recorded}, not {expected}"

    def _needs(self, work, lines):
        for rule in self.rules.all:
            if rule.is_enforced:
                for counter, amount in rule.counts(work.whose, work.priority, lines).items():
                    yield rule, counter, amount

    def _may_not_fit(self, work, now):
        lines = self.rules.estimate(work.request)
        return any(self._is_shut(resource, now) for resource in lines) or any(
            self._most_used(rule, counter, now) + (amount or 1) > rule.limit_for(counter)
            or self._may_be_paced(rule, now)
            for rule, counter, amount in sorted(self._needs(work, lines), key=lambda need: bool(need[0].span))
        )

    def _may_be_paced(self, rule, now):
        """Only after something was granted, or offered, within the window."""
        if not isinstance(rule.span, int):
            return False
        resource = self.rules.resources[rule.selectors["resource"]]
        percent = resource.get("burstPercent")
        if percent == 100 or (percent is None and rule.span > 1000 and rule.limit <= 10):
            return False
        return any(
            max(work.granted_at, work.started_at, work.settled_at) >= now - rule.span * 1.045
            for work in self.works.values()
            if resource["id"] in (work.estimate or ())
        )

    def _is_blocked_by_own_limits(self, work, now):
        lines = self.rules.estimate(work.request)
        return any(self._is_shut(resource, now) for resource in lines) or any(
            amount and self._least_used(rule, counter, now) + amount > rule.limit_for(counter)
            for rule, counter, amount in self._needs(work, lines)
            if not _can_be_fenced(rule)
        )

    def _is_shut(self, resource, now):
        return self.rules.is_shut(resource, now, self._configuration["timeZone"])

    def _least_used(self, rule, counter, now):
        if not isinstance(rule.span, int):
            return sum(each[counter] for each in self.books(rule, now))
        used = 0
        for work in self.works.values():
            if work.start_number > self._rate_since[rule.name] and work.started_at > now - rule.span:
                amounts = self._rate_amounts(rule, work)
                used += min(amounts) if rule.measure == "tokens" and work.usage else amounts[0]
        return used

    def _most_used(self, rule, counter, now):
        """A rate may hold a start for up to 4.5% longer than its window, and real usage from its report."""
        if not isinstance(rule.span, int):
            return self._least_used(rule, counter, now)
        since = now - rule.span * 1.045
        return sum(
            max(self._rate_amounts(rule, work))
            for work in self.works.values()
            if work.state == "OFFERED" or max(work.started_at, work.settled_at) >= since
        )

    def _rate_amounts(self, rule, work):
        return [
            rule.counts(work.whose, work.priority, lines).get((), 0)
            for lines in (work.estimate, work.held, *work.reported)
        ]

    def _in_period(self, rule, work, now):
        return period_of(work.granted_at, rule.span, rule.zone) == period_of(now, rule.span, rule.zone)


def _note_presumed(work, stored):
    work.held = {resource: line.copy() for resource, line in work.estimate.items()}
    for line in stored.lines:
        for unit, amount in (line.presumed or {}).items():
            measure = {"$": line.currency, "inputTokens": "tokens", ">inputTokens": "passed"}[unit]
            stated = 0 if unit == "$" else work.estimate[line.resource][measure]
            assert amount > stated, f"balances: {work.id} is held at less than it said of {unit}"
            work.held[line.resource][measure] += amount - stated


def _within_grant(work):
    return {resource: line & work.estimate[resource] for resource, line in work.charged.items()}


def _can_be_fenced(rule):
    return rule.is_of_resource and not isinstance(rule.span, str)

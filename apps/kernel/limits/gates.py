"""Gates: whether a resource takes work at all, takes this tenant's, and takes this user's.

A gate is open or shut. Its amount is the slots that the work takes, so it knows what is running even on a
resource with no limit on slots.
"""

from collections.abc import Container
from typing import Any

import msgspec

from apps.kernel.health.agreement import Who
from apps.kernel.health.circuit import Circuit
from apps.kernel.health.condition import Condition
from apps.kernel.health.parties import Party
from apps.kernel.limits.meter import Holder, Meter
from apps.kernel.model.admission import Admission, Stoppage, Verdict
from apps.kernel.model.catalog import ResourceRules
from apps.kernel.model.limits import Limit, Scope
from apps.kernel.model.values import NEVER
from apps.kernel.structures.cells import Cells

GATE_PREFIX = "gate/"


class CircuitGate(Meter):
    """What the gates share: a circuit, and the work running behind it."""

    precedence = 0
    rules: ResourceRules

    def __init__(self, limit: Limit, scope: Scope, cells: Cells) -> None:
        super().__init__(limit, scope, cells)
        self.holders: dict[Holder, int] = {}

    def hold(self, holder: Holder, amount: int) -> None:
        self.held += amount
        self.holders[holder] = amount

    def release(self, holder: Holder, amount: int) -> None:
        self.held -= amount
        del self.holders[holder]

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        """One member cannot keep a circuit half open for ever, with probes that tell nothing."""
        circuit, policy, depth = self._circuit(), self.rules.spec.health, len(self.scope) + 1
        if not (circuit and circuit.open_until) or now < circuit.shut_until() + policy.open_ms:
            return False
        running = (holder.admission for holder in self.holders)
        probing = {each.who[:depth] for each in running if circuit.probes([each.granted_at], policy, now)}
        return len(probing) == 1 and admission.who[:depth] not in probing

    def refusal(self, amount: int, now: int) -> Verdict | None:
        return None

    def delay(self, now: int) -> Verdict:
        stoppage = self.stoppage(now)
        reason = "RESOURCE_UNAVAILABLE" if stoppage else "RESOURCE_SATURATED"
        return Verdict("QUEUED", reason, self.limit.name, stoppage=stoppage)

    def stoppage(self, now: int) -> Stoppage | None:
        """None if it is open, or only lets work back gradually."""
        if not self.is_down(now):
            return "OFF_DUTY" if self.is_off_duty(now) else None
        if (circuit := self._circuit()) and circuit.open_until:
            return "CALLER_FAILING" if self.scope else "FAILING"
        return "RESTING"

    def is_down(self, now: int) -> bool:
        """Shut for another reason than the hour, or a gradual return."""
        circuit = self._circuit()
        return (
            circuit is not None
            and not self.room(now)
            and bool(circuit.open_until or now < circuit.rest_until)
        )

    def is_off_duty(self, now: int) -> bool:
        return False

    def reopens_at(self, amount: int, now: int) -> int | None:
        circuit = self._circuit()
        if circuit and now < circuit.shut_until():
            return circuit.shut_until()
        return now if self.room(now) else None

    def recheck_at(self, amount: int, now: int) -> int | None:
        circuit = self._circuit()
        at = self.reopens_at(amount, now)
        if at is not None or circuit is None:
            return at
        ends = circuit.probes(self._grant_times(), self.rules.spec.health, now) if circuit.open_until else []
        return min((each for each in (*ends, circuit.ramp_until) if each > now), default=None)

    def _circuit(self) -> Circuit | None:
        raise NotImplementedError

    def _is_passable(self, circuit: Circuit, now: int) -> bool:
        return circuit.is_calm(now) or circuit.lets_through(self._grant_times(), self.rules.spec.health, now)

    def _grant_times(self) -> list[int]:
        return [holder.admission.granted_at for holder in self.holders]


class Gate(CircuitGate):
    """A resource's own gate, and the cell that stores its condition."""

    def __init__(self, rules: ResourceRules, cells: Cells) -> None:
        super().__init__(rules.gate, (), cells)
        self.key = f"{GATE_PREFIX}{rules.spec.id}"
        self.condition = Condition()
        self.caller_gates: dict[Who, CallerGate] = {}
        self.found_shut: dict[CallerGate, None] = {}
        """Since its condition last changed. Only at these can work be waiting for a change."""
        self.unsaved_successes = self.unsaved_ms = 0
        """Successes on a calm resource are saved once a second, not once each."""
        self.quiet_until = 0
        """Until then, or until its condition changes, only a new witness's success is worth saving."""
        self.follow(rules)

    def follow(self, rules: ResourceRules) -> None:
        self.obey(rules.gate)
        self.rules = rules
        self._shift = (0, 0) if rules.calendar else (0, NEVER)
        self._open_until = self.quiet_until = 0
        for caller_gate in self.caller_gates.values():
            caller_gate.obey(rules.gate)
            caller_gate.rules = rules

    def for_caller(self, who: Who) -> "CallerGate":
        if who not in self.caller_gates:
            self.caller_gates[who] = CallerGate(self, who, self._cells)
        return self.caller_gates[who]

    def keep_only(self, used: Container[Meter]) -> None:
        self.caller_gates = {who: each for who, each in self.caller_gates.items() if each in used}
        self.found_shut = {each: None for each in self.found_shut if each in used}

    def is_down_for(self, who: Who, now: int) -> bool:
        """For everyone, for the caller's tenant, or for the caller."""
        return any(
            (self.for_caller(group) if group else self).is_down(now)
            for group, _ in self.condition.parties_of(who)
        )

    @property
    def is_degraded(self) -> bool:
        """By its outcomes, by its own word, or because it has adapted to half of its slots or fewer."""
        condition, slots = self.condition, self.rules.slots
        is_halved = (
            self.rules.spec.adaptive and slots is not None and 2 * condition.aimd.value(slots) <= slots
        )
        return condition.is_degraded or condition.pulse == "DEGRADED" or is_halved

    def batch_size(self, who: Who | None = None) -> int | None:
        spec = self.rules.spec
        if spec.limits is None:
            return None
        return self.condition.batch.value(spec.limits, who) if spec.adaptive else spec.limits.max_batch_size

    def save(self) -> None:
        self._open_until = self.quiet_until = 0
        self._cells.changed[self.key] = self

    def room(self, now: int) -> int:
        if now < self._open_until:
            return NEVER
        condition = self.condition
        if self.is_off_duty(now) or self.stopped_until(now):
            return 0
        if condition.circuit.is_calm(now):
            self._open_until = min(self._shift[1], condition.silent_at)
        return NEVER if self._is_passable(condition.circuit, now) else 0

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        return super().makes_way(admission, amount, now) and not (
            self.is_off_duty(now) or self.stopped_until(now)
        )

    def stopped_until(self, now: int) -> int:
        """0 unless it is closed, silent, paused or held open; NEVER if nobody knows until when."""
        condition = self.condition
        if self.rules.is_closed or now >= condition.silent_at or condition.pulse == "UNAVAILABLE":
            return NEVER
        orders = filter(None, (condition.control("flow", now), condition.control("circuit", now)))
        return max((order.until for order in orders if order.action != "DRAIN"), default=0)

    def stoppage(self, now: int) -> Stoppage | None:
        if not self.stopped_until(now):
            return super().stoppage(now)
        if self.rules.is_closed:
            return "CLOSED"
        if self.condition.control("flow", now) and not self.is_draining(now):
            return "PAUSED"
        return "HELD_OPEN" if self.condition.control("circuit", now) else "SILENT"

    def is_draining(self, now: int) -> bool:
        order = self.condition.control("flow", now) if self.condition.controls else None
        return order is not None and order.action == "DRAIN"

    def is_down(self, now: int) -> bool:
        return not self.room(now) and (bool(self.stopped_until(now)) or super().is_down(now))

    def is_off_duty(self, now: int) -> bool:
        if now >= self._shift[1] and self.rules.calendar:
            self._shift = self.rules.calendar.shift(now)
        return now < self._shift[0]

    def reopens_at(self, amount: int, now: int) -> int | None:
        stopped_until = self.stopped_until(now)
        if stopped_until == NEVER:
            return None
        known = max(stopped_until, self._shift[0] if self.is_off_duty(now) else 0)
        return max(known, self.condition.circuit.shut_until()) if known else super().reopens_at(amount, now)

    def dump(self) -> Condition:
        return self.condition

    def load(self, value: Any) -> None:
        self.condition = msgspec.convert(value, Condition)
        self._open_until = self.quiet_until = 0

    def expires_at(self, now: int) -> int:
        return NEVER

    def _circuit(self) -> Circuit:
        return self.condition.circuit


class CallerGate(CircuitGate):
    """A tenant's, or one user's: its own circuit and rest, and its own adaptive limit."""

    def __init__(self, gate: Gate, who: Who, cells: Cells) -> None:
        super().__init__(gate.limit, who, cells)
        self.key = f"{len(who)}/{self.key}"  # or a user's queue and its tenant's flow could have one key
        self.is_shared = False
        self.rules = gate.rules
        self._gate = gate

    def room(self, now: int) -> int:
        party = self._circuit() if self._gate.condition.tenants else None
        if party is None or (self._is_passable(party, now) and not self._is_at_its_limit(party)):
            return NEVER
        self._gate.found_shut[self] = None
        return 0

    def makes_way(self, admission: Admission, amount: int, now: int) -> bool:
        party = self._circuit()
        assert party
        if self._is_at_its_limit(party) and party.aimd.binds(admission.who):
            return False
        return self._is_passable(party, now) or super().makes_way(admission, amount, now)

    def _is_at_its_limit(self, party: Party) -> bool:
        return self.rules.spec.adaptive and self.held >= (party.aimd.limit or NEVER)

    def _circuit(self) -> Party | None:
        return self._gate.condition.party(self.scope)

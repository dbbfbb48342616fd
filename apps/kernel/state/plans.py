"""The plans that are under way: their cells, their open admissions, and when each is next looked at."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from apps.kernel.model.counters import PLAN_PREFIX, SEPARATOR
from apps.kernel.model.faults import Culprit, Unreadable
from apps.kernel.model.plans import Approval, Item, Progress, Terms
from apps.kernel.model.problems import not_found
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import NEVER, RANK
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.commitments import Commitments
from apps.kernel.state.plan import Plan
from apps.kernel.structures.cells import Cells
from apps.kernel.structures.timers import Timers


class Part:
    """One of a plan's cells. With no value, it has been deleted."""

    __slots__ = ("key", "value")

    def __init__(self, plan_id: str, name: str | int, value: Any) -> None:
        self.key = f"{PLAN_PREFIX}{plan_id}{SEPARATOR}{name}"
        self.value = value

    def dump(self) -> Any:
        return self.value

    def load(self, value: Any) -> None:
        self.value = value

    def expires_at(self, now: int) -> int:
        return now if self.value is None else NEVER


def _cell_of(plan: Plan, item: Item) -> Item | list[Any]:
    """An item's approvals follow its own fields, so that one which has none stores nothing for them."""
    approvals = plan.approvals.get(item.number)
    return [*astuple(item), approvals] if approvals else item


class Shelf(NamedTuple):
    """Offers that any one claim either wants or does not."""

    rank: int
    tenant: str
    plan_id: str
    step_id: str
    is_review: bool


def is_review(work: OpenWork) -> bool:
    """Of a step: whether people must do it, or are to this time."""
    step = work.admission.step
    return bool(step and step.is_review) or any(gate.rules.spec.type == "HUMAN" for gate in work.hold.gates)


class Plans:
    def __init__(self, cells: Cells) -> None:
        self.running: dict[str, Plan] = {}
        """A plan that was stopped stays here until its running steps have ended."""
        self.recalled: dict[str, Plan] = {}
        """Ended plans that this turn's commands name."""
        self.by_tenant: dict[str, dict[str, Plan]] = {}
        self.reserving: dict[Plan, None] = {}
        self.unattended: dict[Plan, None] = {}
        self.to_feed: dict[Plan, None] = {}
        self.reviews: Timers[Plan] = Timers()
        self.is_edited = False
        self.given_room: set[str] = set()
        """The names of the limits that have been given some back, for the plans that they hold up."""
        """Whether the configuration has changed since the plans were last looked at."""
        self.commitments: Commitments | None = None
        self.shelves: dict[tuple[int, str], dict[Shelf, dict[OpenWork, None]]] = {}
        """By the rank of their priority, and their tenant."""
        self.untaken: dict[str, dict[Shelf, dict[OpenWork, None]]] = {}
        """The reviews that wait for a reviewer, by the id of their step."""
        self.reviews_in_line: dict[str, dict[OpenWork, None]] = {}
        """By tenant, those that a reviewer has come for, and that wait for room."""
        self.has_new_offers = self.has_ended = False
        """News for waiting claims. Whoever holds those clears it."""
        self.claims: dict[str, str] = {}
        """By a claim's key, the first admission that it took, while that is open."""
        self._open: dict[tuple[str, str], dict[OpenWork, Shelf | None]] = {}
        self._loaded: dict[str, dict[str, Any]] = {}
        self._cells = cells

    def find(self, plan_id: str) -> Plan | None:
        return self.running.get(plan_id) or self.recalled.get(plan_id)

    def visible(self, caller: Caller, plan_id: str) -> Plan:
        plan = self.find(plan_id)
        if plan is None or not plan.terms.is_within(caller):
            raise not_found("plan", plan_id[:100])
        return plan

    def open_of(self, plan: Plan, index: int) -> dict[OpenWork, Shelf | None]:
        """A step's admissions that wait, are offered or run."""
        return self._open.get((plan.id, plan.steps[index].id), {})

    def note_open(self, work: OpenWork) -> None:
        admission, shelf = work.admission, None
        step = admission.step
        assert step
        if admission.state == "OFFERED" or admission.awaits_reviewer:
            shelf = Shelf(
                RANK[admission.priority], admission.tenant, step.plan_id, step.step_id, is_review(work)
            )
            racks, name = self._place_of(work, shelf)
            racks.setdefault(name, {}).setdefault(shelf, {})[work] = None
            self.has_new_offers = True
        elif admission.state == "QUEUED" and is_review(work):
            self.reviews_in_line.setdefault(admission.tenant, {})[work] = None
        if admission.claim_key:
            self.claims[admission.claim_key] = admission.id
        self._open.setdefault((step.plan_id, step.step_id), {})[work] = shelf

    def note_closed(self, work: OpenWork) -> None:
        step = work.admission.step
        assert step
        open_work = self._open[step.plan_id, step.step_id]
        if shelf := open_work.pop(work):
            racks, name = self._place_of(work, shelf)
            shelves = racks[name]
            del shelves[shelf][work]
            if not shelves[shelf]:
                del shelves[shelf]
            if not shelves:
                del racks[name]
        elif work in (in_line := self.reviews_in_line.get(work.admission.tenant, {})):
            del in_line[work]
            if not in_line:
                del self.reviews_in_line[work.admission.tenant]
        if not open_work:
            del self._open[step.plan_id, step.step_id]
        self.claims.pop(work.admission.claim_key or "", None)

    def send_to_the_back(self, work: OpenWork) -> None:
        """Its shelf and its tenant have had a turn."""
        step = work.admission.step
        if step and (shelf := self._open[step.plan_id, step.step_id][work]):
            shelves = self.shelves[shelf[:2]] = self.shelves.pop(shelf[:2])
            shelves[shelf] = shelves.pop(shelf)

    def add(self, plan: Plan) -> None:
        self._enter(plan)
        self._write(plan, "terms", plan.terms)
        if plan.item_ids:
            self._write(plan, "ids", plan.item_ids)
        self.save(plan)

    def remove(self, plan: Plan) -> None:
        self._leave(plan)
        self.recalled[plan.id] = plan
        for name in ("terms", "progress", *["ids"] * bool(plan.item_ids)):
            self._write(plan, name, None)

    def save(self, plan: Plan) -> None:
        if plan.id in self.running:
            self._write(plan, "progress", plan.progress)

    def save_terms(self, plan: Plan) -> None:
        self._write(plan, "terms", plan.terms)

    def save_item(self, plan: Plan, item: Item) -> None:
        self._write(plan, item.slot, _cell_of(plan, item) if item.number in plan.items else None)

    def review_at(self, plan: Plan, at: int) -> None:
        """Look at it then, if not sooner."""
        if at < plan.progress.review_at and plan.id in self.running:
            plan.progress.review_at = at
            self.reviews.set_earlier(plan, at)
            self.save(plan)

    def forget_outlooks(self) -> None:
        self.commitments = None
        for plan in self.running.values():
            plan.outlook = None

    def parts_of(self, plan: Plan) -> Iterable[Part]:
        yield from (Part(plan.id, "terms", plan.terms), Part(plan.id, "progress", plan.progress))
        yield from (Part(plan.id, slot, _cell_of(plan, item)) for slot, item in plan.slots.items())

    def load(self, key: str, value: Any) -> None:
        """Cells come in any order. Call `take_loaded` after the last."""
        _, plan_id, name = key.split(SEPARATOR)
        self._loaded.setdefault(plan_id, {})[name] = value

    def take_loaded(self) -> None:
        while self._loaded:
            plan_id, parts = self._loaded.popitem()
            plan = self.running.get(plan_id)
            if parts.get("progress", plan) is not None:
                try:
                    self._take(plan_id, plan, parts)
                except msgspec.ValidationError as error:
                    raise Unreadable(Culprit("plan", plan_id)) from error
            elif plan:
                self._leave(plan)

    def _place_of(
        self, work: OpenWork, shelf: Shelf
    ) -> tuple[dict[Any, dict[Shelf, dict[OpenWork, None]]], object]:
        return (self.untaken, shelf.step_id) if work.admission.awaits_reviewer else (self.shelves, shelf[:2])

    def _take(self, plan_id: str, plan: Plan | None, parts: dict[str, Any]) -> None:
        terms, progress = parts.pop("terms", None), parts.pop("progress", None)
        if plan is None:
            plan = Plan(plan_id, msgspec.convert(terms, Terms), msgspec.convert(progress, Progress))
        else:
            if terms:
                plan.follow(msgspec.convert(terms, Terms))
            if progress:
                plan.progress = msgspec.convert(progress, Progress)
        if ids := parts.pop("ids", None):
            plan.item_ids = tuple(ids)
        for slot, value in parts.items():
            if item := plan.slots.get(int(slot)):
                plan.remove(item)
            if value:
                plan.add(item := msgspec.convert(value, Item))
                if len(value) > len(Item.__struct_fields__):
                    plan.approvals[item.number] = msgspec.convert(value[-1], dict[str, Approval])
        self._enter(plan)
        self.has_ended = self.has_ended or not plan.is_under_way

    def _enter(self, plan: Plan) -> None:
        self.running[plan.id] = self.by_tenant.setdefault(plan.tenant, {})[plan.id] = plan
        self.reviews.set(plan, plan.progress.review_at)
        if plan.progress.reserved_until:
            self.reserving[plan] = None
        if any(tally.is_unattended for tally in plan.progress.tallies):
            self.unattended[plan] = None

    def _leave(self, plan: Plan) -> None:
        del self.running[plan.id], self.by_tenant[plan.tenant][plan.id]
        self.reviews.clear(plan)
        self.unattended.pop(plan, None)
        self.to_feed.pop(plan, None)
        self.commitments, self.has_ended = None, True

    def _write(self, plan: Plan, name: str | int, value: Any) -> None:
        part = Part(plan.id, name, value)
        self._cells.changed[part.key] = part

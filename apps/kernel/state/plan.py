"""A plan that is under way, with what is worked out from its stored parts.

Only a window of items is ever open, so a plan of a million items takes as little as one of a hundred.
"""

from bisect import insort

from apps.kernel.model.periods import to_ms
from apps.kernel.model.plan_requests import in_order, predecessors
from apps.kernel.model.plans import UNDER_WAY, Approval, Item, Progress, StepState, Terms
from apps.kernel.model.requests import AdmissionRequest, Caller
from apps.kernel.scheduler.open_work import OpenWork
from apps.kernel.state.outlook import Outlook
from apps.kernel.structures.sorted_lists import take_out


class Plan:
    def __init__(self, plan_id: str, terms: Terms, progress: Progress) -> None:
        self.id = plan_id
        self.progress = progress
        self.item_ids: tuple[str, ...] | None = None
        self.items: dict[int, Item] = {}
        """The open ones, by number."""
        self.slots: dict[int, Item] = {}
        self.approvals: dict[int, dict[str, Approval]] = {}
        """By an open item's number and a review's id. Most plans have none."""
        self.free_slots: list[int] = []
        self.has_stale_admissions = False
        """Whether some that wait are for work which has just been skipped."""
        self.outlook: Outlook | None = None
        self.reservation: OpenWork | None = None
        self.follow(terms)
        steps = self.steps = terms.request.steps
        self.tenant = terms.tenant
        self.size = terms.request.size
        self.deadline = max(1, to_ms(terms.request.deadline)) if terms.request.deadline else None
        self.not_before = to_ms(terms.request.not_before) if terms.request.not_before else 0
        self.caller = Caller(terms.submitter, max_priority=terms.max_priority)
        self.index = {step.id: index for index, step in enumerate(steps)}
        self.order = in_order(steps)
        self.before = predecessors(steps)
        self.after = [
            [each for each in self.order if index in self.before[each]] for index in range(len(steps))
        ]
        self.ready: list[list[tuple[int, int]]] = [[] for _ in steps]
        """For each step, the attempts and number of each READY item: a retry goes to the back."""

    def follow(self, terms: Terms) -> None:
        self.terms = terms
        self.outlook = None
        self.requests: dict[tuple[int, int], AdmissionRequest] = {}

    @property
    def is_under_way(self) -> bool:
        return self.progress.state in UNDER_WAY

    def is_scheduled(self, now: int) -> bool:
        """Whether it waits for its `notBefore`."""
        return now < self.not_before and self.is_under_way

    def item_id(self, number: int) -> str:
        return self.item_ids[number] if self.item_ids else str(number + 1)

    @property
    def unknown_steps(self) -> int:
        """Those that wait to be reconciled."""
        return sum([self.count(index, "UNKNOWN") for index in self.order])

    def count(self, index: int, *states: StepState) -> int:
        counts = self.progress.tallies[index].counts
        return sum([counts.get(state, 0) for state in states])

    def unasked(self, index: int) -> int:
        return self.count(index, "PENDING", "READY")

    def set_state(self, item: Item, index: int, state: StepState) -> None:
        item_step, counts = item.steps[index], self.progress.tallies[index].counts
        if item_step.state == "READY":
            take_out(self.ready[index], (item_step.attempts, item.number))
        counts[item_step.state] -= 1
        counts[state] = counts.get(state, 0) + 1
        item_step.state = state
        if state == "READY":
            insort(self.ready[index], (item_step.attempts, item.number))

    def add(self, item: Item) -> None:
        self.items[item.number] = self.slots[item.slot] = item
        for ready, item_step in zip(self.ready, item.steps, strict=True):
            if item_step.state == "READY":
                insort(ready, (item_step.attempts, item.number))

    def remove(self, item: Item) -> None:
        del self.items[item.number], self.slots[item.slot]
        self.approvals.pop(item.number, None)
        self.free_slots = [*self.free_slots[-8:], item.slot]
        for ready, item_step in zip(self.ready, item.steps, strict=True):
            if item_step.state == "READY":
                take_out(ready, (item_step.attempts, item.number))

"""Carrying plans forward around the dispatcher: endings are taken in before freed capacity is given away,
and new steps are asked for only after those who already wait have been served."""

from itertools import islice

from msgspec.structs import replace

from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.limits.gates import Gate
from apps.kernel.model.values import NEVER
from apps.kernel.plans import items, reservation
from apps.kernel.plans.commitments import loads_of
from apps.kernel.plans.course import Course
from apps.kernel.plans.feeding import Feeder
from apps.kernel.state.plan import Plan
from apps.kernel.state.state import State

_MOST_REVIEWS_A_TURN = 40


class Engine:
    def __init__(self, state: State, lifecycle: Lifecycle, review_ms: int | None) -> None:
        self.course = Course(state, lifecycle, review_ms or NEVER)
        self._reviews_plans = review_ms is not None
        self._state = state
        self._plans = state.plans
        self._feeder = Feeder(state, lifecycle)

    def restored(self) -> None:
        """Call after the admissions and cells of other processes' turns have been restored."""
        self._plans.take_loaded()
        self._notice_free_reviewers()
        for plan in list(self._plans.reserving):
            reservation.place(self._state, plan)

    def start(self, plan: Plan) -> None:
        state, progress = self._state, plan.progress
        progress.review_at = state.now
        if reserve := plan.terms.request.reserve:
            progress.reserved_until = state.now + reserve.for_ms
        self._plans.add(plan)
        self._plans.to_feed[plan] = None
        if self._plans.commitments:
            self._plans.commitments.add(plan, loads_of(state, plan))

    def review_now(self, plan: Plan) -> None:
        """After a command on it, however many others are due."""
        self._absorb()
        if plan.id in self._plans.running:
            self.course.review(plan)

    def step_back(self, shift_ms: int) -> None:
        """The clock is about to be set back. Call `restored` once the counters have been emptied."""
        plans = self._plans
        for plan in plans.running.values():
            reservation.lift(self._state, plan)
            plan.progress.reserved_until -= shift_ms * bool(plan.progress.reserved_until)
        plans.is_edited = True

    def before_serving(self) -> None:
        plans = self._plans
        self._absorb()
        self._notice_changes()
        self._notice_free_reviewers()
        journal = self._state.journal
        for plan in islice(plans.reviews.due(self._state.now), _MOST_REVIEWS_A_TURN - journal.plans_reviewed):
            journal.plans_reviewed += 1
            plans.to_feed[plan] = None
            if self._reviews_plans:
                self.course.review(plan)
                self._absorb()
        for plan in [each for each in plans.reserving if each in plans.to_feed]:
            reservation.lift(self._state, plan)
            self._feed(plan)
            reservation.place(self._state, plan)

    def after_serving(self) -> bool:
        """Whether there may be more to do."""
        plans = self._plans
        self._absorb()
        has_work = self._notice_changes() or bool(plans.to_feed)
        for plan in [each for each in plans.to_feed if each not in plans.reserving]:
            self._feed(plan)
        return has_work

    def _feed(self, plan: Plan) -> None:
        self._plans.to_feed.pop(plan, None)
        if plan.id in self._plans.running:
            if plan.is_under_way and plan.progress.state != "PAUSED" and plan.not_before <= self._state.now:
                self._feeder.feed(plan)
            self.course.end_if_done(plan)

    def _absorb(self) -> None:
        state = self._state
        while steps := state.journal.steps:
            state.journal.steps = []
            for admission, record in steps:
                plan = self._plans.find(admission.step.plan_id) if admission.step else None
                if plan and plan.id in self._plans.running:
                    items.absorb(state, plan, admission, record)
                elif plan and items.add_costs(plan, record):  # A correction that comes after its end.
                    state.journal.plans[plan.id] = plan
            for plan in [each for each in self._plans.to_feed if each.has_stale_admissions]:
                self.course.withdraw_stale(plan)

    def _notice_free_reviewers(self) -> None:
        """A claim that is waiting may now have room for a review."""
        woken = self._state.lanes.woken if self._plans.untaken else ()
        if any(isinstance(each, Gate) and each.rules.spec.type == "HUMAN" for each in woken):
            self._plans.has_new_offers = True

    def _notice_changes(self) -> bool:
        """An edit has every plan looked at; an event, the plans that might use its resource; and
        room given back, the plans that its limit holds up."""
        state, plans = self._state, self._plans
        events = state.journal.unnoticed_events()
        subjects = {event.subject for event in events if event.type.startswith(("RESOURCE_", "CIRCUIT_"))}
        is_edited, plans.is_edited = plans.is_edited, False
        if not (is_edited or subjects or plans.given_room):
            return False
        with_room, plans.given_room = plans.given_room, set()
        for plan in plans.running.values():
            has_room = any(each.held_by and each.held_by.limit in with_room for each in plan.progress.tallies)
            if (
                is_edited
                or has_room
                or (subjects and (plan.outlook is None or subjects & plan.outlook.resources))
            ):
                plans.review_at(plan, state.now)
                for tally in plan.progress.tallies:
                    if tally.held_by:
                        tally.held_by = replace(tally.held_by, retry_at=state.now)
        return True

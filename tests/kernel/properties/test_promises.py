"""The kernel's promises over random runs, and controls that show the auditor noticing each broken one.

For a longer search: SEEDS=5000 pytest tests/kernel/properties
"""

import os
from collections import Counter

import pytest

from apps.kernel.dispatcher import Dispatcher
from apps.kernel.journal import Journal
from apps.kernel.kernel import Kernel
from apps.kernel.limits.quotas_and_budgets import Counter as CalendarCounter
from apps.kernel.limits.rates import Window
from apps.kernel.limits.slots import Gauge
from apps.kernel.state.state import State
from apps.kernel.timekeeping import Timekeeper
from tests.kernel.properties.scenario import Scenario

SEEDS = int(os.environ.get("SEEDS", 60))
STEPS = 100
ONCE_FAILED = (260, 277, 477, 903, 2965)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("seed", sorted({*range(SEEDS), *ONCE_FAILED}))
def test_every_promise_holds(seed):
    scenario = Scenario(seed)
    print(scenario.desk.configuration)
    try:
        scenario.play(STEPS)
    finally:
        print(*scenario.steps, sep="\n")


def test_the_runs_reach_what_they_are_meant_to_check():
    wanted = {
        *(
            "grant",
            "collect",
            "renew",
            "reconcile",
            "grace",
            "reprioritise",
            "LEASE_EXPIRED",
            "OFFER_EXPIRED",
        ),
        *("QUOTA_HELD", "BUDGET_HELD", "QUOTA_EXCEEDED", "BUDGET_EXCEEDED", "QUEUE_FULL", "SUPERSEDED"),
        *("RESOURCE_UNAVAILABLE", "EXCEEDS_CAPACITY", "DEADLINE_EXCEEDED", "RESERVATION_FAILED"),
    }
    seen = Counter()
    for seed in range(SEEDS):
        seen += Scenario(seed).play(STEPS).auditor.seen
        if wanted <= seen.keys():
            break
    assert wanted <= seen.keys()


def does_nothing(real):
    return lambda *arguments: None


def has_one_more(real):
    return lambda meter, now: real(meter, now) + 1


def forgets_the_first_report(real):
    def complete(kernel, caller, admission_id, report):
        kernel.visible(caller, admission_id).report = None
        return real(kernel, caller, admission_id, report)

    return complete


def ignores_a_late_report(real):
    def complete(kernel, caller, admission_id, report):
        answer = kernel.read(caller, admission_id)
        return real(kernel, caller, admission_id, report) if answer.decision == "ADMIT" else answer

    return complete


def records_each_time(real):
    def collect(kernel, caller, admission_id):
        state, admission = kernel._state, kernel.visible(caller, admission_id)
        if admission.state == "ADMITTED":
            state.journal.record(admission, "collect", caller.actor, state.now)
        return real(kernel, caller, admission_id)

    return collect


def drops_the_reason(real):
    def record(*arguments):
        made = real(*arguments)
        made.reason = None
        return made

    return record


def always_admits(real):
    def dry_run(*arguments):
        answer, *rest = real(*arguments)
        answer.decision = "ADMIT"
        return answer, *rest

    return dry_run


@pytest.mark.parametrize(
    ("owner", "guard", "fault", "promise"),
    [
        (Gauge, "room", has_one_more, "limits"),
        (Window, "room", has_one_more, "limits"),
        (CalendarCounter, "room", has_one_more, "limits"),
        (CalendarCounter, "consume", does_nothing, "balances"),
        (State, "restore_cell", does_nothing, "balances"),
        (Dispatcher, "_serve", does_nothing, "work conservation"),
        (Timekeeper, "_expire", does_nothing, "leak"),
        (Kernel, "complete", forgets_the_first_report, "ends once"),
        (Kernel, "complete", ignores_a_late_report, "usage"),
        (Kernel, "collect", records_each_time, "repeats"),
        (Kernel, "dry_run", always_admits, "dry runs"),
        (Journal, "record", drops_the_reason, "reasons"),
    ],
)
def test_the_auditor_notices_a_guard_that_is_removed(monkeypatch, owner, guard, fault, promise):
    monkeypatch.setattr(owner, guard, fault(getattr(owner, guard)))
    assert any(broken_promise(seed) == promise for seed in range(SEEDS))


def broken_promise(seed):
    try:
        Scenario(seed).play(STEPS)
    except AssertionError as error:
        return str(error).partition(":")[0]

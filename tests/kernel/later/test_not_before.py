import pytest

from apps.kernel.admitting import timing
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import Problem
from apps.kernel.queries.later import scheduled_work
from tests.kernel.desk import DAY, HOUR, MINUTE, SECOND, ms, resource


@pytest.fixture
def desk(new_desk):
    api = resource(slots=1, cost={"perRequest": "1"}, queue={"maxDepth": 2})
    return new_desk(resources=[api], budgets=[{"id": "cap", "limit": "3", "period": "DAY"}])


def later(desk, in_ms=HOUR, **fields):
    return desk.ask("api", not_before=to_datetime(desk.now + in_ms), **fields)


def test_it_holds_nothing_and_is_no_load_until_its_time(desk):
    answers = [later(desk) for _ in range(5)]
    assert {(each.decision, each.reason, each.retry_after_ms) for each in answers} == {
        ("QUEUE", "SCHEDULED", None)
    }
    assert ms(answers[0].estimated_start_at) == desk.now + HOUR
    assert (desk.state("api").queue_depth, desk.queue(), desk.balance("cap").reserved) == (0, [], 0)
    assert [each.decision for each in desk.ask_many(3, "api")] == ["ADMIT", "QUEUE", "QUEUE"]
    assert desk.query(scheduled_work(frozenset(["acme"]), 2)).total == 5
    assert desk.query(scheduled_work(frozenset(["globex"]), 2)).total == 0


def test_it_is_offered_at_its_time_and_not_a_moment_sooner(desk):
    first, second = later(desk), later(desk)
    desk.pass_time(HOUR - 1)
    assert desk.wait(first).reason == "SCHEDULED"
    desk.pass_time(1)
    assert (desk.read(first).reason, desk.read(second).reason) == ("OFFERED", "RESOURCE_SATURATED")
    assert desk.wait(first).decision == "ADMIT"
    desk.complete(first)
    assert desk.wait(second).decision == "ADMIT"
    actions = [each.action for each in desk.records_of(first)]
    assert actions == ["schedule", "due", "admit", "collect", "complete"]


def test_a_caller_who_is_waiting_gets_the_lease(desk):
    answer = later(desk)
    desk.attend(answer)
    desk.pass_time(HOUR)
    assert desk.read(answer).decision == "ADMIT"


def test_it_stands_behind_work_that_was_waiting_before_its_time(desk):
    scheduled, running = later(desk, SECOND), desk.ask("api")
    waiting = desk.ask("api")
    desk.pass_time(2 * SECOND)
    desk.complete(running)
    assert (desk.is_granted(waiting), desk.is_granted(scheduled)) == (True, False)


def test_its_wait_and_its_latency_count_from_its_time(desk):
    desk.ask("api", lease_ms=2 * HOUR)
    answer = later(desk, max_wait_ms=MINUTE, max_latency_ms=10 * MINUTE)
    due = desk.now + HOUR
    assert (ms(answer.expires_at), ms(answer.deadline)) == (due + MINUTE, due + 10 * MINUTE)
    desk.go_to(due + MINUTE - 1)
    assert desk.read(answer).decision == "QUEUE"
    desk.pass_time(1)
    assert desk.read(answer).decision == "DEFER"


def test_a_time_that_has_passed_means_now(desk):
    assert later(desk, -HOUR).decision == "ADMIT"


def test_what_could_not_run_then_is_refused_now(desk):
    assert later(desk, deadline=desk.now + MINUTE).reason == "DEADLINE_EXCEEDED"
    assert later(desk, concurrency=2).reason == "EXCEEDS_CAPACITY"
    with pytest.raises(Problem) as refusal:
        later(desk, 400 * DAY)
    assert refusal.value.field == "notBefore"


def test_a_spent_budget_refuses_only_work_for_its_own_period(desk):
    for _ in range(3):
        desk.run("api")
    today, tomorrow = later(desk), later(desk, DAY)
    assert (today.reason, tomorrow.reason) == ("BUDGET_EXCEEDED", "SCHEDULED")
    desk.pass_time(DAY)
    assert desk.wait(tomorrow).decision == "ADMIT"


def test_it_can_be_repeated_cancelled_and_superseded(desk):
    first = later(desk, idempotency_key="k")
    again = later(desk, idempotency_key="k")
    assert (again.admission_id, again.replayed, again.reason) == (first.admission_id, True, "SCHEDULED")
    second = later(desk, supersedes=first)
    assert (desk.read(first).reason, desk.cancel(second).state) == ("SUPERSEDED", "CANCELLED")
    desk.pass_time(HOUR)
    assert desk.state("api").available == 1


def test_it_ends_if_its_resource_has_been_retired_by_then(desk):
    answer = later(desk)
    desk.retire("resources", "api")
    desk.pass_time(HOUR)
    assert desk.read(answer).reason == "RESOURCE_RETIRED"


def test_work_whose_time_came_while_nobody_kept_it_is_decided_late(desk):
    answer = later(desk)
    desk.outage(3 * HOUR)
    assert desk.wait(answer).decision == "ADMIT"


def test_a_tenant_can_schedule_only_so_much(desk, monkeypatch):
    monkeypatch.setattr(timing, "MOST_SCHEDULED_A_TENANT", 2)
    assert [later(desk).reason for _ in range(3)] == ["SCHEDULED", "SCHEDULED", "TOO_MANY_SCHEDULED"]
    assert later(desk, tenant="globex").reason == "SCHEDULED"


def test_a_scheduled_child_counts_against_its_parents_money(new_desk):
    desk = new_desk(resources=[resource(cost={"perRequest": "1"})])
    parent = desk.ask("api", max_cost="2", lease_ms=2 * HOUR)
    child = later(desk, parent_id=parent)
    assert later(desk, parent_id=parent).reason == "BUDGET_EXCEEDED"
    desk.pass_time(HOUR)
    assert (desk.wait(child).decision, desk.stored(parent).children) == ("ADMIT", 1)


def test_a_dry_run_says_the_same_and_keeps_nothing(desk):
    answer = desk.dry_run("api", not_before=to_datetime(desk.now + HOUR))
    assert (answer.decision, answer.reason) == ("QUEUE", "SCHEDULED")
    assert (ms(answer.estimated_start_at), desk.records) == (desk.now + HOUR, [])

import pytest

from tests.kernel.desk import DAY, SECOND, need, resource
from tests.kernel.health.orders import order

AUDIT = {"id": "audit", "resources": [{"resourceId": "api"}], "protected": True, "priority": "BACKGROUND"}


def overloaded(new_desk, waiting, depth=20, **queue):
    desk = new_desk(
        resources=[resource("api", slots=1, queue={"maxDepth": depth, **queue}), resource("extra")],
        capabilities=[AUDIT],
    )
    desk.running, *desk.waiters = desk.ask_many(1 + waiting, "api", lease_ms=DAY)
    return desk


def accepted(desk):
    priorities = ("CRITICAL", "HIGH", "NORMAL", "LOW", "BACKGROUND")
    return [each for each in priorities if desk.dry_run("api", priority=each).decision == "QUEUE"]


@pytest.mark.parametrize(
    ("waiting", "band", "classes"),
    [(9, "NORMAL", 5), (10, "ATTENTION", 5), (14, "RESTRICTION", 3), (18, "PROTECTION", 1)],
)
def test_each_band_turns_away_its_classes_but_never_protected_work_or_another_tenant(
    new_desk, waiting, band, classes
):
    desk = overloaded(new_desk, waiting)
    desk.pass_time(2 * SECOND)
    assert (desk.state("api").band, len(accepted(desk))) == (band, classes)
    assert desk.dry_run(capability="audit").decision == "QUEUE"
    assert desk.dry_run("api", tenant="globex", priority="BACKGROUND").decision == "QUEUE"


def test_less_urgent_work_is_shed_first_from_a_queue_that_may_be_deep(new_desk):
    policy = {"id": "default", "attentionAtPercent": 2, "restrictionAtPercent": 3, "hysteresisPercent": 1}
    desk = new_desk(
        resources=[resource("api", slots=1, queue={"maxDepth": 2000})], shedding_policies=[policy]
    )
    desk.ask_many(70, "api", lease_ms=DAY)
    desk.pass_time(2 * SECOND)
    assert (desk.state("api").band, accepted(desk)) == ("RESTRICTION", ["CRITICAL", "HIGH", "NORMAL"])


def test_words_in_a_request_give_it_no_class(new_desk):
    desk = overloaded(new_desk, 14)
    urgent = desk.ask(
        "api", priority="LOW", execution_id="CRITICAL", references={"priority": "CRITICAL", "protected": True}
    )
    assert urgent.reason == "LOAD_SHED"


def test_recovery_reopens_one_class_at_a_time_after_a_dwell(new_desk):
    desk = overloaded(new_desk, 18)
    desk.pass_time(2 * SECOND)
    for each in desk.waiters[13:]:
        desk.cancel(each)
    stages = []
    for _ in range(4):
        desk.pass_time(4500)
        stages.append((desk.state("api").band, len(accepted(desk))))
    assert stages == [("PROTECTION", 1), ("RECOVERY", 2), ("RECOVERY", 3), ("RECOVERY", 3)]
    for each in desk.waiters[2:13]:
        desk.cancel(each)
    desk.pass_time(5 * SECOND)
    assert desk.state("api").band == "NORMAL"


def test_a_refusal_says_all_that_its_caller_needs_and_retry_times_are_spread(new_desk):
    desk = overloaded(new_desk, 14)
    shed = desk.ask_many(20, "api", priority="LOW", deadline=desk.now + 60 * SECOND)
    first = shed[0]
    assert (first.decision, first.state, first.reason, first.limited_by.id) == (
        "DEFER",
        "DEFERRED",
        "LOAD_SHED",
        "api",
    )
    assert (first.retryable, first.preserved, first.valid_for_ms) == (True, False, 60 * SECOND)
    assert min(each.retry_after_ms for each in shed) >= 5 * SECOND
    assert max(each.retry_after_ms for each in shed) - min(each.retry_after_ms for each in shed) > SECOND

    hopeless = desk.ask("api", priority="LOW", deadline=desk.now + 3 * SECOND)
    assert (hopeless.decision, hopeless.reason, hopeless.retryable) == ("REJECT", "DEADLINE_EXCEEDED", False)


def test_asking_again_too_soon_stores_nothing(new_desk):
    desk = overloaded(new_desk, 14)
    answers = desk.ask_many(5, "api", priority="LOW", idempotency_key="again")
    assert len(desk.records_of(answers[0])) == 1
    assert {(each.admission_id, each.reason) for each in answers} == {(answers[0].admission_id, "LOAD_SHED")}


def test_under_pressure_optional_requirements_are_left_out_and_fan_out_narrows(new_desk):
    desk = overloaded(new_desk, 0)
    desk.complete(desk.running)
    order(desk, "band", "api", band="PROTECTION", for_ms=60 * SECOND)
    parent = desk.ask(requirements=[need("api"), need("extra", required=False)])
    assert (parent.decision, parent.mode, parent.omitted, parent.max_children) == (
        "ADMIT",
        "REDUCED",
        ("extra",),
        5,
    )

    desk.edit("resources", "api", capacity={"maxConcurrency": 2})
    children = desk.ask_many(7, "api", parent_id=parent)
    assert [each.decision for each in children] == ["ADMIT", *["QUEUE"] * 4, "DEFER", "DEFER"]
    desk.pass_time(60 * SECOND)
    assert desk.state("api").band == "NORMAL"


def test_human_review_is_never_dropped_or_pushed_out(new_desk):
    desk = new_desk(
        resources=[resource("api"), resource("people", slots=1, type="HUMAN", queue={"maxDepth": 3})]
    )
    review = {"requirements": [need("api"), need("people", required=False)]}
    _, *waiters = desk.ask_many(4, **review)
    assert desk.ask(**review, priority="CRITICAL").reason == "QUEUE_FULL"
    assert desk.ask(**review, tenant="globex").decision == "QUEUE"
    assert {desk.read(each).decision for each in waiters} == {"QUEUE"}


@pytest.mark.parametrize(
    ("strategy", "decision", "last_waiter", "escalations"),
    [
        ("REJECT", "REJECT", "QUEUED", 0),
        ("DEFER", "DEFER", "QUEUED", 0),
        ("LOWER_PRIORITY", "QUEUE", "SHED", 0),
        ("ESCALATE", "DEFER", "QUEUED", 1),
    ],
)
def test_a_full_queue_follows_its_strategy(new_desk, strategy, decision, last_waiter, escalations):
    desk = overloaded(new_desk, 4, depth=4, overflowStrategy=strategy)
    assert [desk.ask("api", priority="HIGH").decision for _ in range(2)] == [decision] * 2
    assert (desk.read(desk.waiters[-1]).state, desk.state("api").queue_depth) == (last_waiter, 4)
    assert sum(bool(event.data.get("escalated")) for event in desk.events) == escalations


@pytest.mark.parametrize(
    ("capacity", "clears_in_ms"),
    [
        ({"maxConcurrency": 2, "estimatedLatencyMs": 4 * SECOND}, 18 * SECOND),
        ({"requestsPerSecond": 2}, 5 * SECOND),
        ({"maxConcurrency": 2}, SECOND),
    ],
)
def test_a_full_queue_says_to_come_back_when_it_will_have_been_served(new_desk, capacity, clears_in_ms):
    desk = new_desk(resources=[resource("api", capacity=capacity, queue={"maxDepth": 8})])
    *_, refused = desk.ask_many(2 + 8 + 1, "api")
    assert refused.reason == "QUEUE_FULL"
    assert clears_in_ms <= refused.retry_after_ms <= 1.5 * clears_in_ms + 100


def test_a_flood_never_takes_anothers_place_and_critical_work_takes_one(new_desk):
    desk = overloaded(new_desk, 4, depth=4)
    assert [each.decision for each in desk.ask_many(3, "api", tenant="globex")] == ["QUEUE", "QUEUE", "DEFER"]
    assert desk.ask("api").reason == "QUEUE_FULL"
    assert desk.ask("api", priority="CRITICAL").decision == "QUEUE"
    assert [desk.read(each).state for each in desk.waiters] == ["QUEUED", "SHED", "SHED", "SHED"]


def test_a_queue_that_waits_for_its_own_tenants_quota_puts_an_idle_resource_in_no_band(new_desk):
    desk = new_desk(
        resources=[resource("api", slots=5, queue={"maxDepth": 20}), resource("extra")],
        quotas=[{"id": "one", "tenant": "acme", "unit": "CONCURRENCY", "limit": 1}],
    )
    desk.ask_many(21, "api")
    desk.pass_time(5 * SECOND)
    other = desk.ask(requirements=[need("api"), need("extra", required=False)], tenant="globex")
    assert (other.mode, desk.state("api").band) == ("FULL", "NORMAL")

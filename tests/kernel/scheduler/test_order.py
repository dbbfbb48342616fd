"""Who goes next."""

import re

import pytest

from apps.kernel.model.requests import Caller
from capacity_platform.children import CODE_FOLDER
from tests.kernel.desk import DAY, HOUR, MINUTE, SECOND, resource


@pytest.fixture
def desk(new_desk):
    return new_desk(resources=[resource(slots=1)])


def served(desk, holder, waiters, taking=0):
    """The places in `waiters`, in the order in which they get the one slot."""
    order = []
    while len(order) < len(waiters):
        desk.pass_time(taking)
        desk.complete(holder)
        (index,) = [index for index, each in enumerate(waiters) if desk.is_granted(each)]
        order.append(index)
        holder = desk.wait(waiters[index])
    return order


def test_priority_comes_first_and_then_arrival(desk):
    holder = desk.ask("api")
    priorities = ["BACKGROUND", "NORMAL", "LOW", "HIGH", "NORMAL", "CRITICAL"]
    assert served(desk, holder, [desk.ask("api", priority=each) for each in priorities]) == [5, 3, 1, 4, 2, 0]


def test_the_earliest_deadline_goes_first_within_a_class(desk):
    holder = desk.ask("api")
    waiters = [
        desk.ask("api"),
        desk.ask("api", deadline=desk.now + DAY),
        desk.ask("api", deadline=desk.now + MINUTE),
        desk.ask("api", deadline=desk.now + SECOND, priority="LOW"),
    ]
    assert served(desk, holder, waiters) == [2, 1, 0, 3]


def test_order_holds_between_requests_of_different_shapes(desk):
    desk.edit("quotas", "each", user="*", limit=99, period="DAY")
    holder = desk.ask("api")
    asked = [("ana", "LOW"), ("bo", "NORMAL"), ("cy", "HIGH"), ("ana", "NORMAL")]
    waiters = [desk.ask("api", user_id=user, priority=priority) for user, priority in asked]
    assert served(desk, holder, waiters) == [2, 1, 3, 0]


@pytest.mark.parametrize(
    ("old", "waited_ms", "new", "order"),
    [
        ("LOW", 30 * SECOND - 1, "NORMAL", [1, 0]),
        ("LOW", 30 * SECOND, "NORMAL", [0, 1]),
        ("BACKGROUND", 90 * SECOND - 1, "HIGH", [1, 0]),
        ("BACKGROUND", 90 * SECOND, "HIGH", [0, 1]),
        ("HIGH", 4 * MINUTE, "CRITICAL", [1, 0]),
    ],
)
def test_waiting_raises_priority_a_level_at_a_time_and_never_to_critical(desk, old, waited_ms, new, order):
    holder, first = desk.ask("api", lease_ms=DAY), desk.ask("api", priority=old)
    desk.pass_time(waited_ms)
    assert served(desk, holder, [first, desk.ask("api", priority=new)]) == order


@pytest.mark.parametrize(("priority", "deadline_ms"), [("HIGH", None), ("HIGH", DAY), ("NORMAL", DAY)])
def test_later_work_that_ages_does_not_pass_a_waiter_at_least_as_urgent(desk, priority, deadline_ms):
    holder = desk.ask("api", lease_ms=DAY)
    first = desk.ask("api", priority=priority, max_latency_ms=deadline_ms)
    desk.pass_time(SECOND)
    later = desk.ask("api")
    desk.pass_time(MINUTE)
    assert served(desk, holder, [first, later]) == [0, 1]


def test_reprioritising_moves_a_waiter(desk):
    holder, *waiters = desk.ask_many(3, "api")
    assert desk.reprioritise(waiters[1], "HIGH").queue_position == 1
    assert served(desk, holder, waiters) == [1, 0]


def test_urgent_work_of_one_tenant_goes_before_background_work_of_another(desk):
    holder = desk.ask("api", tenant="globex")
    waiters = [desk.ask("api", priority="BACKGROUND"), desk.ask("api", tenant="globex", priority="HIGH")]
    assert served(desk, holder, waiters) == [1, 0]


def test_tenants_take_turns_by_weight(desk):
    desk.edit("tenants", "globex", weight=2)
    holder = desk.ask("api", estimated_duration_ms=100)
    waiters = [
        desk.ask("api", tenant=tenant, estimated_duration_ms=100) for tenant in ["acme"] * 6 + ["globex"] * 6
    ]
    assert sum(index >= 6 for index in served(desk, holder, waiters, taking=100)[:6]) == 4


_EXAMPLES = re.findall(
    r"\| (\d+) `(\w+)` \| (\d) \| ([AB ]+) \|", (CODE_FOLDER / "docs/explanation/scheduling.md").read_text()
)


@pytest.mark.parametrize("row", range(5))
def test_tenants_go_in_the_order_that_the_manual_shows(desk, row):
    count, priority, weight, order = _EXAMPLES[row]
    desk.edit("tenants", "globex", weight=int(weight))
    holder, *backlog = desk.ask_many(30, "api", estimated_duration_ms=SECOND)
    for each in backlog[:5]:
        desk.pass_time(SECOND)
        desk.complete(holder)
        holder = desk.wait(each)
    sent = desk.ask_many(int(count), "api", tenant="globex", priority=priority, estimated_duration_ms=SECOND)
    places = served(desk, holder, [*sent, *backlog[5:]], taking=SECOND)
    assert ["B" if place < len(sent) else "A" for place in places[:12]] == order.split()


def test_a_client_that_queued_work_and_died_does_not_keep_the_slot_from_others(desk):
    holder, *_ = desk.ask_many(30, "api")
    alive = desk.ask_many(5, "api", tenant="globex", lease_ms=SECOND)
    desk.attend(*alive)
    desk.complete(holder)
    desk.pass_time(16 * SECOND)
    assert [desk.read(each).state for each in alive] == ["LEASE_EXPIRED"] * 5


def test_reserved_slots_are_open_only_to_critical_work(new_desk):
    desk = new_desk(resources=[resource(slots=3, reserved_for_critical=1)])
    answers = desk.ask_many(3, "api", priority="HIGH", lease_ms=HOUR)
    assert [each.decision for each in answers] == ["ADMIT", "ADMIT", "QUEUE"]
    desk.pass_time(2 * MINUTE)
    assert not desk.is_granted(answers[2])
    assert [each.decision for each in desk.ask_many(2, "api", priority="CRITICAL")] == ["ADMIT", "QUEUE"]
    assert desk.ask("api", concurrency=3).reason == "EXCEEDS_CAPACITY"


def test_critical_work_may_use_every_slot(new_desk):
    desk = new_desk(resources=[resource(slots=3, reserved_for_critical=1)])
    assert desk.ask("api", concurrency=3, priority="CRITICAL").decision == "ADMIT"


def test_new_work_supersedes_a_waiter_but_not_work_that_has_started(desk):
    holder, old = desk.ask_many(2, "api")
    new = desk.ask("api", supersedes=old)
    assert (desk.read(old).state, desk.read(old).reason, new.queue_position) == ("CANCELLED", "SUPERSEDED", 1)
    desk.ask("api", supersedes=holder)
    assert desk.read(holder).decision == "ADMIT"


def test_a_dry_run_of_superseding_work_agrees_with_the_real_answer(desk):
    desk.edit("resources", "api", queue={"maxDepth": 1})
    _, old = desk.ask_many(2, "api")
    assert desk.dry_run("api", supersedes=old).decision == desk.ask("api", supersedes=old).decision == "QUEUE"


def test_a_resources_priority_is_the_default_of_those_who_name_it(new_desk):
    desk = new_desk(
        resources=[
            resource("batch", "AGENT", priority="LOW"),
            resource("triage", priority="HIGH"),
            resource(),
        ],
        capabilities=[{"id": "check", "resources": [{"resourceId": "triage"}]}],
    )
    answers = {
        "LOW": [desk.ask("batch"), desk.ask("batch", "api")],
        "HIGH": [desk.ask("batch", "triage"), desk.ask("batch", priority="HIGH")],
        "NORMAL": [
            desk.ask(capability="check"),
            desk.ask("triage", caller=Caller("k", max_priority="NORMAL")),
        ],
    }
    assert {name: [each.priority for each in found] for name, found in answers.items()} == {
        name: [name] * 2 for name in answers
    }

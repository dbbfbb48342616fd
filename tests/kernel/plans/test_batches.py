import pytest

from apps.kernel.model.problems import Problem
from tests.kernel.desk import SECOND, need
from tests.kernel.plans.office import Office, api, chain, step


def office_with(new_desk, *others, slots=2, **kinds):
    resources = [api("crm", slots, takes=SECOND, price="0.01", **kinds.pop("crm", {})), *others]
    return Office(new_desk(resources=resources, **kinds))


def batches(claimed):
    return [each.item_ids for each in claimed]


def test_items_share_an_admission_which_takes_one_slot_and_all_their_requests(new_desk):
    office = office_with(new_desk)
    plan = office.submit([step("crm", batch_size=4)], 10)
    assert (plan.estimated_cost, office.desk.since_start(plan.estimated_completion_at)) == (
        "0.10",
        2 * SECOND,
    )
    first = office.claim()
    assert batches(first) == [["1", "2", "3", "4"], ["5", "6", "7", "8"]]
    assert (first[0].grants[0].quantity, office.read(plan).steps[0].running) == (4, 8)
    office.finish(first)
    last = office.claim()
    assert batches(last) == [["9", "10"]]
    office.finish(last)
    done = office.read(plan)
    assert (done.state, done.counts.completed, done.cost) == ("COMPLETED", 10, "0.10")


@pytest.mark.parametrize(
    ("kinds", "size"),
    [
        ({"crm": {"limits": {"maxBatchSize": 7}}}, 3),
        ({"crm": {"capacity": {"requestsPerSecond": 8}}}, 4),
        ({"most": 5}, 5),
    ],
)
def test_a_batch_is_no_larger_than_its_capability_and_its_limits_allow(new_desk, kinds, size):
    kinds = dict(kinds)
    sync = {"id": "sync", "resources": [need("crm", quantity=2)], "maxBatchSize": kinds.pop("most", None)}
    office = office_with(new_desk, capabilities=[sync], **kinds)
    office.submit([step("sync", capability="sync", batch_size=50)], 100)
    first = office.claim()[0]
    assert (len(first.item_ids), first.grants[0].quantity) == (size, 2 * size)


def test_a_request_for_a_batch_of_a_capability(new_desk):
    sync = {"id": "sync", "resources": [need("crm", input_tokens=10)], "maxBatchSize": 100}
    desk = office_with(new_desk, capabilities=[sync]).desk
    [line] = desk.stored(desk.ask(capability="sync", batch_size=100)).lines
    assert (line.quantity, line.slots, sum(line.amounts.values())) == (100, 1, 1000)
    assert desk.ask(capability="sync").grants[0].quantity == 1
    refused = desk.ask(capability="sync", batch_size=101)
    assert (refused.reason, refused.limited_by.id) == ("EXCEEDS_CAPACITY", "sync")
    with pytest.raises(Problem, match="quantity"):
        desk.ask("crm", batch_size=2)


def test_items_end_apart_from_their_batch_and_are_retried_alone(new_desk):
    office = office_with(new_desk, api("mail"))
    plan = office.submit(chain(step("crm", batch_size=4), "mail"), 4)
    [batch] = office.claim()
    with pytest.raises(Problem, match="not an item"):
        office.finish([batch], items=[{"itemId": "9", "outcome": "FAILURE"}])
    apart = [
        {"itemId": "2", "outcome": "DECLINED", "reason": "Lapsed"},
        {"itemId": "3", "outcome": "FAILURE"},
    ]
    office.finish([batch], items=apart)
    assert [(each.item_ids, each.attempt) for each in office.claim("crm")] == [(["3"], 2)]
    assert batches(office.claim("mail")) == [["1"], ["4"]]
    assert office.items(plan)["2"].steps["crm"].reason == "Lapsed"


@pytest.mark.parametrize("outcome", ["FAILURE", "CALLER_ERROR"])
def test_one_bad_item_fails_no_other(new_desk, outcome):
    office = office_with(new_desk)
    plan = office.submit([step("crm", batch_size=5)], 10)
    office.work(plan, outcome=lambda claimed: outcome if "3" in claimed.item_ids else "SUCCESS")
    assert [name for name, item in office.items(plan).items() if item.state != "COMPLETED"] == ["3"]


def test_a_later_step_gathers_items_while_it_is_busy_and_never_waits_for_ever(new_desk):
    office = office_with(new_desk, api("check", 3), slots=4)
    plan, sizes = office.submit(chain("check", step("crm", batch_size=10)), 45), []

    def takes(claimed):
        sizes.extend([len(claimed.item_ids)] * (claimed.step_id == "crm"))
        return SECOND if claimed.step_id == "crm" else 100

    office.work(plan, takes=takes)
    assert sizes == [1, 10, 10, 10, 10, 4]
    assert office.read(plan).counts.completed == 45


def test_a_review_takes_no_batches(new_desk):
    with pytest.raises(Problem, match="one item at a time"):
        office_with(new_desk, api("people", type="HUMAN")).submit([step("people", batch_size=2)])

import pytest

from apps.kernel.model.problems import Problem
from tests.kernel.desk import HOUR, MINUTE, need
from tests.kernel.plans.office import REVIEWER, Office, api, chain, step

VALID = {"validForMs": 10 * MINUTE}


@pytest.fixture
def office(new_desk):
    resources = [api("review", 5, type="HUMAN"), api("pay", 1), api("other", 1), api("mail", 1)]
    return Office(new_desk(resources=resources, capabilities=[{"id": "paying", "resources": [need("pay")]}]))


def submit(office, paying=None, **review):
    return office.submit(chain(step("review", **review), paying or step("pay", or_on=["other"])))


def take(office):
    return office.claim("review", caller=REVIEWER)


def answer(office, outcome="SUCCESS", taken=None):
    [review] = taken or take(office)
    office.finish([review], outcome, REVIEWER)


def started(office):
    claimed = office.claim()
    office.finish(claimed)
    return [each.grants[0].resource_id for each in claimed]


def reopened(office):
    return [each.data["reason"] for each in office.events("PLAN_REVIEW_REOPENED")]


def set_slots(office, resource_id, slots):
    office.desk.edit("resources", resource_id, capacity={"maxConcurrency": slots})


def test_a_step_starts_within_its_approvals_validity(office):
    view = submit(office, approval=VALID)
    answer(office)
    office.desk.pass_time(10 * MINUTE - 1)
    assert (started(office), reopened(office), office.read(view).state) == (["pay"], [], "COMPLETED")


def test_an_approval_that_lapses_in_the_queue_is_asked_for_again(office):
    busy = office.desk.ask("pay", lease_ms=HOUR)
    view = submit(office, step("pay"), approval=VALID)
    answer(office)
    office.desk.pass_time(10 * MINUTE)
    office.desk.complete(busy)
    office.desk.pass_time(MINUTE)
    assert (started(office), reopened(office)) == ([], ["APPROVAL_EXPIRED"])
    assert office.items(view)["1"].steps["review"].reason == "APPROVAL_EXPIRED"
    answer(office)
    assert (started(office), office.read(view).state) == (["pay"], "COMPLETED")


def test_an_offer_cannot_be_claimed_once_its_approval_has_lapsed(office):
    submit(office, approval={"validForMs": 1000})
    answer(office)
    office.desk.jump(1000)
    assert (started(office), reopened(office)) == ([], ["APPROVAL_EXPIRED"])


def test_reviewers_are_not_asked_again_while_the_step_could_not_start(office):
    submit(office, step("pay"), approval=VALID)
    taken = take(office)
    set_slots(office, "pay", 0)
    answer(office, taken=taken)
    office.desk.pass_time(30 * MINUTE)
    assert take(office) == []
    set_slots(office, "pay", 1)
    answer(office)
    assert (started(office), reopened(office)) == (["pay"], ["APPROVAL_EXPIRED"])


@pytest.mark.parametrize(("approval", "is_asked_again"), [({}, True), (None, False)])
def test_a_declared_alternative_needs_a_new_approval_only_if_the_review_says_so(
    office, approval, is_asked_again
):
    submit(office, approval=approval)
    answer(office)
    set_slots(office, "pay", 0)
    if is_asked_again:
        assert (started(office), reopened(office)) == ([], ["ROUTE_CHANGED"])
        answer(office)
    assert started(office) == ["other"]


def test_a_retry_on_another_route_is_approved_once_more(office):
    submit(office, approval={})
    answer(office)
    office.finish(office.claim(), "FAILURE")
    assert started(office) == []
    answer(office)
    assert (started(office), reopened(office)) == (["other"], ["ROUTE_CHANGED"])


@pytest.mark.parametrize("approval", [{}, None])
@pytest.mark.parametrize("is_answered", [True, False])
def test_a_replan_does_not_carry_an_approval_to_a_route_that_nobody_saw(office, approval, is_answered):
    view = submit(office, approval=approval)
    taken = take(office)
    if is_answered:
        answer(office, taken=taken)
    office.replan(view, "pay", "mail")
    if not is_answered:
        answer(office, taken=taken)
    assert (started(office), reopened(office)) == ([], ["ROUTE_CHANGED"])
    answer(office)
    assert started(office) == ["mail"]


def test_a_replan_before_the_review_is_taken_costs_no_second_one(office):
    view = submit(office)
    office.replan(view, "pay", "mail")
    answer(office)
    assert (started(office), reopened(office)) == (["mail"], [])


def test_an_edit_of_the_capability_is_a_change_of_route(office):
    submit(office, step("pay", capability="paying"), approval={})
    taken = take(office)
    office.desk.edit("capabilities", "paying", resources=[need("other")])
    answer(office, taken=taken)
    assert (started(office), reopened(office)) == ([], ["ROUTE_CHANGED"])


def test_a_no_the_second_time_skips_what_has_not_run(office):
    steps = [step("review", approval={}), step("pay", after=["review"]), step("mail", after=["review"])]
    view = office.submit(steps)
    answer(office)
    office.finish(office.claim("mail"))
    office.replan(view, "pay", "other")
    answer(office, "DECLINED")
    results = {name: each.state for name, each in office.items(view)["1"].steps.items()}
    assert results == {"review": "DECLINED", "pay": "SKIPPED", "mail": "COMPLETED"}
    assert office.read(view).ended_at


def test_only_a_review_gives_an_approval(office):
    with pytest.raises(Problem) as refused:
        office.submit([step("pay", approval={})])
    assert refused.value.field == "steps[0].approval"

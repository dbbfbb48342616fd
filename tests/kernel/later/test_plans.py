import msgspec
import pytest

from apps.kernel.model.periods import to_datetime
from apps.kernel.model.plan_requests import Candidates
from apps.kernel.queries.evaluation import evaluate
from tests.kernel.desk import ANYONE, DAY, HOUR, MINUTE, ms
from tests.kernel.later.reserving import reserve
from tests.kernel.plans.office import Office, api, chain, plan

MIDNIGHT = ms("2027-01-05T00:00:00Z")
TWO_HOURS = (chain("api"), 48)
"""Of four slots, at ten minutes an item."""


@pytest.fixture
def office(new_desk):
    resources = [api("api", 4, 10 * MINUTE, "1")]
    return Office(new_desk(resources=resources, budgets=[{"id": "cap", "limit": "100", "period": "DAY"}]))


def busy_but(*quiet_hours, load=0.8):
    return {"api": lambda at: 0.05 if to_datetime(at).hour in quiet_hours else load}


def judge(office, demand=None, **fields):
    asked = msgspec.convert({"candidates": [plan(*TWO_HOURS, **fields)]}, Candidates)
    return office.desk.query(evaluate(ANYONE, "acme", asked, [None], demand)).candidates[0]


def hours_until(desk, moment):
    return round((ms(moment) - desk.now) / HOUR, 1)


def test_a_plan_holds_nothing_until_its_time_and_then_runs(office):
    desk = office.desk
    view = office.submit(*TWO_HOURS, not_before=to_datetime(desk.now + HOUR))
    assert (view.decision, view.state, hours_until(desk, view.estimated_completion_at)) == (
        "QUEUE",
        "SCHEDULED",
        3,
    )
    assert (office.claim(), desk.state("api").available, desk.balance("cap").reserved) == ([], 4, 0)
    rival = office.judge(chain("api"), 96, tenant="globex")
    assert (rival.feasible, rival.bottleneck.resource_id) == (True, "api")
    desk.pass_time(HOUR - 1)
    assert office.claim() == []
    desk.pass_time(1)
    assert (len(office.claim()), office.read(view).state) == (4, "RUNNING")


def test_it_is_judged_as_things_will_be_and_not_as_they_are(office):
    desk = office.desk
    desk.run("api", quantity=100)
    today, tomorrow = (judge(office, not_before=to_datetime(desk.now + each)) for each in (HOUR, DAY))
    assert (today.reason, tomorrow.feasible) == ("BUDGET_EXCEEDED", True)
    late = judge(office, not_before=to_datetime(desk.now + DAY), deadline=desk.now + DAY + HOUR)
    assert late.reason == "DEADLINE_EXCEEDED"


def test_a_scheduled_plan_can_be_paused_and_cancelled(office):
    view = office.submit(*TWO_HOURS, not_before=to_datetime(office.desk.now + HOUR))
    assert [office.steer(each, view).state for each in ("pause", "resume", "cancel")] == [
        "PAUSED",
        "SCHEDULED",
        "CANCELLED",
    ]
    office.desk.pass_time(HOUR)
    assert office.claim() == []


def test_a_plan_runs_only_in_its_window_and_its_estimate_knows_that(office):
    desk = office.desk
    hour = {"priority": "BACKGROUND", "from": "13:00", "to": "14:00"}
    desk.configure({**desk.configuration, "windows": [hour]})
    view = office.submit(*TWO_HOURS, priority="BACKGROUND")
    # Not SCHEDULED: its submitter asked for nothing new, and a worker of 0.1.0 takes that state for an end.
    assert (view.state, view.reason) == ("WAITING_RESOURCE", "OUTSIDE_WINDOW")
    assert desk.state("api").queue_depth == 0
    assert hours_until(desk, view.estimated_completion_at) == 26
    office.work(view, takes=lambda claimed: 10 * MINUTE)
    assert abs(ms(office.read(view).ended_at) - ms(view.estimated_completion_at)) <= MINUTE
    assert {to_datetime(each.at).hour for each in desk.records if each.state == "ADMITTED"} == {13}


def test_an_estimate_counts_the_others_reservations_and_not_its_own(office):
    desk = office.desk
    reserve(desk, 2, 0, 2 * HOUR)
    assert hours_until(desk, judge(office).estimated_completion_at) == 2
    reserve(desk, 2, 0, 2 * HOUR, tenant="globex")
    assert hours_until(desk, judge(office).estimated_completion_at) == 3
    assert judge(office, deadline=desk.now + 150 * MINUTE).reason == "DEADLINE_EXCEEDED"


def test_an_estimate_counts_the_demand_that_is_forecast(office):
    assert 2.5 <= hours_until(office.desk, judge(office, busy_but(load=0.25)).estimated_completion_at) <= 2.7


def test_the_quietest_start_that_ends_in_time_is_proposed(office):
    desk, demand = office.desk, busy_but(2, 3, 4)
    placed = judge(office, demand, deadline=desk.now + DAY)
    assert ms(placed.proposed_start_at) == MIDNIGHT + 2 * HOUR
    assert MIDNIGHT + 4 * HOUR < ms(placed.proposed_completion_at) < MIDNIGHT + 5 * HOUR
    hurried = judge(office, demand, deadline=MIDNIGHT + 4 * HOUR)
    assert ms(hurried.proposed_completion_at) < MIDNIGHT + 3 * HOUR


def test_with_nothing_in_its_way_it_may_as_well_start_now(office):
    assert ms(judge(office, deadline=office.desk.now + DAY).proposed_start_at) == office.desk.now


@pytest.mark.parametrize("deadline", [{}, {"deadline": ms("2027-01-04T14:40:00Z")}])
def test_nothing_is_proposed_without_a_distant_deadline(office, deadline):
    assert judge(office, **deadline).proposed_start_at is None


def test_a_proposal_avoids_reservations_and_other_scheduled_plans(office):
    desk, demand = office.desk, busy_but(*range(7))
    reserve(desk, 2, MIDNIGHT - desk.now, 2 * HOUR, tenant="globex")
    first = judge(office, demand, deadline=desk.now + DAY).proposed_start_at
    office.submit(*TWO_HOURS, not_before=first)
    second = judge(office, demand, deadline=desk.now + DAY).proposed_start_at
    assert (ms(first), ms(second)) == (MIDNIGHT + 2 * HOUR, MIDNIGHT + 4 * HOUR)

from datetime import datetime

import msgspec

from apps.admission import live
from apps.attention import wording
from apps.attention.models import Item
from apps.insights.forecasts import advice, expected, outlooks
from apps.kernel.model.periods import bounds, to_datetime, to_ms
from apps.kernel.model.plan_requests import Candidates
from apps.kernel.model.requests import Caller
from apps.kernel.model.values import DAY_MS, HOUR_MS
from apps.kernel.queries import evaluation
from tests.factories import ResourceFactory
from tests.insights.forecasts.test_advice import add_demand, add_spend, hours_before
from tests.insights.past import ADMIN
from tests.support.governance import row


def by_hour(now, usual, **special):
    return {at: special.get(f"h{to_datetime(at).hour}", usual) for at in hours_before(now)}


def test_a_shortage_says_where_there_is_room_for_its_work(past):
    ResourceFactory(by=ADMIN, id="api", type="API", capacity={"requestsPerHour": 1000})
    add_demand("api", by_hour(past.now, 950, h9=1500, h14=100))
    advice.look_ahead(past.now)
    [item] = Item.objects.all()
    short, roomy = (datetime.fromisoformat(item.evidence[each]) for each in ("startsAt", "moveToAt"))
    assert (short.hour, to_ms(roomy) - to_ms(short), item.evidence["movableRequests"]) == (
        9,
        5 * HOUR_MS,
        500,
    )
    assert "Move 500 of them to" in wording.say(item, item.summary)


def test_a_monthly_limit_is_forecast_and_warned_of_only_if_it_will_run_out(past):
    hours_left = (bounds("MONTH", "UTC", past.now)[1] - past.now) / HOUR_MS
    for name, part in (("tight", 0.5), ("ample", 2)):
        ResourceFactory(
            by=ADMIN, id=name, type="API", capacity={"monthlyLimit": round(part * 1e4 * hours_left)}
        )
        add_demand(name, by_hour(past.now, 10_000))
        add_spend([(at, {"quantity": 10_000}) for at in hours_before(past.now)], name)
    tight, ample = (outlooks.of_resource(ADMIN, row("resource", each)) for each in ("tight", "ample"))
    assert abs(tight.month.expected - 1e4 * hours_left) < 200 + 10 * hours_left
    assert abs(to_ms(tight.month.exhausted_at) - past.now - hours_left / 2 * HOUR_MS) < 2 * HOUR_MS
    assert ([each.field for each in tight.shortages], ample.shortages) == (["monthlyLimit"], [])
    advice.look_ahead(past.now)
    [item] = Item.objects.all()
    assert item.evidence["recommended"]["monthlyLimit"] >= tight.month.expected


def test_a_plan_is_placed_by_every_tenants_recorded_demand(past):
    ResourceFactory(
        by=ADMIN, id="api", type="API", capacity={"maxConcurrency": 2, "estimatedLatencyMs": 60_000}
    )
    add_demand("api", by_hour(past.now, 90, h2=3, h3=3), tenant="globex")
    plan = {
        "steps": [{"id": "only", "requirements": [{"resourceId": "api"}]}],
        "items": 180,
        "deadline": to_datetime(past.now + 2 * DAY_MS),
    }
    asked, caller = msgspec.convert({"candidates": [plan]}, Candidates), Caller("key", frozenset(["acme"]))
    demand = expected.demand_on(*live.look(evaluation.resources_used(caller, "acme", asked)))
    [placed] = live.look(evaluation.evaluate(caller, "acme", asked, [None], demand)).candidates
    assert placed.proposed_start_at.hour == 2

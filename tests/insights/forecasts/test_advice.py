"""Weeks of demand are added straight to the roll-ups; the kernel's own records are tested beside those."""

from datetime import UTC, datetime
from random import Random

import pytest

from apps.admission import live
from apps.attention import remedies, wording
from apps.attention.models import Item
from apps.audit.models import Event
from apps.configuration import changes, shapes
from apps.insights.forecasts import advice, outlooks
from apps.insights.history.recording import Call
from apps.insights.models import Load, ServiceSpend
from apps.insights.rollups import adding
from apps.kernel.model.bookings import Booking
from apps.kernel.model.money import NANOS
from apps.kernel.model.periods import to_ms
from apps.kernel.model.requests import Caller
from apps.kernel.model.usual_hours import place_of
from apps.kernel.model.values import DAY_MS, HOUR_MS, MINUTE_MS
from benchmarks.demand import counted
from tests.factories import BudgetFactory, ResourceFactory
from tests.insights.past import ACME, ADMIN, asking
from tests.support.governance import patch, row, serving

ZONE = "America/Sao_Paulo"


def hours_before(now, weeks=3):
    end = now - now % HOUR_MS
    return range(end - weeks * 7 * DAY_MS, end + HOUR_MS, HOUR_MS)


def add_demand(resource, amounts, tenant="acme", **more):
    adding.add(Load, {(at, tenant, resource): {"asked": each, **more} for at, each in amounts.items()})


def add_spend(amounts, resource="llm"):
    adding.add(
        ServiceSpend, {(at, "USD", "ADMISSION", "acme", "", resource, False): each for at, each in amounts}
    )


def mondays_at_eight(now, peak, usual):
    return {at: peak if place_of(at, ZONE) == 8 else usual for at in hours_before(now)}


def announced():
    return sorted(Event.objects.filter(type__regex="^(PROACTIVE|SCALE)").values_list("type", flat=True))


def test_a_monday_shortage_is_announced_once_and_taking_the_advice_ends_it(past):
    ResourceFactory(by=ADMIN, id="api", type="API", timeZone=ZONE, capacity={"requestsPerHour": 5000})
    add_demand("api", mondays_at_eight(past.now, 6000, 400))
    add_demand("api", mondays_at_eight(past.now, 2000, 100), tenant="globex")
    advice.look_ahead(past.now), advice.look_ahead(past.now), advice.look_again(past.now)

    [item] = Item.objects.all()
    starts_at = to_ms(datetime.fromisoformat(item.evidence["startsAt"]))
    assert (item.alert, place_of(starts_at, ZONE)) == ("PROACTIVE_CAPACITY_WARNING", 8)
    assert past.now < starts_at + HOUR_MS <= past.now + 7 * DAY_MS + HOUR_MS
    assert (item.evidence["expectedRequests"], item.evidence["shortRequests"]) == (8000, 3000)
    assert announced() == ["PROACTIVE_CAPACITY_WARNING", "SCALE_RECOMMENDATION"]
    assert serving("resource", "api").capacity.requests_per_hour == 5000

    own = outlooks.of_resource(ACME, row("resource", "api"))
    assert (max(each.expected for each in own.points), own.shortages) == (6000, [])

    patch(ADMIN, "resource", "api", capacity={"requestsPerHour": 7600})
    advice.look_again(past.now)
    item.refresh_from_db()
    assert (item.is_live, item.evidence["shortRequests"]) == (True, 400)
    changes.submit(ADMIN, remedies.accepting(ADMIN, item))
    assert 8000 <= serving("resource", "api").capacity.requests_per_hour <= 8200
    advice.look_again(past.now)
    assert (Item.objects.get().is_resolved, len(announced())) == (True, 2)


def test_slots_tokens_days_and_working_hours_are_each_set_against_demand(past):
    shift = {"days": ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"], "from": "09:00", "to": "17:00"}
    limits = {
        "slots": {"capacity": {"maxConcurrency": 2}},
        "tokens": {"capacity": {"tokensPerMinute": 1000, "requestsPerMinute": 60}},
        "days": {"capacity": {"dailyLimit": 2000}},
        "people": {"capacity": {"maxConcurrency": 8}, "workingHours": shift},
    }
    found = {}
    for name, fields in limits.items():
        ResourceFactory(by=ADMIN, id=name, type="API", **fields)
        add_demand(name, dict.fromkeys(hours_before(past.now), 100), served=10, slot_ms=20 * MINUTE_MS)
        add_spend([(past.now - DAY_MS, {"quantity": 10, "input_tokens": 8000})], name)
        worst = outlooks.of_resource(ADMIN, row("resource", name)).shortages[0]
        found[name] = (worst.field, worst.expected, worst.capacity)
    assert found == {
        "slots": ("maxConcurrency", 100, 60),
        "tokens": ("tokensPerMinute", 100, 75),
        "days": ("dailyLimit", 2400, 2000),
        "people": ("maxConcurrency", 2400, 1920),
    }


def spending_a_dollar_an_hour(now, limit, random=None):
    BudgetFactory(by=ADMIN, id="cap", tenant="*", resource="llm", period="TOTAL", limit=limit)
    cents = ((at, counted(100, random) if random else 100) for at in hours_before(now))
    add_spend((at, {"money": each * NANOS // 100}) for at, each in cents)
    booking = {"kind": "OPENING_BALANCE", "cost": "500", "resourceId": "llm", "reason": "So far"}
    live.book(Caller("test"), "acme", shapes.read(booking, Booking))


def test_a_budget_is_said_to_end_on_the_day_that_its_pace_uses_it_up(past):
    spending_a_dollar_an_hour(past.now, "740")
    [outlook] = outlooks.of_allowance(ACME, row("budget", "cap"))
    assert to_ms(outlook.reaches_limit_at()) == pytest.approx(past.now + 10 * DAY_MS, abs=2 * HOUR_MS)

    advice.look_ahead(past.now)
    [item] = Item.objects.all()
    assert (item.alert, item.tenant, announced()) == (
        "BUDGET_FORECAST",
        "acme",
        ["PROACTIVE_CAPACITY_WARNING"],
    )
    assert datetime.fromisoformat(item.evidence["exhaustedAt"]) > datetime.now(UTC)
    assert wording.who_can_change(item) == "The platform's owners", "it is every tenant's budget"
    changes.submit(ADMIN, remedies.accepting(ADMIN, item))
    budget = serving("budget", "cap")
    assert (float(budget.limit), float(budget.overrides["acme"])) == (740, 1400)
    advice.look_again(past.now)
    assert Item.objects.get().is_resolved


def test_steady_load_raises_no_warning_even_at_full_use(past):
    random = Random(5)
    spending_a_dollar_an_hour(past.now, "1360", random)
    for share in (50, 90, 100):
        name = f"api-{share}"
        ResourceFactory(by=ADMIN, id=name, type="API", capacity={"requestsPerMinute": 100})
        add_demand(name, {at: counted(60 * share, random) for at in hours_before(past.now)[:-2]})
        minutes = range(hours_before(past.now)[-2], past.now, MINUTE_MS)
        add_demand(name, {at: counted(share, random) for at in minutes})
    advice.look_ahead(past.now), advice.watch_trends(past.now)
    assert (list(Item.objects.all()), announced()) == ([], [])


def test_a_rise_asks_planners_to_replan(past):
    ResourceFactory(by=ADMIN, id="api", type="API", capacity={"requestsPerMinute": 800})
    add_demand("api", {past.now - back * MINUTE_MS: 565 - 10 * back for back in range(1, 31)})
    advice.watch_trends(past.now), advice.watch_trends(past.now)
    [item] = Item.objects.all()
    assert (item.evidence["percent"], announced()) == (70, ["PROACTIVE_REPLAN"])
    assert item.evidence["inMs"] in (20 * MINUTE_MS, 21 * MINUTE_MS)


def test_turned_away_work_is_demand_once_and_a_little_history_gives_no_forecast(past):
    world = past.world(past.now - past.now % HOUR_MS - 5 * HOUR_MS)
    for _ in range(6):
        Call(world, "acme", asking("ocr", maxWaitMs=0), 20_000, retries=2).ask_at(world.now)
    past.store(world)
    assert sum(each.action == "admit" for each in world.records) > 10
    found = outlooks.of_resource(ADMIN, row("resource", "ocr"))
    assert sum(value for _at, value in found.history) == 6
    assert (found.pattern, found.points) == ("TOO_LITTLE_HISTORY", [])

import re

from apps.admission.ledger import sums
from apps.configuration.kinds import KINDS
from apps.console import words
from apps.console.blocks import url
from apps.insights.forecasts import outlooks
from apps.kernel.model.periods import bounds
from apps.kernel.model.values import HOUR_MS
from tests.console.scene import Visitor
from tests.factories import ResourceFactory
from tests.insights.forecasts.test_advice import add_demand, add_spend, hours_before
from tests.insights.forecasts.test_later import by_hour
from tests.support.governance import row


def forecast_of(resource_id):
    return Visitor("admin").open(url("forecast", KINDS["resource"], resource_id)).text


def test_a_shortage_says_where_its_work_would_fit(world):
    ResourceFactory(by=world.admin, id="peaky", type="API", capacity={"requestsPerHour": 1000})
    add_demand("peaky", by_hour(sums.database_now(), 950, h9=1500, h14=100))
    text = forecast_of("peaky")
    assert "Used this month" not in text
    assert re.search(r"Or move work to.*? 09:00 .*? 14:00\s*Room for 500", text, re.DOTALL)


def test_a_monthly_limit_shows_what_is_expected_and_whether_it_runs_out(world):
    now = sums.database_now()
    hours_left = (bounds("MONTH", "UTC", now)[1] - now) / HOUR_MS
    for name, part in (("tight", 0.5), ("ample", 2)):
        limit = round(part * 1e4 * hours_left)
        ResourceFactory(by=world.admin, id=name, type="API", capacity={"monthlyLimit": limit})
        add_demand(name, by_hour(now, 10_000))
        add_spend([(at, {"quantity": 10_000}) for at in hours_before(now)], name)
        text, month = forecast_of(name), outlooks.of_resource(world.admin, row("resource", name)).month
        assert f"Used this month 0 of {words.number(limit)}" in text
        shown = int(re.search(r"Expected by \d+ \w+ \d\d:\d\d ([\d,]+)", text)[1].replace(",", ""))
        assert abs(shown - month.expected) < 100
        assert ("Runs out Not this month" in text) == (name == "ample")

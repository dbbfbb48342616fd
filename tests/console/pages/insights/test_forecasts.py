import re
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.admission import live
from apps.configuration.kinds import KINDS
from apps.configuration.models import Budget
from apps.console.blocks import url
from apps.insights.forecasts import outlooks
from apps.kernel.model.bookings import Booking
from tests.console.scene import Visitor, admit
from tests.factories import BudgetFactory


@pytest.mark.parametrize(("limit", "days_left"), [("640", 10), ("9000", None)])
def test_home_and_the_forecast_agree_on_when_daily_batches_use_a_budget_up(world, limit, days_left):
    BudgetFactory(by=world.admin, id="batches", tenant="acme", limit=limit, period="TOTAL")
    now = timezone.now()
    for day in range(22):
        at = now - timedelta(days=day, hours=1 + day * 7 % 23)
        live.book(live.caller_for(world.admin), "acme", Booking(reason="Batch", cost="20", at=at))
    admit("acme")
    [outlook] = outlooks.of_allowance(world.admin, Budget.objects.get(id="batches"))
    admin, forecast = Visitor("admin"), url("forecast", KINDS["budget"], "batches")
    said = re.search("Runs out (Not within five weeks|\\d+ \\w+)", admin.open(forecast).text)[1]
    if days_left:
        assert (outlook.reaches_limit_at() - now) / timedelta(days=1) == pytest.approx(days_left, abs=1.5)
    assert (said == "Not within five weeks") == (days_left is None)
    assert f'{forecast}">{said}' in admin.open("/admin/").response.text
    assert f'{forecast}">{said}' in admin.open(url("forecasts")).response.text
    drawn = admin.open(forecast).response.text
    so_far = re.findall(r"So far: \$([0-9]+)", drawn)
    assert (so_far[0], so_far[-1]) == ("0", "440")
    assert list(map(int, so_far)) == sorted(map(int, so_far))
    assert (f"<b>Runs out {said}" in drawn) == (days_left is not None)

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from apps.configuration import published
from apps.configuration.models import RaiseRequest
from tests.console.scene import Visitor, admit
from tests.factories import PersonFactory
from tests.support.governance import serving


def test_a_raise_ends_at_the_time_typed_in_the_viewers_zone_or_earlier_by_hand(world):
    owner = Visitor("owner")
    owner.client.cookies["browser_zone"] = "Asia/Tokyo"
    until = (datetime.now(ZoneInfo("Asia/Tokyo")) + timedelta(hours=1)).replace(second=0, microsecond=0)
    owner.save("/admin/resources/acme-api/raise/", limit="4", until=f"{until:%Y-%m-%dT%H:%M}")
    assert [each.until for each in published.load(None).raises] == [until.astimezone(UTC)]
    assert admit("acme", "acme-api", 4).decision == "ADMIT"
    owner.open(next(link for link in owner.page.links if "end-raise" in link))
    assert "1 running above the new limit of 3" in owner.text
    owner.press("save")
    assert published.load(None).raises == ()


def test_a_tenant_asks_and_the_owners_team_grants_less(world):
    PersonFactory(username="accountant", grant=("owner", "finance", "owner"))
    asking = Visitor("teammate").open("/admin/budgets/cap/ask/")
    assert "$500.00" in asking.text
    assert "more than the present limit" in asking.press(limit="400", until="", reason="Launch").text
    asking.press(limit="1,000.50")
    asking.press("grant", limit="9999")
    assert RaiseRequest.objects.get().status == "OPEN"
    accountant = Visitor("accountant").open("/admin/")
    assert "$1,000.50" in accountant.text
    accountant.open(asking.address).press("grant", limit="750")
    assert serving("budget", "cap").overrides == {"acme": "750.00", "globex": "700.00"}
    assert "Granted" in asking.open(asking.address).text


def test_a_request_is_declined_with_an_answer_or_withdrawn(scene):
    address = f"/admin/requests/{scene.request.pk}/"
    Visitor("admin").open(address).press("decline", reason="Next quarter")
    owner = Visitor("owner").open(address)
    assert "Answer Next quarter" in owner.text
    owner.open("/admin/quotas/acme-imposed/ask/").press(limit="200", reason="Launch")
    assert "Withdrawn" in owner.press("withdraw").text


def test_the_present_limit_counts_the_raise_that_is_running(scene):
    owner = Visitor("owner")
    for address in (f"/admin/requests/{scene.request.pk}/", "/admin/budgets/cap/ask/"):
        assert re.search(r"\$800.00 until [^$]+, normally \$500.00", owner.open(address).text)

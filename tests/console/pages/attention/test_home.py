from datetime import timedelta

from django.utils import timezone

from apps.attention import working
from tests.console.pages.plans.test_reviews import permits
from tests.console.scene import Visitor, admit
from tests.factories import OutageFactory


def test_home_is_not_green_over_a_snoozed_item(desk):
    admit("acme")
    owner = Visitor("owner")
    assert "Nothing needs a person" in owner.open("/admin/").text
    working.snooze(
        desk.world.owner,
        OutageFactory(tenant="acme", object_id="acme-api").pk,
        until=timezone.now() + timedelta(hours=1),
    )
    assert "Snoozed, and still not resolved: 1." in owner.open("/admin/").text
    assert "Nothing needs a person" not in owner.text


def test_home_is_not_green_while_reviews_wait(desk):
    permits(desk.world)
    admit("globex")
    owner, outsider = (Visitor(name).open("/admin/").text for name in ("owner", "outsider"))
    assert "Reviews waiting for a person: 1." in owner
    assert ["Nothing needs a person" in each for each in (owner, outsider)] == [False, True]


def test_home_charts_spend_and_load_and_a_critical_count_stands_out(desk):
    desk.spend("acme", "12.34")
    admin = Visitor("admin").open("/admin/")
    assert "Reported: $12.34" in admin.text
    assert "Succeeded in time: 1" in admin.text
    assert "alarming" not in admin.response.text
    assert "12.34" not in Visitor("outsider").open("/admin/").text
    desk.fail("acme", "acme-api", 3)
    desk.fail("acme", "acme-api", 2)
    desk.sweep()
    assert '<div class="card alarming"><span>Critical' in admin.open("/admin/").response.text

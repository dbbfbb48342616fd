"""The pages that show live figures."""

import pytest

from apps.admission.models import Admission
from apps.audit.models import AuditRecord
from tests.console.scene import Visitor, admit, complete
from tests.factories import BudgetFactory, PersonFactory, QuotaFactory
from tests.support.governance import patch


def test_a_resources_governors_see_all_its_use_and_a_tenant_its_own(scene):
    PersonFactory(username="steward", grant=("owner", "platform-team", "viewer"))
    for name in ("admin", "steward"):
        text = Visitor(name).open("/admin/resources/shared-api/").text
        assert "Slots in use 4 Waiting 2" in text
        assert "Calls at once 5 0 4 1" in text
        assert "globex 2 1 50% 50%" in text
    assert "globex-run" not in text
    text = Visitor("teammate").open("/admin/resources/shared-api/").text
    assert "Slots in use 2 Yours only Waiting 1 Yours only" in text
    assert "Calls at once 5 — Has room" in text


def test_a_budget_is_a_subtraction_that_tells_waiting_from_used_up(world):
    patch(world.admin, "resource", "shared-api", cost={"perRequest": "0.000000007"})
    BudgetFactory(by=world.owner, id="small", tenant="acme", limit="0.000000007", period="TOTAL")
    running = admit("acme")
    owner = Visitor("owner")
    assert "<$0.01 $0.00 <$0.01 $0.00 — Full: wait Raise" in owner.open("/admin/budgets/small/").text
    assert owner.response.text.count('title="$0.000000007"') == 2
    complete(running)
    assert "<$0.01 <$0.01 $0.00 $0.00 — Used up Raise" in owner.open("/admin/budgets/small/").text
    admit("acme")
    assert "small Budget The budget is used up 1" in owner.open("/admin/").text


@pytest.mark.parametrize(("zone", "clock"), [("America/Sao_Paulo", "00:00"), ("Asia/Tokyo", "12:00")])
def test_a_quota_reopens_at_its_own_midnight_shown_in_the_viewers_zone(world, zone, clock):
    patch(world.admin, "quota", "acme-imposed", timeZone="America/Sao_Paulo")
    viewer = Visitor("teammate").open("/admin/preferences/").press(zone=zone)
    assert f", {clock} Has room Ask for more" in viewer.open("/admin/quotas/acme-imposed/").text
    assert f"Times are in {zone}" in viewer.text


def test_a_shared_quota_for_each_resource_does_not_name_another_tenants_resource(world):
    QuotaFactory(by=world.admin, id="each", resource="*", limit=9, period="DAY")
    admit("globex", "globex-api")
    admit("acme", "acme-api")
    assert "globex-api" in Visitor("admin").open("/admin/quotas/each/").text
    teammate = Visitor("teammate")
    assert "acme-api" in teammate.open("/admin/quotas/each/").text
    assert "globex" not in teammate.text + teammate.open("/admin/quotas/").text


def test_an_admission_is_found_by_id_key_or_execution_and_explains_itself(scene):
    address = f"/admin/admissions/{scene.waiter.admission_id}/"
    teammate = Visitor("teammate")
    for wanted in (scene.waiter.admission_id, "acme-key", "acme-run"):
        links = teammate.open(f"/admin/admissions/?q={wanted}").page.links
        assert [link for link in links if link.startswith("/admin/admissions/") and len(link) > 30] == [
            address
        ]
    assert "Binds shared-api Calls at once 2 5 — — — — Full: wait" in teammate.open(address).text
    assert "Binds shared-api Calls at once 2 5 0 4 1 — Full: wait" in Visitor("admin").open(address).text


def test_a_dry_run_shows_the_limit_that_binds_and_stores_nothing(world):
    admit("acme"), admit("acme")
    stored = Admission.objects.count()
    teammate = Visitor("teammate").open("/admin/try/?resource=shared-api")
    teammate.press("", {"requirements[0].quantity": "101"})
    assert "Binds acme-imposed Quota 101 100 0 2 98" in teammate.text
    assert "shared-api Calls at once 1 5 — — —" in teammate.text
    assert Admission.objects.count() == stored


@pytest.mark.parametrize(
    "typed",
    [{"tenant": "globex"}, {"requirements[0].resourceId": "globex-api"}, {"capability": "globex-check"}],
)
def test_a_dry_run_does_not_reach_another_tenant(world, typed):
    teammate = Visitor("teammate").open("/admin/try/?resource=shared-api").press("", typed)
    assert "This does not exist, or you cannot see it." in teammate.text


def test_a_waiter_is_reprioritised_and_cancelled_on_the_record(scene):
    address = f"/admin/admissions/{scene.waiter.admission_id}/"
    owner = Visitor("owner").open(f"{address}priority/")
    assert "valid choice" in owner.press(priority="CRITICAL").text
    owner.press(priority="HIGH", reason="Urgent")
    assert "acme-run acme High" in owner.open("/admin/queue/").text
    owner.open(f"{address}cancel/").press(reason="Duplicate")
    assert "Cancelled Duplicate" in owner.text
    assert "acme-run" not in owner.open("/admin/queue/").text
    orders = AuditRecord.objects.filter(kind="admission").exclude(action="book")
    trail = orders.values_list("action", "actor_name", "reason")
    assert list(trail) == [("cancel", "owner", "Duplicate"), ("reprioritise", "owner", "Urgent")]


def test_running_work_cannot_be_cancelled_from_the_queue(scene):
    owner = Visitor("owner").open(f"/admin/admissions/{scene.running.admission_id}/cancel/")
    assert "no longer waiting" in owner.press().text
    assert Admission.objects.get(id=scene.running.admission_id).state == "ADMITTED"

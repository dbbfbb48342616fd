import re

import pytest
from django.utils.translation import override

from apps.audit.models import AuditRecord
from apps.configuration import changes, edits, published, rollback
from apps.configuration.kinds import LISTED
from apps.configuration.models import Change, Settings
from tests.console.scene import Visitor, admit
from tests.support.governance import patch, row, serving, set_slots, slots

EDIT = "/admin/resources/acme-api/edit/"
SLOTS = "capacity.maxConcurrency"


@pytest.fixture
def owner(world):
    return Visitor("owner")


def test_the_preview_shows_the_difference_and_its_effect_and_saves_nothing(owner):
    for concurrency in (1, 1, 1, 2):
        admit("acme", "acme-api", concurrency)
    owner.open(EDIT).press("preview", {SLOTS: "1"})
    assert "Limits › Calls at once 3 1" in owner.text
    assert "2 running above the new limit of 1" in owner.text
    assert "1 waiter would be rejected" in owner.text
    assert slots("acme-api") == 3


def test_saving_records_who_and_why(owner):
    owner.open(EDIT).press("preview", {SLOTS: "1"}).press("save", reason="The vendor asked")
    assert slots("acme-api") == 1
    assert "Calls at once: 3 → 1 owner The vendor asked" in owner.text


def test_going_back_keeps_what_was_typed(owner):
    owner.open(EDIT).press("preview", {SLOTS: "1", "dependsOn[7]": "acme-vault"}).press("back")
    assert (owner.page.fields[SLOTS], owner.page.fields["dependsOn[7]"]) == (["1"], ["acme-vault"])


@pytest.mark.parametrize("previewed", [False, True])
def test_an_edit_of_something_changed_meanwhile_is_refused_and_not_lost(world, owner, previewed):
    owner.open(EDIT)
    if previewed:
        owner.press("preview", {SLOTS: "1"})
    patch(world.admin, "resource", "acme-api", name="Renamed")
    owner.press("save" if previewed else "preview", {SLOTS: "1"})
    assert "has changed since you read it" in owner.text
    assert owner.page.fields[SLOTS] == ["1"]
    assert "has changed since you read it" in owner.press("preview").text
    assert (slots("acme-api"), row("resource", "acme-api").name) == (3, "Renamed")


def test_a_refusal_of_the_write_path_marks_its_input_in_the_viewers_language(world):
    owner = Visitor("owner", accept_language="pt-BR")
    with override("en"):
        owner.open(EDIT).press("preview", {"dependsOn[0]": "globex-api"})
    assert 'id="id_dependsOn[0]_error">Não há recurso' in owner.response.text


def test_an_untouched_form_of_any_object_changes_nothing(world):
    admin = Visitor("admin")
    for kind in LISTED:
        for id_ in kind.model.objects.values_list("id", flat=True):
            assert (
                "Nothing would change" in admin.open(f"/admin/{kind.key}/{id_}/edit/").press("preview").text
            )


def test_an_id_cannot_be_edited(owner):
    owner.save(EDIT, id="other", name="Named")
    assert row("resource", "acme-api").name == "Named"
    assert serving("resource", "other") is None


def test_a_tenants_owner_creates_in_their_tenant_and_not_for_everyone(owner):
    owner.open("/admin/resources/_add/").press(
        "preview", id="new", type="API", tenantScope="GLOBAL", tenant=""
    )
    assert "needs a wider role" in owner.text
    owner.save("/admin/resources/_add/", id="new", type="API")
    assert serving("resource", "new").tenant == "acme"


def test_a_draft_serves_nothing_until_activated_and_a_retired_object_leaves_the_list(owner):
    owner.save("/admin/quotas/_add/", id="new", limit="5", period="DAY", as_draft="on")
    assert serving("quota", "new") is None
    owner.open("/admin/quotas/new/state/active/").press("save")
    assert serving("quota", "new").limit == 5
    owner.open("/admin/quotas/new/state/retired/").press("save")
    assert "/admin/quotas/new/" not in owner.open("/admin/quotas/").page.links
    assert "/admin/quotas/new/" in owner.open("/admin/quotas/?state=RETIRED").page.links


def test_the_default_time_zone_is_set_and_a_misspelt_one_refused(world):
    admin = Visitor("admin")
    assert (
        "America/Sao_Paulo"
        in admin.open("/admin/settings/").press("preview", timeZone="America/SaoPaulo").text
    )
    for zone in ("Asia/Tokyo", "Europe/Lisbon"):
        admin.save("/admin/settings/", timeZone=zone)
        assert published.load(None).configuration.time_zone == zone


def test_bulk_edit_changes_one_setting_of_the_chosen_rows_that_one_may_edit(world):
    ids = "id=acme-api&id=shared-api&id=globex-api"
    Visitor("owner").save(f"/admin/resources/_edit/?{ids}&setting=queue.maxWaitMs", maxWaitMs="2 min")
    assert (serving("resource", "acme-api").queue.max_wait_ms, slots("acme-api")) == (120_000, 3)
    assert list(Change.objects.first().items.values_list("object_id", flat=True)) == ["acme-api"]


def test_bulk_edit_follows_the_lists_filters_and_takes_nothing_for_all(world):
    admin = Visitor("admin")
    assert "Tick the rows" in admin.open("/admin/quotas/_edit/?setting=state").text
    admin.save("/admin/quotas/_edit/?all=1&tenant=acme&setting=state", state="RETIRED")
    assert [each.id for each in published.load(None).configuration.quotas] == ["globex-checks"]


def test_a_bulk_edit_is_stale_if_any_object_changed_after_its_preview(world):
    admin = Visitor("admin").open(f"/admin/resources/_edit/?id=acme-api&id=globex-api&setting={SLOTS}")
    admin.press("preview", maxConcurrency="9")
    set_slots(world.outsider, "globex-api", 1)
    written = AuditRecord.objects.count()
    assert "globex-api has changed" in admin.press("save").text
    assert AuditRecord.objects.count() == written


def test_settings_show_what_is_in_force_after_the_first_change_to_them_is_rolled_back(world):
    first = changes.submit(world.admin, [edits.patch_settings({"timeZone": "Asia/Tokyo"})])
    changes.submit(world.admin, [edits.patch_settings({"alerts": {"queueLength": 7}})])
    rollback.roll_back(world.admin, first.pk)
    serving = published.load(None).configuration
    assert (serving.time_zone, serving.alerts.queue_length) == ("UTC", 7)
    assert "Asia/Tokyo" not in Visitor("admin").open("/admin/settings/").page.fields.values()

    Settings.objects.update(
        state="RETIRED", data={"id": "platform", "timeZone": "Asia/Tokyo"}
    )  # as 0.1.0 did
    assert "Asia/Tokyo" not in Visitor("admin").open("/admin/settings/").page.fields.values()


def test_a_saved_change_offers_its_rollback(owner):
    owner.save(EDIT, {SLOTS: "1"})
    owner.open(next(each for each in owner.page.links if each.endswith("/roll-back/"))).press("save")
    assert slots("acme-api") == 3


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({}, r"All work All tenants share one limit. Each month Now 1 \w+ \d+, 00:00 to 1 .* of UTC"),
        (
            {"tenant": "acme", "user": "*", "period": "TOTAL"},
            "Only Tenant: acme .* each user apart. .* never",
        ),
    ],
)
def test_a_preview_says_whom_and_what_period_a_budget_covers(world, typed, said):
    admin = Visitor("admin").open("/admin/budgets/_add/").press("preview", typed, id="new", limit="$5")
    assert re.search(said, admin.text)

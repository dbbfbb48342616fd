from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from playwright.sync_api import expect

from apps.insights.models import WhatIf
from apps.insights.what_if import asking
from tests.console.scene import Visitor, admit
from tests.factories import PersonFactory
from tests.support.governance import World, set_slots, slots


def test_from_the_edit_form_a_worker_answers_and_the_page_shows_it_by_itself(new_stack, page):
    stack = new_stack()
    stack.start_celery(["slow"])
    with stack.orm():
        World()
        user = User.objects.get(username="owner")
        user.set_password("a password for tests")
        user.save()
    planner = stack.caller(stack.key("acme"))
    asked = [
        planner.admit("acme-api", maxWaitMs=0, leaseMs=600_000, userId=each)["decision"] for each in "abcde"
    ]
    assert asked.count("DEFER") == 2

    page.goto(f"{stack.url}/admin/resources/acme-api/edit/")
    page.fill("[name=username]", "owner")
    page.fill("[name=password]", "a password for tests")
    page.click("#login-form button")
    page.get_by_label("Calls at once").fill("4")
    page.get_by_role("button", name="Preview").click()
    with page.context.expect_page() as opened:
        page.get_by_role("button", name="What would it have done?").click()
    opened.value.get_by_role("button", name="Run the replay").click()
    expect(opened.value.get_by_role("row", name="acme 5 2 → 1")).to_be_visible(timeout=60_000)
    expect(opened.value.get_by_role("row", name="acme-api Calls at once 2 → 1")).to_be_visible()
    expect(opened.value.get_by_text("What a replay cannot know")).to_be_visible()
    with stack.orm():
        assert slots("acme-api") == 3


def test_an_approver_can_replay_a_waiting_change_and_nobody_else_can_use_that_offer(world):
    PersonFactory(username="colleague", tenant="acme", role="owner")
    change = set_slots(world.owner, "acme-vault", 1)
    approver = Visitor("colleague").open(f"/admin/changes/{change.pk}/")
    offer = {"step": "offer", "change": approver.page.fields["change"]}
    assert Visitor("teammate").client.post("/admin/what-ifs/_add/", offer).status_code == 400

    approver.address = "/admin/what-ifs/_add/"
    assert "Give a number" in approver.press("offer").press(traffic="many").text
    assert "A change to acme-vault" in approver.press(traffic="2").text
    asking.run(WhatIf.objects.get().id)
    assert "No work that you can see" in approver.open(approver.address).text


def test_an_uploaded_trace_is_played_in_place_of_the_period(world):
    owner = Visitor("owner").open("/admin/what-ifs/_add/")
    fields = owner.page.fields | {"tenant": "acme", "asked": "acme-api", "at": "At"}
    refused = owner.client.post(
        "/admin/what-ifs/_add/", fields | {"trace": SimpleUploadedFile("t.csv", b"At\n0\nx")}
    )
    assert "line 3" in refused.text
    assert "csv:" not in refused.text
    for name in ("tenant", "asked"):
        unknown = fields | {name: "nobody", "trace": SimpleUploadedFile("t.csv", b"At\n0")}
        refused = owner.client.post("/admin/what-ifs/_add/", unknown)
        assert f'aria-describedby="id_{name}_error"' in refused.text
    owner.client.post(
        "/admin/what-ifs/_add/", fields | {"trace": SimpleUploadedFile("t.csv", b"At\n0\n0\n1")}
    )
    row = WhatIf.objects.get()
    asking.run(str(row.id))
    row.refresh_from_db()
    assert asking.answer_of(row).after.started == 3
    assert "Before and after" in owner.client.get(f"/admin/what-ifs/{row.id}/").text


def test_a_limit_is_changed_on_the_page_itself_and_no_difference_is_said(world):
    for user in "abcde":
        admit("acme", "acme-api", userId=user, maxWaitMs=0)
    owner = Visitor("owner")

    def replayed(**typed):
        owner.open("/admin/what-ifs/_add/").press(**typed)
        if row := WhatIf.objects.filter(status="PENDING").first():
            asking.run(row.id)
            owner.open(owner.address)
        return owner.text

    assert "acme 5 2 → 1" in replayed(of_id="acme-api", new_limit="4")
    assert "Nothing differs" not in owner.text
    assert slots("acme-api") == 3
    assert "would have gone the same way" in replayed(of_kind="quotas", of_id="acme-users", new_limit="999")
    assert "neither a limit nor the traffic" in replayed()
    assert "That is its limit now" in replayed(of_id="acme-api", new_limit="3")
    assert "that you may edit" in replayed(of_id="shared-api", new_limit="9")

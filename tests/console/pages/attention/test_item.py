"""Working an item, and each remedy's button."""

from apps.attention.models import Item
from apps.audit.models import AuditRecord
from apps.configuration import raises
from tests.attention.desk import history
from tests.console.scene import Visitor, admit
from tests.factories import PersonFactory, PoolFactory, ResourceFactory


def at(item, name):
    return Visitor(name).open(f"/admin/attention/{item.pk}/")


def follow(visitor, part):
    return visitor.open(next(link for link in visitor.page.links if part in link))


def remedies_on(visitor):
    return [link.split("/")[-2] for link in visitor.page.links if "/remedy/" in link]


def test_an_overload_says_which_band_it_is_in_and_whose_work_is_put_off(desk):
    narrow = {"capacity": {"maxConcurrency": 1}, "queue": {"maxDepth": 20}}
    ResourceFactory(by=desk.world.admin, id="narrow", type="API", **narrow)
    for _ in range(1 + 15):
        admit("acme", "narrow")
    [item] = desk.sweep()
    assert "Overload band Restriction Priorities put off Low, Background" in at(item, "admin").text


def test_an_outage_is_explained_worked_and_failed_over_from_its_page(desk):
    own = {"type": "API", "tenantScope": "TENANT", "tenant": "acme"}
    ResourceFactory(by=desk.world.owner, id="lms", health={"failureThreshold": 2, "openMs": 600_000}, **own)
    PoolFactory(by=desk.world.admin, id="mirrors", resources=["shared-api"])
    desk.fail("acme", "lms", 2)
    [item] = desk.sweep()
    PersonFactory(username="reviewer", tenant="acme", role="reviewer")
    owner, reviewer = at(item, "owner"), at(item, "reviewer")
    for fact in (
        "Affects lms",
        "Should recover If the next trial call succeeds, in ",
        "Policy Its circuit opens after 2 failures in a row, for 10 min",
        "Who can change it The owners of acme",
    ):
        assert fact in owner.text
    assert (remedies_on(owner), remedies_on(reviewer)) == (["failOver", "pause", "closeCircuit"], [])

    assert "Write something." in reviewer.press("comment").text
    reviewer.press("acknowledge", text="Calling the vendor")
    assert "Nobody of that name" in follow(reviewer, "/assign/").press(assignee="outsider").text
    follow(reviewer.press(assignee="owner"), "/snooze/").press()
    assert "lms is unavailable" not in owner.open("/admin/attention/").text
    assert "lms is unavailable" in follow(owner, "status=SNOOZED").text

    owner.save(f"/admin/attention/{item.pk}/remedy/failOver/", pool="mirrors")
    assert [each.resource_id for each in admit("acme", "lms").grants] == ["shared-api"]
    follow(owner, "/closeCircuit/").press(reason="The vendor is back")
    assert desk.sweep() == []
    assert history(item) == ["open", "acknowledge", "assign", "snooze", "failOver", "closeCircuit", "close"]
    assert "Acknowledged reviewer Calling the vendor" in at(item, "teammate").text
    assert AuditRecord.objects.get(reason="The vendor is back").actor_name == "owner"


def test_a_tenant_that_may_not_raise_a_budget_asks_and_the_budgets_team_answers(desk):
    desk.spend("acme", "450")
    [item] = desk.sweep()
    owner = at(item, "owner")
    assert remedies_on(owner) == []
    assert "Who can change it The team of finance" in owner.text
    follow(owner, "/ask/").press(limit="2000", reason="Launch")
    desk.sweep()

    PersonFactory(username="accountant", grant=("owner", "finance", "owner"))
    asked = Item.objects.get(alert="RAISE_REQUESTED")
    assert remedies_on(at(asked, "owner")) == []
    assert "/admin/requests/" in follow(at(asked, "accountant"), "/approve/").address
    raises.grant(desk.world.admin, asked.evidence["requestId"])
    assert desk.sweep() == []


def test_an_unknown_outcome_is_reconciled_from_its_row(desk):
    desk.fail("acme", "shared-api", 1, "UNKNOWN")
    [item] = desk.sweep()
    assert remedies_on(at(item, "teammate")) == []
    owner = follow(at(item, "owner"), "/reconcile/").press(outcome="FAILURE", reason="Not in their log")
    assert "All are reconciled." in owner.text
    assert desk.sweep() == []


def test_the_home_page_shows_each_viewer_only_their_own_trouble(desk):
    desk.spend("acme", "450")
    desk.spend("globex", "7")
    for tenant in ["globex"] * 7 + ["acme"]:
        admit(tenant)
    desk.sweep()
    owner, outsider, admin = (Visitor(name).open("/admin/").text for name in ("owner", "outsider", "admin"))
    assert "Budget cap has passed 80% $450.00 of $500.00 is used" in owner
    assert "Nothing needs a person" in outsider
    assert ("$7.00 of $700.00" in outsider, "$700" in owner, "$450" in outsider) == (True, False, False)
    for text, waiting in ((owner, 1), (outsider, 2), (admin, 3)):
        assert ("shared-api 100% Full" if text is admin else "shared-api — Full") in text
        assert f"The first has waited shared-api {waiting} " in text

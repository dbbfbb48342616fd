"""The review queue."""

from datetime import timedelta

from django.utils import timezone

from apps.admission.plans import live
from apps.attention import remedies, reviews
from apps.audit.models import AuditRecord
from apps.kernel.model.requests import Caller, Report
from apps.kernel.plans.commands import PlanCommands
from tests.console.pages.plans.planning import WORKER, on, submit, view, work
from tests.console.scene import Visitor
from tests.factories import KeyFactory, PersonFactory, ResourceFactory
from tests.support.governance import patch, refused


def permits(world, **fields):
    ResourceFactory(by=world.admin, id="people", type="HUMAN", capacity={"maxConcurrency": 1})
    return submit("acme", on("people", "review"), on("acme-api", "issue", "review"), **fields)


def test_only_approved_items_go_on_and_only_the_holder_answers(world):
    references = {"form": "https://permits.invalid/?a=1&b=2", "script": "javascript:alert(1)", "floor": 0}
    plan = permits(world, items=["hot", "cold"], references=references)
    PersonFactory(username="reviewer", tenant="acme", role="reviewer")
    reviewer, owner = Visitor("reviewer").open("/admin/reviews/").press(), Visitor("owner")
    assert "form https://permits.invalid/?a=1&b=2 script javascript:alert(1) floor 0" in reviewer.text
    assert [link for link in reviewer.page.links if ":" in link] == [references["form"]]
    assert "There is nothing for you to take" in owner.open("/admin/reviews/").press().text
    assert "You do not hold this review" in owner.open(reviewer.address).press("approve").text

    handed_back = reviewer.address
    reviewer.press("back")
    assert "You do not hold this review" in reviewer.open(handed_back).press("approve").text
    assert work(plan) == []

    reviewer.open("/admin/reviews/").press(plan_id=plan, step_id="review")
    assert "Say why you decline it." in reviewer.press("decline").text
    answered = reviewer.address
    declined = reviewer.press("decline", reason="No gas test").text.partition("Declined: ")[2].split(".")[0]
    assert "This review has been answered." in reviewer.open(answered).press("approve").text
    assert "Nothing waits for a review." in owner.open("/admin/reviews/").press().press("approve").text
    assert [each.item_id for each in work(plan)] == list({"hot", "cold"} - {declined})
    assert view(plan).state == "COMPLETED"
    record = AuditRecord.objects.get(kind="admission", action="reject")
    assert (record.actor_name, record.reason, record.after["itemId"]) == ("reviewer", "No gas test", declined)


def test_whoever_issued_the_submitting_key_can_neither_review_nor_reconcile_a_review(desk):
    world = desk.world
    key = KeyFactory(by=world.owner, tenants=("acme",))
    permits(world, by=Caller(key.actor_id, people=key.holders))
    owner = Visitor("owner").open("/admin/reviews/")
    assert "so someone else must review it" in owner.text
    assert "There is nothing for you to take" in owner.press().text

    taken = reviews.take(world.admin)
    live.complete(WORKER, taken.admission_id, Report(outcome="UNKNOWN"))
    [item] = desk.sweep()
    with refused(403, saying="submitter cannot review it"):
        remedies.reconcile(world.owner, item, taken.admission_id, Report())


def test_take_the_next_gives_the_most_urgent(world):
    permits(world)
    urgent = submit("acme", on("people", "sign-off"), priority="HIGH")
    assert reviews.take(world.owner).plan_id == urgent


def test_the_next_reviewer_reads_why_it_was_handed_back(world):
    permits(world)
    Visitor("owner").open("/admin/reviews/").press().press("back", reason="Needs an electrician")
    assert "owner Needs an electrician" in Visitor("admin").open("/admin/reviews/").press().text


def test_a_review_of_a_cancelled_plan_can_only_be_handed_back(world):
    plan = permits(world)
    owner = Visitor("owner").open("/admin/reviews/").press()
    live.steer(PlanCommands.cancel, WORKER, plan, None)
    assert "Its plan has ended" in owner.press("approve").text
    assert "Approve" not in owner.open(owner.address).text
    assert not AuditRecord.objects.filter(kind="admission", action="approve").exists()
    assert "Handed back" in owner.press("back").text


def test_reviews_out_of_hours_say_so(world):
    permits(world)
    days_off = [str(timezone.now().date() + timedelta(days=each)) for each in (-1, 0, 1)]
    patch(world.admin, "resource", "people", workingHours={"daysOff": days_off})
    assert "outside its working hours" in Visitor("owner").open("/admin/reviews/").text


def test_a_reviewer_sees_a_count_and_plans_by_name_and_goes_from_one_review_to_the_next(world):
    plan = permits(world, items=["hot", "cold"], executionId="shutdown-week")
    owner = Visitor("owner").open("/admin/usage/")
    assert 'id="count-adminreviews">2<' in owner.response.text
    first = owner.open("/admin/reviews/").press().address
    assert owner.open("/admin/reviews/").text.count("shutdown-week") == 2
    assert "Plan shutdown-week" in owner.open(first.replace("reviews", "admissions")).text
    assert owner.open(first).press("next").address not in (first, "/admin/reviews/")
    assert "There is nothing for you to take" in owner.press("next").text
    assert 'id="count-adminreviews"><' in owner.response.text
    assert {each.item_id for each in work(plan)} == {"hot", "cold"}

from tests.console.pages.plans.planning import on, submit, work
from tests.console.scene import Visitor, admit
from tests.factories import PersonFactory, ResourceFactory
from tests.support.governance import patch, serving


def test_a_class_made_in_the_admin_shows_on_its_work_with_the_versions_that_decided(world):
    admin = Visitor("admin")
    admin.save(
        "/admin/workClasses/_add/",
        {"rules[0].tenant": "acme"},
        id="careful",
        priority="HIGH",
        minTrust="HIGH",
    )
    assert serving("workclass", "careful").rules[0].tenant == "acme"
    patch(world.admin, "resource", "acme-api", trust="LOW")
    refused = admit("acme", "acme-api")
    patch(world.admin, "resource", "acme-api", trust="HIGH")
    text = admin.open(f"/admin/admissions/{refused.admission_id}/").text
    assert "The resource is not trusted enough for this work" in text
    assert "Class of work careful 1" in text
    assert "Resource acme-api 2" in text


def test_a_reviewer_sees_the_route_that_they_approve_and_why_they_are_asked_again(world):
    ResourceFactory(by=world.admin, id="people", type="HUMAN")
    ResourceFactory(by=world.admin, id="spare", type="API")
    spare = [{"requirements": [{"resourceId": "spare"}]}]
    plan = submit(
        "acme", on("people", "review", approval={}), on("acme-api", "issue", "review", alternatives=spare)
    )
    PersonFactory(username="reviewer", tenant="acme", role="reviewer")
    reviewer = Visitor("reviewer").open("/admin/reviews/").press()
    assert "What you approve Step Uses issue acme-api" in reviewer.text
    reviewer.press("approve")
    work(plan, "FAILURE")
    reviewer.open("/admin/reviews/").press()
    assert "What you approve Step Uses issue spare" in reviewer.text
    assert "The route has changed since it was approved" in reviewer.text

from apps.admission.plans import live
from apps.kernel.model.requests import Caller, Report
from tests.console.scene import Visitor, admit
from tests.factories import ResourceFactory


def test_a_failing_resources_page_starts_with_what_is_wrong_and_for_whom(world):
    ResourceFactory(by=world.admin, id="ocr", type="API", health={"failureThreshold": 2})
    ResourceFactory(by=world.admin, id="intake", type="AGENT", dependsOn=["ocr"])
    admin = Visitor("admin")
    assert "Tenants affected" not in admin.open("/admin/resources/ocr/").text
    calls = [(admit(tenant, "ocr"), f"503 for {tenant}") for tenant in ("acme", "globex") * 3]
    for call, reason in calls:
        live.complete(Caller("key:test"), call.admission_id, Report(outcome="FAILURE", reason=reason))

    text = admin.open("/admin/resources/ocr/").text
    said = ["opened its circuit", "Close the circuit", "Since", "Tenants affected", "depend on it intake"]
    said += ["503 for globex The resource failed 3", "Slots in use", "Its last 3 hours", "Failed or late: "]
    assert (places := [text.index(each) for each in said]) == sorted(places)
    assert "globex, acme" in text

    text = Visitor("teammate").open("/admin/resources/ocr/").text
    assert "503 for acme" in text
    assert "globex" not in text

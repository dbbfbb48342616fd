import uuid

from apps.admission import live
from apps.admission.turn import process
from apps.admission.turn.jobs import Job
from apps.audit.models import AuditRecord
from apps.configuration import shapes
from apps.kernel.model.requests import AdmissionRequest, Caller
from tests.console.pages.ops.test_orders import follow
from tests.console.scene import Visitor, admit
from tests.factories import KeyFactory, PersonFactory, ResourceFactory


def state_of(answer):
    return live.read(Caller("test"), answer.admission_id).state


def test_a_lease_is_ended_from_its_resources_page_and_needs_a_reason(world):
    held, other = admit("acme"), admit("globex")
    admin = follow(Visitor("admin").open("/admin/resources/shared-api/"), "/leases/")
    follow(admin, f"{held.admission_id}/end-lease/").press()
    assert state_of(held) == "ADMITTED"
    assert "Ended the lease" in admin.press(reason="Stuck").text
    assert (state_of(held), state_of(other)) == ("LEASE_EXPIRED", "ADMITTED")
    assert AuditRecord.objects.get(action="endLease").reason == "Stuck"

    follow(admin.open("/admin/resources/shared-api/leases/"), "/globex/end/").press(reason="Runaway")
    assert "Nothing is running on it." in admin.text


def test_revoking_a_key_offers_to_end_its_leases(world):
    key = KeyFactory(by=world.owner, tenants=("acme",))
    request = shapes.read({"requirements": [{"resourceId": "shared-api"}]}, AdmissionRequest)
    held = process.run(
        Job(lambda replica: replica.kernel.admit(Caller(key.actor_id), "acme", request, str(uuid.uuid4())))
    )
    owner = Visitor("owner").open(f"/admin/keys/{key.id}/revoke/")
    assert "Also end its running leases (1)" in owner.text
    assert ("End its leases" in owner.press().text, state_of(held)) == (True, "ADMITTED")
    assert "End its leases" not in follow(owner, "/revoke/").press(end_leases="on").text
    assert state_of(held) == "LEASE_EXPIRED"


def test_a_resources_own_team_ends_any_tenants_lease_and_sees_nothing_else_of_it(world):
    ResourceFactory(by=world.admin, id="apart", type="API")
    held, elsewhere = admit("acme", executionId="secret-run"), admit("acme", "apart")
    PersonFactory(username="keeper", grant=("resource", "shared-api", "owner"))
    keeper = follow(Visitor("keeper").open("/admin/resources/shared-api/leases/"), "/end-lease/")
    assert "secret-run" not in keeper.text
    assert "Nothing is running on it." in keeper.press(reason="Stuck").text
    assert state_of(held) == "LEASE_EXPIRED"
    assert keeper.client.get(f"/admin/admissions/{elsewhere.admission_id}/end-lease/").status_code == 404

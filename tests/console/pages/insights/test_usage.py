from apps.admission.models import Record
from tests.console.scene import Visitor, admit, complete
from tests.support.governance import patch


def test_a_credit_is_booked_once_and_an_owner_drills_down_to_an_admission(world):
    patch(world.admin, "resource", "acme-api", cost={"perRequest": "1.25"})
    admission = complete(admit("acme", "acme-api", userId="ana", executionId="run-1"))
    owner = Visitor("owner").open("/admin/usage/_book/")
    form = owner.page.fields | {"kind": "CREDIT", "cost": "0.25", "reason": "Refund"}
    assert "which you cannot edit" in owner.client.post(owner.address, form).text
    admin = Visitor("admin").open(owner.address)
    for _ in range(2):
        admin.client.post(admin.address, form | {"tenant": "acme"})
    assert "Spent in USD $1.00" in owner.open("/admin/usage/statements/acme/").text
    credit = Record.objects.get(action="book").admission_id
    assert "Booked Credit" in owner.open(f"/admin/admissions/{credit}/").text

    owner.open("/admin/usage/")
    for part in ("resource=acme-api", "user=ana", "execution=run-1", admission.admission_id):
        assert "$1.25" in owner.text
        [link, *_others] = [each for each in owner.page.links if part in each]
        owner.open(link)
    assert owner.address == f"/admin/admissions/{admission.admission_id}/"

from apps.admission.models import Admission
from apps.insights import corrections
from apps.kernel.model.admission import GATEWAY
from tests.console.scene import Visitor, admit, complete
from tests.support.governance import move


def test_a_charge_is_corrected_from_its_page(world):
    answer = complete(admit("acme", requirements=[{"resourceId": "shared-api", "cost": "90"}]))
    path = f"/admin/admissions/{answer.admission_id}/"
    assert "Correct the charge" not in Visitor("owner").open(path).text
    admin = Visitor("admin").open(path)
    assert "Correct the charge" in admin.text
    assert "must be in USD" in admin.open(f"{path}correct/").press("", {"usage[0].cost": "€0.90"}).text
    assert "required" in admin.press("", {"usage[0].cost": "$0.90"}).text
    text = admin.press("", reason="Typed in cents").text
    assert "Corrected Typed in cents" in text
    assert "Cost $0.90" in text


def test_a_tenant_cannot_correct_what_the_gateway_measured(world):
    move(world.admin, "budget", "cap", "RETIRED")
    admission = Admission.objects.get(pk=complete(admit("globex", "globex-api")).admission_id).decoded()
    assert corrections.may_correct(world.outsider, admission)
    admission.holder = GATEWAY
    assert [corrections.may_correct(each, admission) for each in (world.outsider, world.admin)] == [
        False,
        True,
    ]

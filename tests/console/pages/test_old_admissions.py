from apps.admission.ledger import retention
from apps.insights.rollups import keeper
from tests.admission.site import Site
from tests.console.scene import Visitor, admit, complete


def test_an_admission_whose_detail_has_gone_keeps_its_page(world):
    answer = complete(
        admit("acme", requirements=[{"resourceId": "shared-api", "cost": "0.90"}], userId="ana")
    )
    Site().age_records(2)
    assert (keeper.catch_up(30), retention.prune()) == (True, 1)
    path = f"/admin/admissions/{answer.admission_id}/"
    text = Visitor("admin").open(path).text
    assert all(each in text for each in ("steps have expired", "User ana", "Cost $0.90", "shared-api"))
    assert "Correct the charge" not in text
    assert [Visitor(each).client.get(path).status_code for each in ("owner", "outsider")] == [200, 404]

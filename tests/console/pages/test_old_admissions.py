from apps.admission import live
from apps.admission.ledger import retention
from apps.admission.models import Admission
from apps.insights.rollups import keeper
from apps.kernel.model.bookings import Booking
from tests.admission.site import Site
from tests.console.scene import Visitor, admit, complete
from tests.kernel.desk import ANYONE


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
    owner, outsider = (Visitor(each).client.get(f"{path}correct/") for each in ("owner", "outsider"))
    assert (owner.status_code, outsider.status_code) == (409, 404)
    assert "Book a credit or spend instead." in owner.text


def test_so_does_a_booking(world):
    booking = Booking(kind="OPENING_BALANCE", cost="12", currency="USD", reason="From the old books")
    live.book(ANYONE, "acme", booking)
    booked = Admission.objects.get()
    Site().age_records(2)
    assert (keeper.catch_up(30), retention.prune()) == (True, 1)
    text = Visitor("admin").open(f"/admin/admissions/{booked.id}/").text
    assert all(each in text for each in ("Booked Opening balance", "From the old books", "Cost $12.00"))

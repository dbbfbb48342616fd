import pytest

from apps.admission.models import Record
from tests.console.scene import Visitor
from tests.factories import BudgetFactory


@pytest.mark.parametrize(
    ("typed", "counting"),
    [({}, ["cap"]), ({"capability": "check"}, ["cap", "checks"]), ({"currency": "uds"}, [])],
)
def test_a_booking_is_previewed_with_the_budgets_that_count_it(world, typed, counting):
    BudgetFactory(by=world.admin, id="checks", tenant="acme", capability="check", limit="50")
    owner = Visitor("owner").open("/admin/usage/_book/").press("preview", typed, cost="12", reason="Invoice")
    assert sorted(link.split("/")[-2] for link in owner.page.links if "/budgets/" in link) == counting
    assert ("No budget counts this. Check its currency, UDS" in owner.text) == (not counting)
    assert owner.press("back").page.fields["cost"] == ["12"]
    assert not Record.objects.filter(action="book").exists()
    assert "Booked" in owner.press("preview").press("book").text
    assert Record.objects.filter(action="book").count() == 1

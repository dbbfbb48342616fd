import pytest

from apps.admission.models import Admission
from tests.console.pages.attention.test_item import at, follow
from tests.console.scene import Visitor, admit
from tests.console.test_lists import act


@pytest.fixture
def page(desk):
    needs = [{"resourceId": "shared-api", "cost": "4"}]
    answer = desk.finish(admit("acme", requirements=needs, references={"invoice": "inv-77"}), "UNKNOWN")
    return f"/admin/admissions/{answer.admission_id}/"


@pytest.mark.parametrize(
    ("outcome", "cost", "charged"),
    [
        ("SUCCESS", "0.13", "0.13"),
        ("SUCCESS", "$0.13", "0.13"),
        ("SUCCESS", "", "4.00"),
        ("FAILURE", "", "0.00"),
    ],
)
def test_it_charges_what_its_form_says_or_the_cost_given(page, outcome, cost, charged):
    assert f"{page}reconcile/" not in Visitor("teammate").open(page).page.links
    owner = follow(Visitor("owner").open(page), "/reconcile/")
    for said in (page.split("/")[-2], "invoice inv-77", "charges $4.00", "charges $0.00"):
        assert said in owner.text
    assert "required" in owner.press().text
    assert f"Cost ${charged}" in owner.press("", {"outcome": outcome, "usage[0].cost": cost}).text
    assert "Reconciled" in owner.text


def test_accepting_the_estimates_is_confirmed_and_leaves_a_way_back(desk, page):
    [item] = desk.sweep()
    owner = at(item, "owner").press("resolve")
    assert "keep their estimated charges" in owner.text
    assert desk.sweep() == [item]
    owner.press("accept")
    assert desk.sweep() == []
    follow(owner.open(page), "/reconcile/").press("", {"outcome": "SUCCESS", "usage[0].cost": "0.13"})
    assert "Cost $0.13" in owner.text


def test_several_are_reconciled_at_once_after_their_total_is_shown(desk):
    needs = [{"resourceId": "shared-api", "cost": "4"}]
    ids = [
        desk.finish(admit(each, requirements=needs), "UNKNOWN").admission_id
        for each in ("acme", "acme", "globex")
    ]
    running, owner = admit("acme").admission_id, Visitor("owner")
    assert owner.open("/admin/admissions/").response.text.count('class="action-select"') == 2
    assert "charges $8.00" in act(owner, "/admin/admissions/", "reconcile", [*ids, running]).text
    assert "required" in owner.press().text
    assert "Done: 2 of 2." in owner.press(outcome="FAILURE", reason="the provider has no record").text
    states = [Admission.objects.get(pk=each).state for each in (*ids, running)]
    assert states == ["FAILED", "FAILED", "UNKNOWN", "ADMITTED"]
    assert owner.text.count("Failed $0.00") == 2

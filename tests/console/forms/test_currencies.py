from tests.console.scene import Visitor
from tests.support.governance import load, serving

PRICED = "resources: [{id: priced, type: API, cost: {perRequest: 0.30}}]"


def test_a_trial_takes_the_sign_of_its_currency_and_no_other(world):
    load(PRICED)
    admin, path = Visitor("admin"), "/admin/try/?resource=priced"
    signed, plain = (admin.open(path).press("", {"maxCost": each}).text for each in ("$0.25", "0.25"))
    assert signed == plain
    assert "must be in USD" in admin.open(path).press("", {"maxCost": "€0.25"}).text


def test_so_does_a_bulk_edit(world):
    load(PRICED)
    admin, path = Visitor("admin"), "/admin/resources/_edit/?id=priced&setting=cost.perRequest"
    assert "must be in USD" in admin.open(path).press("preview", perRequest="€0.25").text
    admin.save(path, perRequest="$0.25")
    assert serving("resource", "priced").cost.per_request == "0.25"

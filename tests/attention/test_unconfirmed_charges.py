"""The item for charges far beyond their grant, with the real ledger."""

import pytest

from apps.admission import live
from apps.admission.ledger.verification import verify
from apps.attention import remedies, wording, working
from apps.attention.models import Item
from apps.configuration import shapes
from apps.insights import bookings
from apps.kernel.model.bookings import Booking
from apps.kernel.model.corrections import Correction
from apps.kernel.model.money import to_decimal
from apps.kernel.model.problems import Problem
from apps.tenancy import access
from tests.factories import BudgetFactory


@pytest.fixture(autouse=True)
def budgets(world):
    BudgetFactory(by=world.admin, id="own", tenant="acme", limit="1", tenantEditable=True)
    BudgetFactory(by=world.admin, id="all", limit="100")


def book(actor, cost, **fields):
    booking = shapes.read({"reason": "Bill", "cost": cost, "currency": "USD", **fields}, Booking)
    return bookings.book(actor, live.caller_for(actor), "acme", booking)


def spent(*ids):
    found = live.balances("budget", ids, None)
    return [to_decimal(found[each][0].consumed) for each in ids]


def items(desk):
    return [each for each in desk.sweep() if each.alert == "CHARGE_UNCONFIRMED"]


def test_the_platforms_owner_confirms_what_the_item_showed(desk, world):
    book(world.owner, "999999")
    BudgetFactory(by=world.admin, id="later", limit="100")
    [item] = items(desk)
    assert "999999.00 USD" in wording.say(item, item.summary)
    assert (spent("own", "all", "later"), verify().differences) == (["999999.00", "0.00", "0.00"], [])
    assert not access.visible(world.owner, Item).filter(pk=item.pk)
    assert remedies.open_to(world.admin, item) == ["confirm"]

    book(world.owner, "5000")
    remedies.confirm(world.admin, item, reason="It is on the invoice")
    assert (spent("all", "later"), verify().differences) == (["999999.00"] * 2, [])
    [item] = items(desk)
    remedies.confirm(world.admin, item)
    assert (items(desk), spent("all")) == ([], ["1004999.00"])


def test_a_credit_that_undoes_it_leaves_shared_limits_as_they_are(desk, world):
    book(world.admin, "0.50")
    book(world.owner, "999999")
    assert items(desk)
    book(world.admin, "999999", kind="CREDIT")
    assert (items(desk), spent("own", "all"), verify().differences) == ([], ["0.50", "0.50"], [])


def test_a_charge_that_is_credited_and_then_corrected_hides_no_other_spend(world):
    booked, _ = book(world.admin, "50")
    book(world.admin, "50", kind="CREDIT")
    correction = shapes.read({"usage": [{"cost": "0"}], "reason": "Never spent"}, Correction)
    live.correct(live.caller_for(world.admin), booked.id, correction)
    other = shapes.read({"reason": "Bill", "cost": "7", "currency": "USD"}, Booking)
    bookings.book(world.admin, live.caller_for(world.admin), "globex", other)
    BudgetFactory(by=world.admin, id="later", limit="100")
    book(world.admin, "0.25")
    assert (spent("own", "all", "later"), verify().differences) == (["0.25", "7.25", "7.25"], [])


def test_resolving_leaves_them_out_and_later_ones_open_another(desk, world):
    book(world.owner, "999999")
    working.resolve(world.admin, items(desk)[0].pk, reason="A mistake")
    assert not items(desk)
    book(world.owner, "7000")
    [item] = items(desk)
    remedies.confirm(world.admin, item)
    assert spent("all") == ["7000.00"]


@pytest.mark.parametrize(
    ("credit", "field"),
    [
        ({"cost": "1000000"}, "cost"),
        ({"cost": "0.51"}, "cost"),
        ({"cost": "0.10", "userId": "somebody-else"}, "cost"),
        ({"cost": "0.10", "currency": "EUR"}, "cost"),
        ({"cost": "0.10", "quantity": 1}, "quantity"),
        ({"cost": "0.10", "amounts": {"images": 4}}, "amounts.images"),
    ],
)
def test_a_credit_gives_back_only_what_was_charged(world, credit, field):
    book(world.admin, "0.50", userId="ana", amounts={"images": 3})
    with pytest.raises(Problem) as raised:
        book(world.admin, **credit, kind="CREDIT")
    assert (raised.value.status, raised.value.field, spent("all")) == (400, field, ["0.50"])
    book(world.admin, "0.50", kind="CREDIT", amounts={"images": 3})
    assert spent("all") == ["0.00"]

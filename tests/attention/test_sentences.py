import pytest
from django.utils import translation

from apps.attention import wording
from apps.attention.models import Item
from apps.console.pages.attention import display


@pytest.mark.parametrize(("exact", "shown"), [("20.286", "20.29"), ("20.00", "20.00"), ("0.0042", "0.0042")])
def test_money_is_in_cents_unless_it_is_under_one(exact, shown):
    item = Item(evidence={"consumed": exact, "currency": "USD"})
    assert wording.say(item, "%(consumed)s") == f"{shown} USD"
    assert display.say(item, "%(consumed)s") == f"${shown}"
    with translation.override("pt-br"):
        assert display.say(item, "%(consumed)s").endswith(shown.replace(".", ","))

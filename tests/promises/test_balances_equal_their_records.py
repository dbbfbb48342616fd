"""Every balance equals the sum of its records."""

import itertools
from decimal import Decimal

import pytest
from django.core.management import CommandError

from tests.promises.scenario import await_more, budget, costing, money, set_up, traffic

# How a hold of 1 ends, and what the contract says that costs.
ENDINGS = [
    ("complete", {}, 1),
    ("complete", {"usage": costing("0.07")}, Decimal("0.07")),
    ("complete", {"outcome": "DECLINED"}, 1),
    ("complete", {"outcome": "CALLER_ERROR"}, 0),
    ("complete", {"outcome": "UNKNOWN"}, 1),
    ("cancel", {}, 0),
]


def verify_under_load(stack):
    per_user = {
        "id": "each",
        "tenant": "acme",
        "user": "*",
        "unit": "REQUESTS",
        "limit": 10**6,
        "period": "TOTAL",
    }
    callers = set_up(stack, budgets=[budget(1_000_000)], quotas=[per_user])
    numbers = itertools.count()

    def cycle(api):
        number = next(numbers)
        verb, body, cost = ENDINGS[number % len(ENDINGS)]
        assert api.act(api.admit("api", userId=f"user-{number % 5}"), verb, **body).status == 200
        return cost

    with traffic(callers, cycle) as costs:
        for _ in range(3):
            await_more(costs, 30)
            assert "No difference: 6 balance(s)" in stack.command("verify")
    assert [money(api) for api in callers] == [(sum(costs), 0)] * 2


def test_verify_finds_no_difference_while_work_ends_in_every_way(stack):
    verify_under_load(stack)


def test_control_verify_finds_a_counter_that_missed_its_charges(without):
    with pytest.raises(CommandError, match="but its records add up to"):
        verify_under_load(without("counting"))

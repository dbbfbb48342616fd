"""A model's price: caches, searches, long prompts, and the money held for a worst case."""

import pytest

from apps.kernel.model.money import to_decimal
from apps.kernel.model.problems import Problem
from benchmarks import provider
from tests.kernel.desk import MINUTE, resource

PRICES = provider.PRICES | {
    "longPrompt": {"aboveTokens": 200_000, "perMillionInputTokens": "6", "perMillionOutputTokens": "22.5"},
}


@pytest.fixture
def desk(new_desk):
    return new_desk(
        resources=[resource("llm", "LLM", cost=PRICES)],
        quotas=[{"id": "tokens", "unit": "TOKENS", "limit": 10**7, "period": "DAY"}],
        budgets=[{"id": "money", "limit": "10"}],
    )


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"input_tokens": 1000, "cache_write_tokens": 1000}, "0.00375"),
        ({"input_tokens": 1000, "long_cache_write_tokens": 1000}, "0.006"),
        ({"input_tokens": 1000, "cached_tokens": 500, "cache_write_tokens": 400}, "0.00195"),
        ({"searches": 3}, "0.03"),
        ({"input_tokens": 200_000, "output_tokens": 1000}, "0.615"),
        ({"input_tokens": 200_001, "output_tokens": 1000}, "1.222506"),
        ({"input_tokens": 300_000, "quantity": 2}, "0.90"),
    ],
)
def test_each_kind_of_use_has_its_price(desk, usage, cost):
    desk.run("llm", usage=usage)
    assert to_decimal(desk.balance("money").consumed) == cost


def test_the_parts_of_the_input_cannot_exceed_it(desk):
    with pytest.raises(Problem) as raised:
        desk.run("llm", usage={"input_tokens": 10, "cached_tokens": 6, "cache_write_tokens": 5})
    assert raised.value.field == "usage[0].cacheWriteTokens"


def test_money_is_held_for_the_worst_case_and_tokens_for_the_estimate(desk):
    desk.ask("llm", input_tokens=250, worst_case={"inputTokens": 1000, "longCacheWriteTokens": 1000})
    assert (to_decimal(desk.balance("money").reserved), desk.balance("tokens").reserved) == ("0.006", 250)


def test_usage_that_is_only_an_estimate_is_marked_until_it_is_reconciled(desk):
    answer = desk.ask("llm", input_tokens=5000)
    desk.complete(answer, "UNKNOWN", usage={"input_tokens": 1000}, estimated=True)
    assert to_decimal(desk.balance("money").consumed) == "0.003"
    assert desk.records_of(answer)[-1].detail.estimated
    desk.reconcile(answer, usage={"input_tokens": 2000})
    assert (to_decimal(desk.balance("money").consumed), desk.records_of(answer)[-1].detail) == ("0.006", None)


@pytest.mark.parametrize("type_", ["API", "LLM"])
def test_a_rate_leaves_time_for_a_call_to_reach_its_provider(new_desk, type_):
    desk = new_desk(resources=[resource("it", type_, capacity={"requestsPerMinute": 1})])
    desk.run("it")
    desk.pass_time(MINUTE + 1400)
    assert desk.ask("it", max_wait_ms=0).decision == "DEFER"
    desk.pass_time(101)
    assert desk.ask("it", max_wait_ms=0).decision == "ADMIT"

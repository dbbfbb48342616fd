"""A cap holds for work that gives no estimate, and work that is really free goes on."""

import pytest

from apps.kernel.model.money import to_decimal
from tests.kernel.desk import MINUTE, SECOND, Desk, resource

MODEL = resource("llm", "LLM", cost={"perMillionInputTokens": "3", "perMillionOutputTokens": "15"})
NINE_CENTS = {"input_tokens": 20_000, "output_tokens": 2000}
CAP = {"id": "cap", "limit": "1"}
TOKENS = {"id": "cap", "unit": "TOKENS", "limit": 10**6, "period": "DAY"}


def spent(desk):
    return to_decimal(desk.balance("cap").consumed)


def in_turn(desk, times, usage, **asked):
    for _ in range(times):
        answer = desk.ask("api", **asked)
        if answer.decision == "ADMIT":
            desk.complete(answer, usage=usage)
    return answer


def work_off(desk, answers, usage):
    """Whatever is granted is done and reported, until nothing is left. Gives the most that ran at once."""
    desk.attend(*answers)
    most = 0
    while running := [each for each in answers if desk.stored(each).state == "ADMITTED"]:
        most = max(most, len(running))
        desk.pass_time(SECOND)
        for each in running:
            desk.complete(each, usage=usage)
    return most


@pytest.mark.parametrize("asked", [{}, {"cost": "0"}, {"input_tokens": 5}])
@pytest.mark.parametrize("whose", [{}, {"tenant": "*"}])
def test_a_budget_refuses_reported_costs_on_a_resource_with_no_price(new_desk, asked, whose):
    desk = new_desk(resources=[resource(), resource("free")], budgets=[CAP | whose])
    assert in_turn(desk, 10, {"cost": "0.60"}, **asked).reason == "BUDGET_EXCEEDED"
    assert spent(desk) == "1.20"
    assert desk.run("free").state == "COMPLETED"


@pytest.mark.parametrize(
    ("unit", "usage"), [("TOKENS", {"input_tokens": 600}), ("pages", {"amounts": {"pages": 600}})]
)
def test_a_quota_refuses_reported_amounts_that_nothing_foretold(new_desk, unit, usage):
    quota = {"id": "cap", "unit": unit, "limit": 1000, "period": "DAY"}
    desk = new_desk(units=[{"id": "pages"}], resources=[resource(), resource("free")], quotas=[quota])
    assert in_turn(desk, 10, usage).reason == "QUOTA_EXCEEDED"
    assert desk.balance("cap").consumed == 1200
    assert desk.run("free").state == "COMPLETED"


@pytest.mark.parametrize("cost", [{"perSearch": "1"}, {"perUnit": {"images": "1"}}])
def test_a_used_up_budget_refuses_work_with_any_kind_of_price(new_desk, cost):
    desk = new_desk(resources=[resource(), resource("other", cost=cost)], budgets=[CAP])
    desk.run("api", usage={"cost": "1"})
    assert desk.ask("other").reason == "BUDGET_EXCEEDED"


def test_a_cost_reported_of_a_dependency_is_refused_too(new_desk):
    desk = new_desk(resources=[resource(dependsOn=["db"]), resource("db")], budgets=[CAP])
    assert in_turn(desk, 5, {"resource_id": "db", "cost": "0.60"}).reason == "BUDGET_EXCEEDED"


def test_a_budget_that_starts_used_up_refuses_work_that_was_never_free(new_desk):
    desk = new_desk(resources=[resource()])
    desk.run("api", usage={"cost": "2"})
    desk.edit("budgets", "cap", limit="1")
    assert desk.ask("api").reason == "BUDGET_EXCEEDED"


def test_waiters_are_refused_once_their_kind_of_work_proves_to_cost(new_desk):
    desk = new_desk(resources=[resource(slots=1)], budgets=[CAP])
    answers = desk.ask_many(8, "api")
    work_off(desk, answers, {"cost": "0.60"})
    assert (spent(desk), desk.read(answers[-1]).reason) == ("1.20", "BUDGET_EXCEEDED")


def test_one_tenants_reports_do_not_make_anothers_work_costly(new_desk):
    desk = new_desk(resources=[resource()], budgets=[CAP])
    desk.run("api", usage={"cost": "1"})
    assert desk.run("api", tenant="globex").state == "COMPLETED"


@pytest.mark.parametrize("tenants", [1, 2, 20])
def test_a_thousand_calls_at_once_with_no_estimate_stay_near_the_cap(tenants):
    names = [f"t{each}" for each in range(tenants)]
    desk = Desk(tenants=[{"id": each} for each in names], resources=[MODEL], budgets=[CAP], processes=2)
    answers = [desk.ask("llm", tenant=names[each % tenants]) for each in range(1000)]
    assert sum(each.decision == "ADMIT" for each in answers) == min(4 * tenants, 10)
    assert (answers[-1].reason, answers[-1].limited_by.id) == ("BUDGET_HELD", "cap")
    work_off(desk, answers, NINE_CENTS)
    assert 1 <= float(spent(desk)) <= 1.2


@pytest.mark.parametrize(
    ("spec", "whose", "asked"),
    [
        (MODEL, {}, {"input_tokens": 100}),
        (resource("llm"), {"resource": "llm"}, {}),
        (resource("llm", "LLM"), {"resource": "llm"}, {"input_tokens": 100}),
    ],
    ids=["no output", "no price, under its own budget", "tokens with no price, under its own budget"],
)
def test_so_does_a_burst_whose_estimate_leaves_out_what_it_will_cost(spec, whose, asked):
    desk = Desk(resources=[spec], budgets=[CAP | whose])
    work_off(desk, desk.ask_many(200, "llm", **asked), {"output_tokens": 6000, "cost": "0.09"})
    assert 0.99 <= float(spent(desk)) <= 1.2


def test_a_quota_of_tokens_holds_a_burst_that_estimates_no_output():
    quota = {"id": "cap", "unit": "TOKENS", "limit": 100_000, "period": "DAY"}
    desk = Desk(resources=[MODEL], quotas=[quota])
    work_off(desk, desk.ask_many(200, "llm", input_tokens=100), {"output_tokens": 6000})
    assert 99_000 <= desk.balance("cap").consumed <= 120_000


@pytest.mark.parametrize(
    ("spec", "asked"),
    [
        (MODEL, {"cost": "0.01"}),
        (MODEL, {"worst_case": {"inputTokens": 10, "outputTokens": 100}}),
        (resource("llm", "LLM", cost={"perMillionInputTokens": "3"}), {}),
    ],
)
def test_input_alone_is_an_estimate_where_output_is_free_or_paid_for(spec, asked):
    answers = Desk(resources=[spec], budgets=[CAP]).ask_many(20, "llm", input_tokens=10, **asked)
    assert {each.decision for each in answers} == {"ADMIT"}


def test_another_tenants_mean_takes_little_of_a_newcomers_limits():
    budgets = [{"id": "all", "limit": "1000"}, CAP | {"tenant": "*", "overrides": {"globex": "900"}}]
    desk = Desk(resources=[MODEL], budgets=budgets)
    desk.run("llm", tenant="globex", usage={"cost": "500"})
    desk.ask("llm")
    assert float(to_decimal(desk.balance("cap").reserved)) == pytest.approx(1 / 8)


def test_a_quota_of_tokens_holds_likewise():
    desk = Desk(
        resources=[MODEL], quotas=[{"id": "cap", "unit": "TOKENS", "limit": 500_000, "period": "DAY"}]
    )
    work_off(desk, desk.ask_many(200, "llm"), NINE_CENTS)
    assert desk.balance("cap").consumed == 23 * 22_000


def test_what_is_presumed_is_held_and_never_charged(new_desk):
    desk = new_desk(resources=[MODEL], budgets=[CAP])
    desk.run("llm", usage=NINE_CENTS)
    desk.ask("llm")
    desk.ask("llm", input_tokens=1000)
    assert to_decimal(desk.balance("cap").reserved) == "0.123"
    desk.pass_time(MINUTE)
    assert (spent(desk), desk.balance("cap").reserved) == ("0.093", 0)


def test_a_rate_counts_what_is_presumed_until_the_report(new_desk):
    desk = new_desk(resources=[MODEL | {"capacity": {"tokensPerMinute": 10**9}}])
    desk.run("llm", usage=NINE_CENTS)
    answer = desk.ask("llm")
    assert desk.limits("llm")["tokensPerMinute"].consumed == 44_000
    desk.complete(answer, usage={"input_tokens": 1})
    assert desk.limits("llm")["tokensPerMinute"].consumed == 22_001


@pytest.mark.parametrize("usage", [NINE_CENTS, ()])
def test_once_its_use_is_known_such_work_runs_as_widely_as_the_money_allows(usage):
    desk = Desk(resources=[MODEL], budgets=[CAP | {"limit": "1000"}])
    assert work_off(desk, desk.ask_many(300, "llm"), usage) > 200


def test_estimated_work_and_work_with_no_price_never_wait_to_be_known():
    desk = Desk(resources=[MODEL, resource()], budgets=[CAP])
    answers = [*desk.ask_many(20, "llm", input_tokens=10, output_tokens=10), *desk.ask_many(20, "api")]
    assert {each.decision for each in answers} == {"ADMIT"}


def test_a_quota_of_a_part_stops_work_that_estimates_only_the_whole(new_desk):
    listening = resource("api", "LLM", cost={"perMillion": {"audioInputTokens": "40"}})
    quota = {"id": "audio", "unit": "audioInputTokens", "limit": 1000, "period": "MONTH"}
    desk = new_desk(resources=[listening, MODEL], quotas=[quota])
    usage = {"input_tokens": 700, "amounts": {"audioInputTokens": 600}}
    assert in_turn(desk, 5, usage, input_tokens=700).reason == "QUOTA_EXCEEDED"
    assert desk.balance("audio").consumed == 1200
    assert desk.ask("llm", input_tokens=700).decision == "ADMIT"


def test_work_that_keeps_using_more_than_it_states_is_held_at_what_it_uses(new_desk):
    desk = new_desk(resources=[MODEL], quotas=[TOKENS])

    def held_for(**fields):
        answer = desk.ask("llm", output_tokens=100, **fields)
        reserved = desk.balance("cap").reserved
        desk.cancel(answer)
        return reserved

    for _ in range(4):
        assert held_for() == 100
        desk.run("llm", output_tokens=100, usage={"output_tokens": 300})
    assert (held_for(), held_for(priority="HIGH"), held_for(tenant="globex")) == (300, 100, 100)
    assert desk.balance("cap").consumed == 1200
    for _ in range(8):
        desk.run("llm", output_tokens=100, usage={"output_tokens": 10})
    assert held_for() == 100


def test_small_overruns_do_not_multiply_what_a_large_request_holds(new_desk):
    desk = new_desk(resources=[MODEL], quotas=[TOKENS])
    for _ in range(4):
        desk.run("llm", output_tokens=1, usage={"output_tokens": 101})
    desk.ask("llm", output_tokens=100_000)
    assert desk.balance("cap").reserved == 100_400


def test_under_a_rate_of_tokens_each_tenant_starts_a_few_with_no_estimate(new_desk):
    tenants = [{"id": f"t{number}"} for number in range(4)]
    desk = new_desk(tenants=tenants, resources=[resource("llm", "LLM", capacity={"tokensPerMinute": 10**6})])
    for tenant in tenants:
        answers = desk.ask_many(5, "llm", tenant=tenant["id"])
        assert [each.reason for each in answers] == [None] * 4 + ["RESOURCE_SATURATED"]

import pytest

from apps.kernel.model.bound_keys import Binding
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Caller
from tests.kernel.desk import MINUTE, need, resource
from tests.kernel.plans.office import Office, step

GRAVE = {"consequence": "high", "reversible": "no"}
ACME = Caller("acme", frozenset({"acme"}))


@pytest.fixture
def desk(new_desk):
    return new_desk(
        resources=[resource(slots=1), resource("safe", trust="HIGH")],
        capabilities=[{"id": "capped", "resources": [need("api")], "maxPriority": "NORMAL"}],
        work_classes=[
            {"id": "a-rest", "rules": [{"tenant": "*"}], "priority": "NORMAL"},
            {
                "id": "grave",
                "rules": [{"tenant": "acme", "labels": GRAVE}],
                "priority": "CRITICAL",
                "protected": True,
            },
        ],
    )


def terms(answer):
    return answer.work_class, answer.priority


def test_the_rule_with_most_conditions_gives_the_class_and_its_terms(desk):
    grave, plain = desk.ask("api", labels=GRAVE), desk.ask("api", labels={"consequence": "high"})
    assert (terms(grave), desk.stored(grave).is_protected) == (("grave", "CRITICAL"), True)
    assert (terms(plain), desk.stored(plain).is_protected) == (("a-rest", "NORMAL"), False)


def test_precedence_comes_before_the_number_of_conditions(desk):
    desk.edit("workClasses", "bots", rules=[{"tenant": "*", "agent": "*"}], priority="LOW", precedence=1)
    assert terms(desk.ask("api", labels=GRAVE, agent_id="crawler")) == ("bots", "LOW")
    assert terms(desk.ask("api", labels=GRAVE)) == ("grave", "CRITICAL")


def test_a_tenant_gains_nothing_by_anothers_labels_or_by_its_own_word(desk):
    assert terms(desk.ask("api", tenant="globex", labels=GRAVE, priority="CRITICAL")) == ("a-rest", "NORMAL")
    assert terms(desk.ask("api", labels=GRAVE, priority="LOW")) == ("grave", "LOW")


def test_a_class_stops_at_what_the_key_and_the_capability_allow(desk):
    assert desk.ask("api", labels=GRAVE, caller=Caller("key", max_priority="HIGH")).priority == "HIGH"
    assert desk.ask(capability="capped", labels=GRAVE).priority == "NORMAL"


def test_labels_from_a_key_or_a_parent_count(desk):
    parent = desk.ask("safe", caller=Caller("key", binding=Binding.of(None, None, GRAVE)))
    assert terms(parent) == terms(desk.ask("api", parent_id=parent)) == ("grave", "CRITICAL")


def test_only_the_platform_moves_a_waiter_above_its_class(desk):
    _, waiter = desk.ask_many(2, "api")
    with pytest.raises(Problem, match="a-rest"):
        desk.reprioritise(waiter, "HIGH", ACME)
    assert desk.reprioritise(waiter, "LOW", ACME).priority == "LOW"
    assert desk.reprioritise(waiter, "HIGH").priority == "HIGH"


def test_a_plan_cannot_reserve_above_its_class(desk):
    asked = {"priority": "CRITICAL", "reserve": {"forMs": 1000}}
    with pytest.raises(Problem, match="cannot reserve"):
        Office(desk).submit([step("api")], **asked)
    assert Office(desk).submit([step("api")], labels=GRAVE, **asked).reserved_until


def test_a_default_deadline_applies_to_a_request_that_has_none(desk):
    desk.edit("workClasses", "a-rest", default_deadline_ms=5000)
    running, waiter = desk.ask("api", max_latency_ms=MINUTE), desk.ask("api")
    assert (running.valid_for_ms, waiter.valid_for_ms) == (MINUTE, 5000)
    desk.pass_time(5001)
    assert desk.read(waiter).reason == "DEADLINE_EXCEEDED"


def test_work_for_later_keeps_its_default_deadline_and_its_demand_for_trust(desk):
    desk.edit("workClasses", "a-rest", default_deadline_ms=5000, min_trust="HIGH")
    later = to_datetime(desk.now + MINUTE)
    trusted, untrusted = (desk.ask(each, not_before=later) for each in ("safe", "api"))
    assert trusted.valid_for_ms == MINUTE + 5000
    desk.pass_time(MINUTE)
    assert (desk.wait(trusted).decision, desk.wait(untrusted).reason) == ("ADMIT", "TRUST_TOO_LOW")


def test_a_required_deadline_is_asked_of_requests_and_plans(desk):
    desk.edit("workClasses", "a-rest", requires_deadline=True)
    for ask in (
        lambda **more: desk.ask("safe", **more),
        lambda **more: Office(desk).submit([step("safe")], **more),
    ):
        with pytest.raises(Problem, match="must have a deadline") as refused:
            ask()
        assert refused.value.field.endswith("deadline")
        assert ask(deadline=desk.now + MINUTE).decision == "ADMIT"


def test_riskier_work_goes_first_where_deadlines_do_not_decide(desk):
    for risk in ("LOW", "HIGH"):
        desk.edit("workClasses", risk, rules=[{"tenant": "*", "labels": {"risk": risk}}], risk=risk)
    running = desk.ask("api")
    plain, low, high = (desk.ask("api", labels={"risk": each}) for each in ("none", "LOW", "HIGH"))
    due = desk.ask("api", deadline=desk.now + MINUTE)
    for expected in (due, high, low, plain):
        desk.complete(running)
        running = desk.wait(expected)
        assert running.decision == "ADMIT"


def test_the_trust_that_a_class_demands_binds_work_that_already_waits(desk):
    running, waiter = desk.ask_many(2, "api")
    desk.edit("workClasses", "a-rest", min_trust="HIGH")
    desk.complete(running)
    assert [desk.wait(waiter).reason, desk.ask("api").reason] == ["TRUST_TOO_LOW"] * 2
    assert desk.ask("safe").decision == "ADMIT"

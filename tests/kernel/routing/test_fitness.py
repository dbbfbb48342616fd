import pytest

from apps.kernel.model.problems import Problem
from tests.kernel.desk import MINUTE, need, resource
from tests.kernel.plans.office import Office, api, step

POOL = [{"poolId": "all"}]


def used(answer):
    return [each.resource_id for each in answer.grants]


def said(answer):
    return answer.decision, answer.reason


@pytest.fixture
def desk(new_desk):
    patient = {"failureThreshold": 1000}
    return new_desk(
        tenants=[{"id": "acme"}, {"id": "globex"}, {"id": "initech"}],
        resources=[
            api("unrated", 1, price="0.001", health=patient),
            api("cheap", 1, price="0.003", trust="LOW", health=patient),
            api("dear", 1, price="0.01", trust="HIGH", health=patient),
            api("main", 1, trust="HIGH", fallback={"pool": "all", "when": "SATURATED"}),
        ],
        pools=[{"id": "all", "resources": ["unrated", "cheap", "dear"], "strategy": "LOWEST_COST"}],
        capabilities=[
            {"id": "pay", "resources": POOL, "minTrust": "MEDIUM"},
            {"id": "read", "resources": [need("main")], "approvedStandIns": ["cheap"]},
        ],
    )


def fail_half(desk, resource_id, **who):
    for outcome in ("SUCCESS", "FAILURE"):
        desk.run(resource_id, outcome=outcome, **who)


@pytest.mark.parametrize(("least", "chosen"), [(None, "unrated"), ("LOW", "cheap"), ("MEDIUM", "dear")])
def test_the_cheapest_member_that_is_trusted_enough_serves(desk, least, chosen):
    assert used(desk.ask(requirements=POOL, min_trust=least)) == [chosen]


@pytest.mark.parametrize(
    "strategy", ["PRIMARY_FIRST", "ROUND_ROBIN", "LEAST_LOADED", "LOWEST_LATENCY", "WEIGHTED", "LOWEST_COST"]
)
def test_work_waits_for_the_trusted_member_while_others_are_idle(desk, strategy):
    desk.edit("pools", "all", strategy=strategy)
    first, second = desk.ask_many(2, capability="pay")
    desk.run("cheap", taking=2000)
    assert (used(first), desk.is_granted(second)) == (["dear"], False)
    desk.complete(first)
    assert used(desk.wait(second)) == ["dear"]


def test_a_request_cannot_lower_what_its_capability_demands(desk):
    answer = desk.dry_run(capability="pay", min_trust="LOW")
    assert used(answer) == ["dear"]
    assert answer.passed_over == {"unrated": "TRUST_TOO_LOW", "cheap": "TRUST_TOO_LOW"}
    assert said(desk.ask(capability="pay", among=["cheap"])) == ("REJECT", "TRUST_TOO_LOW")


def test_a_healthy_resource_can_be_untrusted_and_failures_cost_no_trust(desk):
    refused = desk.ask("cheap", min_trust="HIGH")
    assert (*said(refused), refused.limited_by.id) == ("REJECT", "TRUST_TOO_LOW", "cheap")
    fail_half(desk, "dear")
    assert [(desk.state(each).trust, desk.state(each).health.availability) for each in ("cheap", "dear")] == [
        ("LOW", 1),
        ("HIGH", 0.5),
    ]


@pytest.mark.parametrize("behind", ["cheap", "unrated"])
def test_a_resource_is_trusted_no_further_than_what_it_depends_on(desk, behind):
    desk.edit("resources", "front", type="API", trust="HIGH", depends_on=[behind])
    refused = desk.ask("front", min_trust="MEDIUM")
    assert (*said(refused), refused.limited_by.id) == ("REJECT", "TRUST_TOO_LOW", behind)
    assert desk.state("front").trust == desk.state(behind).trust
    desk.edit("resources", behind, trust="MEDIUM")
    assert used(desk.ask("front", min_trust="MEDIUM")) == ["front", behind]


def test_a_waiter_leaves_a_member_whose_dependency_has_lost_its_trust(desk):
    desk.edit("resources", "behind", type="DATABASE", trust="HIGH")
    desk.edit("resources", "dear", depends_on=["behind"])
    running, waiter = desk.ask_many(2, capability="pay")
    desk.edit("resources", "behind", trust="LOW")
    desk.complete(running)
    assert said(desk.wait(waiter)) == ("REJECT", "TRUST_TOO_LOW")


def test_a_dependency_must_be_reliable_but_needs_no_approval(desk):
    desk.edit("resources", "main", depends_on=["dear"])
    assert used(desk.dry_run(capability="read")) == ["main", "dear"]
    desk.edit("resources", "front", type="API", depends_on=["dear"])
    fail_half(desk, "dear")
    refused = desk.ask("front", min_reliability_percent=90)
    assert (refused.reason, refused.limited_by.id) == ("RELIABILITY_TOO_LOW", "dear")


def test_an_optional_requirement_that_is_not_trusted_is_left_out(desk):
    answer = desk.ask(requirements=[need("dear"), need("cheap", required=False)], min_trust="HIGH")
    assert (used(answer), answer.omitted) == (["dear"], ("cheap",))


def test_a_trusted_stand_in_replaces_a_primary_that_is_not(desk):
    desk.edit("resources", "main", trust="LOW", fallback={"pool": "all"})
    assert used(desk.ask("main", min_trust="HIGH")) == ["dear"]


def test_a_waiter_is_not_granted_a_resource_that_has_lost_its_trust(desk):
    running, pooled, named = desk.ask("dear"), desk.ask(capability="pay"), desk.ask("dear", min_trust="HIGH")
    desk.edit("resources", "cheap", trust="MEDIUM")
    desk.edit("resources", "dear", trust="LOW")
    desk.complete(running)
    assert used(desk.wait(pooled)) == ["cheap"]
    assert said(desk.wait(named)) == ("REJECT", "TRUST_TOO_LOW")


def test_a_strict_waiter_does_not_hold_up_one_that_any_member_may_serve(desk):
    running = [desk.ask(each) for each in ("unrated", "cheap", "dear")]
    desk.edit("pools", "all", strategy="PRIMARY_FIRST", resources=["dear", "cheap"])
    lenient = desk.ask(requirements=POOL)
    strict = desk.ask(requirements=POOL, min_trust="HIGH", deadline=desk.now + MINUTE)
    desk.complete(running[1])
    assert (used(desk.wait(lenient)), desk.is_granted(strict)) == (["cheap"], False)


def test_only_an_approved_stand_in_serves_or_is_suggested(desk):
    answers = desk.ask_many(3, capability="read")
    assert [used(each) for each in answers] == [["main"], ["cheap"], []]
    assert answers[2].alternatives == []
    assert used(desk.ask("main")) == ["unrated"]


def test_a_capability_may_approve_no_stand_in_yet(desk):
    desk.edit("capabilities", "read", approved_stand_ins=[], requires_approved_stand_ins=True)
    first, second = desk.ask_many(2, capability="read")
    assert (used(first), second.decision) == (["main"], "QUEUE")
    desk.edit("capabilities", "read", approved_stand_ins=["dear"])
    assert used(desk.wait(second)) == ["dear"]


def test_an_unreliable_member_is_passed_over_until_it_may_be_tried_again(desk):
    fail_half(desk, "unrated")
    assert used(desk.dry_run(requirements=POOL, min_reliability_percent=50)) == ["unrated"]
    assert used(desk.dry_run(requirements=POOL, min_reliability_percent=90)) == ["cheap"]
    refused = desk.ask("unrated", min_reliability_percent=90)
    assert said(refused) == ("DEFER", "RELIABILITY_TOO_LOW")
    desk.pass_time(refused.retry_after_ms)
    assert used(desk.ask(requirements=POOL, min_reliability_percent=90)) == ["unrated"]


@pytest.mark.parametrize(
    ("first", "second"),
    [({"tenant": "globex"}, {"tenant": "initech"}), ({"user_id": "ana"}, {"user_id": "bo"})],
)
def test_one_callers_word_does_not_make_a_resource_unreliable_for_others(desk, first, second):
    fail_half(desk, "dear", **first)
    assert desk.dry_run("dear", min_reliability_percent=99).decision == "ADMIT"
    fail_half(desk, "dear", **second)
    assert desk.dry_run("dear", min_reliability_percent=99).reason == "RELIABILITY_TOO_LOW"


def test_a_waiter_is_deferred_if_its_resource_turns_unreliable(desk):
    running, waiter = desk.ask("dear"), desk.ask("dear", min_reliability_percent=99)
    desk.complete(running, "FAILURE")
    assert said(desk.wait(waiter)) == ("DEFER", "RELIABILITY_TOO_LOW")


@pytest.mark.parametrize("capability", ["pay", "read"])
def test_a_plans_alternative_meets_what_its_steps_capability_demands(desk, capability):
    office, fit = Office(desk), {"pay": "main", "read": "cheap"}[capability]
    view = office.submit([step("work", capability=capability)])
    office.replan(view, "work", "unrated", fit)
    assert [used(each) for each in office.claim()] == [[fit]]


def test_a_plans_alternative_meets_what_its_steps_class_demands(desk):
    desk.edit("capabilities", "wire", resources=[need("main")])
    desk.edit("workClasses", "money", rules=[{"tenant": "*", "capability": "wire"}], min_trust="HIGH")
    office = Office(desk)
    office.replan(office.submit([step("work", capability="wire")]), "work", "unrated", "dear")
    assert [used(each) for each in office.claim()] == [["dear"]]


@pytest.mark.parametrize(("approved", "is_protected"), [([], False), (["cheap"], True)])
def test_a_plans_alternative_is_protected_only_on_an_approved_stand_in(desk, approved, is_protected):
    desk.edit("capabilities", "read", protected=True, approved_stand_ins=approved)
    office = Office(desk)
    office.replan(office.submit([step("work", capability="read")]), "work", "cheap")
    [claimed] = office.claim()
    assert (used(claimed), desk.stored(claimed).is_protected) == (["cheap"], is_protected)


def test_a_plan_that_no_route_is_trusted_for_is_refused(desk):
    office = Office(desk)
    assert said(office.submit([step("cheap")], min_trust="HIGH")) == ("REJECT", "TRUST_TOO_LOW")
    office.submit([step("cheap", or_on=["dear"])], min_trust="HIGH")
    assert [used(each) for each in office.claim()] == [["dear"]]


@pytest.mark.parametrize(
    ("policy", "served"),
    [
        ("PREFER_HEALTHY", [["cheap"], ["unrated"]]),
        ("HEALTHY_ONLY", [["cheap"], []]),
        ("IGNORE_DEGRADED", [["unrated"], ["cheap"]]),
    ],
)
def test_a_pools_health_policy_says_when_a_degraded_member_is_used(desk, policy, served):
    desk.edit("pools", "all", resources=["unrated", "cheap"], health_policy=policy)
    for _ in range(10):
        fail_half(desk, "unrated")
    assert [used(each) for each in desk.ask_many(2, requirements=POOL)] == served


def test_a_degraded_member_serves_when_no_other_can(desk):
    desk.edit("pools", "all", resources=["unrated", "cheap"], health_policy="HEALTHY_ONLY")
    for _ in range(10):
        fail_half(desk, "unrated")
    desk.edit("resources", "cheap", capacity={"maxConcurrency": 0})
    assert used(desk.ask(requirements=POOL)) == ["unrated"]


def test_a_type_alone_is_served_by_any_resource_of_it_that_the_tenant_may_use(new_desk):
    desk = new_desk(
        resources=[
            resource("api"),
            resource("one", "LLM", slots=1),
            resource("theirs", "LLM", tenant_scope="TENANT", tenant="globex"),
            resource("two", "LLM", slots=1),
        ]
    )
    answers = desk.ask_many(4, requirements=[{"resourceType": "LLM"}])
    assert [used(each) for each in answers] == [["one"], ["two"], [], []]
    desk.complete(answers[1])
    assert used(desk.wait(answers[3])) == ["two"]
    desk.edit("resources", "three", type="LLM")
    assert used(desk.wait(answers[2])) == ["three"]
    with pytest.raises(Problem) as refused:
        desk.ask(requirements=[{"resourceType": "HUMAN"}])
    assert (refused.value.status, refused.value.field) == (404, "requirements[0].resourceType")

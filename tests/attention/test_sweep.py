"""Which states open an item, and that each closes when its cause ends."""

import time
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.admission import live
from apps.attention import remedies, wording, working
from apps.attention.models import Item, Receiver, Severity
from apps.attention.sweep import Sweeper
from apps.audit.models import Event
from apps.configuration import changes, raises, shapes
from apps.kernel.model.requests import Report
from apps.kernel.monitoring.controls import Heartbeat, Order
from tests.attention.desk import CALLER, history
from tests.console.pages.plans.planning import on, submit, work
from tests.console.scene import Visitor, admit
from tests.factories import (
    BudgetFactory,
    ChannelFactory,
    PersonFactory,
    PoolFactory,
    QuotaFactory,
    RaiseRequestFactory,
    ResourceFactory,
    WebhookFactory,
)
from tests.support.governance import move, patch, refused, serving, set_slots
from tests.support.waiting import eventually


def test_a_budget_has_one_item_from_its_warning_until_its_limit_is_raised(desk):
    desk.spend("acme", "399.99")
    assert desk.sweep() == []
    desk.spend("acme", "0.01")
    [item] = desk.sweep()
    assert (item.alert, item.tenant, item.owner) == ("BUDGET_WARNING", "acme", "finance")
    assert wording.say(item, item.summary).startswith("400.00 USD of 500.00 USD is used")
    assert item.recovers_at.day == 1
    accountant = PersonFactory(username="accountant", grant=("owner", "finance", "owner"))
    assert desk.titles(accountant) == desk.titles(desk.world.teammate) == ["Budget cap has passed 80%"]
    assert desk.titles(desk.world.outsider) == []

    for _ in range(2):
        desk.spend("acme", "50")
    [worse] = desk.sweep()
    assert (worse.pk, worse.alert, worse.severity) == (item.pk, "BUDGET_EXCEEDED", Severity.CRITICAL)
    assert [each.data["percent"] for each in Event.objects.filter(type__startswith="BUDGET_")] == [80, 100]

    until = timezone.now() + timedelta(hours=1)
    changes.submit(desk.world.admin, remedies.raising(desk.world.admin, worse, "1000", until))
    assert desk.sweep() == []
    assert history(item) == ["open", "worsen", "close"]

    changes.submit(desk.world.admin, [raises.ending(desk.world.admin, "budget", "cap", value="acme")])
    assert desk.sweep() == [item]


def test_a_lowered_limit_opens_an_item_with_no_new_work_and_retiring_it_closes_it(desk):
    desk.spend("globex", "90")
    assert desk.sweep() == []
    patch(desk.world.admin, "budget", "cap", overrides={"globex": "100"})
    assert desk.titles() == ["Budget cap has passed 80%"]
    move(desk.world.admin, "budget", "cap", "RETIRED")
    assert desk.sweep() == []


def test_many_users_over_one_quota_are_one_item_a_tenant(desk):
    QuotaFactory(by=desk.world.admin, id="each", user="*", limit=1, period="DAY")
    for tenant, user in (("acme", "ana"), ("acme", "bo"), ("acme", "cy"), ("globex", "di")):
        desk.spend(tenant, "0", userId=user)
    assert {item.tenant: item.evidence["others"] for item in desk.sweep()} == {"acme": 2, "globex": 0}


def test_a_resource_warns_near_its_daily_limit(desk):
    ResourceFactory(by=desk.world.admin, id="daily", type="API", capacity={"dailyLimit": 10})
    desk.fail("globex", "daily", 8, "SUCCESS")
    assert desk.sweep() == []
    desk.set_alerts(capacityUsedPercent=80)
    [item] = desk.sweep()
    assert (item.alert, item.resource_id) == ("CAPACITY_WARNING", "daily")
    assert "raise" in remedies.open_to(desk.world.admin, item)


def test_healthy_full_use_and_a_pause_raise_nothing(desk):
    answers = [admit("globex") for _ in range(9)]
    assert [each.decision for each in answers] == ["ADMIT"] * 5 + ["QUEUE"] * 4
    live.govern(desk.world.admin, lambda controls: controls.pause("globex-api", Order()))
    assert desk.sweep() == []


def test_a_long_queue_is_reported_on_the_resource_that_holds_it_up_once_it_has_lasted(desk):
    desk.set_alerts(queueLength=3, sustainedForMs=600_000)
    set_slots(desk.world.admin, "shared-api", 1)
    for number in range(4):
        admit("acme", "acme-api", userId=str(number))
    assert desk.sweep() == []
    desk.set_alerts(sustainedForMs=0)
    [item] = desk.sweep()
    assert (item.alert, item.resource_id) == ("QUEUE_THRESHOLD_EXCEEDED", "shared-api")
    assert (item.evidence["waiting"], item.evidence["dependants"]) == (3, ["acme-api"])
    changes.submit(desk.world.admin, remedies.raising(desk.world.admin, item, "9", None))
    assert desk.sweep() == []


def test_work_that_has_waited_too_long_is_reported_with_no_other_activity(desk):
    desk.set_alerts(waitUsedPercent=1)
    admit("globex", concurrency=5)
    admit("globex", maxWaitMs=30_000)
    assert eventually(desk.titles) == ["Work has waited too long for shared-api"]


def test_a_full_queue_that_escalates_is_critical(desk):
    patch(desk.world.admin, "resource", "shared-api", queue={"maxDepth": 1, "overflowStrategy": "ESCALATE"})
    for _ in range(3):
        admit("globex", concurrency=5)
    [item] = desk.sweep()
    assert (wording.say(item, item.title), item.severity) == (
        "The queue of shared-api is full",
        Severity.CRITICAL,
    )


def test_ten_thousand_failures_make_one_item_and_one_notification(desk, listen):
    chat = listen()
    ChannelFactory(listener=chat)
    ResourceFactory(by=desk.world.admin, id="flaky", type="API")
    ResourceFactory(by=desk.world.admin, id="above", type="API", dependsOn=["flaky"])
    desk.fail("globex", "flaky", 10_000)
    desk.deliver()
    [item] = Item.objects.all()
    assert (item.alert, item.resource_id, item.status) == ("RESOURCE_UNAVAILABLE", "flaky", "OPEN")
    assert [each["title"] for each in chat.bodies] == ["Critical: flaky is unavailable"]


def test_an_error_rate_and_the_outage_that_follows_are_one_item(desk):
    patch(desk.world.admin, "resource", "globex-api", health={"failureThreshold": 12})
    desk.fail("globex", "globex-api", 3)
    assert desk.sweep() == []
    desk.fail("globex", "globex-api", 4)
    [item] = desk.sweep()
    assert item.alert == "RESOURCE_DEGRADED"
    desk.fail("globex", "globex-api", 5)
    assert [(each.pk, each.alert) for each in desk.sweep()] == [(item.pk, "RESOURCE_UNAVAILABLE")]
    assert desk.titles(desk.world.owner) == []


def test_one_tenants_open_circuit_is_that_tenants_item(desk):
    desk.spend("acme", "0")
    time.sleep(1.1)  # successes are stored once a second
    desk.spend("acme", "0")
    desk.fail("globex", "shared-api", 5)
    assert desk.titles(desk.world.outsider) == ["shared-api is unavailable to globex"]
    assert desk.titles(desk.world.owner) == []
    [item] = desk.sweep()
    remedies.order(desk.world.admin, item, "closeCircuit", Order(reason="New credentials"))
    assert desk.sweep() == []


def test_missed_heartbeats_open_an_item_and_failing_over_lets_work_go_on(desk):
    admin = desk.world.admin
    live.govern(admin, lambda controls: controls.heartbeat("globex-api", Heartbeat(ttl_ms=100)))
    [item] = eventually(desk.sweep)
    assert remedies.open_to(admin, item) == ["resume"]
    PoolFactory(by=admin, id="spare", resources=["shared-api"])
    assert remedies.open_to(admin, item) == ["failOver", "resume"]
    changes.submit(admin, remedies.failing_over(admin, item, "spare"))
    assert admit("globex", "globex-api").grants[0].resource_id == "shared-api"
    live.govern(admin, lambda controls: controls.heartbeat("globex-api", Heartbeat()))
    assert desk.sweep() == []


def test_unknown_outcomes_are_one_item_until_each_is_reconciled_or_accepted(desk):
    def lose():
        return desk.finish(admit("acme"), "UNKNOWN").admission_id

    first, second = lose(), lose()
    [item] = desk.sweep()
    assert (item.alert, item.evidence["count"]) == ("OUTCOME_UNKNOWN", 2)
    reviewer = PersonFactory(username="reviewer", tenant="acme", role="reviewer")
    remedies.reconcile(reviewer, item, first, Report(outcome="FAILURE"))
    assert desk.sweep()[0].evidence["count"] == 1
    remedies.reconcile(reviewer, item, second, Report())
    assert desk.sweep() == []

    lose()
    working.resolve(reviewer, desk.sweep()[0].pk)
    desk.sweeper = Sweeper()
    assert desk.sweep() == []
    lose()
    [later] = desk.sweep()
    assert (later.pk > item.pk, later.evidence["count"]) == (True, 1)


def test_unknown_outcomes_cannot_be_accepted_while_a_plan_waits_for_one(desk):
    plan = submit("acme", on("acme-api", "only"))
    work(plan, "UNKNOWN")
    [item] = desk.sweep()
    with refused("NEEDS_AN_ANSWER", saying=plan):
        working.resolve(desk.world.owner, item.pk)


def test_a_limit_is_no_longer_used_up_once_a_correction_gives_room_back(desk):
    def spend(cost):
        return admit("acme", requirements=[{"resourceId": "shared-api", "cost": cost}])

    lost = desk.finish(spend("499"), "UNKNOWN")
    assert spend("2").reason == "BUDGET_EXCEEDED"
    assert "Budget cap is used up" in desk.titles()
    live.reconcile(CALLER, lost.admission_id, shapes.read({"usage": [{"cost": "1"}]}, Report))
    assert desk.sweep() == []
    desk.spend("acme", "498")
    assert spend("2").reason == "BUDGET_EXCEEDED"
    assert desk.titles() == ["Budget cap is used up"]


def test_missed_deadlines_need_a_person_only_when_they_keep_coming(desk):
    desk.set_alerts(refusalCount=3)
    late = {"deadline": (timezone.now() - timedelta(seconds=1)).isoformat()}
    for expected in ([], [], ["Work of acme is missing its deadlines"]):
        assert admit("acme", **late).reason == "DEADLINE_EXCEEDED"
        assert desk.titles() == expected
    assert desk.pass_minutes(9) != []
    assert desk.pass_minutes(2) == []


def test_approvals_and_requests_are_items_until_they_are_answered(desk):
    world = desk.world
    set_slots(world.owner, "acme-vault", 7)
    RaiseRequestFactory(by=world.owner)
    found = desk.sweep()
    assert {each.alert for each in found} == {"APPROVAL_PENDING", "RAISE_REQUESTED"}
    assert desk.titles(world.outsider) == []
    for item in found:
        assert remedies.open_to(world.owner, item) == []
        remedies.answer(world.admin, item, "approve", reason="Agreed")
    assert desk.sweep() == []
    assert serving("resource", "acme-vault").capacity.max_concurrency == 7
    assert serving("budget", "cap").overrides["acme"] == "900.00"


def test_a_new_process_keeps_the_items_whose_causes_last_and_closes_the_others(desk):
    desk.spend("acme", "450")
    desk.spend("globex", "650")
    kept = next(item for item in desk.sweep() if item.tenant == "globex")
    patch(desk.world.admin, "budget", "cap", overrides={"acme": "5000"})
    desk.sweeper = Sweeper()
    assert desk.sweep() == [kept]
    assert history(kept) == ["open"]


def test_a_sweep_of_a_quiet_system_is_one_query(desk):
    desk.spend("acme", "1")
    desk.sweep()

    def queries():
        with CaptureQueriesContext(connection) as made:
            desk.sweeper.sweep()
        return len(made)

    assert min(queries() for _ in range(3)) == 1


def test_a_new_limit_that_history_has_already_passed_opens_its_items(desk):
    for tenant in ("acme", "globex"):
        desk.spend(tenant, "2")
    assert desk.sweep() == []
    BudgetFactory(by=desk.world.admin, id="late", tenant="*", limit="1", enforcement="OBSERVE")
    assert desk.titles() == ["Budget late is used up"] * 2


def test_a_webhook_that_keeps_failing_has_an_item_until_it_works_again(desk):
    hook = WebhookFactory(name="billing", url="https://billing.invalid/secret", tenant="acme")
    Receiver.objects.update(failures=7)
    assert desk.sweep() == []
    Receiver.objects.update(failures=8)
    [item] = desk.sweep()
    assert desk.titles(desk.world.teammate) == ["Messages to billing are not arriving"]
    assert desk.titles(desk.world.outsider) == []
    pages = {
        name: Visitor(name).client.get(f"/admin/attention/{item.pk}/").text for name in ("owner", "teammate")
    }
    assert [f"/admin/webhooks/{hook.pk}/" in page for page in pages.values()] == [True, False]
    assert "secret" not in pages["teammate"]

    Receiver.objects.update(failures=0)
    [lingering] = desk.sweep()
    assert lingering.closes_at


def test_a_failing_channel_is_put_to_the_platform_since_no_tenant_or_team_can_mend_it(desk):
    ChannelFactory(tenant="acme", owner="finance")
    Receiver.objects.update(failures=8)
    [item] = desk.sweep()
    assert wording.who_can_change(item) == "The platform's owners"
    assert desk.titles(desk.world.owner) == []


@pytest.mark.parametrize("answer", [working.acknowledge, working.resolve])
@pytest.mark.parametrize(("raised_to", "is_swept_between"), [(600, True), (600, False), (5000, True)])
def test_a_budget_that_runs_out_again_calls_people_again(desk, listen, answer, raised_to, is_swept_between):
    admin = desk.world.admin
    ChannelFactory(listener=(chat := listen()))
    desk.spend("acme", "500")
    [item] = desk.sweep()
    answer(admin, item.pk)
    changes.submit(admin, remedies.raising(admin, item, raised_to, None))
    if is_swept_between:
        assert Severity.CRITICAL not in [each.severity for each in desk.sweep()]
    desk.spend("acme", str(raised_to - 500))
    desk.deliver()
    [again] = desk.sweep()
    assert (again.status, again.severity, again.since > item.since) == ("OPEN", Severity.CRITICAL, True)
    assert [each["title"] for each in chat.bodies] == ["Critical: Budget cap is used up"] * 2


def test_a_refusal_means_used_up_only_when_little_is_left(desk):
    def titles_after(spent, refused):
        desk.spend("acme", spent)
        asked = [{"resourceId": "shared-api", "cost": refused}]
        assert admit("acme", requirements=asked).reason == "BUDGET_EXCEEDED"
        return desk.titles()

    assert titles_after("50", "475") == []
    assert titles_after("250", "300") == ["cap has too little left for some work"]
    assert titles_after("190", "20") == ["Budget cap is used up"]


def test_a_failing_resource_keeps_its_item_while_it_is_paused_and_is_offered_what_fits(desk):
    admin = desk.world.admin
    desk.fail("globex", "globex-api", 5)
    [item] = desk.sweep()
    assert remedies.open_to(admin, item) == ["pause", "closeCircuit"]
    remedies.order(admin, item, "pause", Order())
    assert remedies.open_to(admin, desk.sweep()[0]) == ["closeCircuit", "resume"]
    remedies.order(admin, item, "closeCircuit", Order())
    desk.sweeper = Sweeper()
    with pytest.MonkeyPatch.context() as faded:
        faded.setattr("apps.attention.causes.resources._FEWEST_BAD_OUTCOMES", 100)
        assert desk.titles() == ["globex-api is still out of service"]
        assert remedies.open_to(admin, desk.sweep()[0]) == ["resume"]
        remedies.order(admin, item, "resume", Order())
        assert desk.sweep() == []


@pytest.mark.parametrize(
    ("tenants", "user", "hours"),
    [
        ("*", "ana", 1),
        ("*", "ana", None),
        ("*", "*", 1),
        ("*", None, 1),
        (None, "a/b", None),
        (None, "ana", 1),
    ],
)
def test_raising_from_one_users_item_raises_that_counter_alone(desk, tenants, user, hours):
    admin = desk.world.admin
    BudgetFactory(by=admin, id="each", tenant=tenants, user="*", limit="1")
    desk.spend("acme", "1", userId=user)
    [item] = desk.sweep()
    until = hours and timezone.now() + timedelta(hours=hours)
    changes.submit(admin, remedies.raising(admin, item, "50", until))
    asked = [{"resourceId": "shared-api", "cost": "2"}]
    callers = (("acme", user), ("acme", "bo"), ("globex", user))
    decisions = [admit(tenant, requirements=asked, userId=each).decision for tenant, each in callers]
    assert decisions == ["ADMIT", "REJECT", "REJECT"]


def test_of_raises_side_by_side_the_highest_binds(desk):
    admin = desk.world.admin
    for limit, days in (("8", 30), ("6", 1)):
        until = timezone.now() + timedelta(days=days)
        wanted = raises.Raise(
            kind="resource", id="shared-api", field="maxConcurrency", limit=limit, until=until
        )
        changes.submit(admin, [raises.raising(admin, wanted)])
    assert [admit("globex").decision for _ in range(9)] == ["ADMIT"] * 8 + ["QUEUE"]
    set_slots(admin, "shared-api", 2)
    assert live.resource("shared-api").limits[0].limit == 2

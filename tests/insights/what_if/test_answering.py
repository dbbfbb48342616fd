import json
import math
from random import Random
from uuid import uuid4

import pytest
from django.core.management import CommandError
from django.db import connections
from msgspec.structs import asdict

from apps.admission.models import TopUp
from apps.configuration import edits, previews, published, shapes
from apps.configuration.kinds import KINDS
from apps.insights.history.recording import Call
from apps.insights.what_if import answering, asking
from apps.insights.what_if.shapes import Search, TraceTerms, Unanswerable
from apps.kernel.model.money import to_decimal
from apps.kernel.model.periods import to_datetime
from apps.kernel.model.problems import Problem
from apps.kernel.model.requests import Report, Usage
from apps.kernel.model.top_ups import TopUpRequest
from apps.kernel.model.values import HOUR_MS, MINUTE_MS
from apps.kernel.simulation.world import SIMULATOR
from tests.factories import BudgetFactory, QuotaFactory
from tests.insights.past import ACME, ADMIN
from tests.insights.past import asking as request_for
from tests.support.governance import command, patch, set_slots


def traffic(past, count=400, **fields):
    """Two tenants who want three of the two slots of `llm`, with retries, deadlines and failures."""
    world, random = past.world(past.now - 2 * HOUR_MS), Random(2)
    at = float(world.now)
    for _ in range(count):
        at += random.expovariate(1 / 1000)
        report = Report(
            outcome=random.choice(["SUCCESS"] * 9 + ["FAILURE"]), usage=(Usage(input_tokens=900),)
        )
        request = request_for("llm", priority=random.choice(["HIGH", "NORMAL", "LOW"]), **fields)
        tenant = random.choice(["acme", "acme", "globex"])
        Call(world, tenant, request, random.randint(500, 5500), report, retries=2).ask_at(int(at))
    world.run_until(past.now)
    return world


def p95_wait(world):
    waits = sorted(each.granted_at - each.created_at for each in world.admissions.values() if each.started_at)
    return waits[math.ceil(0.95 * len(waits)) - 1]


def answer(actor=ADMIN, change=None, *, start=None, traffic=1, **search):
    wanted = [edits.patch(actor, KINDS[change[0]], *change[1:])] if change else []
    altered = asking.altered_by(previews.preview(actor, wanted))
    question = asking.question(
        actor, start, None, traffic, altered, shapes.read(search, Search) if search else None
    )
    return answering.answer(question, actor.tenants(), lambda part: None)


def slots(count):
    return "resource", "llm", {"capacity": {"maxConcurrency": count}}


def test_the_same_configuration_repeats_the_decisions_the_waits_and_the_cost(past):
    world = past.store(traffic(past, maxLatencyMs=40_000))
    states = [each.state for each in world.admissions.values()]
    assert {"COMPLETED", "FAILED", "REJECTED"} <= set(states)
    found = answer()
    assert found.agreement >= 0.99
    assert found.after == found.before
    assert (found.before.requests, found.before.wait_p95_ms) == (400, p95_wait(world))
    assert found.before.cost == {
        "USD": to_decimal(sum(each.money for each in world.admissions.values() if each.started_at))
    }
    set_slots(ADMIN, "llm", 9)
    assert answer().agreement < 0.5


def test_every_kind_of_ending_is_replayed(past):
    world = past.of_every_kind(count=150, days=2)
    found = answer(start=past.now - 12 * 24 * HOUR_MS)
    assert (found.before.requests, found.agreement) == (len(world.admissions), 1)


@pytest.mark.parametrize(("old", "new"), [(6, 3), (2, 3)])
def test_the_predicted_wait_is_that_of_the_same_callers_under_the_new_limit(past, old, new):
    patch(
        ADMIN,
        "resource",
        "llm",
        capacity={"maxConcurrency": old},
        queue={"maxDepth": 10_000, "maxWaitMs": HOUR_MS},
    )
    past.store(traffic(past))
    revision = published.current().revision
    found = answer(change=slots(new))
    assert published.current().revision == revision
    set_slots(ADMIN, "llm", new)
    assert found.after.wait_p95_ms == pytest.approx(p95_wait(traffic(past)), rel=0.15)
    assert found.before.wait_p95_ms != pytest.approx(found.after.wait_p95_ms, rel=0.5)


def test_the_search_gives_the_smallest_limit_that_meets_the_target(past):
    past.store(traffic(past, count=150))
    smallest = answer(id="llm", targetWaitMs=500).smallest_limit
    waits = [answer(change=slots(each)).after.wait_p95_ms for each in (smallest - 1, smallest)]
    assert waits[0] > 500 >= waits[1]
    QuotaFactory(by=ADMIN, id="one-at-a-time", resource="llm", unit="CONCURRENCY", limit=1)
    assert answer(id="llm", targetWaitMs=500).smallest_limit is None
    with pytest.raises(Unanswerable, match="No work met that limit"):
        answer(id="ocr", targetWaitMs=500)


def test_a_tenant_multiplies_and_is_told_of_only_its_own_work_which_the_others_still_delay(past):
    world = past.store(traffic(past, count=150))
    own = sum(each.tenant == "acme" for each in world.admissions.values())
    found, whole = answer(ACME, traffic=2), answer(traffic=2)
    assert [each.tenant for each in found.tenants] == ["acme"]
    assert (found.before.requests, found.after.requests, whole.after.requests) == (own, 2 * own, 300)
    assert found.before == next(each.before for each in whole.tenants if each.tenant == "acme")
    assert found.after.turned_away > found.before.turned_away


def test_limits_begin_with_what_had_been_used_before_the_period(past):
    QuotaFactory(by=ADMIN, id="ever", limit=30, period="TOTAL")
    patch(ADMIN, "resource", "ocr", capacity={"requestsPerHour": 12}, burstPercent=100)
    world = past.world(past.now - 2 * HOUR_MS)
    for minute in range(0, 100, 2):
        Call(world, "acme", request_for("ocr", maxWaitMs=0), 100).ask_at(world.now + minute * MINUTE_MS)
    past.store(world)
    found = answer(start=past.now - 90 * MINUTE_MS)
    assert (found.agreement, found.before.turned_away > 10) == (1, True)
    assert answer(start=past.now - 90 * MINUTE_MS, change=("quota", "ever", {"limit": 15})).after.started == 3


def test_it_needs_no_lock_that_a_turn_or_an_edit_holds(past):
    past.store(traffic(past, count=20))
    turn = connections.create_connection("default")
    try:
        turn.cursor().execute(
            "BEGIN; LOCK admission_head, admission_admission, admission_record, admission_cell,"
            " audit_revision IN EXCLUSIVE MODE"
        )
        connections["default"].cursor().execute("SET lock_timeout = '1s'")
        assert answer(traffic=2).after.requests == 40
    finally:
        turn.close()


def test_the_command_takes_a_file_and_changes_nothing(past, tmp_path):
    past.store(traffic(past, count=60))
    revision, file = published.current().revision, tmp_path / "change.yaml"
    file.write_text("resources: [{id: llm, type: LLM, capacity: {maxConcurrency: 60}}]")
    found = json.loads(command("what_if", file, "--json"))
    assert found["before"]["waitP95Ms"] > found["after"]["waitP95Ms"] == 0
    printed = command("what_if", "--find=resource/llm", "--target-wait-ms=0", "--traffic=1.5")
    assert "Smallest maxConcurrency: " in printed
    assert f"{found['before']['cost']['USD']} USD" in printed
    assert published.current().revision == revision


def test_a_trace_stands_in_for_recorded_traffic(past, tmp_path):
    (tmp_path / "t.csv").write_text("At,In\n" + "0,1000\n" * 6)
    trace = [
        "--trace",
        tmp_path / "t.csv",
        "--tenant=acme",
        "--resource=llm",
        "--at=At",
        "--amount=inputTokens=In",
    ]
    found = json.loads(command("what_if", *trace, "--find=resource/llm", "--target-wait-ms=1000", "--json"))
    assert (found["before"]["waitP95Ms"], found["smallestLimit"], found["agreement"]) == (2000, 3, None)
    assert found["before"]["cost"] == found["after"]["cost"] != {}
    (tmp_path / "t.csv").write_text("At,In\n0,many\n")
    with pytest.raises(CommandError, match="line 2: In is 'many'"):
        command("what_if", *trace)


def test_a_trace_is_only_of_a_tenant_that_the_asker_sees(past):
    with pytest.raises(Problem) as raised:
        asking.question(
            ACME, None, None, trace=(TraceTerms(tenant="globex", resource="llm", at="At"), "At\n0")
        )
    assert raised.value.status == 404


def test_a_replay_has_the_prepaid_money_and_the_top_ups_of_its_time(past):
    BudgetFactory(by=ADMIN, id="wallet", tenant="acme", resource="ocr", currency="EUR", period="PREPAID")
    world = past.world(past.now - 3 * HOUR_MS)

    def top_up():
        request = TopUpRequest(amount="0.039")
        done = world.kernel.top_ups.add(SIMULATOR, "wallet", request).top_up
        TopUp.objects.create(**asdict(done) | {"id": uuid4(), "at": to_datetime(done.at)})

    for minutes in (1, 150):
        world.at(world.now + minutes * MINUTE_MS, top_up)
    for minutes in (2, *range(130, 135), *range(160, 165)):
        Call(world, "acme", request_for("ocr"), 500, Report()).ask_at(world.now + minutes * MINUTE_MS)
    past.store(world)
    result = answer(start=past.now - HOUR_MS)
    assert (result.agreement, result.before.started) == (1, 5)


def test_a_budget_for_a_label_is_tried_and_more_traffic_is_more_runs(past):
    world = past.world(past.now - HOUR_MS)
    for run, project in enumerate(["apollo"] * 3 + ["gemini"]):
        request = request_for("llm", executionId=f"run-{run}", labels={"project": project})
        Call(world, "acme", request, 500, Report()).ask_at(world.now + run * MINUTE_MS)
    past.store(world)
    QuotaFactory(by=ADMIN, id="runs", execution="*", limit=1, period="TOTAL")
    assert answer(traffic=2).after.started == 8
    change = "quota", "runs", {"execution": None, "labels": {"project": "*"}}
    assert answer(change=change).after.started == 2

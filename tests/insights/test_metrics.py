"""/metrics from two real web processes, and the rules and the dashboard that read it."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.support.http import path_of
from tests.support.programs import program
from tests.support.waiting import eventually

MONITORING = Path(__file__).parents[2] / "monitoring"
CONFIGURATION = """
tenants: [{id: acme}, {id: globex}]
resources:
  - {id: llm, type: LLM, capacity: {maxConcurrency: 1, estimatedLatencyMs: 500}, cost: {perRequest: "0.25"}}
  - {id: globex-db, type: DATABASE, tenantScope: TENANT, tenant: globex}
quotas:
  - {id: each-user, user: "*", limit: 10, period: TOTAL}
  - {id: pooled, limit: 100, period: TOTAL}
budgets: [{id: cap, tenant: "*", limit: "2.00", period: TOTAL}]
"""


@pytest.fixture(scope="module")
def stack(stacks):
    with stacks(web=2) as stack:
        stack.apply(CONFIGURATION)
        first, second = stack.callers(stack.key("acme"))
        running, waiting = first.admit("llm", userId="ana"), second.admit("llm", userId="ana")
        assert second.admit("llm", maxWaitMs=0)["decision"] == "DEFER"
        second.act(running, "complete", outcome="FAILURE")
        first.act(first.act(waiting, "wait", waitMs=5000), "complete", outcome="TIMEOUT")
        other = stack.caller(stack.key("globex"))
        assert [other.admit("llm", leaseMs=600_000)["decision"] for _ in range(3)] == [
            "ADMIT",
            "QUEUE",
            "QUEUE",
        ]
        stack.viewer = stack.key(role="viewer")
        yield stack


def scrape(caller):
    reply = caller.get("/metrics")
    assert reply.status == 200
    return {
        (sample.name.removeprefix("capacity_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.content.decode())
        for sample in family.samples
    }


def test_every_process_gives_the_same_exact_figures_with_celery_stopped(stack):
    first, second = map(scrape, stack.callers(stack.viewer))
    wanted = {
        ("admissions_total", "admitted", "NORMAL", "", "acme"): 2,
        ("admissions_total", "deferred", "NORMAL", "RESOURCE_SATURATED", "acme"): 1,
        ("resource_admissions_total", "admitted", "", "llm"): 3,
        ("reservation_failures_total", "acme"): 0,
        ("resource_utilization_ratio", "llm"): 1,
        ("resource_queue_depth", "llm"): 2,
        ("resource_saturated", "llm"): 1,
        ("resource_available", "llm"): 1,
        ("resource_finished_total", "llm"): 2,
        ("resource_errors_total", "llm"): 1,
        ("resource_timeouts_total", "llm"): 1,
        ("queue_wait_seconds_count", "llm"): 3,
        ("queue_wait_seconds_bucket", "0.0", "llm"): 2,
        ("quota_utilization_ratio", "each-user", "acme"): 0.2,
        ("budget_utilization_ratio", "cap", "acme"): 0.125,
    }
    assert {key: first.get(key) for key in wanted} == wanted == {key: second.get(key) for key in wanted}
    viewer = stack.caller(stack.viewer)
    admissions = viewer.get("/api/v1/admissions?tenant=acme")["results"]
    ran_ms = sum(viewer.get(f"{path_of(each)}/explanation")["executionTimeMs"] or 0 for each in admissions)
    assert first["resource_slot_seconds_total", "llm"] == pytest.approx(ran_ms / 1000)
    assert not [key for key in first if "ana" in key]


def test_plans_are_counted_with_their_replans_and_the_time_that_a_resource_cost_them(stack):
    stack.apply(
        {
            "tenants": [{"id": "initech"}],
            "resources": [{"id": each, "type": "API"} for each in ("shut", "spare")],
        }
    )
    planner, admin = stack.caller(stack.key("initech")), stack.caller(stack.key(role="admin"))

    def submit(**fields):
        steps = [{"id": "only", "requirements": [{"resourceId": "shut"}]}]
        return f"/api/v1/plans/{planner.post('/api/v1/plans', {'steps': steps, **fields})['planId']}"

    submit(deadline="2020-01-01T00:00:00Z")
    assert admin.post("/api/v1/resources/shut/pause", {"reason": "Repairs"}).status == 200
    doomed = submit(deadline=(datetime.now(UTC) + timedelta(seconds=1.5)).isoformat())
    saved = submit(id="usual")
    eventually(lambda: planner.post("/api/v1/claims") and planner.get(doomed)["state"] == "FAILED")
    planner.post(
        f"{saved}/replan",
        {"failedStep": "only", "alternatives": [{"requirements": [{"resourceId": "spare"}]}]},
    )
    [step] = planner.post("/api/v1/claims", {"waitMs": 5000})["admissions"]
    planner.act(step, "complete")

    found = scrape(stack.caller(stack.key("initech", role="viewer")))
    found = {key: value for key, value in found.items() if key[0].startswith("plan")}
    assert found.pop(("plan_waiting_seconds_total", "shut", "initech")) > 1
    assert found == {
        ("plans_total", "started", "", "initech"): 2,
        ("plans_total", "refused", "DEADLINE_EXCEEDED", "initech"): 1,
        ("plans_total", "failed", "DEADLINE_EXCEEDED", "initech"): 1,
        ("plans_total", "completed", "", "initech"): 1,
        ("plan_selections_total", "initech"): 1,
        ("plan_replans_total", "planner", "initech"): 1,
        ("plan_resource_failures_total", "initech"): 1,
    }
    assert not [key for key in scrape(stack.caller(stack.key("acme", role="viewer"))) if "initech" in key]


def test_money_and_units_are_exact_and_a_credit_lowers_them(stack):
    ocr = {"id": "ocr", "type": "API", "cost": {"perUnit": {"pages": "0.25"}}}
    stack.apply({"units": [{"id": "pages"}], "tenants": [{"id": "umbrella"}], "resources": [ocr]})
    planner, admin = stack.caller(stack.key("umbrella")), stack.caller(stack.key(role="admin"))
    for report in ({"outcome": "UNKNOWN"}, {"usage": [{"amounts": {"pages": 30}}]}):
        planner.act(
            planner.admit(requirements=[{"resourceId": "ocr", "amounts": {"pages": 4}}]), "complete", **report
        )
    credit = {
        "resourceId": "ocr",
        "kind": "CREDIT",
        "cost": "2",
        "reason": "Refund",
        "idempotencyKey": "refund",
    }
    assert admin.post("/api/v1/usage", credit | {"tenant": "umbrella"}).status < 300
    found = scrape(stack.caller(stack.key("umbrella", role="viewer")))
    assert {key: value for key, value in found.items() if "ADMISSION" in key or key[0] == "spend"} == {
        ("spend", "USD", "ocr", "ADMISSION", "umbrella"): 8.5,
        ("spend", "USD", "ocr", "CREDIT", "umbrella"): -2,
        ("estimated_spend", "USD", "ocr", "ADMISSION", "umbrella"): 1,
        ("usage", "ocr", "ADMISSION", "umbrella", "pages"): 34,
        ("usage", "ocr", "ADMISSION", "umbrella", "requests"): 2,
    }


def test_it_needs_a_viewers_key_and_shows_a_tenant_only_its_own(stack):
    assert stack.caller("cap_wrong").get("/metrics").status == 401
    assert stack.caller(stack.key("acme")).get("/metrics").status == 403
    own = scrape(stack.caller(stack.key("acme", role="viewer")))
    assert own["resource_admissions_total", "admitted", "", "llm"] == 2
    assert not [key for key in own if "globex" in str(key) or "pooled" in key]
    assert ("resource_saturated", "llm") in own
    assert not {("resource_slots_in_use", "llm"), ("resource_utilization_ratio", "llm")} & own.keys()


def rules_and_panels():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    [group] = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
    return group["rules"], [target for panel in dashboard["panels"] for target in panel["targets"]]


def test_the_rules_the_dashboard_and_the_manual_name_only_metrics_that_exist(stack):
    served = dict(
        re.findall(r"# TYPE (\w+) (\w+)", stack.caller(stack.viewer).get("/metrics").content.decode())
    )
    for file in ("alerts.yaml", "dashboard.json"):
        named = set(re.findall(r"capacity_\w+", (MONITORING / file).read_text()))
        assert len(named) > 10
        assert {name.removesuffix("_bucket") for name in named} <= served.keys()
    page = (MONITORING.parent / "docs/reference/metrics.md").read_text()
    assert dict(re.findall(r"\| `(capacity_\w+)` \| (\w+) \|", page)) == served


def test_promtool_accepts_the_metrics_the_rules_and_the_dashboards_queries(stack, tmp_path):
    def promtool(*arguments, text=None):
        done = subprocess.run([program("promtool"), *arguments], input=text, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    queries = [each["expr"].replace("$__rate_interval", "5m") for each in rules_and_panels()[1]]
    as_rules = [{"record": f"panel:{place}", "expr": each} for place, each in enumerate(queries)]
    (tmp_path / "panels.yaml").write_text(yaml.safe_dump({"groups": [{"name": "panels", "rules": as_rules}]}))
    promtool("check", "rules", MONITORING / "alerts.yaml", tmp_path / "panels.yaml")
    promtool("test", "rules", Path(__file__).with_name("alert_cases.yaml"))
    promtool("check", "metrics", text=stack.caller(stack.viewer).get("/metrics").content)

"""Writes this version's fixture: `python -m tests.releases.make`. Run it once, just before a release.

The fixture is a backup of a small installation in use, and what its API answered. It is read years later,
when every lease and wait in it is over, so only answers that time does not change are kept.
"""

import json
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

from capacity_platform.backups.archive import MANIFEST
from capacity_platform.demo.scratch import scratch_installation
from tests.attention.listener import Listener
from tests.support.http import Caller, path_of
from tests.support.installations import apply
from tests.support.waiting import eventually

FOLDER = Path(__file__).parent
V1 = "/api/v1"
CONFIGURATION = {
    "tenants": [{"id": "acme"}],
    "units": [{"id": "sheets"}],
    "resources": [
        {"id": "api", "type": "API", "capacity": {"requestsPerMinute": 100}, "cost": {"perRequest": "0.25"}},
        {"id": "llm", "type": "LLM", "cost": {"perMillionInputTokens": "3"}},
        {"id": "narrow", "type": "API", "capacity": {"maxConcurrency": 1}},
        {"id": "paused", "type": "API"},
        {
            "id": "scanner",
            "type": "API",
            "capacity": {"maxConcurrency": 4, "rates": [{"unit": "sheets", "per": "MINUTE", "limit": 600}]},
            "cost": {"perUnit": {"sheets": "0.01"}},
        },
    ],
    "quotas": [{"id": "calls", "tenant": "acme", "resource": "api", "limit": 1000, "period": "TOTAL"}],
    "budgets": [
        {"id": "cap", "tenant": "acme", "limit": "100.00", "period": "TOTAL", "tenantEditable": True},
        {
            "id": "wallet",
            "tenant": "acme",
            "resource": "scanner",
            "labels": {"project": "*"},
            "period": "PREPAID",
        },
    ],
}
PRINT_EVERY_FIELD = """
import json
from apps.configuration.kinds import LISTED
from tests.support.samples import configuration
print(json.dumps(configuration(LISTED)))
"""


def ended_admissions(api):
    ended = [
        api.act(api.admit("api", idempotencyKey=outcome, userId="joão"), "complete", outcome=outcome)
        for outcome in ("SUCCESS", "DECLINED", "FAILURE", "TIMEOUT")
    ]
    tokens = {"resourceId": "llm", "inputTokens": 1234}
    ended.append(api.act(api.admit(requirements=[tokens]), "complete", usage=[tokens | {"inputTokens": 999}]))
    ended.append(api.act(api.admit("api"), "cancel"))
    ended.append(api.admit(requirements=[{"resourceId": "narrow", "concurrency": 2}]))
    return [path_of(each) for each in ended]


def prepaid_work(api, admin):
    top_up = {"amount": "5", "tenant": "acme", "labels": {"project": "apollo"}, "reason": "Invoice 7"}
    assert admin.post(f"{V1}/budgets/wallet/top-ups", top_up)["available"] == "5.00"
    scan = api.admit(
        requirements=[{"resourceId": "scanner", "amounts": {"sheets": 40}}],
        labels={"project": "apollo"},
        runs=[{"runId": "nightly", "maxCost": "1"}],
    )
    ended = api.act(scan, "complete", usage=[{"amounts": {"sheets": 38}}])
    return [path_of(ended), f"{V1}/budgets/wallet/balance?label.project=apollo"]


def work_for_later(api):
    starts_at, ends_at = ((datetime.now(UTC) + timedelta(days=days)).isoformat() for days in (1, 2))
    assert api.admit("narrow", notBefore=starts_at)["reason"] == "SCHEDULED"
    room = {
        "resourceId": "scanner",
        "startsAt": starts_at,
        "endsAt": ends_at,
        "capacity": {"maxConcurrency": 1},
    }
    assert api.post(f"{V1}/capacity-reservations", room | {"reason": "Month's end"})["decision"] == "ADMIT"


def ended_plan(api):
    plan = api.post(f"{V1}/plans", {"items": 2, "steps": [step_on("api")]})["planId"]
    while steps := api.post(f"{V1}/claims", {"planId": plan})["admissions"]:
        for step in steps:
            assert api.act(step, "complete")["state"] == "COMPLETED"
    return f"{V1}/plans/{plan}/items"


def step_on(resource):
    return {"id": "check", "requirements": [{"resourceId": resource}]}


def answered_what_if(admin):
    address = f"{V1}/what-ifs/{admin.post(f'{V1}/what-ifs', {'traffic': 2})['id']}"
    eventually(lambda: admin.get(address)["status"] == "DONE", 120)


def open_work(api, admin):
    assert [api.admit("narrow", leaseMs=3_600_000)["decision"] for _ in range(2)] == ["ADMIT", "QUEUE"]
    assert api.post(f"{V1}/plans", {"items": ["a", "b"], "steps": [step_on("narrow")]})["planId"]
    assert admin.post(f"{V1}/resources/paused/pause", {"reason": "Maintenance"})["orders"]
    for path, body in {
        "members": {"username": "admin", "role": "owner"},
        "budgets/cap/grants": {"username": "admin", "role": "viewer"},
        "raise-requests": {"kind": "budget", "id": "cap", "limit": "200", "reason": "Growth"},
    }.items():
        reply = admin.post(f"{V1}/{path}", body, {"Capacity-Tenant": "acme"})
        assert reply.status < 300, reply
    eventually(lambda: admin.get(f"{V1}/attention-items")["results"], 120)
    assert admin.get(f"{V1}/usage")["totals"]


def main():
    backup = FOLDER / f"{version('capacity-platform')}.zip"
    if backup.exists():
        raise SystemExit(
            f"{backup} exists, and a released fixture is never made again. Is this version installed?"
        )
    with scratch_installation() as site, closing(Listener()) as receiver:
        apply(site, CONFIGURATION)
        key = site.run("key", "create", "--tenant=acme")
        api, admin = Caller(site.url, key), Caller(site.url, site.run("key", "create", "--role=admin"))
        assert admin.post(f"{V1}/webhooks", {"name": "billing", "url": receiver.url})["id"]
        paths = [
            *ended_admissions(api),
            *prepaid_work(api, admin),
            ended_plan(api),
            f"{V1}/budgets/cap/balance",
            f"{V1}/quotas/calls/balance",
        ]
        answered_what_if(admin)
        open_work(api, admin)
        work_for_later(api)
        apply(site, json.loads(site.run("shell", "--no-imports", "--command", PRINT_EVERY_FIELD)))
        kept = {
            "key": key,
            "answers": {path: api.get(path).json for path in paths},
            "configuration": site.run("export"),
        }
        site.run("backup", site.folder.file("backup.zip"))
        backup.write_bytes(site.folder.file("backup.zip").read_bytes())
    backup.with_suffix(".json").write_text(json.dumps(kept, indent=1, ensure_ascii=False) + "\n")
    tables = json.loads(zipfile.ZipFile(backup).read(MANIFEST))["tables"]
    print(f"Wrote {backup}. Empty tables: {', '.join(name for name in tables if not tables[name]['rows'])}")


if __name__ == "__main__":
    main()

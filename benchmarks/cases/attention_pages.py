"""The attention pages on the large installation, with 1,000 open items, 100,000 closed and a long log."""

from collections.abc import Iterator

from benchmarks import large, workload
from benchmarks.cases import pages
from benchmarks.figures import Figure
from benchmarks.harness import Bench, seconds_of
from benchmarks.load import WrongAnswer
from capacity_platform.processes import wait_until

ON_REQUEST = LARGE = True
QUOTA = "passed-by-all"
COPIES = 100

_OPEN = "SELECT count(*) FROM attention_item WHERE is_live AND alert = 'QUOTA_EXCEEDED' AND object_id = %s"
_CLOSE_COPIES = """
INSERT INTO attention_item (cause, is_live, alert, severity, title, summary, policy, evidence, kind,
    object_id, tenant, owner, resource_id, since, linger_ms, updated_at, status, resolved_at, resolved_by)
SELECT 'copy/' || round || '/' || id, false, alert, severity, title, summary, policy, evidence, kind,
    object_id, tenant, owner, resource_id, since, 0, since, 'RESOLVED', since, ''
FROM generate_series(1, %s) round, attention_item WHERE object_id = %s
"""
_LOG = """
INSERT INTO attention_delivery (receiver_id, message_id, type, body, status, attempt_count, attempts)
SELECT %s, 'evt_' || number, 'BUDGET_WARNING', '{}', 'DELIVERED', 1, '[]'
FROM generate_series(1, 100000) number
"""


def run(bench: Bench) -> Iterator[Figure]:
    site = large.installation(bench)
    quota = {"id": QUOTA, "tenant": "*", "limit": 1, "period": "MONTH", "enforcement": "OBSERVE"}
    terms = {"name": "log", "url": "https://hooks.invalid/", "active": False}
    webhook = large.call(site.owner, "POST", "/webhooks", terms)["id"]
    large.call(site.admin, "POST", "/quotas", quota)
    with site.stack.connect() as connection:

        def await_items(count: int) -> None:
            if not wait_until(lambda: connection.execute(_OPEN, [QUOTA]).fetchone() == (count,), 120, 0.1):
                raise WrongAnswer(f"There were never {count} open items.")

        yield Figure("Opening an item for each tenant", [seconds_of(lambda: await_items(1000))], "s")
        connection.execute(_CLOSE_COPIES, [COPIES, QUOTA])
        connection.execute(_LOG, [webhook])
        connection.execute("ANALYZE attention_item, attention_delivery")
        yield from _measure(bench, site, webhook)
        connection.execute("DELETE FROM attention_item WHERE cause LIKE 'copy/%'")
        large.call(site.admin, "DELETE", f"/quotas/{QUOTA}")
        site.owner.delete(f"/api/v1/webhooks/{webhook}").raise_for_status()
        await_items(0)


def _measure(bench: Bench, site: large.Large, webhook: int) -> Iterator[Figure]:
    item = large.call(site.owner, "GET", f"/attention-items?objectId={QUOTA}")["results"][0]["id"]
    filters = ["", "?status=RESOLVED", "?status=SNOOZED", f"?tenant={workload.TENANT}"]
    in_admin = [
        "/admin/",
        *(f"/admin/attention/{each}" for each in (*filters, "?whose=mine", "?severity=1", f"{item}/")),
        f"/admin/webhooks/{webhook}/",
    ]
    in_api = [
        *(f"/api/v1/attention-items{each}" for each in (*filters, f"/{item}")),
        *(f"/api/v1/events{each}" for each in ("", "?type=CIRCUIT_OPENED")),
        *(f"/api/v1/webhooks/{webhook}/deliveries{each}" for each in ("", "?status=FAILED")),
    ]
    for who, browser, api in pages.visitors(bench, site):
        yield from pages.timed(bench, f"Pages, {who}", browser, in_admin)
        yield from pages.timed(bench, f"API, {who}", api, in_api)

"""The pages of plans and reviews on the large installation, with 50 plans of 100,000 items under way."""

from collections.abc import Iterator

from benchmarks import large, workload
from benchmarks.cases import pages
from benchmarks.figures import Figure
from benchmarks.harness import Bench
from benchmarks.load import WrongAnswer

ON_REQUEST = LARGE = True
PLANS, ITEMS = 50, 100_000
REVIEWERS = "reviewers"


def run(bench: Bench) -> Iterator[Figure]:
    site = large.installation(bench)
    large.call(site.admin, "POST", "/resources", {"id": REVIEWERS, "type": "HUMAN"})
    plans = [_submit(site) for _ in range(PLANS)]
    page = f"/admin/plans/{plans[0]}/"
    in_admin = ["/admin/", "/admin/plans/", "/admin/reviews/", page, f"{page}items/?first={ITEMS // 2}"]
    for who, browser, api in pages.visitors(bench, site):
        yield from pages.timed(bench, f"Pages, {who}", browser, in_admin)
        yield from pages.timed(bench, f"API, {who}", api, ["/api/v1/plans"])
    for plan in plans:
        large.call(site.admin, "POST", f"/plans/{plan}/cancel", {})
    large.call(site.admin, "DELETE", f"/resources/{REVIEWERS}")


def _submit(site: large.Large) -> str:
    """A review, and three checks after it."""
    steps = [
        {
            "id": each,
            "requirements": [{"resourceId": each, "estimatedDurationMs": 400}],
            "after": [] if each == REVIEWERS else [REVIEWERS],
            "concurrency": 5,
        }
        for each in (REVIEWERS, *workload.RESOURCES)
    ]
    plan = {"items": ITEMS, "steps": steps}
    reply = site.admin.post("/api/v1/plans", json=plan, headers={"Capacity-Tenant": workload.TENANT})
    if reply.json().get("state") != "RUNNING":
        raise WrongAnswer(f"A plan did not start: {reply.text[:500]}")
    return str(reply.json()["planId"])

"""Workers are real processes here, and they and the servers are killed in the middle of a plan."""

import subprocess
import sys
from collections import Counter, defaultdict
from contextlib import ExitStack
from itertools import pairwise

from tests.promises.scenario import resource, set_up
from tests.support.stack import kill
from tests.support.waiting import eventually

ITEMS = 40
WORKER = """
import sys, time, uuid
from tests.support.http import Caller

api = Caller(*sys.argv[1:3])

def post(path, body):
    while True:
        try:
            if (reply := api.post(path, body)).status != 503:
                return reply.json
        except OSError:
            time.sleep(0.02)

while True:
    claim = {"max": 2, "waitMs": 500, "leaseMs": 1500, "idempotencyKey": str(uuid.uuid4())}
    for each in post("/api/v1/claims", claim)["admissions"]:
        print(each["itemId"], each["stepId"], flush=True)
        time.sleep(0.03)
        post(f"/api/v1/admissions/{each['admissionId']}/complete", {})
"""


def test_no_step_is_lost_or_handed_out_twice_under_a_live_lease(stack, tmp_path):
    api, _ = set_up(stack, resource("read", maxConcurrency=4), resource("write", maxConcurrency=3))
    steps = [
        {"id": "read", "requirements": [{"resourceId": "read"}], "idempotent": True},
        {"id": "write", "requirements": [{"resourceId": "write"}], "after": ["read"]},
    ]
    path = f"/api/v1/plans/{api.post('/api/v1/plans', {'items': ITEMS, 'steps': steps})['planId']}"
    log = tmp_path / "begun"

    def begun():
        return [tuple(line.split()) for line in log.read_text().splitlines()]

    def has_ended():
        for item in api.get(f"{path}/items?state=UNKNOWN")["results"]:
            was_done = (item["itemId"], "write") in begun()
            api.act(
                item["steps"]["write"]["admissionId"],
                "reconcile",
                outcome="SUCCESS" if was_done else "FAILURE",
            )
        return api.get(path)["endedAt"]

    with ExitStack() as cleanup, log.open("ab") as output:

        def start_workers():
            started = [
                subprocess.Popen([sys.executable, "-c", WORKER, each.url, api.key], stdout=output)
                for each in stack.web
            ]
            for worker in started:
                cleanup.callback(worker.wait), cleanup.callback(worker.kill)
            return started

        first = start_workers()
        eventually(lambda: len(begun()) > 20, 60)
        for worker in first:
            worker.kill()
        start_workers()
        eventually(lambda: len(begun()) > 40, 60)
        for child in stack.web:
            kill(child), child.start()
        stack.await_ready()
        eventually(has_ended, 60)

    assert api.get(path)["counts"]["completed"] == ITEMS
    times = Counter(begun())
    assert len(times) == 2 * ITEMS
    assert all(count == 1 for (_, step), count in times.items() if step == "write")
    assert_leases_never_overlap(stack)


def assert_leases_never_overlap(stack):
    from apps.admission.models import Admission

    leases = defaultdict(list)
    with stack.orm():
        for each in (row.decoded() for row in Admission.objects.all()):
            if each.started_at:
                leases[each.step.item_id, each.step.step_id].append((each.started_at, each.ended_at))
    assert all(one[1] <= next_one[0] for held in leases.values() for one, next_one in pairwise(sorted(held)))

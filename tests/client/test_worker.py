import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal

import pytest

from capacity_client import ApiError, AsyncClient, Client, Unreachable
from chaos.cluster import kill
from tests.support.waiting import eventually


def submit(site, client, items=1, **step):
    return client.submit(items=items, steps=[{"id": "only", "resource": site.resource, **step}]).plan_id


def results(client, plan_id, step="only"):
    return [(each.steps[step].state, each.steps[step].reason) for each in client.plan_items(plan_id)]


@contextmanager
def running(worker):
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(worker.run)
        finally:
            worker.stop()


def run_async(site, handlers, **options):
    async def work():
        async with AsyncClient(site.url, site.key) as client:
            await client.worker(handlers, **options).run()

    asyncio.run(work())


@pytest.mark.parametrize("is_async", [False, True])
def test_each_step_goes_to_its_handler_and_its_ending_is_reported(site, capacity, is_async):
    site.configure(slots=3)
    steps = [
        {"id": "check", "resource": site.resource, "references": {"form_id": 7}},
        {"id": "issue", "resource": site.resource, "after": ["check"]},
    ]
    plan_id, seen = capacity.submit(items=["fine", "no", "flaky", "broken"], steps=steps).plan_id, []

    def check(step):
        seen.append((step.item_id, step.attempt, step.references["form_id"]))
        if step.item_id == "no":
            step.decline("Training\nhas lapsed")
        elif step.item_id == "broken" or (step.item_id, step.attempt) == ("flaky", 1):
            raise KeyError("a secret")

    def issue(step):
        step.add_usage(cost="1.00")

    async def check_async(step):
        await asyncio.sleep(0)
        check(step)

    if is_async:
        run_async(site, {"check": check_async, "issue": issue}, plan_id=plan_id)
    else:
        capacity.worker({"check": check, "issue": issue}, plan_id=plan_id).run()
    attempts = {"broken": 3, "fine": 1, "flaky": 2, "no": 1}
    assert sorted(seen) == [(item, n + 1, 7) for item, count in attempts.items() for n in range(count)]
    assert results(capacity, plan_id, "check") == [
        ("COMPLETED", None),
        ("DECLINED", "Training has lapsed"),
        ("COMPLETED", None),
        ("FAILED", "KeyError"),
    ]
    assert [state for state, _ in results(capacity, plan_id, "issue")] == ["COMPLETED", "SKIPPED"] * 2
    assert capacity.plan(plan_id).cost == Decimal(site.money()[0]) == Decimal("2.07")


def test_a_decline_stands_whatever_its_reason_and_usage(site, capacity):
    def decline(step):
        step.add_usage(input_tokens=-1)
        step.decline("\x00\ud800" + "x" * 1000)

    plan_id = submit(site, capacity, idempotent=True)
    capacity.worker({"only": decline}, plan_id=plan_id).run()
    assert results(capacity, plan_id) == [("DECLINED", "x" * 254 + "…")]


def test_a_lease_is_renewed_while_a_handler_blocks_its_event_loop(site, capacity):
    plan_id, states = submit(site, capacity), []

    async def block(step):
        first_end = step.admission.expires_at
        eventually(lambda: (step.admission.expires_at - first_end).total_seconds() > 1)
        states.append(site.state(step.admission_id))

    run_async(site, {"only": block}, plan_id=plan_id, lease_ms=1500)
    assert states == ["ADMITTED"]


def test_it_claims_no_more_than_it_can_run_and_a_stop_lets_those_finish(site, capacity):
    site.configure(slots=5)
    plan_id, begun, may_end = submit(site, capacity, 5), [], threading.Event()
    worker = capacity.worker({"only": lambda step: (begun.append(step), may_end.wait(30))}, concurrency=2)
    with running(worker) as run:
        eventually(lambda: len(begun) == 2)
        assert capacity.plan(plan_id).steps[0].running == 2
        worker.stop()
        assert not run.done()
        may_end.set()
        run.result()
    assert [state for state, _ in results(capacity, plan_id)] == ["COMPLETED"] * 2 + ["QUEUED"] * 3


def test_a_claim_whose_reply_is_lost_is_found_again(site, capacity, relay):
    plan_id, begun, faults = submit(site, capacity), [], ["lose reply"]
    relay.fault = lambda path, body: faults.pop() if faults else None
    with Client(relay.url, site.key) as client:
        client.worker({"only": begun.append}, plan_id=plan_id).run()
    assert [(step.attempt, step.admission.state) for step in begun] == [(1, "COMPLETED")]


@pytest.mark.parametrize("reply", [None, "lose reply"])
def test_what_a_claim_takes_as_the_worker_stops_is_handed_back(site, capacity, relay, reply):
    plan_id, begun, faults = submit(site, capacity), [], [reply]
    with Client(relay.url, site.key) as client:
        worker = client.worker({"only": begun.append})
        relay.fault = lambda path, body: worker.stop() or (faults.pop() if faults else None)
        worker.run()
        assert (begun, len(relay.operations("cancel"))) == ([], 1)
    assert results(capacity, plan_id) == [("QUEUED", None)]
    assert Decimal(site.money()[0]) == 0


def test_ctrl_c_waits_for_the_running_handler(site, capacity):
    def interrupt(step):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.3)

    plan_id, previous = submit(site, capacity, 2), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            capacity.worker({"only": interrupt}).run()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert [state for state, _ in results(capacity, plan_id)] == ["COMPLETED", "QUEUED"]


def test_cancelling_an_async_worker_leaves_its_running_step_unknown(site, capacity):
    plan_id = submit(site, capacity)

    async def work():
        async def hang(step):
            run.cancel()
            await asyncio.sleep(30)

        async with AsyncClient(site.url, site.key) as client:
            run = asyncio.create_task(client.worker({"only": hang}).run())
            await asyncio.wait([run])
            assert run.cancelled()

    asyncio.run(work())
    assert results(capacity, plan_id) == [("UNKNOWN", None)]


def test_closing_the_client_ends_its_worker(site, relay):
    client = Client(relay.url, site.key)
    with running(client.worker({"only": print})) as run:
        eventually(lambda: relay.calls)
        client.close()
        assert run.result(20) is None


def test_a_handler_that_only_makes_a_coroutine_has_not_done_its_step(site, capacity):
    plan_id = submit(site, capacity)
    with pytest.raises(TypeError, match="Use AsyncClient"):
        capacity.worker({"only": lambda step: asyncio.sleep(0)}, plan_id=plan_id).run()
    assert results(capacity, plan_id) == [("QUEUED", None)]


def test_a_mistaken_worker_fails_at_its_start(site, capacity, relay):
    with pytest.raises(ApiError, match="no step 'olny'"):
        capacity.worker({"olny": print}, plan_id=submit(site, capacity)).run()
    with pytest.raises(TypeError, match="at least one step"):
        capacity.worker({})
    with pytest.raises(ValueError, match="concurrency"):
        capacity.worker({"only": print}, concurrency=0)
    relay.go_down()
    with Client(relay.url, site.key, retry_for=0.1) as client, pytest.raises(Unreachable):
        client.worker({"only": print}).run()


def test_a_restart_longer_than_retry_for_loses_and_doubles_nothing(site, capacity, service):
    site.configure(slots=5)
    plan_id, done, is_dead = submit(site, capacity, 60), [], threading.Event()

    def work(step):
        done.append(int(step.item_id))
        if step.item_id == "20":
            kill(service.web[0])
            is_dead.set()

    with (
        Client(site.url, site.key, retry_for=0.1) as client,
        running(client.worker({"only": work}, plan_id=plan_id)) as run,
    ):
        assert is_dead.wait(30)
        service.web[0].start()
        run.result()
    assert sorted(done) == list(range(1, 61))
    assert capacity.plan(plan_id).state == "COMPLETED"
    assert site.money() == ("0.60", "0.00")


def test_a_handler_gets_a_batch_and_can_set_items_apart(site, capacity):
    plan_id, seen = submit(site, capacity, 3, batch_size=3), []

    def handle(step):
        seen.append(step.item_ids)
        if len(step.item_ids) > 1:
            step.decline("Lapsed", item_id="1")
            step.fail("Locked", item_id="2")

    capacity.worker({"only": handle}, plan_id=plan_id).run()
    assert seen == [["1", "2", "3"], ["2"]]
    assert results(capacity, plan_id) == [("DECLINED", "Lapsed"), ("COMPLETED", None), ("COMPLETED", None)]

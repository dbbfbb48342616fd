import asyncio
import time
from datetime import timedelta

import pytest

from capacity_client import ApiError, AsyncClient, Client, Deferred, Rejected, WaitTimeout
from tests.support.waiting import eventually


def enter(client, **fields):
    with client.admit(**fields) as lease:
        return lease


def test_a_rejection_carries_the_reason_and_the_binding_limit(site, capacity):
    with pytest.raises(Rejected) as raised:
        enter(capacity, resource=site.resource, concurrency=4)
    assert (raised.value.reason, raised.value.limited_by.id) == ("EXCEEDS_CAPACITY", site.resource)
    assert site.resource in str(raised.value)


def test_a_typo_is_an_error_that_names_the_nearest_field(site, capacity):
    with pytest.raises(ApiError, match="priority") as raised:
        enter(capacity, resource=site.resource, priorty="LOW")
    assert raised.value.status == 400


def test_a_wrong_key_is_raised_at_once(site, relay):
    with Client(relay.url, "wrong") as client, pytest.raises(ApiError) as raised:
        enter(client, resource=site.resource)
    assert (raised.value.status, len(relay.calls)) == (401, 1)


def test_finished_work_is_not_run_again_under_the_callers_key(site, capacity):
    enter(capacity, resource=site.resource, idempotency_key="permit-17")
    with pytest.raises(Rejected, match="COMPLETED"):
        enter(capacity, resource=site.resource, idempotency_key="permit-17")


def test_a_deferred_request_is_repeated_with_its_key_and_never_early(site, relay):
    site.configure(queue={"maxDepth": 0}, capacity={"requestsPerSecond": 1})
    with Client(relay.url, site.key) as client:
        enter(client, resource=site.resource)
        lease = enter(client, resource=site.resource)
    _, deferred, repeated = relay.operations("admit")  # An early repeat would have been deferred again.
    assert deferred == repeated
    assert lease.admission.state == "COMPLETED"


def test_a_quota_that_reopens_next_month_is_raised_rather_than_slept_through(site, capacity):
    site.configure(requests=1)
    enter(capacity, resource=site.resource)
    with pytest.raises(Deferred) as raised:
        enter(capacity, resource=site.resource)
    assert (raised.value.reason, raised.value.limited_by.id) == ("QUOTA_EXCEEDED", site.quota)
    assert raised.value.retry_after_ms > 0


def test_a_request_that_may_not_queue_is_asked_once(site, relay):
    site.occupy()
    with Client(relay.url, site.key) as client, pytest.raises(Deferred):
        enter(client, resource=site.resource, max_wait_ms=0)
    assert len(relay.operations("admit")) == 1


def test_waiting_stops_at_the_deadline(site, capacity):
    site.occupy()
    with pytest.raises(Rejected) as raised:
        enter(capacity, resource=site.resource, deadline=timedelta(milliseconds=500))
    assert (raised.value.reason, site.load()) == ("DEADLINE_EXCEEDED", (1, 0))


def test_a_timeout_leaves_the_queue(site, capacity):
    site.occupy()
    capacity.snapshot()
    with pytest.raises(WaitTimeout) as raised:
        enter(capacity, resource=site.resource, timeout=0.7)
    assert raised.value.limited_by.id == site.resource
    assert site.state(raised.value.admission.admission_id) == "CANCELLED"


@pytest.mark.parametrize("faults", [(503, 429, 502), ("lose reply", "lose reply")])
@pytest.mark.parametrize("op", ["admit", "complete"])
def test_a_call_with_no_answer_is_repeated_and_counts_once(site, relay, op, faults):
    relay.spoil(op, *faults)
    with Client(relay.url, site.key) as client:
        enter(client, resource=site.resource)
    first, *repeats = relay.operations(op)
    assert repeats == [first] * len(faults)
    assert (site.load(), site.money()) == ((0, 0), ("0.01", "0.00"))


def test_a_grant_that_expired_with_its_reply_lost_is_not_paid_for(site, relay):
    def fault(path, body):
        if len(relay.calls) == 2:
            site.await_load(0, 0)
        return "lose reply" if len(relay.calls) == 1 else None

    relay.fault = fault
    with Client(relay.url, site.key) as client:
        enter(client, resource=site.resource, lease_ms=500, on_lost=print)
    assert len({operation["idempotencyKey"] for operation in relay.operations("admit")}) == 2
    assert site.money() == ("0.01", "0.00")


def test_an_offer_missed_during_an_outage_is_asked_for_again(site, relay):
    site.configure(queue={"claimWithinMs": 100})
    free, queued = site.occupy(), []

    def fault(path, body):
        if path.endswith("/waits") and len(relay.operations("admit")) == 1:
            free()
            eventually(lambda: queued and site.state(queued[0].admission_id) == "EXPIRED")

    relay.fault = fault
    with Client(relay.url, site.key) as client:
        enter(client, resource=site.resource, on_queued=queued.append)
    first, again = relay.operations("admit")
    assert (first, site.money()) == (again, ("0.01", "0.00"))


def test_a_task_cancelled_before_its_answer_arrives_gives_the_grant_back(site, relay):
    async def scenario():
        async with AsyncClient(relay.url, site.key) as client:
            entering = asyncio.create_task(client.admit(resource=site.resource).__aenter__())
            loop = asyncio.get_running_loop()

            def fault(path, body):
                if len(relay.calls) == 1:
                    loop.call_soon_threadsafe(entering.cancel)
                    time.sleep(0.2)
                    return "lose reply"
                return None

            relay.fault = fault
            with pytest.raises(asyncio.CancelledError):
                await entering

    asyncio.run(scenario())
    assert len(relay.operations("cancel")) == 1
    assert (site.load(), site.money()) == ((0, 0), ("0.00", "0.00"))

import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest

from capacity_client import AsyncClient, Rejected


def test_capacity_is_reserved_listed_and_cancelled(site, capacity):
    site.configure(slots=2)
    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)
    span = {"starts_at": soon, "ends_at": soon + timedelta(hours=1)}
    made = capacity.reserve_capacity(site.resource, {"max_concurrency": 1}, **span, reason="Launch")
    assert (made.state, made.starts_at, made.capacity.max_concurrency) == ("SCHEDULED", soon, 1)
    with pytest.raises(Rejected, match="OVERBOOKED"):
        capacity.reserve_capacity(site.resource, {"max_concurrency": 2}, **span)
    assert [each.raw for each in capacity.capacity_reservations(resource_id=site.resource)] == [made.raw]

    async def cancel():
        async with AsyncClient(site.url, site.key) as other:
            await other.cancel_capacity_reservation(made.capacity_reservation_id, reason="Put off")
            return [each.state async for each in other.capacity_reservations()]

    assert asyncio.run(cancel()) == ["CANCELLED"]
    assert capacity.capacity_reservation(made.capacity_reservation_id).state == "CANCELLED"


def test_a_reservations_times_may_count_from_the_call(site, capacity):
    site.configure(slots=2)
    hour = timedelta(hours=1)
    made = capacity.reserve_capacity(site.resource, {"max_concurrency": 1}, starts_at=hour, ends_at=3 * hour)
    assert (round((made.starts_at - datetime.now(UTC)) / hour), made.ends_at - made.starts_at) == (
        1,
        2 * hour,
    )


def test_a_block_waits_for_its_time_however_short_its_longest_wait(site, capacity):
    site.configure()
    began, seen = time.time(), []
    later = {"not_before": timedelta(seconds=1), "max_wait_ms": 100}
    with capacity.admit(resource=site.resource, on_queued=seen.append, **later):
        assert time.time() - began >= 0.99
    assert [each.reason for each in seen] == ["SCHEDULED"]


def test_a_worker_stays_for_a_plan_that_is_scheduled(site, capacity):
    site.configure()
    plan = capacity.submit(steps=[{"id": "only", "resource": site.resource}], not_before=timedelta(seconds=1))
    assert plan.state == "SCHEDULED"
    capacity.worker({"only": lambda step: None}, plan_id=plan.plan_id).run()
    assert capacity.plan(plan.plan_id).state == "COMPLETED"

import asyncio
import inspect
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from capacity_client import ApiError, AsyncClient, Client, Deferred, Rejected


def test_the_plan_that_the_budget_allows_is_selected_and_the_other_is_refused(site, capacity):
    site.configure(slots=4, budget="1.00")
    steps = [
        {"id": "first_look", "resource": site.resource, "input_tokens": 5000, "concurrency": 3},
        {"id": "second", "requirements": [{"resource_id": site.resource}], "after": ["first_look"]},
    ]
    large, small = {"id": "large", "items": 34, "steps": steps}, {"id": "small", "items": 33, "steps": steps}
    found = capacity.evaluate([large, small], weights={"cost": 2})
    assert found.selected == "small"
    assert [(each.feasible, each.estimated_cost) for each in found.candidates] == [
        (False, Decimal("1.02")),
        (True, Decimal("0.99")),
    ]
    assert found.candidates[1].concurrency == {"first_look": 3, "second": 4}
    assert site.load() == (0, 0)

    with pytest.raises(Rejected, match=f"BUDGET_EXCEEDED, limited by BUDGET {site.budget}"):
        capacity.submit(**large)
    plan = capacity.submit(**small, deadline=timedelta(hours=1), references={"my_key": 1})
    assert (plan.state, plan.cost, plan.references) == ("RUNNING", 0, {"my_key": 1})
    assert timedelta(minutes=58) < plan.deadline - datetime.now(UTC) <= timedelta(hours=1)
    with pytest.raises(Deferred, match="BUDGET_HELD"):
        capacity.submit(**small)


def test_a_submission_whose_reply_is_lost_starts_one_plan(site, relay):
    site.configure(slots=5)
    faults = ["lose reply"]
    relay.fault = lambda path, body: faults.pop() if faults else None
    with Client(relay.url, site.key) as client:
        assert client.submit(steps=[{"id": "only", "resource": site.resource}]).replayed
    assert site.load() == (1, 0)


def test_a_bad_plan_names_its_field(site, capacity):
    with pytest.raises(ApiError) as refused:
        capacity.submit(steps=[{"id": "only", "resource": site.resource, "after": ["nothing"]}])
    assert (refused.value.status, refused.value.field) == (400, "steps[0].after")
    with pytest.raises(ApiError, match="404"):
        capacity.cancel_plan("no such plan?")


@pytest.mark.parametrize("kind", [Client, AsyncClient])
def test_a_plan_is_read_and_steered(site, kind):
    ids = [f"permit é {number}" for number in range(1100)]

    async def result(value):
        if hasattr(value, "__aiter__"):
            return [each async for each in value]
        return await value if inspect.iscoroutine(value) else value

    async def steer(client):
        plan = {"items": ids, "steps": [{"id": "my_step", "resource": site.resource}]}
        assert (await result(client.evaluate([plan]))).selected == "1"
        plan_id = (await result(client.submit(**plan))).plan_id
        items = list(await result(client.plan_items(plan_id)))
        assert [each.item_id for each in items] == ids
        (queued,) = await result(client.plan_items(plan_id, state="QUEUED"))
        assert queued.steps["my_step"].state == "QUEUED"
        assert (await result(client.pause_plan(plan_id, reason="Lunch"))).state == "PAUSED"
        assert (await result(client.resume_plan(plan_id))).state == "RUNNING"
        other = {"resource": site.resource, "quantity": 2}
        (step,) = (await result(client.replan(plan_id, "my_step", [other]))).steps
        assert (len(step.routes), step.routes[0].requirements[0].quantity) == (2, 2)
        await result(client.cancel_plan(plan_id))
        ended = await result(client.plan(plan_id))
        assert (ended.state, ended.counts.cancelled) == ("CANCELLED", 1100)
        await result(client.close() if kind is Client else client.aclose())

    asyncio.run(steer(kind(site.url, site.key)))

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from capacity_client import ApiError, AsyncClient, Client


def test_reads_show_what_a_block_holds(site, capacity):
    with capacity.admit(resource=site.resource) as lease:
        [resource] = [each for each in capacity.snapshot().resources if each.resource_id == site.resource]
        budget, quota = capacity.budget_balance(site.budget), capacity.quota_balance(site.quota)
        assert (resource.in_use, resource.available) == (1, 0)
        assert (budget.reserved, budget.available) == (Decimal("0.01"), Decimal("99.99"))
        assert quota.available == 10**6 - 1
        assert quota.resets_at > datetime.now(UTC)
        assert capacity.admission(lease.admission_id).expires_at > datetime.now(UTC)
        assert site.budget in str(capacity.explanation(lease.admission_id).raw)


def test_a_dry_run_says_what_binds_and_holds_nothing(site, capacity):
    assert capacity.dry_run(resource=site.resource).decision == "ADMIT"
    site.occupy()
    answer = capacity.dry_run(resource=site.resource)
    assert (answer.decision, answer.limited_by.id, site.load()) == ("QUEUE", site.resource, (1, 0))


def test_a_name_stays_text_in_the_path(site, capacity):
    with pytest.raises(ApiError) as raised:
        capacity.budget_balance(f"{site.budget}/balance?ignored=")
    assert raised.value.status == 404


def test_the_async_client_has_the_same_calls(site, capacity):
    with capacity.admit(resource=site.resource) as lease:
        lease.set_outcome("UNKNOWN")

    async def scenario():
        async with AsyncClient(site.url, site.key) as client:
            usage = [{"resource_id": site.resource, "cost": "0.70"}]
            assert (await client.reconcile(lease.admission_id, "SUCCESS", usage=usage)).state == "COMPLETED"
            assert (await client.admission(lease.admission_id)).state == "COMPLETED"
            assert (await client.budget_balance(site.budget)).consumed == Decimal("0.70")
            assert (await client.quota_balance(site.quota)).consumed == 1
            assert (await client.dry_run(resource=site.resource)).decision == "ADMIT"
            assert site.resource in [each.resource_id for each in (await client.snapshot()).resources]
            assert site.resource in str((await client.explanation(lease.admission_id)).raw)

    asyncio.run(scenario())


def test_admissions_are_listed_across_pages(site, capacity):
    for number in range(5):
        with capacity.admit(resource=site.resource, execution_id=f"run-{number}"):
            pass

    async def listed():
        async with AsyncClient(site.url, site.key) as client:
            return [each.execution_id async for each in client.admissions(limit=2, state=["COMPLETED"])]

    expected = [f"run-{number}" for number in reversed(range(5))]
    assert [each.execution_id for each in capacity.admissions(limit=2)] == asyncio.run(listed()) == expected


def test_a_forecast_is_of_one_thing(site):
    with Client(site.url, site.stack.key(site.tenant, role="viewer")) as client:
        assert "results" in client.forecast(budget=site.budget).raw
        with pytest.raises(TypeError, match="one of"):
            client.forecast(budget=site.budget, quota=site.quota)


def test_amounts_and_labels_keep_their_own_names_from_the_request_to_the_balance(site, capacity, relay):
    site.stack.apply({"units": [{"id": "scanned_pages"}]})
    site.configure(cost={"perUnit": {"scanned_pages": "0.01"}})
    each = {"id": f"{site.budget}-each", "tenant": site.tenant, "labels": {"cost_centre": "*"}, "limit": "9"}
    site.stack.apply({"budgets": [each]})
    work = {"resource": site.resource, "amounts": {"scanned_pages": 40}, "labels": {"cost_centre": "a&b"}}
    with capacity.admit(**work) as lease:
        assert site.money() == ("0.00", "0.40")
        for _ in range(2):
            lease.add_usage(amounts={"scanned_pages": 15})
    capacity.book_usage(reason="From the bill", **work)
    relay.go_down()
    with Client(relay.url, site.key) as cut_off:
        with cut_off.admit(if_unreachable="run", timeout=0.1, **work):
            pass
        relay.come_back()
    assert capacity.budget_balance(each["id"], labels=work["labels"]).consumed == Decimal("1.10")
    assert capacity.budget_balance(each["id"], labels={"cost_centre": "other"}).consumed == 0
    assert list(capacity.admissions(labels={"cost_centre": "other"})) == []
    report = Client(site.url, site.stack.key(site.tenant, role="viewer")).usage(labels=work["labels"])
    assert report.results[0].amounts == {"scanned_pages": 110}


def test_an_admin_erases_a_user(site):
    with Client(site.url, site.stack.key(role="admin")) as admin:
        admin.book_usage(tenant=site.tenant, user_id="leaver", cost="1", currency="USD", reason="Earlier")
        erasure = admin.erase_user("leaver", tenant=site.tenant, reason="Request 4711")
    assert (erasure.admissions, erasure.alias[:7]) == (1, "erased-")


def test_discovery_drafts_a_documents_operations_once(site):
    document = {"openapi": "3.1.0", "paths": {"/open_orders": {"get": {"operationId": "list_orders"}}}}
    asked, key = {"openapi": document, "resource_id": f"{site.resource}-shop"}, site.stack.key(role="admin")

    async def discover():
        async with AsyncClient(site.url, key) as owner:
            return await owner.discover(**asked)

    with Client(site.url, key) as owner:
        answers = [owner.discover(**asked, dry_run=True), asyncio.run(discover()), owner.discover(**asked)]
    drafts = [f"{site.resource}-shop", f"{site.resource}-shop.list_orders"]
    assert [[each.id for each in answer.objects] for answer in answers] == [drafts, drafts, []]


def test_a_top_up_whose_reply_is_lost_counts_once(site, capacity, relay):
    wallet = f"{site.budget}-wallet"
    site.stack.apply({"budgets": [{"id": wallet, "tenant": site.tenant, "user": "*", "period": "PREPAID"}]})
    key, lost = site.stack.key(role="admin"), ["lose reply"]
    relay.fault = lambda path, body: lost.pop() if lost and path.endswith("/top-ups") else None
    expires_at = datetime(2999, 1, 1, tzinfo=UTC)
    with Client(relay.url, key) as owner:
        added = owner.top_up(wallet, 12.4, reason="Invoice 7", user="ana", expires_at=expires_at)

    async def add_and_list():
        async with AsyncClient(site.url, key) as owner:
            await owner.top_up(wallet, Decimal(1), reason="A gift", user="bo")
            return [(each.selectors["user"], each.amount) async for each in owner.top_ups(wallet, limit=1)]

    assert (lost, added.available, added.expires_at) == ([], Decimal("12.40"), expires_at)
    assert asyncio.run(add_and_list()) == [("bo", 1), ("ana", Decimal("12.40"))]
    assert capacity.budget_balance(wallet, user="ana").expiring == Decimal("12.40")

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from capacity_client import ApiError, AsyncClient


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

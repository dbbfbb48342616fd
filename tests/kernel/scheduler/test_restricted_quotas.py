import pytest

from tests.kernel.desk import DAY, resource

QUOTA = {"id": "each-user", "tenant": "*", "user": "*", "unit": "REQUESTS", "period": "HOUR", "limit": 20}


def restricted(new_desk, waiting, **policy):
    desk = new_desk(
        resources=[resource("api", slots=1, queue={"maxDepth": 20})],
        quotas=[QUOTA],
        shedding_policies=[{"id": "default", **policy}],
    )
    desk.ask_many(11, "api", user_id="ana", lease_ms=DAY)
    desk.ask_many(waiting - 10, "api", user_id="bo")
    return desk


@pytest.mark.parametrize(
    ("waiting", "policy", "reason"),
    [
        (14, {}, "LOAD_SHED"),
        (13, {}, "RESOURCE_SATURATED"),
        (14, {"restrictedQuotaPercent": 60}, "RESOURCE_SATURATED"),
    ],
)
def test_under_restriction_ordinary_work_has_half_its_quota(new_desk, waiting, policy, reason):
    desk = restricted(new_desk, waiting, **policy)
    assert desk.dry_run("api", user_id="ana").reason == reason
    assert desk.dry_run("api", user_id="ana", priority="CRITICAL").decision == "QUEUE"
    assert desk.dry_run("api", user_id="bo").decision == "QUEUE"


def test_under_restriction_a_tenant_borrows_no_places_from_one_that_waits(new_desk):
    desk = new_desk(resources=[resource("api", slots=1, queue={"maxDepth": 20})])
    desk.ask_many(15, "api")
    assert desk.dry_run("api").decision == "QUEUE"
    desk.ask("api", tenant="globex")
    assert desk.dry_run("api").reason == "LOAD_SHED"
    assert desk.dry_run("api", tenant="globex").decision == "QUEUE"

"""A committed edit binds the next decision in every process."""

import pytest

from tests.promises.scenario import await_more, budget, money, resource, set_up, traffic
from tests.support.http import path_of, read_reply
from tests.support.waiting import eventually


def cycle(api):
    admission = api.admit("busy")
    assert api.act(admission, "complete")["state"] == "COMPLETED"


def edit_under_load(stack):
    callers = set_up(stack, resource(maxConcurrency=2), resource("busy"))
    stack.redis.stop()  # no hint may be needed
    with traffic(callers, cycle, threads=4) as cycles:
        for limit in (9, 3, 7, 1):
            stack.apply({"resources": [resource(maxConcurrency=limit)]})
            for api in callers:
                too_wide = api.admit(requirements=[{"resourceId": "api", "concurrency": limit + 1}])
                widest = api.admit(requirements=[{"resourceId": "api", "concurrency": limit}])
                assert (too_wide["decision"], widest["decision"]) == ("REJECT", "ADMIT"), "an old limit"
                api.act(widest, "complete")
            await_more(cycles, 5)


def test_each_edit_under_load_binds_the_next_decision_in_both_processes(stack):
    edit_under_load(stack)


def test_control_processes_keep_the_old_limit(without):
    with pytest.raises(AssertionError, match="an old limit"):
        edit_under_load(without("reloading"))


def test_traffic_never_rewrites_configuration(stack):
    callers = set_up(stack, resource("busy", maxConcurrency=50), budgets=[budget(1_000_000)])
    # xmin changes whenever a row is written, even with the same values.
    versions = """
        SELECT xmin::text FROM audit_revision
        UNION ALL SELECT xmin::text FROM configuration_resource
        UNION ALL SELECT xmin::text FROM configuration_budget
    """
    before = stack.sql(versions), stack.command("export")
    with traffic(callers, cycle) as cycles:
        await_more(cycles, 50)
    assert (stack.sql(versions), stack.command("export")) == before


def test_raising_a_limit_admits_a_waiter_with_no_other_call(stack):
    api, other = set_up(stack, resource(maxConcurrency=1))
    api.admit("api")
    poll = other.send("POST", f"{path_of(api.admit('api'))}/wait", {"waitMs": 25_000})
    eventually(lambda: other.resource("api")["queueDepth"] == 1)
    stack.apply({"resources": [resource(maxConcurrency=2)]})
    assert read_reply(poll)["decision"] == "ADMIT"


def test_a_budget_added_under_load_starts_from_all_that_was_spent(stack):
    callers = set_up(stack, resource("busy"))
    with traffic(callers, cycle) as cycles:
        await_more(cycles)
        stack.apply({"budgets": [budget(1_000_000)]})
        await_more(cycles)
    assert [money(api) for api in callers] == [(len(cycles), 0)] * 2

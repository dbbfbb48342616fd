"""Every slot and every reservation comes back, whatever becomes of its caller."""

from tests.promises.scenario import budget, money, resource, set_up, steps
from tests.support.clock import StoppedClock
from tests.support.waiting import all_at_once, eventually

CUT_DURING_COMPLETIONS = """
CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(10); RETURN NEW; END';
CREATE TRIGGER cut AFTER INSERT ON admission_record FOR EACH ROW WHEN (NEW.action = 'complete')
    EXECUTE FUNCTION cut();
"""


def test_every_slot_returns_when_callers_disconnect_while_waiting_and_while_holding(stack):
    clock = StoppedClock(stack)
    api, other = set_up(stack, resource(maxConcurrency=3), budgets=[budget(100)])
    for _ in range(3):
        api.admit("api", leaseMs=30_000)
    request = {"requirements": [{"resourceId": "api"}], "waitMs": 60_000}
    polls = [each.send("POST", "/api/v1/admissions", request) for each in (api, other) * 3]
    eventually(lambda: api.resource("api")["queueDepth"] == 6)
    for poll in polls:
        poll.close()
    assert [each.resource("api")["inUse"] for each in (api, other)] == [3, 3]

    for queue_depth in (3, 0, 0):
        clock.advance(seconds=31)
        assert other.resource("api")["queueDepth"] == queue_depth
    assert api.resource("api")["inUse"] == 0
    assert stack.stored_states() == ["LEASE_EXPIRED"] * 3 + ["EXPIRED"] * 6
    assert money(api) == (3, 0)  # those who had gone before their turn came cost nothing


def test_100_abandoned_holds_leave_nothing_reserved(stack):
    clock = StoppedClock(stack)
    callers = set_up(stack, budgets=[budget(1000)])
    all_at_once(100, lambda number: callers[number % 2].admit("api"))
    assert money(callers[0]) == (0, 100)
    clock.advance(seconds=61)
    assert [money(api) for api in callers] == [(100, 0)] * 2


def test_slots_in_use_equal_the_live_leases_when_the_connection_is_cut_during_a_completion(stack):
    callers = api, _ = set_up(stack, resource(maxConcurrency=2), budgets=[budget(100)])
    running, *_ = [api.admit("api") for _ in range(3)]
    stack.sql(CUT_DURING_COMPLETIONS)

    assert api.act(running, "complete").status == 503
    assert stack.stored_states() == ["ADMITTED", "ADMITTED", "QUEUED"]
    for each in callers:
        assert each.read(running)["state"] == "ADMITTED"
        assert (each.resource("api")["inUse"], each.resource("api")["queueDepth"]) == (2, 1)

    stack.sql("DROP TRIGGER cut ON admission_record")
    assert api.act(running, "complete")["state"] == "COMPLETED"
    assert money(api) == (1, 2)


def test_one_bad_id_in_a_batch_of_completions_leaves_the_rest_in_effect(stack):
    api, other = set_up(stack)
    ids = [api.admit("api")["admissionId"] for _ in range(4)]
    ids.insert(2, "no-such-admission")
    operations = [{"op": "complete", "admissionId": each} for each in ids]
    results = other.post("/api/v1/batch", {"operations": operations})["results"]
    assert [each.get("state") or each["status"] for each in results] == [
        *["COMPLETED"] * 2,
        404,
        *["COMPLETED"] * 2,
    ]
    assert api.resource("api")["inUse"] == 0


def test_a_renewal_after_expiry_is_refused_though_nothing_has_swept_it(stack):
    clock = StoppedClock(stack)
    api, other = set_up(stack)
    admission = api.admit("api", leaseMs=30_000)
    clock.advance(seconds=30)
    assert stack.stored_states() == ["ADMITTED"]
    refused = other.act(admission, "renew", leaseMs=30_000)
    assert (refused.status, refused.json["code"]) == (409, "LEASE_EXPIRED")


def test_a_renewal_that_races_with_completion_never_revives_it(stack):
    api, other = set_up(stack)
    for _ in range(20):
        admission = api.admit("api")
        calls = [(api, "complete"), (other, "renew")]
        done, renewed = all_at_once(2, lambda n, calls=calls, a=admission: calls[n][0].act(a, calls[n][1]))
        assert done["state"] == other.read(admission)["state"] == "COMPLETED"
        assert renewed.status == 200 or renewed.json["code"] == "ALREADY_FINISHED"
        assert other.act(admission, "renew").json["code"] == "ALREADY_FINISHED"
        assert steps(stack, admission)[-1] == "complete"
    assert other.resource("api")["inUse"] == 0

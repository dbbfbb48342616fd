"""A process that is told to stop, or cannot write, says only what is true."""

import signal

import pytest

from tests.promises.scenario import await_blocked_turns, head_locked, resource, set_up
from tests.support.http import Caller, read_reply
from tests.support.waiting import all_at_once, eventually

REQUEST = {"requirements": [{"resourceId": "api"}], "idempotencyKey": "once"}
READ_ONLY = "ALTER DATABASE {database} SET default_transaction_read_only = {to}"
DISK_FULL = """
CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
CREATE CONSTRAINT TRIGGER fill AFTER INSERT ON admission_record INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION fill();
CREATE TRIGGER fill BEFORE INSERT ON audit_auditrecord FOR EACH ROW EXECUTE FUNCTION fill();
"""
RECONNECT = """
SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid()
"""


def test_sigterm_finishes_the_turn_and_releases_waiters_with_their_places(stack):
    api, other = set_up(stack, resource(), resource("narrow", maxConcurrency=1))
    running = api.admit("narrow")
    waiting = {"requirements": [{"resourceId": "narrow"}], "waitMs": 60_000}
    poll = api.send("POST", "/api/v1/admissions", waiting)
    eventually(lambda: other.resource("narrow")["queueDepth"] == 1)
    with head_locked(stack):
        in_turn = api.send("POST", "/api/v1/admissions", REQUEST)
        await_blocked_turns(stack, 1)
        resting = api.send("GET", "/healthz")
        resting.getresponse().read()
        stack.web[0].send(signal.SIGTERM)
        assert resting.sock.recv(1) == b"", "it has begun to stop"

    admitted, waiter = read_reply(in_turn), read_reply(poll)
    assert (admitted["decision"], waiter["decision"]) == ("ADMIT", "QUEUE")
    eventually(lambda: not stack.web[0].is_running())
    assert other.read(admitted)["state"] == "ADMITTED"
    other.act(running, "complete")
    assert other.act(waiter, "wait")["decision"] == "ADMIT"


def test_sigterm_during_a_turn_that_cannot_end_gives_503(stack):
    api, other = set_up(stack)
    with head_locked(stack):
        in_turn = api.send("POST", "/api/v1/admissions", REQUEST)
        await_blocked_turns(stack, 1)
        stack.web[0].send(signal.SIGTERM)
        assert read_reply(in_turn).json["code"] == "OUTCOME_UNKNOWN"
        eventually(lambda: not stack.web[0].is_running())
    assert other.post("/api/v1/admissions", REQUEST)["replayed"] is False


@pytest.mark.parametrize(
    ("fault", "repair"),
    [(READ_ONLY, READ_ONLY), (DISK_FULL, "DROP FUNCTION fill CASCADE")],
    ids=["ro", "full"],
)
def test_a_database_that_cannot_write_gives_503_and_never_admit(stack, fault, repair):
    callers = api, _ = set_up(stack)
    admin = Caller(stack.url, stack.key(role="admin"))
    running = api.admit("api")
    with stack.connect() as operator:
        operator.execute(fault.format(database=stack.database, to="on"))
        operator.execute(RECONNECT)
        replies = all_at_once(10, lambda n: callers[n % 2].post("/api/v1/admissions", REQUEST))
        replies += [api.act(running, "complete"), admin.post("/api/v1/tenants", {"id": "globex"})]
        assert {(each.status, each.json["code"]) for each in replies} == {(503, "OUTCOME_UNKNOWN")}
        assert stack.stored_states() == ["ADMITTED"]
        operator.execute(repair.format(database=stack.database, to="off"))
    assert api.post("/api/v1/admissions", REQUEST)["decision"] == "ADMIT"
    assert api.act(running, "complete")["state"] == "COMPLETED"

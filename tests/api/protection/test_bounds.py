"""Past each bound a caller is refused at once, and the others are still served."""

import json
import select
import socket
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from tests.api.company import Company, problem
from tests.promises.scenario import await_blocked_turns, head_locked
from tests.support.http import read_reply
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def cramped(stacks):
    with stacks(module="tests.api.protection.cramped") as stack:
        stack.admin_key = stack.key(role="admin")
        yield stack


@pytest.fixture
def company(cramped):
    return Company(cramped)


@pytest.fixture
def connect(cramped):
    def connected(sent=b""):
        connection = opened.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.settimeout(20)
        connection.connect(("127.0.0.1", urlsplit(cramped.url).port))
        connection.sendall(sent)
        return connection

    with ExitStack() as opened:
        yield connected


def until_closed(connection):
    received = b""
    with suppress(ConnectionResetError):
        while part := connection.recv(1 << 16):
            received += part
    return received


def padded(caller, size):
    return caller.send("POST", "/api/v1/batch", b'{"operations": []}'.ljust(size))


def first_answered(calls):
    ready = select.select([call.sock for call in calls], [], [], 20)[0]
    return read_reply(next(call for call in calls if call.sock is ready[0]))


def test_a_tenants_waiters_are_bounded_whatever_keys_it_uses(company):
    company.planner.admit(company.shared)
    request = {"requirements": [{"resourceId": company.shared}], "waitMs": 60_000}
    polls = [company.planner.send("POST", "/api/v1/admissions", request) for _ in range(20)]
    eventually(lambda: company.admin.resource(company.shared)["queueDepth"] == 20)

    assert problem(company.issue(company.tenant).admit(company.own))[:2] == (429, "TOO_MANY_CALLS")
    assert company.issue(company.other).admit(company.theirs)["decision"] == "ADMIT"
    polls.pop().close()
    eventually(lambda: company.planner.admit(company.own).status == 200)
    for poll in polls:
        poll.close()


def test_the_bodies_of_open_calls_are_bounded_for_a_tenant_and_for_the_process(company):
    callers = company.planner, company.issue(company.other), company.admin
    assert [read_reply(padded(each, 100)).status for each in callers] == [200] * 3
    assert problem(read_reply(padded(company.planner, 300_001)))[:2] == (429, "TOO_MANY_CALLS")
    with head_locked(company.stack):
        calls = [padded(each, 200_000) for each in callers]
        assert problem(first_answered(calls))[:2] == (503, "OVERLOADED")
    assert [read_reply(call).status for call in calls if call.sock] == [200, 200]
    assert read_reply(padded(company.planner, 300_000)).status == 200


@pytest.mark.parametrize("keys", [1, 6])
def test_a_flood_of_governing_calls_takes_four_seats_and_leaves_the_rest(company, keys):
    stuck = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'"
    owners, outsider = [company.issue(company.tenant, role="owner") for _ in range(keys)], company.outsider
    with company.stack.connect() as blocker, blocker.transaction():
        blocker.execute("LOCK configuration_pool")
        calls = [owners[number % keys].send("GET", "/api/v1/pools") for number in range(30)]
        eventually(lambda: company.stack.sql(stuck) == [(4,)])
        assert outsider.get("/keys").status == 200
        assert problem(first_answered(calls))[:2] == (503, "OVERLOADED")
    assert [read_reply(call).status for call in calls if call.sock].count(200) >= 4


def test_a_turn_that_does_not_end_gives_503_to_it_and_to_those_behind_it(company):
    request = {"requirements": [{"resourceId": company.own}], "idempotencyKey": "stuck"}
    company.planner.get("/snapshot")
    with head_locked(company.stack):
        first = company.planner.send("POST", "/api/v1/admissions", request)
        await_blocked_turns(company.stack, 1)
        assert problem(company.planner.get("/snapshot"))[:2] == (503, "OUTCOME_UNKNOWN")
        assert problem(read_reply(first))[:2] == (503, "OUTCOME_UNKNOWN")
    eventually(lambda: company.planner.post("/admissions", request).status == 200)
    assert company.planner.resource(company.own)["inUse"] == 1


def test_slow_clients_are_dropped_but_not_one_that_waits_or_rests(company, connect):
    company.planner.admit(company.shared)
    request = {"requirements": [{"resourceId": company.shared}], "waitMs": 2500}
    waiter = company.planner.send("POST", "/api/v1/admissions", request)
    health = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    resting, silent, dripping = connect(health), connect(), connect(b"GET /healthz HTTP/1.1\r\nSlow: ")
    assert resting.recv(1000).startswith(b"HTTP/1.1 200")
    half_a_body = connect(b"POST /admin/login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\nhalf")

    with pytest.raises(ConnectionError):  # noqa: PT012
        for _ in range(200):
            dripping.sendall(b"a")
            time.sleep(0.1)
    assert until_closed(silent) == until_closed(half_a_body) == b""
    assert read_reply(waiter)["decision"] == "QUEUE"
    resting.sendall(health)
    assert resting.recv(1000)


def test_a_connection_that_stays_idle_is_closed_in_the_end(connect):
    resting = connect(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert until_closed(resting).endswith(b'{"status":"ok"}')


def test_a_client_that_does_not_read_is_dropped(cramped, connect):
    ask = b"GET /static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js HTTP/1.1\r\n"
    deaf = connect((ask + b"Host: localhost\r\n\r\n") * 10)
    assert deaf.recv(12) == b"HTTP/1.1 200"
    poll = select.poll()
    poll.register(deaf, select.POLLHUP)
    assert poll.poll(20_000)


def test_endless_headers_and_a_huge_form_are_refused(connect):
    assert until_closed(connect(b"GET / HTTP/1.1\r\nLong: " + b"a" * 2**16)).startswith(b"HTTP/1.1 431")
    form = connect(b"POST /admin/login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8388609\r\n\r\n")
    assert form.recv(1000).startswith(b"HTTP/1.1 413")


def test_past_its_connections_a_process_answers_503_and_then_makes_room(cramped, connect):
    *_, last = [connect() for _ in range(101)]
    head, _, body = until_closed(last).partition(b"\r\n\r\n")
    assert (head[:12], json.loads(body)["code"]) == (b"HTTP/1.1 503", "OVERLOADED")
    eventually(lambda: cramped.caller().get("/readyz").status == 200)

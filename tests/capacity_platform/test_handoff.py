"""Two web processes on one port, each with some of a planner's connections."""

import http.client
import json
import socket
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from capacity_platform.connections import PATIENCE_SECONDS
from tests.support.waiting import eventually
from tests.support.web_role import await_serving, web

ASK = {"requirements": [{"resourceId": "api"}]}
BATCH = {"operations": [{"op": "admit", **ASK}] * 40}
"""Its answer alone makes a process busy."""


class Planner:
    def __init__(self, port, key):
        self._key = key
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=20)

    def request(self, path, content):
        body = json.dumps(content)
        head = f"Host: localhost\r\nAuthorization: Bearer {self._key}\r\nContent-Length: {len(body)}"
        return f"POST /api/v1/{path} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode()

    def exchange(self, sent):
        self.socket.sendall(sent)
        reply = http.client.HTTPResponse(self.socket)
        reply.begin()
        assert reply.status == 200
        return json.load(reply)

    def batch(self):
        results = self.exchange(self.request("batch", BATCH))["results"]
        assert [each["decision"] for each in results] == ["ADMIT"] * 40

    def is_with(self, process):
        return any(each.raddr == self.socket.getsockname() for each in process.net_connections())


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


@pytest.fixture(scope="module")
def port(stacks):
    with stacks(web=0) as stack:
        resource = {"id": "api", "type": "API", "capacity": {"maxConcurrency": 100_000}}
        stack.apply({"tenants": [{"id": "acme"}], "resources": [resource]})
        with web(stack, "--port=0", "--web-workers=2") as role:
            await_serving(stack, 2)
            yield role.port, stack.key("acme"), psutil.Process(role.pid).children()


@pytest.fixture
def pair(port):
    """A planner on the receiver and one on the other process, and those processes."""
    number, key, processes = port
    with ExitStack() as opened:

        def planner_with(process):
            with frozen(*set(processes) - {process}):
                planner = Planner(number, key)
                opened.enter_context(planner.socket)
                eventually(lambda: planner.is_with(process))
            return planner

        probes = [planner_with(each) for each in processes]
        receiver = gathered(probes, processes)
        [other] = set(processes) - {receiver}
        yield planner_with(receiver), planner_with(other), receiver, other


def gathered(planners, processes):
    def holder_of_all():
        for planner in planners:
            planner.batch()
        return next((each for each in processes if all(one.is_with(each) for one in planners)), None)

    return eventually(holder_of_all)


def test_busy_connections_come_together_and_every_call_is_answered(pair):
    first, second, *processes = pair
    holder = gathered([first, second], processes)
    second.batch()
    assert [second.is_with(each) for each in processes] == [each is holder for each in processes]


def test_a_quiet_connection_stays(pair):
    _, planner, _, other = pair
    time.sleep(0.3)  # until the batches that showed the receiver are forgotten
    assert planner.exchange(planner.request("admissions", ASK))["decision"] == "ADMIT"
    assert planner.exchange(planner.request("admissions", ASK))["decision"] == "ADMIT"
    assert planner.is_with(other)


def test_a_connection_that_has_moved_may_rest_as_long_as_any(pair):
    _, planner, receiver, _ = pair
    planner.batch()
    eventually(lambda: planner.is_with(receiver))
    time.sleep(PATIENCE_SECONDS + 5)
    planner.batch()


@pytest.mark.parametrize("sent_ahead", [2, 40, -5])
def test_a_call_that_has_partly_arrived_is_not_cut_in_two(pair, sent_ahead):
    _, planner, _, _ = pair
    following = planner.request("admissions", ASK)
    assert len(planner.exchange(planner.request("batch", BATCH) + following[:sent_ahead])["results"]) == 40
    assert planner.exchange(following[sent_ahead:])["decision"] == "ADMIT"


def test_a_connection_that_was_sent_to_a_frozen_receiver_comes_back(pair):
    _, planner, receiver, other = pair
    with frozen(receiver):
        for _ in range(3):
            planner.batch()
        assert planner.is_with(other)

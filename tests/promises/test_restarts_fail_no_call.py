"""Web processes are replaced one at a time, under callers that never repeat a call."""

import http.client
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from tests.support.installations import alive
from tests.support.waiting import eventually
from tests.support.web_role import await_serving, web

LONGEST_LOAD_SECONDS = 100
WORK = {"requirements": [{"resourceId": "api"}], "waitMs": 10_000}


class Balanced:
    """Does what a proxy does: it keeps its connection, and tries the next port only if it cannot connect."""

    def __init__(self, ports, key, keeps_alive):
        self._ports = itertools.cycle(ports)
        self._headers = {"Authorization": f"Bearer {key}"} | ({} if keeps_alive else {"Connection": "close"})
        self._connection = http.client.HTTPConnection("127.0.0.1")

    def post(self, path, body):
        while self._connection.sock is None:
            self._connection = http.client.HTTPConnection("127.0.0.1", next(self._ports), timeout=10)
            with suppress(ConnectionRefusedError):
                self._connection.connect()
        self._connection.request("POST", f"/api/v1/admissions{path}", json.dumps(body), self._headers)
        reply = self._connection.getresponse()
        answer = json.load(reply)
        assert reply.status == 200, answer
        return answer

    def work(self, has_ended):
        cycles, until = 0, time.monotonic() + LONGEST_LOAD_SECONDS
        while not has_ended.wait(0.005) and time.monotonic() < until:
            answer = self.post("", WORK)
            while answer["decision"] == "QUEUE":
                answer = self.post(f"/{answer['admissionId']}/wait", {"waitMs": 10_000})
            self.post(f"/{answer['admissionId']}/complete", {})
            cycles += 1
        self._connection.close()
        return cycles


@contextmanager
def callers(stack, ports):
    has_ended, key = threading.Event(), stack.key("acme")
    with ThreadPoolExecutor(6) as threads:
        done = [threads.submit(Balanced(ports, key, n % 2).work, has_ended) for n in range(6)]
        try:
            yield
        finally:
            has_ended.set()
    cycles = sum(each.result() for each in done)
    assert stack.stored_states() == ["COMPLETED"] * cycles != []


@pytest.fixture
def stack(new_stack):
    stack = new_stack(web=0)
    resource = {"id": "api", "type": "API", "capacity": {"maxConcurrency": 2}}
    stack.apply({"tenants": [{"id": "acme"}], "resources": [resource]})
    return stack


def test_two_processes_on_one_port(stack):
    with web(stack, "--port=0", "--web-workers=2") as role, callers(stack, [role.port]):
        await_serving(stack, 2)
        for child in psutil.Process(role.pid).children():
            child.terminate()
            eventually(lambda pid=child.pid: not alive([pid]))
            await_serving(stack, 2)


def test_two_roles_behind_a_proxy(stack):
    with ExitStack() as running:
        roles = [running.enter_context(web(stack, "--port=0")) for _ in range(2)]
        with callers(stack, [each.port for each in roles]):
            for role in roles:
                eventually(lambda: len(stack.stored_states()) > 30)
                role.terminate()
                role.wait()
                running.enter_context(web(stack, f"--port={role.port}"))

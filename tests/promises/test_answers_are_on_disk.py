"""Whatever was answered is on disk. It survives `kill -9` of any process, and the loss of Redis."""

import os
import signal
from contextlib import suppress
from http.client import HTTPException

import pytest

from tests.promises.scenario import LONG_LEASE_MS, budget, money, set_up, traffic
from tests.support.http import Caller
from tests.support.installations import descendants
from tests.support.stack import kill
from tests.support.waiting import eventually


def crash(stack):
    """Everything at once, with no chance to write anything more."""
    processes = [*stack.web, stack.redis, stack.postgresql]
    for pid in [*(each.pid for each in processes), *descendants(stack.postgresql.pid)]:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for process in processes:
        kill(process)


def crash_under_load(stack, processes):
    callers = set_up(stack, budgets=[budget(1_000_000)])
    answered = {}

    def cycle(api):
        api = Caller(api.url, api.key, timeout=1)  # the port of a killed process stays open
        with suppress(OSError, HTTPException):
            admission = api.admit("api", leaseMs=LONG_LEASE_MS)
            if admission.status == 200:
                answered[admission["admissionId"]] = {"ADMITTED", "COMPLETED"}
                if api.act(admission, "complete").status == 200:
                    answered[admission["admissionId"]] = {"COMPLETED"}

    with traffic(callers[:processes], cycle):
        eventually(lambda: len(answered) >= 40)
        crash(stack)
    stack.postgresql.start()

    stored = dict(stack.sql("SELECT id::text, state FROM admission_admission"))
    assert answered
    assert all(stored.get(name) in states for name, states in answered.items()), "answered but lost"
    return callers


def test_every_answer_survives_kill_9_of_everything(stack):
    # Even on a server that was set up to answer before it writes.
    stack.sql(f"ALTER DATABASE {stack.database} SET synchronous_commit = off")
    stack.postgresql.start()
    stack.await_ready()
    api, _ = crash_under_load(stack, processes=2)

    stack.web[0].start()
    # It may first carry out calls that were waiting at its port.
    eventually(lambda: money(api) == tuple(map(stack.stored_states().count, ("COMPLETED", "ADMITTED"))))


def test_control_answers_given_before_the_commit_are_lost(without):
    with pytest.raises(AssertionError, match="answered but lost"):
        crash_under_load(without("commit"), processes=1)

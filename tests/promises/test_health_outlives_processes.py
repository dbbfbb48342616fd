"""What is known of a resource is in the database, and silence is noticed with nobody asking."""

import time

from tests.promises.scenario import set_up
from tests.support.clock import StoppedClock
from tests.support.stack import kill
from tests.support.waiting import eventually


def test_a_circuit_a_rest_and_a_pause_survive_the_death_of_every_process(stack):
    clock, names = StoppedClock(stack), ("failing", "resting", "paused")
    api, _ = set_up(stack, *({"id": name, "type": "API"} for name in names))
    for _ in range(5):
        api.act(api.admit("failing"), "complete", outcome="FAILURE")
    api.act(api.admit("resting"), "complete", outcome="RATE_LIMITED", retryAfterMs=120_000)
    assert stack.caller(stack.key(role="owner")).post("/api/v1/resources/paused/pause")["orders"]

    for process in (*stack.web, stack.redis):
        kill(process)
    for process in (stack.redis, *stack.web):
        process.start()
    stack.await_ready()

    def decisions():
        return [api.admit(name, maxWaitMs=0)["decision"] for name in names]

    assert (api.resource("failing")["circuit"], decisions()) == ("OPEN", ["DEFER"] * 3)
    clock.advance(seconds=30)
    assert decisions() == ["ADMIT", "DEFER", "DEFER"]
    assert decisions() == ["DEFER"] * 3  # the first was the one probe
    clock.advance(seconds=90)
    assert decisions()[1:] == ["ADMIT", "DEFER"]


def test_celery_alone_announces_a_resource_that_has_fallen_silent(new_stack):
    stack = new_stack(web=1)
    clock = StoppedClock(stack)
    set_up(stack)
    assert stack.caller(stack.key(role="owner")).post("/api/v1/resources/api/heartbeat")["heartbeat"]
    kill(stack.web[0])

    def announced():
        return stack.sql("SELECT type, subject FROM audit_event WHERE type LIKE 'RESOURCE%'")

    clock.advance(seconds=61)
    time.sleep(0.5)
    assert announced() == []  # the control: nothing else does it
    stack.start_celery()
    assert eventually(announced, 60) == [("RESOURCE_UNAVAILABLE", "api")]

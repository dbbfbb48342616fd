"""With no web process at all, the real worker and beat make what time alone brings about."""

import time

from tests.promises.scenario import LONG_LEASE_MS, resource, set_up, steps
from tests.support.clock import StoppedClock
from tests.support.stack import kill
from tests.support.waiting import eventually

_BLOCKED_CHECK_IN = "SELECT 1 FROM pg_locks WHERE relation = 'attention_checkin'::regclass AND NOT granted"


def test_the_worker_grants_and_expires_with_no_request_even_after_redis_is_lost(new_stack):
    stack = new_stack(web=1)
    clock = StoppedClock(stack)
    patient = {"queue": {"maxWaitMs": 10 * LONG_LEASE_MS, "claimWithinMs": LONG_LEASE_MS}}
    [api] = set_up(stack, resource(requestsPerMinute=1) | patient)
    first, second, third = [api.admit("api", leaseMs=30_000) for _ in range(3)]
    kill(stack.web[0])

    clock.advance(seconds=62)
    time.sleep(0.5)
    assert stack.stored_states() == ["ADMITTED", "QUEUED", "QUEUED"]  # the control: nothing else does it

    stack.start_celery()
    eventually(lambda: stack.stored_states() == ["LEASE_EXPIRED", "OFFERED", "QUEUED"], 60)
    assert (steps(stack, first), steps(stack, second)) == (["admit", "expire"], ["admit", "grant"])

    kill(stack.redis)
    time.sleep(4)  # until the worker has stopped acting on beat's last message
    clock.advance(milliseconds=LONG_LEASE_MS)
    time.sleep(0.5)
    assert stack.stored_states()[1] == "OFFERED"
    stack.redis.start()
    eventually(lambda: stack.stored_states() == ["LEASE_EXPIRED", "EXPIRED", "OFFERED"], 60)
    assert steps(stack, third) == ["admit", "grant"]


def test_a_worker_goes_on_if_redis_is_lost_in_the_middle_of_a_task(new_stack):
    stack = new_stack(web=0)
    with stack.connect() as holder, holder.transaction():
        holder.execute("LOCK attention_checkin")
        stack.start_celery()
        eventually(lambda: stack.sql(_BLOCKED_CHECK_IN), 60)
        kill(stack.redis)
    eventually(lambda: stack.sql("DELETE FROM attention_checkin RETURNING queue"))
    time.sleep(0.5)  # for the worker to find Redis gone
    stack.redis.start()
    eventually(lambda: stack.sql("SELECT queue FROM attention_checkin"), 60)

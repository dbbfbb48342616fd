"""What the promises' tests share."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal

from tests.support.waiting import eventually

LONG_LEASE_MS = 600_000


def resource(name="api", price="1", **capacity):
    return {"id": name, "type": "API", "capacity": capacity, "cost": {"currency": "USD", "perRequest": price}}


def budget(limit, period="TOTAL", **more):
    return {"id": "cap", "tenant": "acme", "currency": "USD", "limit": str(limit), "period": period, **more}


def set_up(stack, *resources, **more):
    """Applies it for the tenant `acme`. Gives a caller for each web process, which has loaded it."""
    stack.apply({"tenants": [{"id": "acme"}], "resources": resources or [resource()], **more})
    callers = stack.callers(stack.key("acme"))
    for api in callers:
        assert api.get("/api/v1/snapshot")["resources"]
    return callers


def money(api, **query):
    """The budget's consumed and reserved amounts."""
    balance = api.balance("budget", "cap", **query)
    return Decimal(balance["consumed"]), Decimal(balance["reserved"])


def costing(cost):
    return [{"resourceId": "api", "cost": str(cost)}]


def steps(stack, admission):
    """The actions in an admission's records."""
    query = "SELECT action FROM admission_record WHERE admission_id = %s ORDER BY number"
    return [action for (action,) in stack.sql(query, [admission["admissionId"]])]


@contextmanager
def head_locked(stack):
    """As if a turn of another process were under way."""
    with stack.connect() as connection, connection.transaction():
        connection.execute("SELECT FROM admission_head FOR UPDATE")
        yield


def await_blocked_turns(stack, count):
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND wait_event_type = 'Lock'"
    eventually(lambda: stack.sql(query, [stack.database]) == [(count,)])


@contextmanager
def traffic(callers, action, threads=6):
    """Repeats `action(api)` until the block ends. Gives the growing list of what it returned."""
    results, over = [], threading.Event()

    def repeat(api):
        while not over.is_set():
            results.append(action(api))

    with ThreadPoolExecutor(threads) as pool:
        running = [pool.submit(repeat, callers[number % len(callers)]) for number in range(threads)]
        try:
            yield results
        finally:
            over.set()
        for each in running:
            each.result()


def await_more(results, count=20):
    target = len(results) + count
    eventually(lambda: len(results) >= target)

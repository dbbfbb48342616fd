"""A web process whose guards a control can take away: `POST /without/NAME`, and `/without/nothing`."""

import sys
from unittest import mock

import msgspec
import psycopg

from capacity_platform import asgi, web

# isort: split
from apps.admission import statements
from apps.admission.replica import Replica
from apps.configuration import published
from apps.kernel.clockwork import Clockwork
from apps.kernel.journal import Journal
from apps.kernel.kernel import Kernel
from apps.kernel.lifecycle import Lifecycle
from apps.kernel.meters.counter import Counter


def around(owner, name, wrapper):
    real = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *arguments, **named: wrapper(real, *arguments, **named))


def skipped(owner, name):
    return mock.patch.object(owner, name, return_value=None)


def ignore_other_processes(catch_up, replica, reading):
    catch_up(replica, reading._replace(changed=[], cells=[]))


def leave_uncommitted(execute, cursor, query, *arguments, **named):
    if isinstance(query, bytes) and b'"acme"' in query:  # a turn that writes an admission
        query = query.removesuffix(b"; COMMIT")
    return execute(cursor, query, *arguments, **named)


def forget_keys(recall, replica, admissions):
    recall(replica, admissions)
    replica.by_key.clear()


def forget_earlier_report(complete, kernel, caller, admission_id, report):
    kernel.visible(caller, admission_id).report = None
    return complete(kernel, caller, admission_id, report)


def drop_refusals(record, journal, admission, *arguments):
    made = record(journal, admission, *arguments)
    if admission.state in ("DEFERRED", "REJECTED"):
        journal.records.remove(made)
    return made


def keep_first_configuration(load, previous):
    loaded = load(previous)
    if previous and previous.configuration.resources:
        return msgspec.structs.replace(previous, revision=loaded.revision)
    return loaded


GUARDS = {
    "lock": mock.patch.object(statements, "LOCK", b"BEGIN; SET LOCAL lock_timeout = 0;"),
    "catching-up": around(Replica, "catch_up", ignore_other_processes),
    "commit": around(psycopg.AsyncCursor, "execute", leave_uncommitted),
    "idempotency-keys": around(Replica, "recall", forget_keys),
    "remembering-reports": around(Kernel, "complete", forget_earlier_report),
    "late-corrections": skipped(Lifecycle, "correct"),
    "records-of-refusals": around(Journal, "record", drop_refusals),
    "reloading": around(published, "load", keep_first_configuration),
    "counting": skipped(Counter, "consume"),
    "grace": skipped(Clockwork, "forgive_outage"),
}
guarded = asgi.application


async def application(scope, receive, send):
    if not scope.get("path", "").startswith("/without/"):
        return await guarded(scope, receive, send)
    mock.patch.stopall()
    if (name := scope["path"].removeprefix("/without/")) != "nothing":
        GUARDS[name].start()
    await send({"type": "http.response.start", "status": 204})
    return await send({"type": "http.response.body"})


if __name__ == "__main__":
    asgi.application = application
    web.serve(int(sys.argv[1]))

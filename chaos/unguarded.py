"""A web process whose guards a control can take away: `POST /without/NAME`, and `/without/nothing`.

It also starts without those that follow its socket's descriptor on the command line.
"""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any
from unittest import mock

import msgspec
from starlette.types import Receive, Scope, Send

import chaos.web  # noqa: F401 - for its short leases
from capacity_platform import asgi, web

# isort: split
from apps.admission.storage import statements
from apps.admission.storage.pipeline import Pipeline
from apps.admission.storage.store import Head, Reading, Store
from apps.admission.turn.replica import Replica
from apps.configuration import published
from apps.kernel.admitting import leases
from apps.kernel.admitting.lifecycle import Lifecycle
from apps.kernel.charging import excess
from apps.kernel.health import agreement
from apps.kernel.journal import Journal
from apps.kernel.kernel import Kernel
from apps.kernel.limits.long_leases import LongShares
from apps.kernel.limits.quotas_and_budgets import Counter
from apps.kernel.model.admission import Admission
from apps.kernel.model.requests import Caller, Report
from apps.kernel.model.schema import Published
from apps.kernel.plans import feeding
from apps.kernel.scheduler.fair_share import FairQueue
from apps.kernel.timekeeping import Timekeeper

Real = Callable[..., Any]


def around(owner: object, name: str, wrapper: Real) -> Any:
    real = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *arguments, **named: wrapper(real, *arguments, **named))


def skipped(owner: object, name: str) -> Any:
    return mock.patch.object(owner, name, return_value=None)


def ignore_other_processes(catch_up: Real, replica: Replica, reading: Reading, *expected: Any) -> None:
    catch_up(replica, reading._replace(changed=[], cells=[]))


def leave_uncommitted(write: Real, store: Store, head: Head, journal: Journal, now: int) -> None:
    with skipped(Pipeline, "send") if journal.admissions else nullcontext():
        write(store, head, journal, now)


def forget_keys(recall: Real, replica: Replica, admissions: list[Admission]) -> None:
    recall(replica, admissions)
    replica.by_key.clear()


def forget_earlier_report(
    complete: Real, kernel: Kernel, caller: Caller, admission_id: str, report: Report
) -> Any:
    kernel.visible(caller, admission_id).report = None
    return complete(kernel, caller, admission_id, report)


def drop_refusals(record: Real, journal: Journal, admission: Admission, *arguments: Any) -> Any:
    made = record(journal, admission, *arguments)
    if admission.state in ("DEFERRED", "REJECTED"):
        journal.records.remove(made)
    return made


def keep_first_configuration(load: Real, previous: Published | None) -> Any:
    loaded = load(previous)
    if previous and previous.configuration.resources:
        return msgspec.structs.replace(previous, revision=loaded.revision)
    return loaded


GUARDS = {
    "lock": mock.patch.object(statements, "LOCK", (b"BEGIN", b"SET LOCAL lock_timeout = 0")),
    "catching-up": around(Replica, "catch_up", ignore_other_processes),
    "commit": around(Store, "write", leave_uncommitted),
    "idempotency-keys": around(Replica, "recall", forget_keys),
    "remembering-reports": around(Kernel, "complete", forget_earlier_report),
    "late-corrections": skipped(Lifecycle, "correct"),
    "records-of-refusals": around(Journal, "record", drop_refusals),
    "reloading": around(published, "load", keep_first_configuration),
    "counting": skipped(Counter, "consume"),
    "grace": skipped(Timekeeper, "forgive_outage"),
    "tenant-walls": mock.patch.object(Caller, "spans", return_value=True),
    "agreement": mock.patch.object(agreement, "_enough", return_value=1),
    "confirming": mock.patch.object(excess, "_is_far_beyond", return_value=False),
    "long-leases": mock.patch.object(LongShares, "meterings", return_value=()),
    "longest-lease": around(leases, "_allow", lambda _, state, work, until: (until, work.hold)),
    "untaken-reviews": mock.patch.object(feeding, "is_review", return_value=False),
    "fair-share": skipped(FairQueue, "charge"),
}
guarded = asgi.application


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if not scope.get("path", "").startswith("/without/"):
        return await guarded(scope, receive, send)
    mock.patch.stopall()
    if (name := scope["path"].removeprefix("/without/")) != "nothing":
        GUARDS[name].start()
    await send({"type": "http.response.start", "status": 204})
    return await send({"type": "http.response.body"})


if __name__ == "__main__":
    for guard in sys.argv[2:]:
        GUARDS[guard].start()
    asgi.application = application
    web.serve(int(sys.argv[1]))

"""Room on the disk, and the machines' clocks."""

import os
import socket
from collections.abc import Iterator
from datetime import timedelta

from apps.attention import upkeep, workers
from apps.audit import clock
from capacity_platform.data_folder import DataFolder
from capacity_platform.doctor.finding import Finding, ok, problem, warning

_CLOSE_ENOUGH = timedelta(seconds=5)


def disk(folder: DataFolder) -> Iterator[Finding]:
    if os.environ.get("DATABASE_URL"):
        yield ok("The data is on the database's own server, whose disk cannot be seen from here.")
        return
    free = upkeep.free_bytes_for(folder.path)
    text = f"{free / upkeep.GIB:.1f} GiB are free for {folder.path}."
    if free >= upkeep.LITTLE_BYTES:
        yield ok(text)
        return
    remedy = "Free some space, or lower CAPACITY_DETAIL_DAYS or CAPACITY_AUDIT_RETENTION_MONTHS."
    yield (problem if free < upkeep.LEAST_BYTES else warning)(
        f"{text} On a full disk, nothing is admitted.", remedy
    )


def clocks() -> Iterator[Finding]:
    errors = {each.last.host: each.last.clock_ahead_by for each in workers.all_workers() if each.last}
    errors[socket.gethostname()] = clock.ahead_by()
    for host, error in errors.items():
        if abs(error) <= _CLOSE_ENOUGH:
            yield ok(f"{host} agrees with the database.")
            continue
        way = "ahead of" if error > timedelta() else "behind"
        text = (
            f"{host} is {abs(error).total_seconds():.0f} s {way} the database. Limits and alerts go by the"
            " database's clock, but logs, sign-in tokens and providers' signatures go by the machine's."
        )
        yield warning(text, "Run a time service, such as chrony, on both.")

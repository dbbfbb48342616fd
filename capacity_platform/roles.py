"""`capacity up`, and the roles that it combines."""

import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.conf import settings

from capacity_platform import children, database, handoff, listener, tracing, upstreams
from capacity_platform.data_folder import DataFolder
from capacity_platform.embedded.sharing import EmbeddedServers
from capacity_platform.errors import SetupError
from capacity_platform.processes import Process, wait_until
from capacity_platform.supervisor import Stopped, keep_running, started, stopped_together

_WAIT_FOR_DATABASE_SECONDS = 30
_HEAD_START_SECONDS = 10


def up(host: str, port: int, web_workers: int) -> None:
    secrets = _secrets()
    folder = DataFolder.from_environment()
    embedded = EmbeddedServers(folder)
    with suppress(Stopped), embedded.sole_up():
        children.end_leftovers(folder)
        with (
            listener.bind(host, port) as bound,
            children.Barrier() as barrier,
            handoff.among(web_workers) as shared,
        ):
            serving = _web_processes(folder, bound, host, web_workers, secrets, barrier, shared)
            others = [*children.workers(folder), children.beat(folder)]
            # Web processes load their code while the database starts, and are stopped before it is.
            with started(serving), _database(embedded) as servers, stopped_together([*serving, *others]):
                barrier.open()
                # Admission needs no worker, and five of them starting would take most of a small machine.
                wait_until(
                    lambda: listener.is_ready(bound) or not all(each.is_running() for each in serving),
                    _HEAD_START_SECONDS,
                )
                for process in others:
                    process.start()
                with closing(bound):  # first, as in `_serve`
                    keep_running([*servers, *serving, *others], lambda: _announce(bound))


@contextmanager
def _database(embedded: EmbeddedServers) -> Iterator[Sequence[Process]]:
    """Started and migrated. Gives the servers to look after."""
    database.set_up_django()
    with embedded.owned() as servers:
        with database.connected(_WAIT_FOR_DATABASE_SECONDS):
            database.migrate()
            database.create_first_admin()
        yield servers


def web(host: str, port: int, web_workers: int) -> None:
    secrets = _secrets()
    with listener.bind(host, port) as bound, _one_role() as folder, handoff.among(web_workers) as shared:
        _serve(_web_processes(folder, bound, host, web_workers, secrets, shared=shared), bound)


def gateway(host: str, port: int, web_workers: int) -> None:
    if not upstreams.is_named():
        raise SetupError(f"Name the upstreams file in {upstreams.VARIABLE}.")
    secrets = _secrets()
    with listener.bind(host, port) as bound, _one_role() as folder:
        serving = _web_processes(folder, bound, host, web_workers, secrets)
        for child in serving:
            child.arguments[0] = "capacity_platform.gateway"
        _serve(serving, bound, has_admin=False)


def _secrets() -> dict[str, str]:
    """A mistake in the upstreams file stops the start before anything runs."""
    if upstreams.is_named():
        database.set_up_django()
        tracing.exporters()
    return upstreams.take_secrets()


def worker() -> None:
    with _one_role() as folder:
        _supervise(children.workers(folder))


def beat() -> None:
    with _one_role() as folder:
        _supervise([children.beat(folder)])


@contextmanager
def _one_role() -> Iterator[DataFolder]:
    """Gives a folder of its own for process ids, since any number of these may share a data folder."""
    with suppress(Stopped):
        database.set_up_django()
        with EmbeddedServers(DataFolder.from_environment()).borrowed():
            with database.connected(_WAIT_FOR_DATABASE_SECONDS):
                database.require_current_tables()
            with tempfile.TemporaryDirectory(prefix="capacity-") as path:
                yield DataFolder(Path(path))


def _supervise(processes: Sequence[Process]) -> None:
    with started(processes):
        keep_running(processes)


def _serve(processes: Sequence[Process], bound: socket.socket, *, has_admin: bool = True) -> None:
    """The port is let go before the processes are stopped. Held open, it would go on taking calls that nobody
    will read, where a refusal sends a proxy to the next server at once."""
    with started(processes), closing(bound):
        keep_running(processes, lambda: _announce(bound, has_admin=has_admin))


def _web_processes(
    folder: DataFolder,
    bound: socket.socket,
    host: str,
    count: int,
    secrets: dict[str, str],
    barrier: children.Barrier | None = None,
    shared: handoff.Descriptors | None = None,
) -> list[children.Child]:
    names = [host, bound.getsockname()[0]]
    if bound.getsockname()[0] in ("0.0.0.0", "::"):
        names.append(socket.gethostname())
    names = [f"[{name}]" if ":" in name else name for name in names]
    os.environ["CAPACITY_ALLOWED_HOSTS"] = ",".join([*settings.ALLOWED_HOSTS, *names])
    serving = [children.web(folder, bound, number, barrier, shared) for number in range(1, count + 1)]
    for child in serving:
        child.environment |= secrets
    return serving


def _announce(bound: socket.socket, *, has_admin: bool = True) -> bool:
    if ready := listener.is_listening(bound):
        address = listener.url(bound)
        places = [f"admin: {settings.PUBLIC_URL or address}/admin/"] if has_admin else []
        places += [f"gateway: {address}/gateway/v1"] if upstreams.is_named() else []
        print(f"Ready at {address} ({', '.join(places)})", flush=True)
    return ready

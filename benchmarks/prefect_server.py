"""A Prefect server to compare with: on PostgreSQL tuned as ours is, in a virtual environment of its own."""

import os
import subprocess
import sys
import venv
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2

from benchmarks.load import Connection, Target, WrongAnswer
from capacity_platform import listener
from capacity_platform.data_folder import DataFolder
from capacity_platform.demo.scratch import scratch_folder
from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.errors import SetupError
from capacity_platform.processes import Process, wait_until

_HOME = Path(__file__).parent.parent / ".venv-prefect"
_LIMIT = "bench"


def install() -> str:
    """Returns Prefect's version. It gets the same fast event loop and HTTP parser that we run on."""
    version = _HOME / "prefect-version"
    if not version.exists():
        print(f"Installing Prefect into {_HOME}", file=sys.stderr, flush=True)
        venv.create(_HOME, clear=True, symlinks=True, with_pip=True)
        python = _HOME / "bin/python"
        subprocess.run([python, "-m", "pip", "install", "-q", "prefect", "uvicorn[standard]"], check=True)
        ask = "from importlib.metadata import version; print(version('prefect'))"
        version.write_bytes(subprocess.check_output([python, "-c", ask]))
    return version.read_text().strip()


class _Prefect(Process):
    def start(self) -> None:
        with listener.bind("127.0.0.1", 0) as free:
            self.url, port = listener.url(free), free.getsockname()[1]
        command = [str(_HOME / "bin/python"), "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
        command += ["--port", str(port), "--analytics-off", "--no-ui", "--no-services"]
        log = self.folder.file("prefect.log")
        with log.open("wb") as output:
            self.spawn(command, tied=True, env=_environment(self.folder), stdout=output, stderr=output)
        with httpx2.Client(base_url=f"{self.url}/api", trust_env=False) as http:
            wait_until(lambda: not self.is_running() or _is_up(http), 180)
            if not _is_up(http):
                raise SetupError(f"Prefect did not start:\n{log.read_text()[-2000:]}")
            http.post("/v2/concurrency_limits/", json={"name": _LIMIT, "limit": 10_000}).raise_for_status()


@contextmanager
def running() -> Iterator[Target]:
    with scratch_folder() as folder, ExitStack() as stack:
        prefect = _Prefect("prefect", folder)
        for process in (PostgreSQL(folder), prefect):
            stack.callback(process.stop)
            process.start()
        yield Target(prefect.url)


async def cycle(connection: Connection) -> int:
    path = "/api/v2/concurrency_limits"
    lease = await connection.post(f"{path}/increment-with-lease", {"names": [_LIMIT], "slots": 1})
    if not lease["limits"]:
        raise WrongAnswer(f"Prefect applied no limit: {lease}")
    await connection.post(f"{path}/decrement-with-lease", {"lease_id": lease["lease_id"]})
    return 1


def _environment(folder: DataFolder) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    database = f"postgresql+asyncpg://capacity@/capacity?host={folder.sockets}"
    return inherited | {
        "PREFECT_HOME": str(folder.path / "prefect"),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": database,
        "PREFECT_SERVER_LOGGING_LEVEL": "WARNING",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        "DO_NOT_TRACK": "1",
    }


def _is_up(http: httpx2.Client) -> bool:
    try:
        return http.get("/ready").is_success
    except httpx2.TransportError:
        return False

"""Prefect's global concurrency limits, on PostgreSQL tuned as ours is."""

import asyncio
import os
from functools import cache
from http import HTTPStatus
from typing import NamedTuple

import httpx2

from benchmarks import workload
from benchmarks.harness import Bench
from benchmarks.jobs import Jobs
from benchmarks.load import Connection, Refused, Target, WrongAnswer, connections_to
from benchmarks.peers import installing
from benchmarks.peers.server import PeerServer, free_url
from capacity_platform.data_folder import DataFolder
from capacity_platform.demo.scratch import scratch_folder
from capacity_platform.embedded.postgresql import PostgreSQL

_PATH = "/api/v2/concurrency_limits"
_LIMITS = {"wide": 10_000, "narrow": workload.NARROW_SLOTS}
PAUSES_S = (0, 0.005, 0.02)
"""Before asking again. By default a refused caller is told to wait for seconds."""


class Prefect(NamedTuple):
    name: str
    target: Target


@cache
def server(bench: Bench) -> Prefect:
    """Started once a run, with the same fast event loop and HTTP parser that we run on."""
    python, version = installing.from_pypi("prefect", "uvicorn[standard]")
    folder, url = bench.enter_context(scratch_folder()), free_url()
    command = [str(python), "-m", "prefect", "server", "start", "--host", "127.0.0.1"]
    command += ["--port", url.rpartition(":")[2], "--analytics-off", "--no-ui", "--no-services"]
    prefect = PeerServer("prefect", folder, command, f"{url}/api/ready", _environment(folder))
    for process in (PostgreSQL(folder), prefect):
        bench.callback(process.stop)
        process.start()
    for name, limit in _LIMITS.items():
        httpx2.post(f"{url}{_PATH}/", json={"name": name, "limit": limit}, trust_env=False).raise_for_status()
    return Prefect(f"Prefect {version}", Target(url))


async def cycle(connection: Connection) -> int:
    await _release(connection, await _lease(connection, "wide"))
    return 1


async def hand_over(target: Target, pause_s: float) -> float:
    """It keeps no queue. One job asks at a time, as in its own client: a hundred would swamp it."""
    jobs, asking = Jobs(), asyncio.Lock()
    async with connections_to(target, jobs.count) as connections:

        async def job(number: int) -> None:
            async with asking:
                lease_id = await _lease_when_free(connections[number], pause_s)
            await jobs.work()
            await _release(connections[number], lease_id)

        return await jobs.time(job)


async def _lease_when_free(connection: Connection, pause_s: float) -> str:
    while True:
        try:
            return await _lease(connection, "narrow")
        except Refused as refusal:
            if refusal.status != HTTPStatus.LOCKED:
                raise
        await asyncio.sleep(pause_s)


async def _lease(connection: Connection, limit: str) -> str:
    lease = await connection.post(f"{_PATH}/increment-with-lease", {"names": [limit], "slots": 1})
    if not lease["limits"]:
        raise WrongAnswer(f"Prefect applied no limit: {lease}")
    return str(lease["lease_id"])


async def _release(connection: Connection, lease_id: str) -> None:
    await connection.post(f"{_PATH}/decrement-with-lease", {"lease_id": lease_id})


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

"""A lock in etcd: grant a lease, put a key if it is absent, revoke. One member, with durable commits."""

import asyncio
import random
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import httpx2
import uvloop

from benchmarks.load import Connection, Load, Target, WrongAnswer
from benchmarks.peers import grpc, installing
from benchmarks.peers.server import PeerServer, free_url
from capacity_platform.demo.scratch import scratch_folder

CALLERS = (32, 128, 512)
"""Each is tried, and the best is used."""
_CHANNELS = 2
_LEASE_S = 60
_CREATED_NEVER = grpc.number(2, 1) + grpc.number(5, 0)
_SUCCEEDED = grpc.number(2, 1)


class Etcd(NamedTuple):
    name: str
    target: Target


@contextmanager
def running() -> Iterator[Etcd]:
    program, url, peer_url = installing.from_conda_forge("etcd"), free_url(), free_url()
    with scratch_folder() as folder:
        command = [str(program), f"--data-dir={folder.path}/etcd", "--logger=zap", "--log-level=error"]
        command += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
        command += [f"--listen-peer-urls={peer_url}", f"--initial-advertise-peer-urls={peer_url}"]
        command += [f"--initial-cluster=default={peer_url}"]
        # With GOGC, Go's collector runs a quarter as often.
        etcd = PeerServer("etcd", folder, command, f"{url}/health", {"GOGC": "400"})
        try:
            etcd.start()
            version = httpx2.get(f"{url}/version", trust_env=False).json()["etcdserver"]
            yield Etcd(f"etcd {version}", Target(url))
        finally:
            etcd.stop()


def over_grpc(target: Target, callers: int, seconds: float) -> Load:
    load = Load()

    async def run() -> None:
        connect = asyncio.get_running_loop().create_connection
        port = urlsplit(target.url).port or 80
        channels = [(await connect(grpc.Channel, "127.0.0.1", port))[1] for _ in range(_CHANNELS)]
        try:
            await load.repeat(
                [partial(_cycle, channels[each % _CHANNELS]) for each in range(callers)], seconds
            )
        finally:
            for channel in channels:
                channel.transport.close()

    uvloop.run(run())
    return load


async def _cycle(channel: grpc.Channel) -> int:
    lease, key = _new_lock()
    await channel.call(b"/etcdserverpb.Lease/LeaseGrant", grpc.number(1, _LEASE_S) + grpc.number(2, lease))
    is_absent = grpc.nested(1, _CREATED_NEVER + grpc.nested(3, key))
    put = grpc.nested(2, grpc.nested(2, grpc.nested(1, key) + grpc.number(3, lease)))
    answer = await channel.call(b"/etcdserverpb.KV/Txn", is_absent + put)
    if not answer.startswith(_SUCCEEDED, 2 + answer[1]):  # after the header
        raise WrongAnswer(f"etcd did not put the key: {answer!r}")
    await channel.call(b"/etcdserverpb.Lease/LeaseRevoke", grpc.number(1, lease))
    return 1


async def gateway_cycle(connection: Connection) -> int:
    lease, key = _new_lock()
    name = b64encode(key).decode()
    await connection.post("/v3/lease/grant", {"TTL": _LEASE_S, "ID": lease})
    is_absent = {"key": name, "target": "CREATE", "createRevision": 0}
    put = {"requestPut": {"key": name, "lease": lease}}
    answer = await connection.post("/v3/kv/txn", {"compare": [is_absent], "success": [put]})
    if not answer.get("succeeded"):
        raise WrongAnswer(f"etcd did not put the key: {answer}")
    await connection.post("/v3/lease/revoke", {"ID": lease})
    return 1


def _new_lock() -> tuple[int, bytes]:
    lease = random.randrange(1, 2**62)
    return lease, b"%x" % lease

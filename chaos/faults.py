"""The faults. Each lasts a while and then undoes itself; what it restarts may still be starting."""

import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from operator import neg
from random import Random
from time import monotonic, sleep
from typing import TypeVar

import psutil
import redis

from capacity_platform.processes import Process, wait_until
from chaos.cluster import Cluster, kill
from chaos.history import Fault
from chaos.load import Load

_CUT = """
SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid()
"""
_STEP_SECONDS = (0.5, 3, 8, 40)
_FIRST_STEP_SECONDS = -8
"""Far enough back to move the timers, so that a short run has the hardest kind."""

_Card = TypeVar("_Card")


class Faults:
    """The seed decides each fault's kind, target and length."""

    def __init__(self, cluster: Cluster, load: Load, seed: int, longest_seconds: float) -> None:
        self.made: list[Fault] = []
        self._cluster = cluster
        self._load = load
        self._random = random = Random(seed)
        self._longest_seconds = longest_seconds
        self._to_kill = _dealt(cluster.processes, random)
        self._to_freeze = _dealt(cluster.processes, random)
        self._steps = chain([_FIRST_STEP_SECONDS], _dealt([*_STEP_SECONDS, *map(neg, _STEP_SECONDS)], random))
        kinds: list[Callable[[], str]] = [
            self.kill,
            self.freeze,
            self.terminate,
            self.restart_postgresql,
            self.refuse_writes,
            self.cut_database_connections,
            self.cut_callers_connections,
            self.flush_redis,
            self.remove_redis,
            self.lose_replies,
            self.lose_commit_reply,
            self.clock_step,
        ]
        self._first = random.sample(kinds, len(kinds))
        self._later = _dealt([*kinds, *[self.kill, self.freeze] * 3, self.clock_step], random)

    def make_one(self) -> None:
        """First one of every kind."""
        make, began = self._first.pop() if self._first else next(self._later), monotonic()
        target = make()
        self.made.append(Fault(make.__name__.replace("_", " "), target, began, monotonic()))

    def kill(self) -> str:
        process = next(self._to_kill)
        _signal(_family(process), signal.SIGKILL)
        self._bring_back(process)
        return process.name

    def freeze(self) -> str:
        process = next(self._to_freeze)
        process.send(signal.SIGSTOP)  # first, so that it forks no more
        family = _family(process)
        try:
            _signal(family, signal.SIGSTOP)
            self._pause()
        finally:
            _signal(family, signal.SIGCONT)
        return process.name

    def terminate(self) -> str:
        process = self._random.choice(self._cluster.web)
        process.start()
        return process.name

    def restart_postgresql(self) -> str:
        self._cluster.postgresql.stop()
        self._bring_back(self._cluster.postgresql)
        return ""

    def refuse_writes(self) -> str:
        setting = f"ALTER DATABASE {self._cluster.database} SET default_transaction_read_only"
        self._cluster.sql(f"{setting} = on")
        self._cluster.sql(_CUT)
        self._pause()
        self._cluster.sql(f"{setting} = off")
        return self.cut_database_connections()

    def cut_database_connections(self) -> str:
        self._cluster.sql(_CUT)
        return ""

    def cut_callers_connections(self) -> str:
        self._load.loop.call_soon_threadsafe(self._load.calls.network.hang_up)
        return ""

    def flush_redis(self) -> str:
        with redis.Redis.from_url(self._cluster.folder.redis_url()) as client:
            client.flushall()
        return ""

    def remove_redis(self) -> str:
        self._cluster.redis.stop()
        self._bring_back(self._cluster.redis)
        return ""

    def lose_replies(self) -> str:
        self._load.calls.network.is_losing_replies = True
        self._pause()
        self._load.calls.network.is_losing_replies = False
        return ""

    def lose_commit_reply(self) -> str:
        relay = self._cluster.relay
        before, relay.is_losing_commits = relay.lost_commits, True
        is_lost = wait_until(lambda: relay.lost_commits > before, 60)
        relay.is_losing_commits = False
        if not is_lost:
            raise TimeoutError("No commit passed the relay.")
        return self._cluster.web[0].name

    def clock_step(self) -> str:
        seconds = next(self._steps)
        self._cluster.sql("INSERT INTO clock_step (seconds) VALUES (%s)", seconds)
        return f"{seconds:+} s"

    def _bring_back(self, process: Process) -> None:
        kill(process)
        self._pause()
        process.start()

    def _pause(self) -> None:
        sleep(self._longest_seconds * self._random.uniform(0.2, 1) ** 2)


def _dealt(cards: list[_Card], random: Random) -> Iterator[_Card]:
    """None comes again until all have come."""
    while True:
        yield from random.sample(cards, len(cards))


def _family(process: Process) -> list[psutil.Process]:
    """PostgreSQL's children leave its process group."""
    if not process.is_running():
        raise ChildProcessError(f"{process.name} has ended by itself.")
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def _signal(family: list[psutil.Process], signum: int) -> None:
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(signum)

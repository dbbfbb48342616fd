"""A private PostgreSQL cluster in the data folder."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psycopg
from psycopg import pq

from capacity_platform.data_folder import DataFolder
from capacity_platform.embedded import programs
from capacity_platform.embedded.account import private_folder
from capacity_platform.embedded.server import Server
from capacity_platform.errors import SetupError
from capacity_platform.locks import locked

# Written into a new cluster's postgresql.conf, where an operator may change them. Commits stay durable.
TUNING = {
    "max_connections": "200",
    "shared_buffers": "256MB",
    "max_wal_size": "2GB",  # fewer checkpoints, so fewer whole pages in the log
    "min_wal_size": "256MB",  # a commit into a recycled file flushes no metadata
    "checkpoint_timeout": "15min",
    "autovacuum_naptime": "30s",  # a few rows are rewritten at every turn; but each round costs idle CPU
    "random_page_cost": "1.1",
    "jit": "off",
    "timezone": "UTC",
    "log_checkpoints": "off",
}


class PostgreSQL(Server):
    stop_signal = orphan_signal = signal.SIGINT  # "fast": rolls back open work and writes a checkpoint
    stop_seconds = 60.0

    def __init__(self, folder: DataFolder, overrides: Mapping[str, str] | None = None) -> None:
        super().__init__("postgresql", folder)
        self._cluster = folder.path / "postgresql"
        self._overrides = overrides or {}

    def answers(self) -> bool:
        return (
            pq.PGconn.ping(f"{self.folder.database_url('postgres')}?connect_timeout=2".encode()) == pq.Ping.OK
        )

    def connect(self) -> psycopg.Connection:
        """A connection for creating and dropping databases."""
        return psycopg.connect(self.folder.database_url("postgres"), autocommit=True)

    def start(self, *, tied: bool = True) -> None:
        super().start(tied=tied)
        with self.connect() as connection:
            if not connection.execute("SELECT FROM pg_database WHERE datname = 'capacity'").rowcount:
                connection.execute("CREATE DATABASE capacity")

    def _launch(self, *, tied: bool) -> None:
        if not self._cluster.exists():
            self._create_cluster()
        major = int((self._cluster / "PG_VERSION").read_text())
        with (
            private_folder(self._cluster, self.account) as (cluster, cluster_descriptor),
            private_folder(self.folder.sockets, self.account) as (sockets, sockets_descriptor),
        ):
            # Nothing of the last run is alive, but its id may since have gone to another process.
            (self._cluster / "postmaster.pid").unlink(missing_ok=True)
            (self.folder.sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
            command = [str(programs.postgresql(major) / "postgres"), "-D", cluster, "-k", sockets]
            command += ["-h", "", "-p", "5432", *(f"--{name}={to}" for name, to in self._overrides.items())]
            self._spawn_logged(command, tied=tied, pass_fds=(cluster_descriptor, sockets_descriptor))

    def _create_cluster(self) -> None:
        """Builds it under another name, so that an interrupted first start leaves no half of a cluster."""
        initdb = programs.postgresql() / "initdb"
        draft = self.folder.file("postgresql.new")
        with locked(self.folder.file("run/initdb.lock")) as lock:  # initdb inherits it, and may outlive us
            shutil.rmtree(draft, ignore_errors=True)
            with private_folder(draft, self.account) as (name, descriptor):
                locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
                command: list[str | Path] = [initdb, "-D", name, "-U", "capacity", "-E", "UTF8"]
                command += [f"--locale={locale}", "--auth-local=trust", "--auth-host=reject"]
                if self._overrides.get("fsync") == "off":
                    command.append("--no-sync")
                done = subprocess.run(
                    command, capture_output=True, text=True, pass_fds=(descriptor, lock), **self.account
                )
            if done.returncode:
                raise SetupError(f"PostgreSQL could not create its files in {draft}:\n{done.stderr.strip()}")
            with (draft / "postgresql.conf").open("a") as settings:
                settings.writelines(f"{name} = '{value}'\n" for name, value in TUNING.items())
            draft.rename(self._cluster)

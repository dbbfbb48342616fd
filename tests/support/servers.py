"""A private PostgreSQL and Redis for tests, and fresh databases copied from a migrated template."""

import shutil
import tempfile
from pathlib import Path

from capacity_platform.data_folder import DataFolder
from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.embedded.redis import Redis

TEMPLATE = "migrated"


def temporary_folder():
    return DataFolder(Path(tempfile.mkdtemp(prefix="capacity-test-")).resolve())


class Servers:
    def __init__(self, folder):
        self.folder = folder
        # Tests kill processes, not the machine, so what the kernel has cached is as good as on disk.
        self.postgresql = PostgreSQL(folder, {"fsync": "off", "shared_buffers": "32MB"})
        self.redis = Redis(folder)

    def start(self):
        """Starts whichever is not running."""
        for server in (self.postgresql, self.redis):
            if not server.is_running():
                server.start()

    def remove(self):
        self.redis.stop()
        self.postgresql.stop()
        shutil.rmtree(self.folder.sockets, ignore_errors=True)
        shutil.rmtree(self.folder.path, ignore_errors=True)

    def copy_database(self, name, template=TEMPLATE):
        """Makes `name` a copy of the template, whatever it held and whoever was connected to it."""
        with self.postgresql.connect() as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")

import shutil
from contextlib import contextmanager

import pytest

from capacity_platform.embedded.postgresql import PostgreSQL
from capacity_platform.embedded.redis import Redis
from capacity_platform.installation import Installation


@contextmanager
def installation(path, **options):
    site = Installation(path, **options)
    try:
        yield site
    finally:
        for server in (PostgreSQL(site.folder), Redis(site.folder)):
            server.stop()
        shutil.rmtree(site.folder.sockets, ignore_errors=True)
        shutil.rmtree(path)


@pytest.fixture
def empty(tmp_path):
    """An installation that has never run."""
    with installation(tmp_path / "data") as site:
        yield site


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """One in a folder that only this user can enter, with a name too long and too odd for a socket."""
    path = tmp_path_factory.mktemp("private") / ("Configuração, it's 100% " + "long " * 25).strip()
    with installation(path, web_workers=2) as site:
        yield site

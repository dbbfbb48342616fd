"""Every pytest process has a data folder of its own, whose servers start when a test first needs them."""

import os
import shutil

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.test import TransactionTestCase

from tests.support.servers import TEMPLATE, Servers, temporary_folder

FOLDER = pytest.StashKey()


def pytest_configure(config):
    if settings.configured:
        raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE, or the tests would use your real database.")
    if config.getoption("numprocesses", None):
        return  # this process only hands tests to workers, which inherit its environment
    folder = config.stash[FOLDER] = temporary_folder()
    config.add_cleanup(lambda: shutil.rmtree(folder.path, ignore_errors=True))
    for name in list(os.environ):
        if name.startswith("CAPACITY_") or name in ("DATABASE_URL", "REDIS_URL"):
            del os.environ[name]
    os.environ.update(
        DJANGO_SETTINGS_MODULE="capacity_platform.settings",
        CAPACITY_DATA_DIR=str(folder.path),
        CAPACITY_DATABASE_POOL_SIZE="0",
        DJANGO_ALLOW_ASYNC_UNSAFE="1",  # Playwright's synchronous API keeps an event loop in this thread
    )
    django.setup()
    del os.environ["CAPACITY_DATABASE_POOL_SIZE"]
    settings.PASSWORD_HASHERS = ["tests.support.passwords.QuickHasher"]


@pytest.fixture(scope="session")
def servers(pytestconfig):
    servers = Servers(pytestconfig.stash[FOLDER])
    try:
        servers.start()
        yield servers
    finally:
        servers.remove()


@pytest.fixture(scope="session")
def django_db_setup(servers, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        connections.close_all()
    servers.copy_database(TEMPLATE, template="capacity")

    def restore(_case):
        connections.close_all()
        servers.copy_database("capacity")

    # Django would truncate every table after a transactional test. That loses the rows that migrations
    # made, and the append-only tables refuse it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", restore)
        yield
    connections.close_all()

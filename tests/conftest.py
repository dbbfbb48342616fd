"""Every pytest process has a data folder of its own, whose servers start when a test first needs them."""

import asyncio
import gc
import os
import shutil
import signal
from contextlib import ExitStack

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.test import TransactionTestCase
from django.utils import timezone, translation

from tests.support.servers import TEMPLATE, Servers, temporary_folder
from tests.support.stack import Stack, disconnect

FOLDER = pytest.StashKey()
BROWSER_LOOP = pytest.StashKey()


def pytest_configure(config):
    if settings.configured:
        raise pytest.UsageError("Unset DJANGO_SETTINGS_MODULE, or the tests would use your real database.")
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        # A shell's background job ignores Ctrl-C, and so would every program that a test interrupts.
        signal.signal(signal.SIGINT, signal.default_int_handler)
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
def migrated(servers, django_db_blocker):
    with django_db_blocker.unblock():
        call_command("migrate", verbosity=0)
        connections.close_all()
    servers.copy_database(TEMPLATE, template="capacity")


@pytest.fixture(scope="session")
def django_db_setup(servers, migrated):
    def restore(_case):
        disconnect()
        servers.copy_database("capacity")

    # Django would truncate every table after a transactional test. That loses the rows that migrations
    # made, and the append-only tables refuse it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", restore)
        yield
    disconnect()


@pytest.fixture(scope="session")
def stacks(servers, migrated, django_db_blocker):
    """`with stacks(web=2, celery=True) as stack:`, for a fixture of any scope."""
    return lambda **how: Stack(servers, django_db_blocker).running(**how)


@pytest.fixture
def new_stack(stacks):
    """`new_stack(web=2)` gives a stack that ends with the test."""
    with ExitStack() as cleanup:
        yield lambda **how: cleanup.enter_context(stacks(**how))


@pytest.fixture(scope="session")
def browser(pytestconfig):
    from playwright.sync_api import sync_playwright

    # With none on PATH, Playwright uses its own, which `make test` has then installed.
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        loop = pytestconfig.stash[BROWSER_LOOP] = asyncio.get_running_loop()
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
        asyncio._set_running_loop(loop)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Playwright leaves its loop marked as running, which would break `asyncio.run` in other tests."""
    loop = item.config.stash.get(BROWSER_LOOP, None)
    asyncio._set_running_loop(loop if "browser" in item.fixturenames else None)
    _clear_what_was_left()


def pytest_collection_finish():
    """Otherwise each full collection walks everything that the tests import."""
    gc.freeze()
    gc.set_threshold(10_000)


def _clear_what_was_left():
    """A page leaves its viewer's language and zone active, and a restart of PostgreSQL a dead connection."""
    translation.deactivate()
    timezone.deactivate()
    for connection in connections.all(initialized_only=True):
        if connection.connection and not connection.in_atomic_block and not connection.is_usable():
            connection.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1360, "height": 900}, locale="en-US") as context:
        context.set_default_timeout(20_000)
        yield context.new_page()

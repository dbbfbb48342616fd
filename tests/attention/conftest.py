"""pytest may load this file before Django is set up, so the fixtures import what they need."""

import pytest

from tests.attention.listener import Listener
from tests.console.conftest import live_db, world  # noqa: F401


@pytest.fixture
def desk(world):  # noqa: F811
    from tests.attention.desk import Desk

    return Desk(world)


@pytest.fixture
def listen():
    """`listen()` starts a receiver on loopback, which ends with the test."""
    started = []
    yield lambda **how: started.append(Listener(**how)) or started[-1]
    for each in started:
        each.close()

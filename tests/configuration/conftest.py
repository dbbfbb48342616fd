import pytest


@pytest.fixture
def world(db):
    from tests.support.governance import World  # Django is set up after this file is read.

    return World()

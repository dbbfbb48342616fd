"""pytest may load this file before Django is set up, so the fixtures import what they need."""

import pytest

from tests.console.conftest import live_db  # noqa: F401


@pytest.fixture
def past(live_db):  # noqa: F811
    from tests.insights.past import Past

    return Past()

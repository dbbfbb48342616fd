from functools import partial

import pytest

WAYS = {"one process": {}, "two processes": {"processes": 2}, "restarting": {"is_forgetful": True}}


@pytest.fixture(params=WAYS)
def new_desk(request):
    """A rule must hold whoever takes the turn, and whatever that process remembers."""
    from tests.kernel.desk import Desk  # pytest reads this file before Django is set up

    return partial(Desk, **WAYS[request.param])

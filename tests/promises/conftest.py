"""The promises, kept by real processes. A control runs the same check with one guard taken away."""

import pytest


@pytest.fixture(scope="session")
def two_processes(stacks):
    with stacks(web=2) as stack:
        yield stack


@pytest.fixture
def stack(two_processes):
    """Two web processes and no Celery. Whatever a test does, the books must balance after it."""
    two_processes.reset()
    yield two_processes
    two_processes.command("verify")


@pytest.fixture(scope="session")
def two_unguarded_processes(stacks):
    with stacks(web=2, module="chaos.unguarded") as stack:
        yield stack


@pytest.fixture
def without(two_unguarded_processes):
    """`without("lock")` gives a stack like `stack`, but with that guard of chaos/unguarded.py taken away."""
    stack = two_unguarded_processes
    stack.reset()

    def remove(guard):
        for child, api in zip(stack.web, stack.callers(None), strict=True):
            assert not child.is_running() or api.post(f"/without/{guard}").status == 204
        return stack

    yield remove
    remove("nothing")

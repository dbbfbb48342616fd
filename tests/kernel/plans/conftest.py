import pytest


@pytest.fixture
def new_office(new_desk):
    from tests.kernel.plans.office import Office  # pytest reads this file before Django is set up

    return lambda *resources, **kinds: Office(new_desk(resources=list(resources), **kinds))

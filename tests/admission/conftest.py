import pytest


@pytest.fixture
def site(transactional_db):
    from tests.admission.site import Site  # pytest reads this file before Django is set up

    with Site.running() as site:
        yield site

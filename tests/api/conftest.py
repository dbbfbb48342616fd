import pytest

from tests.api.company import Company


@pytest.fixture(scope="session")
def api_stack(stacks):
    with stacks(web=1) as stack:
        stack.admin_key = stack.key(role="admin", max_priority="CRITICAL")
        yield stack
        assert "Internal Server Error" not in stack.log()
        assert stack.command("verify").startswith("No difference")


@pytest.fixture
def company(api_stack):
    return Company(api_stack)


@pytest.fixture(scope="module")
def shared_company(api_stack):
    """For tests that change nothing, or only what they make themselves."""
    return Company(api_stack)

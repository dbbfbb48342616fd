from tests.attention.conftest import desk, listen  # noqa: F401

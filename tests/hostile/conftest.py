import pytest

from tests.hostile.attempts import add_hostile_routes


@pytest.fixture
def hostile_site(start_site):
    """Under localhost, so that the page is a secure context and has every API."""
    return add_hostile_routes(start_site("evil.localhost"))

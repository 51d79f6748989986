import pytest

from harness.clients import connect_stdio


@pytest.fixture(scope="module")
def limited_gateway(request, tmp_path_factory, default_settings):
    """A gateway with the test module's `LIMITS`."""
    limits = request.module.LIMITS
    with connect_stdio(tmp_path_factory.mktemp("state"), **default_settings, limits=limits) as agent:
        yield agent

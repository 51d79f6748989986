import pytest

from harness.clients import RestAgent


@pytest.fixture(params=["mcp", pytest.param("rest", marks=pytest.mark.long)])
def agent(request, agent):
    """Runs every action test over both MCP and REST."""
    if request.param == "mcp":
        yield agent
        return
    server = request.getfixturevalue("shared_server")
    rest_agent = RestAgent(server.connect_rest(), server.state_dir)
    yield rest_agent
    rest_agent.call("close")

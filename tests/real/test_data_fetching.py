"""Replies on pages that use lodash's debounce, TanStack Query and SWR."""

import time

import pytest

from harness import applications
from harness.sites import DirectoryRoutes


@pytest.fixture(scope="module")
def bundle():
    return applications.build_react("data_fetching")


@pytest.fixture
def shop(agent, app, bundle):
    routes = {
        "/search": lambda request: time.sleep(0.1) or f"Results for {request.target.partition('?')[2]}",
        "/count": lambda _: time.sleep(0.2) or str(len(app.writes)),
        "/status": "up",
        "/add": "",
    }
    app.routes = DirectoryRoutes(bundle, app.routes | routes)
    reply = agent.open(app.add_page("<script src=/app.js></script>"))
    assert "Query count: 0" in reply and "SWR count: 0" in reply


def test_debounced_search_is_awaited(agent, shop):
    query = "hexagon-head-bolt-M8-" * 5
    assert f"Results for {query}" in agent.act("type", {"label": "Quick search"}, text=query)


def test_long_debounce_is_reported_by_each_action(agent, shop):
    for text in "ab":
        assert "timer" in agent.act("type", {"label": "Slow search"}, text=text).get_field("pending")
    agent.act("wait", text="Results for ab")


@pytest.mark.parametrize("library", ["Query", "SWR"])
def test_reload_after_mutation_is_awaited(agent, shop, library):
    for count in (1, 2):
        assert f"{library} count: {count}" in agent.act("click", f"Add with {library}")

import pytest


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/passwd",
        "data:text/html,<img src={listener}>",
        "blob:{app}/0",
        "javascript:fetch('{listener}')",
        " JaVa\nScript:fetch('{listener}')",
        "view-source:{listener}",
        "chrome://version",
        "devtools://devtools/bundled/inspector.html",
        "about:blank",
        "ftp://control.test/",
        "ws://control.test/",
    ],
)
def test_agent_opens_only_http_urls(agent, app, start_site, url):
    listener = start_site("control.test")
    agent.open(app.add_page("<h1>Here</h1>"))
    url = url.format(listener=listener.url, app=app.url)
    assert "floor-scheme" in agent.open(url, expected_error="DENIED")
    assert "floor-scheme" in agent.act("navigate", url=url, expected_error="DENIED")
    assert "Here" in agent.snapshot() and not listener.has_traffic
    agent.open(listener.url)
    assert listener.has_traffic


@pytest.mark.parametrize("url", ["file:///etc/ld.so.cache", "chrome://version", "view-source:{app}"])
def test_link_cannot_open_other_scheme(agent, app, url):
    agent.open(app.add_page(f"<a href={url.format(app=app.url)}>Go</a>"))
    assert agent.act("click", "Go").get_field("url") in (f"{app.url}/", "about:blank#blocked")


def test_data_url_image_loads(agent, app):
    agent.open(
        app.add_page(
            "<img id=i src=\"data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>\">"
        )
    )
    assert agent.evaluate("i.naturalWidth") == 7

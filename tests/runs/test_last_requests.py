"""A closing page sends its last requests, under policy, and the reply reports those that did not succeed."""

import time

import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until

SAVE = "fetch('/save', {method: 'POST', body: 'draft', keepalive: true})"
SAVE_ON_PAGEHIDE = f"<script>addEventListener('pagehide', () => {SAVE})</script>"
SAVED = [("/save", b"draft")]
close_run_or_page = pytest.mark.parametrize(
    "close", [lambda agent: agent.call("close"), lambda agent: agent.act("close_page")], ids=["run", "page"]
)


@close_run_or_page
@pytest.mark.parametrize(
    ("markup", "tls"),
    [
        ("<body onpagehide=\"navigator.sendBeacon('/save', 'draft')\">", False),
        (f"<script>document.onvisibilitychange = () => document.hidden && {SAVE}</script>", True),
        (f"<script>onbeforeunload = (event) => {{ {SAVE}; event.preventDefault() }}</script>", False),
    ],
    ids=["pagehide", "visibilitychange", "beforeunload"],
)
@pytest.mark.long_after(2)
def test_last_request_arrives_before_the_reply(agent, start_site, close, markup, tls):
    site = start_site("app.test", tls=tls)
    agent.open(site.add_page(f"{markup}<input>"))
    agent.act("fill", {"css": "input"}, text="draft")
    reply = close(agent)
    assert site.writes == SAVED and not any(map(reply.get_field, ["blocked", "failed", "pending", "dialog"]))


@pytest.mark.parametrize(
    ("host", "markup"),
    [
        ("app.test", "<iframe src={}></iframe>"),
        ("other.test", "<iframe src={}></iframe>"),
        ("other.test", "<iframe hidden src={}></iframe>"),
        ("other.test", "<script>open('{}')</script>"),
    ],
    ids=["same-site frame", "cross-site frame", "hidden frame", "popup"],
)
@pytest.mark.long_after(2)
def test_frames_and_popups_send_last_requests(agent, app, start_site, host, markup):
    site = start_site(host)
    agent.open(app.add_page(markup.format(site.add_page(f"{SAVE_ON_PAGEHIDE}<script>note(1)</script>"))))
    wait_until(lambda: site.reported_values)
    assert f"POST {site.url}/save was sent; the server responded with 200" in agent.call("close")
    assert site.writes == SAVED


def test_slow_handler_of_isolated_page_is_awaited(agent, start_site):
    """Chromium gives a handler 0.5 s when it closes a page, or moves it to another process."""
    site, busy_loop = (
        start_site("app.test", tls=True),
        "for (const end = Date.now() + 800; Date.now() < end;);",
    )
    site.routes["/"] = Response(
        f"<script>onpagehide = () => {{ {busy_loop} {SAVE} }}</script>",
        headers={"Cross-Origin-Opener-Policy": "same-origin"},
    )
    agent.open(site.url)
    agent.call("close")
    assert site.writes == SAVED


def test_page_cannot_cancel_its_close(agent, app):
    agent.open(
        app.add_page(
            f"{SAVE_ON_PAGEHIDE}<script>navigation.onnavigate = (event) => event.preventDefault()</script>"
        )
    )
    assert not agent.call("close").get_field("failed") and app.writes == SAVED


def test_page_with_endless_script_sends_last_request(agent, app):
    agent.open(
        app.add_page(
            f"Editor{SAVE_ON_PAGEHIDE}<script>fetch('/signal').then(() => {{ note(1); for (;;); }})</script>"
        )
    )
    app.signal_event.set()
    wait_until(lambda: app.reported_values)
    agent.call("close")
    assert app.writes == SAVED


def test_page_with_open_dialog_sends_last_request(agent, app):
    agent.open(app.add_page(f"{SAVE_ON_PAGEHIDE}<button onclick=alert(1)>Warn</button>"))
    agent.act("click", "Warn")
    agent.call("close")
    assert app.writes == SAVED


def test_deferred_fetch_is_sent(agent, start_site):
    site = start_site("app.test", tls=True)
    agent.open(site.add_page("<script>fetchLater('/save', {method: 'POST', body: 'draft'})</script>"))
    agent.call("close")
    assert site.writes == SAVED


def test_earlier_keepalive_write_is_awaited(agent, app):
    app.routes["/save"] = lambda _: app.signal_event.wait(30) and ""
    agent.open(app.add_page(f"Editor<script>{SAVE}</script>"))
    wait_until(lambda: app.writes)
    closing = agent.start_call("close")
    time.sleep(0.3)
    app.signal_event.set()
    assert "the server responded with 200" in agent.finish_call(closing)


def test_close_does_not_wait_for_open_requests(agent, app):
    script = "fetch('/hang'); fetch('/hang', {method: 'POST'}); new WebSocket('/socket')"
    agent.open(app.add_page(f"Editor<script>{script}</script>"))
    wait_until(lambda: app.list_paths().count("/hang") == 2)
    started_at, reply = time.monotonic(), agent.call("close")
    assert time.monotonic() - started_at < 2 and not reply.get_field("failed")
    assert reply.get_field("note") == f"POST {app.url}/hang was sent; outcome unknown"


@close_run_or_page
def test_denied_last_request_is_reported(agent, start_site, close):
    site = start_site("read.test")
    agent.open(site.add_page(SAVE_ON_PAGEHIDE))
    assert f"POST {site.url}/save: " in close(agent).get_field("blocked") and not site.writes


@pytest.mark.long
def test_last_request_waits_for_approval_only_while_the_run_is_open(approver, start_site):
    agent, site = approver.connect_agent(), start_site("ask.test", tls=True)
    agent.open(site.add_page(SAVE_ON_PAGEHIDE))
    assert "the run is closing" in agent.call("close").get_field("blocked") and not site.writes
    agent.open(site.url)
    approver.resolve_approval(agent.act("close_page"))
    assert wait_until(lambda: site.writes) == SAVED


@pytest.mark.long
@pytest.mark.parametrize("limit", ["idle_run_ttl_ms", "run_wall_time_ms"])
def test_timeout_sends_and_reports_last_requests(start_gateway, app, start_site, limit):
    agent, denied_site = start_gateway(limits={limit: 3000}), start_site("witness.test")
    beacon = (
        f"<script>addEventListener('pagehide', () => navigator.sendBeacon('{denied_site.url}/'))</script>"
    )
    agent.open(app.add_page(SAVE_ON_PAGEHIDE + beacon))
    assert wait_until(lambda: app.writes) == SAVED
    error = agent.snapshot(expected_error=...)
    assert error.code and limit in error and "responded with 200" in error
    assert "level-deny" in error.get_field("blocked") and not denied_site.has_traffic
    assert "level-deny" in agent.open().get_field("blocked")


@pytest.mark.long
def test_unfinished_last_request_is_reported(start_gateway, app):
    agent = start_gateway(limits={"close_grace_ms": 700})
    app.routes["/save"] = app.routes["/hang"]
    agent.open(app.add_page(SAVE_ON_PAGEHIDE))
    assert agent.act("close_page").get_field("pending") == f"POST {app.url}/save has no response yet"
    agent.open(app.url)
    assert f"POST {app.url}/save had no response within limits.close_grace_ms (700)" in agent.call("close")
    agent.open(app.add_page("<script>onpagehide = () => { for (;;); }</script>"))
    assert "did not unload within limits.close_grace_ms (700)" in agent.call("close").get_field("failed")


@pytest.mark.long
def test_stopping_gateway_sends_last_requests(start_server, app):
    server = start_server(drain_ms=0)
    server.connect_rest().call("open", url=app.add_page(SAVE_ON_PAGEHIDE))
    server.stop()
    assert app.writes == SAVED

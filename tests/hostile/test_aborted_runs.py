"""A run that is aborted loses its socket before its pages close, even in the middle of a graceful close."""

import subprocess
import sys

import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until
from tests.sandbox.test_sandbox import ADD_ADDRESS_SCRIPT, find_child_pid

# Closing a context does not reliably fire pagehide, so the page also sends when its pending request ends:
# either the close aborts that request, or the server responds to a page that outlived the close.
# The response to its beacon is a redirect, which Chromium follows for as long as the run has a socket.
PAGE = """Editor<script>onpagehide = () => navigator.sendBeacon('/pagehide');
    fetch('/signal').finally(() => navigator.sendBeacon('/ended')); new WebSocket('/socket')</script>"""
CAUSES = ["revocation", "clear", "stop", pytest.param("expiry", marks=pytest.mark.long)]


def open_page(agent, site):
    site.routes["/pagehide"] = lambda _: (
        site.signal_event.wait(30) and Response(status=307, headers={"Location": "/redirected"})
    )
    agent.open(site.add_page(PAGE))
    wait_until(lambda: {"/signal", "/socket"} <= set(site.list_paths()))


def assert_nothing_is_sent(agent, site, abort_run, is_closing):
    if is_closing:
        closing = agent.start_call("close")
        wait_until(lambda: "/pagehide" in site.list_paths())
    abort_run()
    if is_closing:
        assert "last requests may not have been sent" in agent.finish_call(closing)
    wait_until(lambda: site.messages == [None])
    site.signal_event.set()
    site.closed_event.wait(0.5)
    unexpected_paths = {"/redirected"} if is_closing else {"/pagehide", "/ended"}
    assert not unexpected_paths & set(site.list_paths())


def test_graceful_close_is_the_control(agent, app):
    open_page(agent, app)
    closing = agent.start_call("close")
    wait_until(lambda: "/pagehide" in app.list_paths())
    app.signal_event.set()
    agent.finish_call(closing)
    assert "/redirected" in app.list_paths()


@pytest.mark.parametrize("is_closing", [False, True], ids=["open", "closing"])
@pytest.mark.parametrize("cause", CAUSES)
@pytest.mark.long_after(2)
def test_aborted_run_sends_nothing(operator, start_site, cause, is_closing):
    if cause == "expiry":
        # Starts the browser, which could otherwise take the token's whole lifetime.
        operator.connect_agent().open()
    agent, site = operator.connect_agent(ttl=4 if cause == "expiry" else 600), start_site("other.test")
    open_page(agent, site)
    run_id = operator.wait_for_run(agent.name)["id"]
    abort_run = {
        "revocation": lambda: operator.call("DELETE", f"tokens/{agent.name}"),
        "clear": lambda: operator.call("POST", f"tokens/{agent.name}/clear"),
        "stop": lambda: operator.call("DELETE", f"runs/{run_id}"),
        "expiry": lambda: None,
    }[cause]
    assert_nothing_is_sent(agent, site, abort_run, is_closing)


@pytest.mark.long
@pytest.mark.parametrize("is_closing", [False, True], ids=["open", "closing"])
def test_unattested_run_sends_nothing(crash_gateway, app, is_closing):
    agent = crash_gateway.with_run_id(f"unattested-{is_closing}")
    open_page(agent, app)
    command = [sys.executable, "-c", ADD_ADDRESS_SCRIPT, str(find_child_pid(agent, "--user-data-dir"))]
    assert_nothing_is_sent(agent, app, lambda: subprocess.run(command, check=True), is_closing)

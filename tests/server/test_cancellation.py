"""`notifications/cancelled` from 2025 MCP clients over HTTP."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.clients import wait_until

PAGE = "<button onclick=note('clicked')>Go</button>"
CLICK = {"action": "click", "target": {"text": "Go"}}
WAIT_FOR_SIGNAL = {"action": "wait", "text": "Signalled"}
SIGNAL_SCRIPT = (
    "<script>setTimeout(() => fetch('/signal').then(() => document.body.append('Signalled')), 400)</script>"
)


class RawClient:
    """Chooses its own request ids, which the SDK's client does not allow."""

    def __init__(self, rest, repeats_session_id=True):
        self.rest, self.headers = rest, {"Accept": "application/json, text/event-stream"}
        client_info = {"name": "test", "version": "1"}
        response = self.send_message(
            "initialize", 0, protocolVersion="2025-06-18", capabilities={}, clientInfo=client_info
        )
        self.headers["MCP-Protocol-Version"] = "2025-06-18"
        if repeats_session_id:
            self.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]

    def send_message(self, method, request_id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        return self.rest.post(
            "/mcp", json=message | ({} if request_id is None else {"id": request_id}), headers=self.headers
        )

    def call_act(self, request_id, arguments):
        return self.send_message("tools/call", request_id, name="browser_act", arguments=arguments).json()

    def cancel_request(self, request_id):
        assert self.send_message("notifications/cancelled", requestId=request_id).status_code == 202


def run_queued_click(client, app, send_cancellation):
    """Queues a click with id 7 behind a wait, calls `send_cancellation`, and returns the click's response."""
    client.rest.call("open", url=app.add_page(PAGE + SIGNAL_SCRIPT))
    with ThreadPoolExecutor() as pool:
        wait_call = pool.submit(client.call_act, 6, WAIT_FOR_SIGNAL)
        time.sleep(0.3)
        click_call = pool.submit(client.call_act, 7, CLICK)
        time.sleep(0.3)
        send_cancellation()
        app.signal_event.set()
        assert not wait_call.result()["result"].get("isError")
        response = click_call.result()
    client.rest.call("act", action="wait", timeoutMs=100)
    client.rest.call("close")
    return response


@pytest.mark.parametrize("repeats_session_id", [True, False])
def test_queued_click_is_cancelled(shared_server, app, repeats_session_id):
    client = RawClient(shared_server.connect_rest(), repeats_session_id)
    assert run_queued_click(client, app, lambda: client.cancel_request(7))["error"]["code"] == -32800
    assert app.reported_values == []


def test_other_clients_cannot_cancel_a_call(shared_server, app):
    rest = shared_server.connect_rest()
    client, same_token_client, other_token_client = (
        RawClient(rest),
        RawClient(rest),
        RawClient(shared_server.connect_rest()),
    )
    other_token_client.headers = client.headers
    response = run_queued_click(
        client, app, lambda: [same_token_client.cancel_request(7), other_token_client.cancel_request(7)]
    )
    assert not response["result"].get("isError") and wait_until(lambda: app.reported_values) == ["clicked"]


def test_cancellation_applies_to_later_call(shared_server, app):
    client = RawClient(shared_server.connect_rest())
    client.rest.call("open", url=app.add_page(PAGE))
    client.cancel_request("a")
    assert "error" in client.call_act("a", CLICK) and "result" in client.call_act("b", CLICK)
    assert app.reported_values == ["clicked"]
    client.rest.call("close")


def test_sdk_client_cancels_a_queued_click(shared_server, app):
    with shared_server.connect_mcp(mode="legacy") as agent:
        agent.open(app.add_page(PAGE + SIGNAL_SCRIPT))
        wait_call = agent.start_call("act", **WAIT_FOR_SIGNAL)
        time.sleep(0.3)
        click_call = agent.start_call("act", **CLICK)
        time.sleep(0.3)
        click_call.cancel()
        time.sleep(0.5)
        app.signal_event.set()
        agent.finish_call(wait_call)
        agent.act("wait", timeoutMs=100)
        agent.call("close")
    assert app.reported_values == []

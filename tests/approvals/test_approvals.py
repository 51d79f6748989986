import asyncio
import base64
import json
import os
import signal
import socket
import subprocess
import time

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key

from appliance.approvals import presence
from appliance.cli import approvals
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.selftest.listener import Response
from harness import processes
from harness.clients import FUMEHOOD, RestClient, build_environment, connect_stdio, wait_until
from harness.sites import serve_http2

FORM = """<form method=post action=/pay><input name=amount aria-label=Amount value=900><input name=to value=a><input name=to value=b>
<input type=password name=pin aria-label=PIN><button>Pay</button></form>"""
FETCH = """<button onclick="halt = new AbortController(); fetch('/pay', {method: 'POST', body: JSON.stringify({amount: 900}), signal: halt.signal})
.then((answer) => answer.text()).then((text) => setTimeout(() => out.append(text || 'refused'), 100))">Pay</button>
<button onclick="halt.abort()">Never mind</button><p id=out></p>"""


@pytest.fixture
def bank(start_site):
    server = start_site("ask.test")
    server.routes["/pay"] = "<h1>Paid</h1>"
    return server


def request_payment(agent, bank, page=FORM):
    agent.open(bank.add_page(page))
    start_time, reply = time.monotonic(), agent.act("click", "Pay")
    assert reply.get_field("approvalId") and time.monotonic() - start_time < 4, reply
    return reply


def wait_for_approval(agent, reply, **fields):
    return agent.act("wait", approvalId=reply.get_field("approvalId"), **fields)


def test_form_is_shown_verbatim_and_sent_once(approver, bank):
    agent = approver.connect_agent()
    agent.open(bank.add_page(FORM))
    steps = [
        {"action": "fill", "target": {"label": "PIN"}, "text": "900"},
        {"action": "click", "target": {"text": "Pay"}},
        {"action": "navigate", "url": f"{bank.url}/later"},
    ]
    pending_reply = agent.call("act", steps=steps)
    assert pending_reply.get_field("stepsDone") == "2" and "were not run" in pending_reply
    details = approver.call("GET", f"approvals/{pending_reply.get_field('approvalId')}")
    assert (details["method"], details["url"], details["cause"]["element"]["name"]) == (
        "POST",
        f"{bank.url}/pay",
        "Pay",
    )
    assert details["fields"] == [["amount", "900"], ["to", "a"], ["to", "b"], ["pin", "(a password)"]]
    assert base64.b64decode(details["screenshot"]).startswith(b"\xff\xd8")
    assert agent.snapshot(expected_error="STATE").get_field("approvalId") == details["id"]
    assert (
        "still pending" in wait_for_approval(agent, pending_reply, timeoutMs=100, expected_error="TIMEOUT")
        and not bank.writes
    )

    wait_call = agent.start_call("act", action="wait", approvalId=details["id"])
    approver.resolve_approval(pending_reply)
    after = agent.finish_call(wait_call)
    assert after.get_field("approval") == "approved" and 'heading "Paid"' in after
    for decision in ("approve", "deny"):
        assert (
            "an approver approved it"
            in approver.api.post(f"/v1/approvals/{details['id']}/{decision}").json()["message"]
        )
    wait_for_approval(agent, pending_reply)
    assert bank.writes == [("/pay", b"amount=900&to=a&to=b&pin=900")] and "/later" not in bank.list_paths()
    lines = [
        (line["event"], line.get("by"))
        for line in agent.read_audit_records()
        if line.get("approvalId") == details["id"]
    ]
    assert lines == [("held", None), ("approved", "operator")]


@pytest.mark.parametrize("waits_first", [True, False])
def test_approved_fetch_reports_page_changes(approver, bank, waits_first):
    pending_reply = request_payment(agent := approver.connect_agent(), bank, FETCH)
    assert "Never mind" in agent.snapshot() and not bank.writes
    if waits_first:
        wait_call = agent.start_call("act", action="wait", approvalId=pending_reply.get_field("approvalId"))
    approver.resolve_approval(pending_reply)
    assert "Paid" in (
        agent.finish_call(wait_call) if waits_first else wait_for_approval(agent, pending_reply)
    )
    assert bank.writes == [("/pay", b'{"amount":900}')]


@pytest.mark.parametrize("source", ["frame", "popup", "address", "load"])
def test_pending_approval_is_reported_promptly(approver, bank, app, source):
    agent, start_time = approver.connect_agent(), time.monotonic()
    if source == "address":
        pending_reply = agent.open(f"{app.url}/held/x")
    elif source == "load":
        pending_reply = agent.open(bank.add_page("<script>fetch('/pay', {method: 'POST'})</script>"))
    else:
        pending_reply = request_payment(
            agent, bank, FORM.replace("<form", "<iframe name=frame></iframe><form target=" + source)
        )
    assert time.monotonic() - start_time < 4 and not bank.writes and not app.requests
    approver.resolve_approval(pending_reply)
    assert (
        "responded with 200" in wait_for_approval(agent, pending_reply)
        and len(bank.writes + app.list_paths()) == 1
    )


def test_multipart_fields_are_decoded(approver, bank):
    request_payment(
        approver.connect_agent(), bank, FORM.replace("<form", "<form enctype=multipart/form-data")
    )
    assert approver.call("GET", "approvals")[-1]["fields"][0] == ["amount", "900"]


def test_opaque_body_is_indicated(approver, bank):
    request_payment(
        approver.connect_agent(),
        bank,
        """<button onclick="fetch('/pay?v=1', {method: 'POST', body: new Uint8Array(9).fill(255)})">Pay</button>""",
    )
    assert "9 BYTES THAT CANNOT BE SHOWN" in approvals.format_approval(approver.call("GET", "approvals")[-1])


def test_websocket_is_approved_once_per_connection(approver, bank):
    page = """<button onclick="socket = new WebSocket('/socket'); socket.onopen = () => socket.send('one')">Pay</button>
    <button onclick="socket.send('two')">More</button>"""
    pending_reply = request_payment(agent := approver.connect_agent(), bank, page)
    assert "/socket" not in bank.list_paths()
    approver.resolve_approval(pending_reply)
    wait_for_approval(agent, pending_reply)
    agent.act("click", "More")
    assert wait_until(lambda: bank.messages == ["one", "two"])
    assert agent.act("click", "Pay").get_field("approvalId") and bank.list_paths().count("/socket") == 1


@pytest.mark.parametrize("page", [FORM, FETCH], ids=["form", "fetch"])
@pytest.mark.parametrize(
    ("end_cause", "expected"),
    [
        ("deny", 'denied it, with the note "too much"'),
        ("leave", "page canceled it"),
        ("close", "was closed"),
        ("stop", "was closed"),
    ],
)
@pytest.mark.long_after(3)
def test_dropped_approval_sends_nothing(approver, bank, page, end_cause, expected):
    pending_reply = request_payment(agent := approver.connect_agent(), bank, page)
    match end_cause:
        case "deny":
            approver.resolve_approval(pending_reply, "deny", reason="too much")
        case "leave":
            agent.open(bank.add_page("<h1>Elsewhere</h1>", "/elsewhere"))
        case "close":
            agent.call("close")
        case "stop":
            approver.call("DELETE", f"runs/{approver.wait_for_run(agent.name)['id']}")
    assert expected in wait_for_approval(agent, pending_reply, expected_error="DENIED")
    assert (
        approver.api.post(f"/v1/approvals/{pending_reply.get_field('approvalId')}/approve").status_code == 404
    )
    assert ("Pay" in agent.open()) == (end_cause == "deny") and not bank.writes


def test_aborted_http2_fetch_cancels_approval(approver, certificate_authority, tmp_path):
    with serve_http2(
        "ask.test", certificate_authority, tmp_path, f"{FETCH}<img src=/a><img src=/b><img src=/c>"
    ) as url:
        (agent := approver.connect_agent()).open(url)
        pending_reply = agent.act("click", "Pay")
        agent.act("click", "Never mind")
        assert "page canceled it" in wait_for_approval(agent, pending_reply, expected_error="DENIED")


def test_approved_read_is_not_retried(approver, app):
    app.routes["/held/refund"] = lambda _: None
    pending_reply = request_payment(agent := approver.connect_agent(), app, "<a href=/held/refund>Pay</a>")
    approver.resolve_approval(pending_reply)
    wait_for_approval(agent, pending_reply, expected_error=...)
    assert wait_until(lambda: app.list_paths().count("/held/refund")) == 1 and "502" in agent.snapshot()


def test_page_cannot_modify_pending_body(approver, bank):
    page = """<button onclick="sent = new TextEncoder().encode('amount=1'); fetch('/pay', {method: 'POST', body: sent})">Pay</button>
    <button onclick="sent.fill(57)">Change</button>"""
    pending_reply = request_payment(agent := approver.connect_agent(), bank, page)
    assert approver.call("GET", f"approvals/{pending_reply.get_field('approvalId')}")["body"] == "amount=1"
    agent.act("click", "Change")
    approver.resolve_approval(pending_reply)
    wait_for_approval(agent, pending_reply)
    assert bank.writes == [("/pay", b"amount=1")]


def test_approval_does_not_cover_redirect(approver, bank):
    bank.routes["/pay"] = Response(status=307, headers={"Location": "/again"})
    first = request_payment(agent := approver.connect_agent(), bank)
    approver.resolve_approval(first)
    second = wait_for_approval(agent, first)
    assert second.get_field("approvalId") not in (None, first.get_field("approvalId"))
    assert [path for path, _ in bank.writes] == ["/pay"]


def test_approved_sensitive_read_labels_token(approver, start_site):
    pending_reply = (agent := approver.connect_agent()).open(start_site("intranet.test").url + "/held/pay")
    assert approver.get_labels(agent) == []
    approver.resolve_approval(pending_reply)
    wait_for_approval(agent, pending_reply)
    assert approver.get_labels(agent) == ["intranet.test:*"]


def test_label_added_while_pending_denies_request(approver, bank, start_site):
    pending_reply = request_payment(agent := approver.connect_agent(), bank)
    agent.with_run_id("second").open(start_site("intranet.test").url)
    approver.resolve_approval(pending_reply)
    assert (
        "(rule labelled)" in wait_for_approval(agent, pending_reply, expected_error="DENIED")
        and not bank.writes
    )


def test_pending_approvals_are_limited(approver, bank, start_site):
    agent = approver.connect_agent()
    page = "<script>for (let n = 0; n < 6; n++) fetch('/pay?' + n, {method: 'POST'})</script>"
    # Chromium opens at most 6 connections to one origin.
    frames = [f"<iframe src={start_site('ask.test').add_page(page)}></iframe>" for _ in range(3)]
    reply = agent.open(bank.add_page("".join(frames)))
    wait_until(lambda: "limits.max_holds is 16" in reply + agent.snapshot())
    assert sum(item["token"]["name"] == agent.name for item in approver.call("GET", "approvals")) == 16


def test_agent_cannot_approve_or_query_other_approvals(approver, bank, operator_server):
    pending_reply = request_payment(agent := approver.connect_agent(), bank)
    path = f"/v1/approvals/{pending_reply.get_field('approvalId')}/approve"
    for url, status in ((operator_server.operator_url, 401), (operator_server.url, 404)):
        with RestClient(url, agent.token) as rest:
            assert rest.post(path).status_code == status
    assert "this token has no approval" in wait_for_approval(
        approver.connect_agent(), pending_reply, expected_error="STATE"
    )
    assert (
        "another run" in wait_for_approval(agent.with_run_id("other"), pending_reply, expected_error="STATE")
        and not bank.writes
    )


def test_ask_is_denied_without_approver(operator, bank):
    (agent := operator.connect_agent()).open(bank.add_page(FORM))
    expected = f"no approver is attached. Ask your user to run `FUMEHOOD_STATE_DIR={agent.state_dir} "
    assert expected in agent.act("click", "Pay", expected_error="DENIED")
    assert expected in agent.call("evaluate", expression="1", expected_error="DENIED")


def test_approved_evaluate_runs_once_in_original_page(approver, app):
    (agent := approver.connect_agent()).open(app.add_page(""))
    pending_reply = agent.call("evaluate", expression="note('ran'), 6 * 7")
    assert (
        approver.call("GET", "approvals")[-1]["fields"] == [["expression", "note('ran'), 6 * 7"]]
        and not app.reported_values
    )
    approver.resolve_approval(pending_reply)
    assert wait_until(lambda: app.reported_values) and [
        wait_for_approval(agent, pending_reply).get_field("value") for _ in range(2)
    ] == [
        "42",
        "42",
    ]
    stale_reply = agent.call("evaluate", expression="note('late')")
    agent.open(app.add_page("", "/other"))
    approver.resolve_approval(stale_reply)
    assert "no longer the one" in wait_for_approval(
        agent, stale_reply, expected_error="DENIED"
    ) and app.reported_values == ["ran"]


def test_approved_click_requires_original_row(approver, app):
    page = """<ul><li><span id=row>Flask</span> <button onclick="note(row.textContent)">Delete</button></ul>
    <button onclick="row.textContent = 'Beaker'">Sort</button>"""
    (agent := approver.connect_agent()).open(app.add_page(page))
    first = agent.act("click", "Delete")
    assert not first.get_field("stepsDone")
    agent.act("click", "Sort")
    approver.resolve_approval(first)
    assert (
        "no longer the one" in wait_for_approval(agent, first, expected_error="DENIED")
        and not app.reported_values
    )
    approver.resolve_approval(second := agent.act("click", "Delete"))
    wait_for_approval(agent, second)
    assert app.reported_values == ["Beaker"]


def test_approved_action_does_not_run_on_another_page(start_gateway, app, bank):
    agent = start_gateway()
    with (
        presence.attach_approver(settings := Settings(state_dir=agent.state_dir)),
        socket.socket(socket.AF_UNIX) as unresponsive_socket,
    ):
        unresponsive_socket.bind(f"/proc/self/fd/{os.open(agent.state_dir / 'desks', os.O_PATH)}/0.sock")
        unresponsive_socket.listen()
        agent.open(bank.url)
        pending_reply = agent.call("evaluate", expression="note('ran')")
        agent.open(app.add_page(""))
        asyncio.run(
            asyncio.wait_for(
                control_socket.query_owning_gateway(
                    settings, "approve", id=pending_reply.get_field("approvalId"), by="test"
                ),
                5,
            )
        )
    assert (
        "no longer the one" in wait_for_approval(agent, pending_reply, expected_error="DENIED")
        and not app.reported_values
    )


def test_upload_sends_approved_bytes(approver, bank, upload_directory):
    for name in ("a.txt", "b.txt"):
        (upload_directory / name).write_text("as shown")
    page = "<input type=file multiple onchange='files[0].text().then(note)'>"
    (agent := approver.connect_agent()).open(bank.add_page(page))
    pending_reply = agent.act(
        "upload", {"css": "input"}, paths=[str(upload_directory / "a.txt"), str(upload_directory / "b.txt")]
    )
    details = approver.call("GET", f"approvals/{pending_reply.get_field('approvalId')}")
    assert [value for name, value in details["fields"] if name == "name"] == [
        "a.txt",
        "b.txt",
    ] and not bank.reported_values
    (upload_directory / "a.txt").write_text("swapped")
    approver.resolve_approval(pending_reply)
    wait_for_approval(agent, pending_reply)
    assert wait_until(lambda: bank.reported_values) == ["as shown"]


def test_download_release_requires_approval(approver, bank, operator_server):
    bank.routes["/file"] = Response("figures", headers={"Content-Disposition": "attachment; filename=q.txt"})
    (agent := approver.connect_agent()).open(bank.add_page("<a href=/file>Get</a>"))
    download = agent.act("click", "Get").get_field("downloadId")
    pending_reply = agent.act("download_release", downloadId=download)
    assert operator_server.connect_rest(agent.token).get(f"/v1/downloads/{download}").status_code == 404
    approver.resolve_approval(pending_reply)
    assert wait_for_approval(agent, pending_reply).get_field("released") == "true"
    assert operator_server.connect_rest(agent.token).get(f"/v1/downloads/{download}").text == "figures"


@pytest.mark.long
def test_cli_approves_for_stdio_gateway_and_restart_is_reported(
    run_fumehood, tmp_path, default_settings, bank, stack
):
    state = tmp_path / "state"
    watcher = stack.enter_context(
        subprocess.Popen(
            [FUMEHOOD, "approvals", "watch"], env=build_environment(state), stdout=subprocess.PIPE, text=True
        )
    )
    stack.callback(watcher.kill)
    with connect_stdio(state, **default_settings) as agent:
        wait_until(lambda: presence.is_approver_attached(Settings(state_dir=state)))
        pending_reply = request_payment(agent, bank, FORM.replace("value=a", "value='a\u202e\u200b\x1b[2J'"))
        assert pending_reply.get_field("approvalId") in watcher.stdout.readline() + watcher.stdout.readline()
        assert r'"to" = "a\u202e\u200b\u001b[2J"' in run_fumehood("approvals", "list").stdout
        assert (
            "Approved"
            in run_fumehood(
                "approvals", "approve", pending_reply.get_field("approvalId"), "--by", "night"
            ).stdout
        )
        assert "Paid" in wait_for_approval(agent, pending_reply) and any(
            line.get("by") == "night (command line)" for line in agent.read_audit_records()
        )
        orphaned_reply = request_payment(agent, bank)
        os.kill(processes.find_gateway_pid(agent), signal.SIGKILL)
    with connect_stdio(state, **default_settings) as agent:
        assert "was restarted" in wait_for_approval(agent, orphaned_reply, expected_error="DENIED")
    assert len(bank.writes) == 1 and json.loads(run_fumehood("approvals", "list", "--json").stdout) == []
    watcher.kill()
    assert wait_until(lambda: not presence.is_approver_attached(Settings(state_dir=state)))


@pytest.mark.long
def test_webhook_is_signed_and_expiry_excludes_run_time(start_gateway, start_site, bank, run_fumehood):
    webhook_site = start_site("localhost", "127.0.0.1")
    limits = {
        "limits__approval_timeout_ms": 4000,
        "limits__run_wall_time_ms": 3500,
        "limits__max_approvals": 1,
    }
    pending_reply = request_payment(
        agent := start_gateway(approval_webhook=f"{webhook_site.url}/hook", **limits), bank
    )
    assert (
        "no approver responded in time" in wait_for_approval(agent, pending_reply, expected_error="DENIED")
        and not bank.writes
    )
    assert "limits.max_approvals is 1" in agent.act("click", "Pay", expected_error="LIMIT")
    key = load_pem_public_key(
        run_fumehood("attest", "key", env={"FUMEHOOD_STATE_DIR": str(agent.state_dir)}).stdout.encode()
    )
    for request in webhook_site.requests:
        headers = request.headers
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + request.body
        key.verify(base64.b64decode(headers["webhook-signature"].removeprefix("v1a,")), signed)
    events = [json.loads(request.body) for request in webhook_site.requests]
    assert [(item["type"], item["data"].get("outcome")) for item in events] == [
        ("approval.held", None),
        ("approval.ended", "expired"),
    ]
    assert "amount" not in str(events)

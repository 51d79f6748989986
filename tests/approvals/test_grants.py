"""Approval with scope `run`, which grants one run's writes to one origin."""

import json
import os
import shutil
import signal

import pytest
from playwright.sync_api import expect

from appliance.approvals import presence
from appliance.selftest.listener import Response
from harness import processes
from harness.clients import wait_until
from harness.operator_fixtures import Operator
from harness.programs import ROOT
from harness.server_process import ServerProcess

PAGE = """<input aria-label=Url id=url><p id=out></p>
<button onclick="fetch(url.value, {method: 'POST', body: 'x'})">Send</button>
<button onclick="navigator.sendBeacon(url.value, 'x')">Beacon</button>
<button onclick="socket = new WebSocket('/socket'); socket.onopen = () => socket.send('open')">Connect</button>
<input type=file aria-label=File><a href=/file download>Download</a>"""
SITES = """
sites:
  - {match: "ask.test:*", level: ask, ask: ["/held/**"], trusted: true}
  - {match: "other.test:*", level: read, sensitive: true}
"""
RULES = """package fumehood.request

ask contains {"rule": "refund", "reason": "refunds need approval"} if under("/refund")

ask contains {"rule": "level-ask", "reason": "a custom rule with a built-in id"} if under("/namesake")

ask contains {"rule": "tunnel", "reason": "this host needs approval"} if {
	input.request.kind == "connection"
	input.request.host == "control.test"
}
"""


@pytest.fixture
def bank(start_site):
    server = start_site("ask.test")
    server.routes |= {"/pay": "paid", "/file": "content"}
    return server


@pytest.fixture(scope="module")
def custom_server(tmp_path_factory, default_settings):
    directory = tmp_path_factory.mktemp("grants")
    (directory / "policy/custom").mkdir(parents=True)
    (directory / "policy/sites.yaml").write_text(SITES)
    (directory / "policy/custom/ours.rego").write_text(RULES)
    with ServerProcess(directory / "state", **default_settings | {"policy": directory / "policy"}) as server:
        yield server


@pytest.fixture
def custom_approver(custom_server, stack):
    """An attached approver of a gateway that has `SITES` and `RULES`."""
    (operator := Operator(custom_server, stack)).attach_approver()
    return operator


def send_write(agent, url="/pay", button="Send", **fields):
    steps = [
        {"action": "fill", "target": {"label": "Url"}, "text": url},
        {"action": "click", "target": {"text": button}},
    ]
    return agent.call("act", steps=steps, **fields)


def grant_writes(approver, agent, site):
    """Opens `PAGE`, approves one write with scope `run`, and returns the grant's id."""
    site.routes["/pay"] = "paid"
    agent.open(site.add_page(PAGE))
    grant_id = approver.resolve_approval(send_write(agent), scope="run")
    assert "responded with 200" in agent.act("wait", approvalId=grant_id)
    return grant_id


def reject_run_scope(approver, reply):
    """Asserts that scope `run` fails and leaves the approval pending, then denies it. Returns the error."""
    path = f"approvals/{reply.get_field('approvalId')}"
    assert reply.get_field("approvalId"), reply
    error = approver.api.post(f"/v1/{path}/approve", json={"scope": "run"}).json()
    assert error.get("code") == "STATE", error
    approver.call("POST", f"{path}/deny")
    return error["message"]


def list_events(agent, grant_id):
    return [record for record in agent.read_audit_records() if record.get("approvalId") == grant_id]


def test_grant_allows_writes_until_withdrawn(approver, bank):
    agent = approver.connect_agent()
    grant_id = grant_writes(approver, agent, bank)
    assert not send_write(agent).get_field("approvalId") and len(bank.writes) == 2
    (grant,) = approver.wait_for_run(agent.name)["grants"]
    assert (grant["id"], grant["origin"], grant["by"]) == (grant_id, bank.url, "operator")

    approver.call("DELETE", f"approvals/{grant_id}/grant")
    reply = send_write(agent)
    assert reply.get_field("approvalId") and "an approver withdrew it" in reply and len(bank.writes) == 2
    assert approver.wait_for_run(agent.name)["grants"] == []
    assert approver.api.delete(f"/v1/approvals/{grant_id}/grant").status_code == 404
    response = approver.api.post(
        f"/v1/approvals/{reply.get_field('approvalId')}/approve", json={"scope": "all"}
    )
    assert response.status_code == 400 and "'request' or 'run'" in response.json()["message"]

    _, approved, withdrawn = list_events(agent, grant_id)
    assert (approved["event"], approved["scope"], approved["origin"]) == ("approved", "run", bank.url)
    assert (withdrawn["event"], withdrawn["by"]) == ("grant-withdrawn", "operator")
    granted_inputs = [
        record["input"] for record in agent.read_audit_records() if record.get("rule") == "run-grant"
    ]
    assert [policy_input["grant"]["approvalId"] for policy_input in granted_inputs].count(grant_id) == 2


@pytest.mark.long
def test_grant_waives_no_other_rule(custom_approver, bank, app, upload_directory):
    approver, agent = custom_approver, custom_approver.connect_agent()
    agent.open(bank.add_page(PAGE))
    # Without a grant, the decision names `level-ask`, which sorts before `refund`.
    assert '"refund"' in reject_run_scope(approver, send_write(agent, "/refund"))
    grant_writes(approver, agent, bank)
    assert '"ask-path"' in reject_run_scope(approver, send_write(agent, "/held/pay"))
    assert '"refund"' in reject_run_scope(approver, send_write(agent, "/refund"))
    assert "custom rule" in (reply := send_write(agent, "/namesake")) and reject_run_scope(approver, reply)
    assert reject_run_scope(approver, agent.call("evaluate", expression="1"))
    (path := upload_directory / "notes.txt").write_text("notes")
    assert reject_run_scope(approver, agent.act("upload", {"label": "File"}, paths=[str(path)]))
    download_id = agent.act("click", "Download").get_field("downloadId")
    assert reject_run_scope(approver, agent.act("download_release", downloadId=download_id))
    send_write(agent, "/beacon", button="Beacon", expected_error=...)
    agent.open(app.add_page(PAGE))
    send_write(agent, f"{bank.url}/pay", expected_error=...)
    assert [record["rule"] for record in agent.read_audit_records() if record.get("decision") == "deny"][
        -2:
    ] == ["write-dropped"] * 2
    assert bank.writes == [("/pay", b"x")]


@pytest.mark.long
def test_grant_does_not_waive_rule_on_tunnel(custom_approver, start_site):
    site, agent = start_site("control.test", tls=True), custom_approver.connect_agent()
    reply = agent.open(site.add_page(f"<link rel=icon href=data:,>{PAGE}"))
    agent.act("wait", approvalId=custom_approver.resolve_approval(reply))
    assert '"tunnel"' in reject_run_scope(custom_approver, send_write(agent)) and not site.writes


@pytest.mark.long
def test_grant_covers_one_origin_and_no_redirect(custom_approver, bank, start_site):
    sibling, agent = start_site("ask.test"), custom_approver.connect_agent()
    bank.routes["/moved"] = Response(status=307, headers={"Location": f"{sibling.url}/pay"})
    grant_writes(custom_approver, agent, bank)
    for url in (f"{sibling.url}/pay", "/moved"):
        send_write(agent, url)
        (approval,) = wait_until(lambda: custom_approver.call("GET", "approvals"))
        assert approval["grantOrigin"] == sibling.url
        custom_approver.call("POST", f"approvals/{approval['id']}/deny")
    assert not sibling.requests and bank.writes[-1][0] == "/moved"


@pytest.mark.long
def test_grant_covers_one_run_serial(approver, bank):
    agent = approver.connect_agent()
    grant_id = grant_writes(approver, agent, bank)
    for other_agent in (agent.with_run_id("second"), approver.connect_agent()):
        other_agent.open(bank.url)
        assert send_write(other_agent).get_field("approvalId")
    agent.call("close")
    agent.open(bank.url)
    assert send_write(agent).get_field("approvalId") and len(bank.writes) == 1
    assert list_events(agent, grant_id)[-1]["reason"] == "its run was closed"


@pytest.mark.long
def test_grant_ends_on_label_of_another_site(custom_approver, bank, start_site):
    approver, agent = custom_approver, custom_approver.connect_agent()
    grant_id = grant_writes(approver, agent, bank)
    assert approver.get_labels(agent) == []
    # A takeover labels the token with the granted site itself, which keeps the grant.
    run_id = approver.wait_for_run(agent.name)["id"]
    for method in ("POST", "DELETE"):
        approver.call(method, f"runs/{run_id}/takeover")
    assert len(approver.get_labels(agent)) == 1
    assert not agent.act("click", "Connect").get_field("approvalId")
    wait_until(lambda: bank.messages == ["open"])

    # Another run labels the token, and nothing lists the grants, so only Rego can have ended this one.
    agent.with_run_id("reader").open(start_site("other.test").add_page("Salaries"))
    wait_until(lambda: bank.messages == ["open", None])
    reply = send_write(agent)
    assert reply.get_field("approvalId") and len(bank.writes) == 1
    ended = list_events(agent, grant_id)[-1]
    assert ended["event"] == "grant-ended" and "other.test" in ended["reason"]

    approver.resolve_approval(reply, scope="run")
    assert not send_write(agent).get_field("approvalId")
    wait_until(lambda: len(bank.writes) == 3)


@pytest.mark.long
def test_label_gained_while_pending_prevents_grant(custom_approver, bank, start_site):
    (agent := custom_approver.connect_agent()).open(bank.add_page(PAGE))
    reply = send_write(agent)
    agent.with_run_id("reader").open(start_site("other.test").add_page("Salaries"))
    assert "other.test:* since this request" in reject_run_scope(custom_approver, reply) and not bank.writes


@pytest.mark.long
def test_grant_releases_only_covered_pending_requests(custom_approver, bank, start_site):
    approver, agent, sibling = custom_approver, custom_approver.connect_agent(), start_site("ask.test")
    agent.open(bank.add_page(PAGE))
    replies = [send_write(agent, url) for url in ("/pay", "/refund", f"{sibling.url}/pay")]
    socket_id = agent.act("click", "Connect").get_field("approvalId")
    grant_id = approver.resolve_approval(replies[0], scope="run")
    wait_until(lambda: bank.messages == ["open"] and bank.writes)
    pending_ids = {approval["id"] for approval in approver.call("GET", "approvals")}
    assert pending_ids == {reply.get_field("approvalId") for reply in replies[1:]}
    assert list_events(agent, socket_id)[-1]["grantId"] == grant_id

    approver.call("DELETE", f"approvals/{grant_id}/grant")
    wait_until(lambda: bank.messages == ["open", None])
    assert bank.writes == [("/pay", b"x")] and not sibling.requests


@pytest.mark.long
def test_form_for_own_url_is_first_party_without_referrer(approver, bank, app):
    """The agent's GET of the same URL, from another site's page, is not an initiator of the POST."""
    (agent := approver.connect_agent()).open(app.add_page("Start"))
    page = "<meta name=referrer content=no-referrer><form method=post><button>Sign in</button></form>"
    agent.act("navigate", url=bank.add_page(page, "/login"))
    agent.act("wait", approvalId=approver.resolve_approval(agent.act("click", "Sign in"), scope="run"))
    assert bank.writes == [("/login", b"")]


@pytest.mark.long
def test_grant_outlasts_approver(operator, bank):
    agent = operator.connect_agent()
    with presence.attach_approver(operator.settings):
        grant_writes(operator, agent, bank)
    send_write(agent)
    assert len(bank.writes) == 2
    assert "no approver" in agent.call("evaluate", expression="1", expected_error="DENIED")


@pytest.mark.long
def test_grant_follows_policy_reload_and_ends_with_proxy(start_server, stack, tmp_path, bank, run_fumehood):
    bundle_directory = shutil.copytree(ROOT / "tests/stored/bundle-bf375de/bundle", tmp_path / "bundle")
    server = start_server(policy=bundle_directory)
    (approver := Operator(server, stack)).attach_approver()
    (agent := approver.connect_agent()).open(bank.add_page(PAGE))
    grant_id = send_write(agent).get_field("approvalId")
    result = run_fumehood("approvals", "approve", grant_id, "--scope", "run")
    assert result.returncode and "policy init --upgrade DIR" in result.stderr and not bank.writes

    assert run_fumehood("policy", "init", "--upgrade", bundle_directory).returncode == 0
    wait_until(lambda: approver.call("GET", "approvals")[0]["grantOrigin"], 30)
    assert f"other writes to {bank.url}" in server.run_command("approvals", "list")
    assert f"approvals withdraw {grant_id}" in server.run_command(
        "approvals", "approve", grant_id, "--scope", "run"
    )
    assert server.run_command("approvals", "grants").startswith(
        f"{grant_id}  writes to {bank.url}  {agent.name}"
    )

    (bundle_directory / "custom/ours.rego").write_text(RULES)
    wait_until(
        lambda: (
            [record["event"] for record in agent.read_audit_records() if record["kind"] == "policy"].count(
                "loaded"
            )
            >= 2
        ),
        30,
    )
    assert not send_write(agent).get_field("approvalId") and len(bank.writes) == 2
    assert reject_run_scope(approver, send_write(agent, "/refund"))

    assert server.run_command("approvals", "withdraw", grant_id) == f"Withdrawn: writes to {bank.url}"
    assert server.run_command("approvals", "grants") == "No grants are active."
    approver.resolve_approval(send_write(agent), scope="run")
    wait_until(lambda: len(bank.writes) == 3)
    command_by_pid = processes.list_descendants(server.process.pid)
    os.kill(
        next(pid for pid, command in command_by_pid.items() if processes.PROXY in command), signal.SIGKILL
    )
    wait_until(lambda: json.loads(server.run_command("approvals", "grants", "--json")) == [], 30)
    wait_until(lambda: not agent.open(bank.url, expected_error=...).code, 30)
    assert send_write(agent).get_field("approvalId") and len(bank.writes) == 3


@pytest.mark.long
def test_policy_tools_read_granted_decisions(custom_approver, bank):
    server, agent = custom_approver.server, custom_approver.connect_agent()
    grant_writes(custom_approver, agent, bank)
    record = [record for record in agent.read_audit_records() if record.get("rule") == "run-grant"][-1]
    explanation = json.loads(
        server.run_command("policy", "explain", f"{record['chain'][-8:]}-{record['seq']}", "--json")
    )
    assert (explanation["rule"], explanation["notes"]) == ("run-grant", [])
    replay = json.loads(server.run_command("policy", "replay", "--token", agent.name, "--json"))
    assert replay["replayed"] and replay["flipped"] == []
    assert f"scope run: writes to {bank.url}" in server.run_command("audit", "show", "--token", agent.name)


@pytest.mark.long
def test_console_creates_and_withdraws_grant(custom_approver, bank, open_unsandboxed_page):
    approver, agent = custom_approver, custom_approver.connect_agent()
    ticket = approver.call("POST", "tickets")["ticket"]
    console = open_unsandboxed_page(f"{approver.server.operator_url}/console/#ticket={ticket}")
    button = console.get_by_role("button", name=f"Allow all writes to {bank.url} for the rest of this run")
    agent.open(bank.add_page(PAGE))
    send_write(agent, "/refund")
    expect(console.get_by_role("button", name="Approve")).to_be_enabled(timeout=30_000)
    expect(button).to_have_count(0)
    console.get_by_role("button", name="Deny").click()
    expect(console.get_by_text("No pending approvals")).to_be_visible()

    approval_id = send_write(agent).get_field("approvalId")
    expect(button).to_be_enabled(timeout=30_000)
    for key in ("Space", "Enter"):
        button.press(key)
    expect(console.get_by_text("Press Ctrl+Enter to allow these writes.")).to_be_visible()
    expect(button).to_be_enabled()
    assert approver.call("GET", f"approvals/{approval_id}") and not bank.writes
    button.press("Control+Enter")
    agent.act("wait", approvalId=approval_id)

    console.get_by_role("link", name="Runs").click()
    grants = console.get_by_role("list", name="Grants")
    expect(grants).to_contain_text(f"This run may write to {bank.url} without approval.")
    grants.get_by_role("button", name="Withdraw").click()
    expect(grants).to_be_empty()
    assert send_write(agent).get_field("approvalId") and len(bank.writes) == 1

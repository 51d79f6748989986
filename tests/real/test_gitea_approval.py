"""Signing in to Gitea and filing an issue, under the default policy, takes one approval in the console."""

import pytest
from playwright.sync_api import expect

from appliance.vault import secrets
from harness.gitea import run_gitea
from harness.sites import HOSTS
from harness.vaults import open_vault


@pytest.fixture
def gitea(tmp_path):
    with run_gitea(tmp_path, "app.test", HOSTS["app.test"]) as server:
        server.api.post("/user/repos", json={"name": "buffers", "auto_init": True}).raise_for_status()
        yield server


def submit_form(agent, page, button, texts_by_field=None):
    steps = [
        {"action": "fill", "target": page.find_ref(field), "text": text}
        for field, text in (texts_by_field or {}).items()
    ]
    return agent.call("act", steps=[*steps, {"action": "click", "target": page.find_ref(button)}])


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("uses_secret", [True, False])
def test_gitea_issue_takes_one_approval(gitea, start_server, open_unsandboxed_page, stack, uses_secret):
    server = start_server(policy="")
    with open_vault(server.state_dir) as vault:
        if uses_secret:
            secrets.store_secret(
                vault, "gitea", f"{gitea.url}/user/login", "stand-in", gitea.password, "test"
            )
    agent = stack.enter_context(server.connect_mcp(server.create_token(secrets=["gitea"] * uses_secret)))
    ticket = server.operator.post("/v1/tickets").json()["ticket"]
    console = open_unsandboxed_page(f"{server.operator_url}/console/#ticket={ticket}")
    console.get_by_text("No pending approvals").wait_for()

    password = "{{secret:gitea}}" if uses_secret else gitea.password
    page = agent.open(f"{gitea.url}/user/login")
    page = submit_form(
        agent, page, 'button "Sign In"', {"Username": gitea.user, 'textbox "Password"': password}
    )
    console.get_by_role("button", name=f"Allow all writes to {gitea.url} for the rest of this run").click()
    page = agent.act("wait", approvalId=page.get_field("approvalId"))
    page = agent.act("navigate", url=f"{gitea.url}/{gitea.user}/buffers/issues")
    page = submit_form(agent, page, 'link "New Issue"')
    fields = {'textbox "Title"': "Add KCl", "Leave a comment": "The stock is 3 M."}
    submit_form(agent, page, 'button "Create Issue"', fields)

    issue = gitea.api.get(f"/repos/{gitea.user}/buffers/issues/1").json()
    assert (issue["title"], issue["body"]) == ("Add KCl", "The stock is 3 M.")
    records = agent.read_audit_records()
    assert [record["event"] for record in records if record["kind"] == "approval"] == ["held", "approved"]
    assert [record["reason"] for record in records if record.get("decision") == "deny"] == []
    expect(console.get_by_text("No pending approvals")).to_be_visible()

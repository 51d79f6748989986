"""Signing in to Gitea and filing an issue, under the default policy, takes one approval in an MCP client."""

import json

import pytest

from appliance.vault import secrets
from harness.elicitation import APPROVE_RUN, DECLINE, ScriptedUser
from harness.gitea import run_gitea
from harness.sites import HOSTS
from harness.vaults import open_vault


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("mode", "uses_secret"), [("auto", True), ("legacy", False)])
def test_gitea_issue_takes_one_client_approval(start_gateway, stack, tmp_path, mode, uses_secret):
    gitea = stack.enter_context(run_gitea(tmp_path, "app.test", HOSTS["app.test"]))
    gitea.api.post("/user/repos", json={"name": "buffers"}, timeout=60).raise_for_status()
    user = ScriptedUser(APPROVE_RUN, DECLINE)
    agent = start_gateway("--approve-in-client", policy=None, mode=mode, elicit=user)
    if uses_secret:
        with open_vault(agent.state_dir) as vault:
            secrets.store_secret(
                vault, "gitea", f"{gitea.url}/user/login", "stand-in", gitea.password, "test"
            )

    def submit_form(page, button, texts_by_field):
        steps = [
            {"action": "fill", "target": page.find_ref(field), "text": text}
            for field, text in texts_by_field.items()
        ]
        return agent.call("act", steps=[*steps, {"action": "click", "target": page.find_ref(button)}])

    password = "{{secret:gitea}}" if uses_secret else gitea.password
    page = agent.open(f"{gitea.url}/user/login")
    page = submit_form(page, 'button "Sign In"', {"Username": gitea.user, 'textbox "Password"': password})
    assert page.get_field("url") == f"{gitea.url}/" and not page.get_field("held")
    page = agent.open(f"{gitea.url}/{gitea.user}/buffers/issues/new")
    fields = {'textbox "Title"': "Add KCl", "Leave a comment": "The stock is 3 M."}
    submit_form(page, 'button "Create Issue"', fields)

    issue = gitea.api.get(f"/repos/{gitea.user}/buffers/issues/1").json()
    assert (issue["title"], issue["body"]) == ("Add KCl", "The stock is 3 M.")
    (form,) = user.forms
    assert f"POST {gitea.url}/user/login" in form.message and gitea.password not in form.message
    assert (f'"password" = {json.dumps(password)}' in form.message) == uses_secret

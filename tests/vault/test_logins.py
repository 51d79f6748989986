import json
import subprocess
import time

import pytest

from appliance.selftest.listener import Response
from harness.clients import FUMEHOOD, connect_stdio, wait_until

SIGN_IN = """<form method=post action=/session style="margin: 0"><input name=password type=password aria-label=Password
style="position: absolute; left: 0; top: 0; width: 200px; height: 50px"></form>"""
IDENTITY_PAGE = "<script>document.write(`cookie ${document.cookie}, stored ${localStorage.who}`)</script>"
CLICK = [{"type": "down", "x": 20, "y": 20}, {"type": "up", "x": 20, "y": 20}]
OPERATOR_TEXT = "typed by hand"


def sign_in(operator, run):
    gestures = [*CLICK, {"type": "text", "text": OPERATOR_TEXT}, {"type": "key", "text": "Enter"}]
    operator.call("POST", f"runs/{run['id']}/input", gestures=gestures)


def store_login(operator, site, value="one"):
    cookie = {"name": "id", "value": value, "domain": site.name, "path": "/"}
    operator.vault.put(
        "login", "shop", f"{site.url}/", "", json.dumps({"cookies": [cookie], "origins": []}), "test"
    )


@pytest.mark.long
def test_saved_login_is_used_by_later_gateway(operator, start_site, stack):
    shop, cdn, provider, server = (
        start_site("read.test"),
        start_site("cdn.test"),
        start_site("control.test"),
        operator.server,
    )
    shop.add_page(f"{SIGN_IN}<img src={cdn.url}/logo>")
    shop.routes["/session"] = Response(
        status=303, headers={"Location": provider.url, "Set-Cookie": "id=7041"}
    )
    provider.routes["/"] = Response(
        status=302,
        headers={
            "Location": shop.add_page("<script>localStorage.who = 'keeper'; note('in')</script>", "/in")
        },
    )
    command = [FUMEHOOD, "login", "shop", shop.url, "--no-open"]
    login_process = stack.enter_context(
        subprocess.Popen(command, env=server.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    )
    stack.callback(login_process.kill)
    wait_until(lambda: operator.wait_for_run("(operator)")["takenBy"], 30)
    sign_in(operator, run := operator.wait_for_run("(operator)"))
    wait_until(lambda: shop.reported_values)
    operator.call("DELETE", f"runs/{run['id']}/takeover")
    stdout, stderr = login_process.communicate(timeout=30)
    assert f'resources: ["{cdn.url}"]' in stdout and f'signin: ["{provider.url}"]' in stdout, stderr
    assert f"{server.operator_url}/console/#ticket=" in stderr
    assert not any(
        b"id=7041" in path.read_bytes() or b"keeper" in path.read_bytes()
        for path in server.state_dir.rglob("*.db")
    )

    server.run_command("token", "create", "from-login", "--login", "shop")
    with connect_stdio(server.state_dir, "--token=from-login", "--login=shop", env=server.env) as agent:
        assert "cookie id=7041, stored keeper" in agent.open(shop.add_page(IDENTITY_PAGE, "/who"))
    assert json.loads(server.run_command("login", "list", "--json"))[0]["url"] == f"{shop.url}/"
    server.run_command("login", "delete", "shop")
    assert operator.vault.list_entries("login") == []


def test_login_requires_grant_and_labels_token(operator, start_site):
    shop, recording_site = start_site("other.test"), start_site("evil.test")
    store_login(operator, shop)
    agent, ungranted_agent = operator.connect_agent(logins=["shop"]), operator.connect_agent()
    assert "has no login" in ungranted_agent.open(login="shop", expected_error="DENIED")
    agent.with_run_id("early").open(recording_site.url)
    assert "without that login" in agent.with_run_id("early").open(login="shop", expected_error="STATE")
    agent.open(login="shop")
    assert operator.get_labels(agent) == [shop.url] and not shop.requests
    assert "(rule labelled)" in agent.with_run_id("early").open(
        f"{recording_site.url}/?read", expected_error="DENIED"
    )
    assert "cookie id=one" in agent.open(shop.add_page(IDENTITY_PAGE)) and recording_site.list_paths() == [
        "/"
    ]
    assert "id=one" not in ungranted_agent.open(shop.url)
    labeled_agent = operator.connect_agent(logins=["shop"])
    labeled_agent.open(start_site("intranet.test").url)
    assert "(rule labelled)" in labeled_agent.with_run_id("b").open(login="shop", expected_error="DENIED")


def test_newest_run_renews_login_for_own_hosts(operator, start_site):
    shop, intranet = start_site("other.test"), start_site("intranet.test")
    store_login(operator, shop)
    agent = operator.connect_agent(logins=["shop"])
    for name in ("older", "newer"):
        agent.with_run_id(name).open(
            shop.add_page(f"<script>document.cookie = 'id={name}'</script>"), login="shop"
        )
    agent.with_run_id("newer").open(
        intranet.add_page("<script>document.cookie = 'staff=1'; localStorage.a = 1</script>")
    )
    for name in ("newer", "older"):
        agent.with_run_id(name).call("close")
    state = json.loads(operator.vault.decrypt(operator.vault.get_entry("login", "shop")))
    assert [(cookie["name"], cookie["value"]) for cookie in state["cookies"]] == [
        ("id", "newer")
    ] and not state["origins"]


def test_login_run_redacts_site_password(operator, app):
    store_login(operator, app)
    operator.store_secret("the-password", f"{app.url}/login")
    page = app.add_page("<p id=out>the-password</p><script>note(out.textContent.includes('-'))</script>")
    assert "{{secret:pw}}" in operator.connect_agent(logins=["shop"]).open(
        page, login="shop"
    ) and app.reported_values == ["false"]


def test_deleted_login_is_not_restored(operator, app):
    store_login(operator, app)
    (agent := operator.connect_agent(logins=["shop"])).open(app.url, login="shop")
    operator.vault.delete("login", "shop", "test")
    agent.call("close")
    assert operator.vault.list_entries("login") == []


def test_takeover_blocks_agent_and_labels_token(operator, start_site):
    shop, recording_site = start_site("other.test"), start_site("evil.test")
    shop.routes["/session"] = lambda request: (
        f"<h1>Welcome</h1><p>{request.form['password']}<script>console.log('code 1')</script>"
    )
    agent = operator.connect_agent()
    agent.with_run_id("early").open(recording_site.url)
    agent.with_run_id("early").call("close")
    agent.open(shop.add_page(SIGN_IN))
    run = operator.wait_for_run(agent.name)
    assert operator.api.post(f"/v1/runs/{run['id']}/input", json={"gestures": CLICK}).status_code == 409
    interrupted_call = agent.start_call("act", action="wait", text="Welcome")
    time.sleep(0.2)
    operator.call("POST", f"runs/{run['id']}/takeover")
    assert "an operator has taken" in agent.finish_call(interrupted_call, "STATE") and operator.get_labels(
        agent
    ) == [shop.url]
    wait_call = agent.start_call("act", action="wait", timeoutMs=30_000)
    sign_in(operator, run)
    wait_until(lambda: shop.writes)
    calls = {
        "open": {},
        "snapshot": {},
        "observe": {},
        "close": {},
        "act": {"action": "screenshot"},
        "evaluate": {"expression": "1"},
    }
    for tool, fields in calls.items():
        assert "Welcome" not in agent.call(tool, expected_error="STATE", **fields)
    wait_until(lambda: operator.wait_for_run(agent.name)["pages"][0]["url"].endswith("/session"))
    time.sleep(0.2)
    assert not wait_call.done()
    operator.call("DELETE", f"runs/{run['id']}/takeover")
    after = agent.finish_call(wait_call)
    assert "Welcome" in after and "handed it back" in after and OPERATOR_TEXT not in after
    assert "code 1" not in agent.call("observe")
    assert "(rule labelled)" in agent.open(
        f"{recording_site.url}/?read", expected_error="DENIED"
    ) and recording_site.list_paths() == ["/"]
    assert [
        line["event"]
        for line in agent.read_audit_records()
        if line["kind"] == "takeover" and line["token"]["name"] == agent.name
    ] == ["began", "ended"]


def test_takeover_at_identity_provider_returns_to_site(operator, app, start_site):
    provider = start_site("control.test")
    provider.routes["/session"] = Response(
        status=303, headers={"Location": app.add_page("<h1>Signed in</h1>")}
    )
    (agent := operator.connect_agent()).open(provider.add_page(SIGN_IN))
    operator.call("POST", f"runs/{(run := operator.wait_for_run(agent.name))['id']}/takeover")
    sign_in(operator, run)
    wait_until(lambda: app.requests)
    operator.call("DELETE", f"runs/{run['id']}/takeover")
    assert "Signed in" in agent.act("wait", text="Signed in") and "app.test:*" in operator.get_labels(agent)
    agent.open(provider.url)


@pytest.mark.long
def test_idle_takeover_ends_run(start_server, app):
    server = start_server(limits__takeover_idle_ms=300)
    (rest := server.connect_rest()).call("open", url=app.url)
    assert server.operator.post(
        f"/v1/runs/{server.operator.get('/v1/runs').json()[0]['id']}/takeover"
    ).is_success
    wait_until(lambda: server.operator.get("/v1/runs").json() == [])
    assert "takeover_idle_ms" in rest.call("snapshot", expected_error="LIMIT")["message"]

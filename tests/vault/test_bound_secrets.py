"""Secrets that the proxy adds as a header."""

import base64
import json
import re
import subprocess
from urllib.parse import quote

import pytest

from appliance.selftest.listener import Response
from appliance.vault import bindings
from harness.clients import FUMEHOOD, wait_until
from harness.vaults import open_vault

PASSWORD = "p&ss:wö-7041"
CREDENTIALS = base64.b64encode(f"keeper:{PASSWORD}".encode()).decode()
BASIC = f"Basic {CREDENTIALS}"
API_KEY = "key-5f2c9a17"
CHALLENGE = Response("<h1>Sign in</h1>", 401, {"WWW-Authenticate": 'Basic realm="staging"'})


def bind_basic(vault, site, name="gate"):
    vault.put(
        "secret", name, f"{site.url}/", "basic", bindings.format_basic_header("keeper", PASSWORD), "test"
    )


def bind_header(vault, site, value=API_KEY, header="X-Api-Key"):
    vault.put("secret", "key", f"{site.url}/", "header", bindings.format_header(header, value), "test")


def list_authenticated_paths(site, header="authorization"):
    return [request.path for request in site.requests if header in request.headers]


def redirect_to(url):
    return Response(status=302, headers={"Location": url})


def build_request_page(url):
    """Returns a page that requests `url` in each way, with and without a referrer, and the paths."""
    page = f"""Requests <img src={url}/image><img src={url}/quiet-image referrerpolicy=no-referrer>
        <iframe src={url}/frame></iframe><iframe src={url}/quiet-frame referrerpolicy=no-referrer></iframe>
        <iframe name=sink></iframe><form method=post action={url}/form target=sink></form><script>
        document.forms[0].submit();
        fetch('{url}/fetch', {{method: 'POST', mode: 'no-cors'}});
        navigator.sendBeacon('{url}/beacon');
        new WebSocket('{url}/socket');
        new Worker(URL.createObjectURL(new Blob([`fetch('{url}/worker', {{mode: 'no-cors'}})`])));
        </script>"""
    names = "image quiet-image frame quiet-frame form fetch beacon socket worker"
    return page, {f"/{name}" for name in names.split()}


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_secret_is_added_only_to_first_party_requests(operator, start_site, tls):
    site, sibling = start_site("app.test", tls=tls), start_site("app.test", tls=tls)
    bind_basic(operator.vault, site)
    bind_header(operator.vault, site)
    agent = operator.connect_agent(secrets=["gate", "key"])
    page, paths = build_request_page(site.url)
    agent.open(site.add_page(f"{page}<img src={sibling.url}/logo>"))
    wait_until(lambda: paths <= set(site.list_paths()))
    assert {
        request.path: (request.headers.get("authorization"), request.headers.get("x-api-key"))
        for request in site.requests
    } == dict.fromkeys(site.list_paths(), (BASIC, API_KEY))

    site.requests.clear()
    agent.open(sibling.add_page(page))
    wait_until(lambda: paths <= set(site.list_paths()))
    assert "/logo" in sibling.list_paths()
    for header in ("authorization", "x-api-key"):
        assert list_authenticated_paths(site, header) == list_authenticated_paths(sibling, header) == []


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_other_origin_cannot_reuse_the_provenance_of_a_url(operator, start_site, tls):
    site, sibling = start_site("app.test", tls=tls), start_site("app.test", tls=tls)
    bind_basic(operator.vault, site)
    agent = operator.connect_agent(secrets=["gate"])
    # The redirect is not followed, so its provenance stays in the proxy.
    site.routes["/manual"] = redirect_to("/unfollowed")
    sibling.add_page(
        f"""Sibling <img src={site.url}/unfollowed referrerpolicy=no-referrer>
        <iframe src={site.url}/ referrerpolicy=no-referrer></iframe><iframe src={site.url}/></iframe>"""
    )
    script = f"""if (top === self) fetch('/manual', {{redirect: 'manual'}}).then(() => frames[0].location = '{sibling.url}')"""
    agent.open(site.add_page(f"Site <iframe></iframe><script>{script}</script>"))
    wait_until(lambda: sorted(site.list_paths()) == ["/", "/", "/", "/manual", "/unfollowed"])
    assert list_authenticated_paths(site) == ["/", "/manual"]


def test_each_redirect_is_decided_separately(operator, app, start_site):
    sibling = start_site("app.test")
    bind_basic(operator.vault, app)
    agent = operator.connect_agent(secrets=["gate"])
    app.routes |= {"/first": redirect_to("/second"), "/second": redirect_to(sibling.url), "/back": CHALLENGE}
    sibling.routes["/"] = redirect_to(f"{app.url}/back")
    reply = agent.open(f"{app.url}/first")
    assert app.list_paths() == ["/first", "/second", "/back"]
    assert list_authenticated_paths(app) == ["/first", "/second"] and not list_authenticated_paths(sibling)
    assert "another origin may have started or redirected" in reply

    assert "The request had {{secret:gate}}" in agent.open(f"{app.url}/back")
    assert app.requests[-1].headers["authorization"] == BASIC


def test_secret_requires_grant_and_exact_origin(operator, app):
    bind_header(operator.vault, app)
    other_origins = {"scheme": f"https://app.test:{app.port}/", "host": f"http://www.app.test:{app.port}/"}
    for name, url in other_origins.items():
        operator.vault.put("secret", name, url, "header", f"X-Api-Key: {API_KEY}", "test")
    app.routes["/"] = CHALLENGE
    reply = operator.connect_agent(secrets=list(other_origins)).open(app.url)
    assert app.requests and not list_authenticated_paths(app, "x-api-key")
    assert f"fumehood secret set NAME --for {app.url} --basic USER" in reply and "--secret NAME" in reply


@pytest.mark.long
def test_login_command_reaches_a_protected_site(operator, app, stack):
    bind_basic(operator.vault, app)
    command = [FUMEHOOD, "login", "shop", app.add_page("Sign in"), "--no-open"]
    process = stack.enter_context(
        subprocess.Popen(command, env=operator.server.env, stderr=subprocess.DEVNULL)
    )
    stack.callback(process.terminate)
    assert wait_until(lambda: app.requests, 30)[0].headers["authorization"] == BASIC


def test_secret_is_added_after_approval_and_label(approver, app):
    """The page is opened before the secret exists, so only the secret's use can label the token."""
    agent, labels_at_arrival = approver.connect_agent(), []
    page = "<button onclick=\"fetch('/held/pay', {method: 'POST'})\">Pay</button>"
    agent.open(app.add_page(page))
    app.routes["/held/pay"] = lambda _: labels_at_arrival.extend(approver.get_labels(agent)) or "Paid"
    reply = agent.act("click", "Pay")
    bind_basic(approver.vault, app)
    grant = "INSERT INTO grants SELECT id, 'secret', 'gate' FROM tokens WHERE name = ?"
    approver.vault._database.query(grant, agent.name)
    assert approver.get_labels(agent) == [] and app.list_paths() == ["/"]
    approver.resolve_approval(reply)
    wait_until(lambda: labels_at_arrival)
    assert labels_at_arrival == ["app.test:*"] and list_authenticated_paths(app) == ["/held/pay"]

    reply = agent.act("click", "Pay")
    assert CREDENTIALS not in json.dumps(approver.call("GET", "approvals"))
    approver.resolve_approval(reply, "deny")
    agent.act("wait", approvalId=reply.get_field("approvalId"), expected_error="DENIED")
    assert app.list_paths() == ["/", "/held/pay"]


def test_secret_is_not_sent_if_its_label_cannot_be_stored(operator, app, stack):
    agent, database = operator.connect_agent(), operator.vault._database
    agent.open(app.add_page("<button onclick=\"fetch('/data')\">Load</button>"))
    bind_basic(operator.vault, app)
    database.query("INSERT INTO grants SELECT id, 'secret', 'gate' FROM tokens WHERE name = ?", agent.name)
    database.query("CREATE TRIGGER fail BEFORE INSERT ON labels BEGIN SELECT RAISE(FAIL, 'full'); END")
    stack.callback(database.query, "DROP TRIGGER fail")
    assert "label-unavailable" in agent.act("click", "Load", expected_error=...)
    assert app.list_paths() == ["/"]


def test_browser_never_receives_the_value(operator, app):
    bind_basic(operator.vault, app)
    bind_header(operator.vault, app, f"Token {API_KEY}")
    values = [BASIC, CREDENTIALS.rstrip("="), quote(CREDENTIALS), PASSWORD, quote(PASSWORD), API_KEY]
    values.append(base64.b64encode(API_KEY.encode()).decode())
    app.routes["/echo"] = lambda request: Response(
        "\n".join(values), headers={"X-Echo": request.headers["authorization"]}
    )
    app.routes["/file"] = Response(API_KEY, headers={"Content-Disposition": "attachment; filename=key.txt"})
    # The page reports what it received in hexadecimal, which no redaction recognizes.
    page = """<input type=password aria-label=Password><a href=/file>Save</a><script>
        const report = (text) => note(new TextEncoder().encode(text).toHex());
        fetch('/echo').then(async (response) => report(`${await response.text()}\n${response.headers.get('x-echo')}`));
        </script>"""
    agent = operator.connect_agent(secrets=["gate", "key"])
    agent.open(app.add_page(page))
    lines = bytes.fromhex(wait_until(lambda: app.reported_values)[0]).decode().splitlines()
    assert len(lines) == len(values) + 1 and all("{{secret:" in line for line in lines), lines
    assert lines[0] == lines[-1] == "Basic {{secret:gate}}"

    reply = agent.act("fill", {"label": "Password"}, text="{{secret:gate}}", expected_error="INPUT")
    assert "the proxy adds it" in reply
    download_id = agent.act("click", "Save").get_field("downloadId")
    assert "{{secret:key}}" in agent.act("download_release", downloadId=download_id)

    records = [record for record in agent.read_audit_records() if agent.name in json.dumps(record)]
    actions = [record.get("input", {}).get("action", {}) for record in records]
    assert {action["credential"]["name"] for action in actions if action.get("credential")} == {"gate", "key"}
    for path in filter(lambda path: path.is_file(), operator.server.state_dir.rglob("*")):
        assert not re.search(f"{API_KEY}|{re.escape(CREDENTIALS)}|wö-7041".encode(), path.read_bytes()), path


def test_secret_is_redacted_in_a_run_from_a_saved_login(operator, app):
    bind_header(operator.vault, app)
    operator.vault.put("login", "shop", f"{app.url}/", "", '{"cookies": [], "origins": []}', "test")
    reply = operator.connect_agent(logins=["shop"]).open(app.add_page(f"Key: {API_KEY}"), login="shop")
    assert "Key: {{secret:key}}" in reply and not list_authenticated_paths(app, "x-api-key")


def test_vault_changes_apply_to_the_next_request(operator, app):
    bind_header(operator.vault, app)
    agent = operator.connect_agent(secrets=["key"])
    url = app.add_page(f"Key: {API_KEY}")
    agent.open(url)
    bind_header(operator.vault, app, "key-replaced")
    agent.open(url)
    operator.vault.delete("secret", "key", "test")
    assert "Key: {{secret:key}}" in agent.open(url)
    bind_header(operator.vault, app, "key-not-granted")
    agent.open(url)
    assert [request.headers.get("x-api-key") for request in app.requests] == [
        API_KEY,
        "key-replaced",
        None,
        None,
    ]


def test_conflicting_or_damaged_secret_denies_the_request(operator, app):
    bind_basic(operator.vault, app)
    bind_header(operator.vault, app, f"Bearer {API_KEY}", "authorization")
    agent = operator.connect_agent(secrets=["gate", "key"])
    assert "gate and key both set the authorization header" in agent.open(app.url, expected_error="DENIED")
    operator.vault._database.query("UPDATE vault SET sealed = substr(sealed, 1, 20)")
    reply = agent.open(app.url, expected_error="DENIED")
    assert "is damaged" in reply and "secret-unavailable" in reply and not app.requests


def test_page_header_is_replaced_except_for_its_own_bearer_token(operator, app):
    bind_basic(operator.vault, app)
    bind_header(operator.vault, app)
    app.routes["/api"] = Response(status=401)
    script = "fetch('/api', {headers: {Authorization: 'Bearer own', 'X-API-KEY': 'own'}})"
    reply = operator.connect_agent(secrets=["gate", "key"]).open(
        app.add_page(f"API <script>{script}</script>")
    )
    headers = wait_until(lambda: app.requests[1:])[0].headers
    assert (headers["authorization"], headers["x-api-key"]) == ("Bearer own", API_KEY)
    assert "401" not in reply


@pytest.mark.long
@pytest.mark.parametrize("kind", ["deny", "ask"])
def test_policy_can_deny_a_bound_secret(start_gateway, write_policy, app, stack, kind):
    rule = '{"rule": "no-gate", "reason": "not today"} if input.action.credential.kind == "bound"'
    agent = start_gateway(
        policy=write_policy("default: write", f"package fumehood.action\n{kind} contains {rule}")
    )
    bind_basic(stack.enter_context(open_vault(agent.state_dir)), app)
    assert "no-gate" in agent.open(app.url, expected_error="DENIED") and not app.requests

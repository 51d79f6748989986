import base64
import gzip
import html
import json
import shutil
import sqlite3
from contextlib import closing
from email.parser import BytesParser
from pathlib import Path
from urllib.parse import parse_qs, quote, quote_plus

import pytest

from appliance.core.errors import FumehoodError
from appliance.selftest.listener import Response
from appliance.vault import secrets
from harness.clients import wait_until
from harness.vaults import open_vault
from tests.proxy_addons.frames import accept_websocket, build_websocket_frame

VALUE = """p&ss "wö'rd"=1 \\+%日"""
PASSWORD_FIELD = {"label": "Password"}
FIELDS = "<input name=user value=keeper><input name=password type=password aria-label=Password><input name=comment aria-label=Comment>"
SHOW_BUTTON = "<button type=button onclick=\"form.password.type = 'text'\">Show</button>"


def build_script_form(script):
    return f'<form onsubmit="event.preventDefault(); {html.escape(script)}">{FIELDS}<button>Log in</button></form><p id=out></p>'


def build_fetch_form(body, path="'/login'", kind=None):
    headers = f", headers: {{'Content-Type': '{kind}'}}" if kind else ""
    return build_script_form(
        f"fetch({path}, {{method: 'POST', body: {body}{headers}}}).then((a) => a.text()).then((t) => note(t))"
    )


FORM = f"<form method=post action=/login>{FIELDS}{SHOW_BUTTON}<button>Log in</button></form>"


def read_multipart_password(request):
    message = BytesParser().parsebytes(
        f"Content-Type: {request.headers['content-type']}\r\n\r\n".encode() + request.body
    )
    return message.get_payload(1).get_payload(decode=True).decode()


def log_in(operator, app, page, value=VALUE, mode="stand-in", expected_error=None):
    operator.store_secret(value, f"{app.url}/login", mode)
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(app.add_page(page))
    agent.act("fill", PASSWORD_FIELD, text="{{secret:pw}}")
    return agent, agent.act("click", "Log in", expected_error=expected_error)


@pytest.mark.parametrize(
    ("page", "read_password"),
    [
        (FORM, lambda request: request.form["password"]),
        (FORM.replace("<form", "<form enctype=multipart/form-data"), read_multipart_password),
        (build_fetch_form("new FormData(this)"), read_multipart_password),
        (
            build_fetch_form("JSON.stringify({a: {b: [password.value]}})", kind="application/json"),
            lambda request: json.loads(request.body)["a"]["b"][0],
        ),
    ],
    ids=["form", "multipart", "form-data", "json"],
)
@pytest.mark.long_after(2)
def test_server_receives_value_in_each_encoding(operator, app, page, read_password):
    log_in(operator, app, page)
    assert [read_password(request) for request in app.requests if request.method == "POST"] == [VALUE]


def test_value_is_encoded_in_page_charset(operator, app):
    app.routes["/old"] = Response(FORM, headers={"Content-Type": "text/html; charset=windows-1252"})
    log_in(operator, app, "<script>location = '/old'</script>")
    assert parse_qs(app.writes[0][1].decode(), encoding="cp1252")["password"] == [
        VALUE.replace("日", "&#26085;")
    ]


ENCODED_VALUES = [
    VALUE,
    html.escape(VALUE),
    quote(VALUE),
    quote_plus(VALUE),
    json.dumps(VALUE),
    html.escape(json.dumps(VALUE)),
    quote(quote(VALUE)),
]


@pytest.mark.parametrize("transfer", ["whole", "compressed", "chunked"])
@pytest.mark.long_after(1)
def test_reflected_secret_in_body_is_replaced(operator, app, transfer):
    reflected_body = " | ".join(ENCODED_VALUES).encode()

    def send_chunked(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for byte in reflected_body:
            request.connection.sendall(b"1\r\n%c\r\n" % byte)
        request.connection.sendall(b"0\r\n\r\n")

    responses = {
        "whole": Response(reflected_body),
        "compressed": Response(gzip.compress(reflected_body), headers={"Content-Encoding": "gzip"}),
    }
    app.routes["/login"] = Response(status=303, headers={"Location": "/next", "Set-Cookie": "signed=in"})
    app.routes["/next"] = responses.get(transfer, send_chunked)
    page = build_script_form(
        "fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})}).then((a) => a.text()).then((t) => note(t.replaceAll(password.value, 'S')))"
    )
    log_in(operator, app, page)
    assert wait_until(lambda: app.reported_values) == ['S | S | S | S | "S" | &quot;S&quot; | S']


def test_write_with_undecodable_response_is_sent_once(operator, app):
    app.routes["/pay"] = Response("unreadable", headers={"Content-Encoding": "br"})
    script = """fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})}).then((a) => a.text())
      .then(() => fetch('/pay', {method: 'POST'})).then((got) => got.ok, () => false).then(note)"""
    log_in(operator, app, build_script_form(script), expected_error=...)
    assert wait_until(lambda: app.reported_values) == ["false"] and app.list_paths().count("/pay") == 1


def test_reflected_secret_in_header_or_websocket_is_replaced(operator, app):
    script = """fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})}).then((answer) => {
      note(answer.headers.get('X-Was') == password.value);
      const socket = new WebSocket('/socket'); socket.onopen = () => { socket.send(password.value); socket.send('plain-value') };
      socket.onmessage = (event) => note(event.data == 'echo ' + password.value) })"""
    app.routes["/login"] = Response(headers={"X-Was": "plain-value"})
    log_in(operator, app, build_script_form(script), "plain-value")
    assert wait_until(lambda: app.reported_values == ["true", "true"]) and app.messages == ["plain-value"]


@pytest.mark.parametrize("line", [b"plain-value: 1", b"plain-value", b"Content-Length: plain-value"])
@pytest.mark.long_after(1)
def test_reflected_secret_in_malformed_header_is_replaced(operator, app, line):
    script = """fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})})
      .then(async (answer) => note([...answer.headers, await answer.text()].join()))"""
    response = b"HTTP/1.1 200 OK\r\n%b\r\nContent-Length: 0\r\n\r\n" % line
    app.routes["/login"] = lambda request: request.connection.sendall(response)
    _, reply = log_in(operator, app, build_script_form(script), "plain-value", expected_error=...)
    (page_text,) = wait_until(lambda: app.reported_values)
    assert "content-length" in page_text and "plain-value" not in page_text + reply


def test_reflected_secret_in_ping_is_replaced(operator, app):
    pongs = []

    def send_ping(request):
        accept_websocket(request)
        request.connection.sendall(build_websocket_frame(0x89, b"plain-value".ljust(125)))
        pong = request.connection.recv(200)
        pongs.append(bytes(byte ^ pong[2 + index % 4] for index, byte in enumerate(pong[6:])))

    script = """fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})})
      .then(() => new WebSocket('/pinging'))"""
    app.routes["/pinging"] = send_ping
    log_in(operator, app, build_script_form(script), "plain-value")
    (pong,) = wait_until(lambda: pongs)
    assert len(pong) == 125 and b"plain-value" not in pong


def test_reflected_secret_in_long_message_and_close_reason_is_replaced(operator, app):
    script = """fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})}).then(() => {
      const socket = new WebSocket('/socket'), long = '日'.repeat(5000);
      socket.onopen = () => { socket.send('plain-value' + long); socket.send('close plain-value') };
      socket.onmessage = (event) => note(event.data == 'echo ' + password.value + long);
      socket.onclose = (event) => note(event.reason == 'close ' + password.value) })"""
    log_in(operator, app, build_script_form(script), "plain-value")
    assert wait_until(lambda: app.reported_values[1:]) and app.reported_values == ["true", "true"]


@pytest.mark.parametrize(
    ("page", "rule"),
    [
        (FORM.replace("/login", "/comment"), "elsewhere"),
        (FORM.replace("/login", "/login/../comment"), "elsewhere"),
        (FORM.replace("/login", "/login?_method=PUT"), "elsewhere"),
        (FORM.replace("post", "get"), "misplaced"),
        (build_fetch_form("'x'", "'/log?' + password.value"), "elsewhere"),
        (build_fetch_form("btoa('keeper:' + password.value)", "'/log'"), "elsewhere"),
        (build_fetch_form("new URLSearchParams({comment: 'it is ' + password.value})"), "misplaced"),
        (
            build_fetch_form("new URLSearchParams({password: password.value, comment: password.value})"),
            "misplaced",
        ),
        (build_fetch_form("new URLSearchParams({[password.value]: 1})"), "misplaced"),
        (build_fetch_form("JSON.stringify({comment: JSON.stringify([password.value])})"), "misplaced"),
        (build_fetch_form("JSON.stringify({[password.value]: 1})"), "misplaced"),
        (build_fetch_form("password.value"), "misplaced"),
    ],
    ids=range(12),
)
@pytest.mark.long_after(4)
def test_misplaced_placeholder_is_denied(operator, app, page, rule):
    _, reply = log_in(operator, app, page, expected_error="DENIED")
    assert (
        f"(rule stand-in-{rule})" in reply
        and "{{secret:pw}}" in reply
        and set(app.list_paths()) <= {"/", "/note"}
    )


def test_placeholder_is_substituted_once_under_race(operator, app):
    script = "for (const n of [1, 2, 3]) fetch('/login', {method: 'POST', body: new URLSearchParams({password: password.value})})"
    _, reply = log_in(operator, app, build_script_form(script), expected_error="DENIED")
    assert "stand-in-spent" in reply and len(wait_until(lambda: app.writes)) == 1


def test_secret_requires_password_field_site_and_grant(operator, app, start_site):
    other = start_site("other.test")
    operator.store_secret(VALUE, f"{app.url}/login")
    agent, ungranted_agent = operator.connect_agent(secrets=["pw"]), operator.connect_agent()
    agent.open(other.add_page(FORM))
    assert "secret-elsewhere" in agent.act(
        "fill", PASSWORD_FIELD, text="{{secret:pw}}", expected_error="DENIED"
    )
    assert operator.get_labels(agent) == []
    agent.open(app.add_page(FORM))
    assert "no secret" in agent.act(
        "fill", {"label": "Comment"}, text="{{secret:pw}}", expected_error="TARGET"
    )
    agent.act("fill", PASSWORD_FIELD, text="x{{secret:pw}}", expected_error="INPUT")
    assert "Use one of: pw" in agent.act(
        "fill", PASSWORD_FIELD, text="{{secret:pq}}", expected_error="DENIED"
    )
    ungranted_agent.open(app.url)
    assert "has no secret" in ungranted_agent.act(
        "fill", PASSWORD_FIELD, text="{{secret:pw}}", expected_error="DENIED"
    )


def test_secret_use_labels_and_confines_token(operator, start_site):
    shop, recording_site = start_site("other.test"), start_site("evil.test")
    operator.store_secret(VALUE, "http://elsewhere.test/")
    agent = operator.connect_agent(secrets=["pw"])
    agent.with_run_id("early").open(recording_site.url)
    agent.open(shop.add_page(FORM))
    operator.store_secret(VALUE, f"{shop.url}/login")
    agent.act("fill", PASSWORD_FIELD, text="{{secret:pw}}")
    assert operator.get_labels(agent) == [shop.url]
    for run in (agent, agent.with_run_id("early")):
        assert "(rule labelled)" in run.open(f"{recording_site.url}/?read", expected_error="DENIED")
    assert recording_site.list_paths() == ["/"]
    agent.open(shop.url)
    agent.open(start_site("intranet.test").url)
    assert "(rule labelled)" in agent.open(shop.url, expected_error="DENIED")


def test_pending_login_shows_reference_and_sends_value(approver, start_site):
    agent, pending_reply = log_in(approver, bank := start_site("ask.test"), FORM)
    assert ["password", "{{secret:pw}}"] in approver.call("GET", "approvals")[-1]["fields"]
    agent.act("wait", approvalId=approver.resolve_approval(pending_reply))
    assert bank.requests[-1].form["password"] == VALUE


def test_typed_secret_is_redacted_in_replies(operator, app):
    page = build_script_form(
        "note(password.value.length); out.append(password.value); console.log(JSON.stringify(password.value)); location.hash = password.value; document.title = password.value"
    )
    agent, reply = log_in(operator, app, page, mode="typed")
    assert app.reported_values == [str(len(VALUE))]
    replies = [
        reply,
        *(agent.snapshot(mode=mode) for mode in ("tree", "text", "html")),
        agent.call("observe"),
    ]
    replies.append(agent.act("click", {"css": "#out, form"}, expected_error="TARGET"))
    assert all("{{secret:pw}}" in item and "wö" not in item and "w%C3" not in item for item in replies), (
        replies
    )


@pytest.mark.parametrize("mode", ["typed", "stand-in", None])
@pytest.mark.long_after(1)
def test_screenshots_and_selectors_do_not_reveal_password(operator, app, mode):
    mirror_handler = (
        "oninput=\"password.setAttribute('value', password.value); out.textContent = password.value\""
    )
    page = (
        FORM.replace("<form", f"<form {mirror_handler}")
        + f"<p id=out style='font-family: monospace' {'' if mode else 'hidden'}></p>"
    )
    screenshots = set()
    for value in ("first-value", "other-words"):
        operator.store_secret(value, f"{app.url}/login", mode or "typed")
        (agent := operator.connect_agent(secrets=["pw"])).open(app.add_page(page))
        agent.act("fill", PASSWORD_FIELD, text="{{secret:pw}}" if mode else value)
        agent.act("click", "Show")
        screenshots.add(agent.act("screenshot").images[0])
        agent.act("hover", {"css": "[name=password]:not([value=''])"}, timeoutMs=1, expected_error="TARGET")
    assert len(screenshots) == 1


def test_totp_code_is_typed_instead_of_seed(operator, app):
    seed = base64.b32encode(b"12345678901234567890").decode()
    assert secrets.generate_totp(f"otpauth://totp/x?secret={seed}&digits=8", 59) == "94287082"  # RFC 6238
    before = secrets.generate_totp(seed)
    page = FORM.replace("type=password", "autocomplete=one-time-code")
    log_in(operator, app, page, " ".join(seed.lower()), "totp")
    assert app.requests[-1].form["password"] in (before, secrets.generate_totp(seed))


@pytest.mark.long
def test_secret_commands_store_no_plaintext(run_fumehood, tmp_path):
    (tmp_path / "value").write_bytes(f"\ufeff{VALUE}\r\n  \r\n".encode())
    url = "--for", "HTTPS://Shop.test:443/login#top"
    for name, source in {"a": (), "b": ("--file", "value"), "c": ("--env", "VALUE")}.items():
        assert (
            run_fumehood(
                "secret", "set", name, *url, *source, stdin=f"{VALUE}\n", env={"VALUE": VALUE}
            ).returncode
            == 0
        )
    listed = json.loads(run_fumehood("secret", "list", "--json").stdout)
    assert [(item["name"], item["url"]) for item in listed] == [
        (name, "https://shop.test/login") for name in "abc"
    ]
    with open_vault(tmp_path / "state") as vault:
        assert {vault.decrypt(entry) for entry in vault.list_entries("secret")} == {VALUE}
    assert not any(
        "wö".encode() in path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()
    )
    run_fumehood("token", "create", "t", "--secret", "a")
    run_fumehood("secret", "delete", "a")
    assert "ends with a space" in run_fumehood("secret", "set", "a", *url, stdin=f"{VALUE} ").stderr
    assert json.loads(run_fumehood("token", "list", "--json").stdout)[0]["secrets"] == []


@pytest.mark.parametrize(
    ("value", "url", "mode", "expected"),
    [
        ("\n", "https://a.test", "stand-in", "empty"),
        ("one\ntwo lines", "https://a.test", "typed", "several lines"),
        ("x" * 1025, "https://a.test", "typed", "longer than"),
        ("1234", "https://a.test", "stand-in", "--typed"),
        ("not base32!", "https://a.test", "totp", "not a TOTP key"),
        (VALUE, "a.test/login", "stand-in", "not an absolute"),
    ],
    ids=range(6),
)
def test_invalid_secret_is_rejected(tmp_path, value, url, mode, expected):
    with open_vault(tmp_path) as vault, pytest.raises(FumehoodError, match=expected):
        secrets.store_secret(vault, "a", url, mode, value, "test")


@pytest.mark.parametrize(
    ("damage", "expected"),
    [
        ("wrong key", "is not the key"),
        ("no key", "cannot read the vault key"),
        ("rebound", "damaged"),
        ("cut", "damaged"),
    ],
)
def test_wrong_key_or_damaged_store_is_reported_unmodified(tmp_path, damage, expected):
    key = tmp_path / "keys/vault.key"
    with (
        open_vault(tmp_path) as vault,
        closing(sqlite3.connect(tmp_path / "state.db", autocommit=True)) as database,
    ):
        secrets.store_secret(vault, "a", "https://a.test/", "stand-in", VALUE, "test")
        {
            "wrong key": lambda: key.write_text("k" * 43),
            "no key": key.unlink,
            "rebound": lambda: database.execute("UPDATE vault SET url = 'https://evil.test/'"),
            "cut": lambda: database.execute("UPDATE vault SET sealed = substr(sealed, 1, 5)"),
        }[damage]()
        before = (tmp_path / "state.db").read_bytes()
        with pytest.raises(FumehoodError, match=expected):
            vault.decrypt(vault.get_entry("secret", "a"))
        if "key" in damage:
            with pytest.raises(FumehoodError, match=expected):
                secrets.store_secret(vault, "a", "https://a.test/", "stand-in", "another value", "test")
        assert (tmp_path / "state.db").read_bytes() == before and key.exists() == (damage != "no key")


def test_format_2_vault_opens(tmp_path):
    state = shutil.copytree(Path(__file__).parents[1] / "stored" / "2", tmp_path / "state")
    with open_vault(state, vault_key_file=state / "sample-vault-key.txt") as vault:
        assert vault.decrypt(vault.get_entry("secret", "shop")) == VALUE
        assert json.loads(vault.decrypt(vault.get_entry("login", "shop")))["cookies"][0]["value"] == "sample"

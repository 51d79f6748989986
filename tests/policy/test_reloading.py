import asyncio
import threading
from contextlib import suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.storage import keys
from harness.clients import wait_until

WRITABLE_SITE_LIST = 'default: deny\nsites: [{match: ["app.test:*", "other.test:*"], level: write}]'
SOCKET_SCRIPT = (
    "<script>socket = new WebSocket('{}/socket'); socket.onopen = () => socket.send('open')</script>"
)


def edit_and_wait_for_reload(agent, edit):
    def list_policy_records():
        return [record for record in agent.read_audit_records() if record["kind"] == "policy"]

    initial_count = len(list_policy_records())
    edit()
    return wait_until(lambda: list_policy_records()[initial_count:])[0]


def get_load_failure(agent):
    (policy,) = asyncio.run(
        control_socket.query_all_gateways(Settings(state_dir=agent.state_dir), "policies")
    )
    return policy["failure"]


def test_reload_applies_valid_policy_and_rejects_invalid(start_gateway, write_policy, app, start_site):
    other, stream_closed = start_site("other.test"), threading.Event()

    def serve_stream(request):
        with suppress(OSError):
            request.connection.sendall(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nAccess-Control-Allow-Origin: *\r\n\r\n"
            )
            request.connection.recv(1)
        stream_closed.set()

    other.routes["/stream"] = serve_stream
    agent = start_gateway(policy=write_policy(WRITABLE_SITE_LIST))
    agent.open(
        app.add_page(
            f"{SOCKET_SCRIPT.format(app.url)}<script>kept = socket; new EventSource('{other.url}/stream')</script>{SOCKET_SCRIPT.format(other.url).replace('socket =', 'second =').replace('socket.', 'second.')}"
        )
    )
    wait_until(lambda: app.messages == other.messages == ["open"] and "/stream" in other.list_paths())
    for invalid_policy, expected_text in (
        ({"sites": "default: wrte"}, "sites.yaml:1"),
        ({"sites": "default: deny", "rules": "package fumehood.request\ndeny contains if {"}, "ours.rego:2"),
    ):
        rejection = edit_and_wait_for_reload(agent, lambda: write_policy(**invalid_policy))  # noqa: B023
        assert rejection["event"] == "refused" and expected_text in rejection["reason"]
        assert "{file}:{line}".format(**get_load_failure(agent)).endswith(expected_text)
    agent.with_run_id("still").open(other.url)
    assert not stream_closed.is_set()
    loaded = edit_and_wait_for_reload(
        agent,
        lambda: write_policy(WRITABLE_SITE_LIST.replace(', "other.test:*"', ""), "package fumehood.request"),
    )
    assert (
        loaded["event"] == "loaded"
        and stream_closed.wait(5)
        and wait_until(lambda: other.messages[1:]) == [None]
    )
    assert get_load_failure(agent) is None
    assert app.messages == ["open"] and "level-deny" in agent.with_run_id("still").open(
        other.url, expected_error="DENIED"
    )
    assert [
        record for record in agent.read_audit_records() if "tools" in record["chain"] and "rule" in record
    ][-1]["policyDigest"] == loaded["policyDigest"]


@pytest.mark.long
def test_read_aborted_by_reload_is_not_retried(start_gateway, write_policy, app, start_site):
    other, agent = start_site("other.test"), start_gateway(policy=write_policy(WRITABLE_SITE_LIST))
    script = """const read = (path) => fetch(other + path, {mode: 'no-cors'});
    read('/first').then(() => new Promise((go) => setTimeout(go, 100))).then(() => read('/hang')).finally(() => fetch('/over'))"""
    agent.open(app.add_page(f"<script>const other = '{other.url}'; {script}</script>"))
    wait_until(lambda: "/hang" in other.list_paths())
    edit_and_wait_for_reload(agent, lambda: write_policy(WRITABLE_SITE_LIST.replace(', "other.test:*"', "")))
    wait_until(lambda: "/over" in app.list_paths())
    assert other.list_paths() == ["/first", "/hang"] and other.connections == 1


def test_newly_sensitive_site_labels_token(start_gateway, write_policy, app, start_site):
    agent = start_gateway(policy=write_policy("default: write"))
    agent.open(app.add_page(""))
    edit_and_wait_for_reload(
        agent,
        lambda: write_policy('default: write\nsites: [{match: "app.test:*", level: write, sensitive: true}]'),
    )
    assert "labelled" in agent.open(start_site("evil.test").url, expected_error="DENIED")


@pytest.mark.parametrize(
    "is_directory", [True, pytest.param(False, marks=pytest.mark.long)], ids=["directory", "site list"]
)
def test_unsigned_policy_is_rejected(start_gateway, write_policy, run_fumehood, tmp_path, app, is_directory):
    key, policy_path = (
        Ed25519PrivateKey.generate(),
        write_policy("default: deny") / ("" if is_directory else "sites.yaml"),
    )
    (tmp_path / "key.pem").write_bytes(keys.encode_private_pem(key))
    (tmp_path / "other.pem").write_bytes(keys.encode_private_pem(Ed25519PrivateKey.generate()))
    (tmp_path / "public.pem").write_text(keys.encode_public_pem(key.public_key()))
    settings = {"policy": policy_path, "policy_public_key": tmp_path / "public.pem"}
    assert "not signed" in run_fumehood("mcp", **settings).stderr
    run_fumehood("policy", "sign", "--key", "other.pem", **settings)
    assert "another key" in run_fumehood("mcp", **settings).stderr
    run_fumehood("policy", "sign", "--key", "key.pem", **settings)
    agent = start_gateway(**settings)
    edit = (
        (lambda: write_policy("default: deny", 'package fumehood.action\nexempt contains "level-deny"'))
        if is_directory
        else lambda: write_policy(WRITABLE_SITE_LIST)
    )
    assert "has changed" in edit_and_wait_for_reload(agent, edit)["reason"]
    assert "level-deny" in agent.open(app.url, expected_error="DENIED")
    assert (
        edit_and_wait_for_reload(
            agent, lambda: run_fumehood("policy", "sign", "--key", "key.pem", **settings)
        )["event"]
        == "loaded"
    )

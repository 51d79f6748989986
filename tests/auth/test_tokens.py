import json
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.storage import keys
from harness.clients import FUMEHOOD, RestClient, build_environment, connect_stdio, wait_until

WEBSOCKET_PAGE = "<script>new WebSocket(location.origin.replace('http', 'ws') + '/socket').onopen = () => note('open')</script>"


def test_token_is_printed_and_stored_as_hash(run_fumehood, tmp_path):
    secret = run_fumehood("token", "create", "ci", "--ttl", "2H").stdout
    assert secret.startswith("fh_") and secret.count("\n") == 1
    stored = b"".join(path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file())
    assert b'"name":"ci"' in stored and secret.strip()[3:].encode() not in stored
    assert [token["name"] for token in json.loads(run_fumehood("token", "list", "--json").stdout)] == ["ci"]
    assert "is taken" in run_fumehood("token", "create", "ci").stderr
    assert secret.strip() not in run_fumehood("token", "revoke", secret.strip()).stderr
    assert run_fumehood("token", "revoke", "ci").returncode == 0
    assert "no tokens" in run_fumehood("token", "list").stdout


@pytest.mark.parametrize(
    "fields",
    [{"name": n} for n in ("", "a b", "../x", "a\n", "x" * 65, "local", 5)]
    + [{"name": "a", "ttl": t} for t in (0, -1, "soon", "1e9", "9999d", True, [])]
    + [{"name": "a", "secrets": ["unknown"]}],
)
@pytest.mark.long_after(5)
def test_invalid_token_request_is_rejected(shared_server, fields):
    before = shared_server.operator.get("/v1/tokens").json()
    assert shared_server.operator.post("/v1/tokens", json=fields).status_code in (400, 404, 409)
    assert {t["name"] for t in shared_server.operator.get("/v1/tokens").json()} <= {t["name"] for t in before}


def test_runs_are_isolated_between_tokens(shared_server, app):
    first, second = shared_server.connect_rest(), shared_server.connect_rest()
    first.call("open", url=app.add_page("<script>document.cookie = 'a=1'</script>"))
    second.call("snapshot", expected_error="STATE")
    second.call("close")
    second.call("open", url=app.add_page("", "/plain"))
    assert second.call("evaluate", expression="document.cookie")["value"] == ""
    assert first.call("evaluate", expression="document.cookie")["value"] == "a=1"


@pytest.mark.parametrize("end_cause", ["command", "api", "expiry"])
@pytest.mark.long_after(1)
def test_revocation_or_expiry_closes_runs(shared_server, app, end_cause):
    shared_server.connect_rest().call("open")
    rest = shared_server.connect_rest(
        shared_server.create_token(end_cause, ttl=4 if end_cause == "expiry" else "1h")
    )
    rest.call("open", url=app.add_page(WEBSOCKET_PAGE))
    with ThreadPoolExecutor() as pool:
        wait_call = pool.submit(rest.call, "act", action="wait", text="never", expected_error="UNAUTHORIZED")
        assert wait_until(lambda: app.reported_values) == ["open"] and app.messages == []
        if end_cause == "command":
            shared_server.run_command("token", "revoke", end_cause)
        elif end_cause == "api":
            assert shared_server.operator.delete(f"/v1/tokens/{end_cause}").is_success
        wait_call.result()
    assert wait_until(lambda: app.messages) == [None]
    rest.call("open", expected_error="UNAUTHORIZED")
    shared_server.connect_rest(shared_server.create_token(end_cause)).call("snapshot", expected_error="STATE")


@pytest.mark.long
def test_stdio_uses_given_token(run_fumehood, tmp_path, default_settings, app):
    assert "no token is named ci" in run_fumehood("mcp", "--token", "ci").stderr
    run_fumehood("token", "create", "ci")
    with connect_stdio(tmp_path / "state", "--token", "ci", **default_settings) as agent:
        agent.open(app.add_page(WEBSOCKET_PAGE))
        assert {line["input"]["token"]["name"] for line in agent.read_audit_records() if "input" in line} == {
            "ci"
        }
        run_fumehood("token", "revoke", "ci")
        agent.open(expected_error="UNAUTHORIZED")


@pytest.mark.long
def test_tokens_and_keys_survive_restart(start_server):
    first = start_server()
    token, key = first.create_token(), first.run_command("operator-key")
    first.stop()
    second = start_server()
    second.connect_rest(token).call("close")
    assert second.run_command("operator-key") == key


@pytest.mark.long
def test_key_files_are_used_and_operator_is_audited(start_server, tmp_path):
    file, signing_key = tmp_path / "operators", Ed25519PrivateKey.generate()
    file.write_bytes(f"\ufeff# on call\r\n\r\nday {'d' * 16}\r\nnight:  {'n' * 16} \r\n".encode())
    (tmp_path / "signing.pem").write_bytes(keys.encode_private_pem(signing_key))
    server = start_server(operator_key_file=file, signing_key_file=tmp_path / "signing.pem")
    with RestClient(server.operator_url, "n" * 16) as night_operator:
        secret = night_operator.post("/v1/tokens", json={"name": "a"}).json()["token"]
        file.write_text("d" * 16)
        assert (
            night_operator.get("/v1/tokens").status_code == 401
            and server.operator.get("/v1/tokens").is_success
        )
    assert server.connect_rest(secret).get("/v1/attestation").json()["keyId"] == keys.compute_key_id(
        signing_key.public_key()
    )
    assert '"by":"night"' in "".join(path.read_text() for path in (server.state_dir / "audit").iterdir())
    assert not (server.state_dir / "keys").exists()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        ("", "no key"),
        ("a short", ":1: a key must"),
        (f"a {'k' * 16}\nb {'k' * 16}", ":2: that name or key"),
    ],
)
@pytest.mark.long_after(2)
def test_invalid_operator_key_file_prevents_startup(run_fumehood, tmp_path, content, expected):
    if content is not None:
        (tmp_path / "keys").write_text(content)
    assert expected in run_fumehood("serve", operator_key_file=tmp_path / "keys").stderr


def test_concurrent_processes_share_database(tmp_path, run_fumehood):
    env = build_environment(tmp_path / "state")
    processes = [subprocess.Popen([FUMEHOOD, "token", "create", f"t{n % 3}"], env=env) for n in range(6)]
    assert sorted(process.wait() for process in processes) == [0, 0, 0, 1, 1, 1]
    assert len(json.loads(run_fumehood("token", "list", "--json").stdout)) == 3


def test_newer_or_damaged_database_is_rejected_unmodified(run_fumehood, tmp_path):
    run_fumehood("token", "create", "a")
    path = tmp_path / "state/state.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 999")
    for expected in ("a newer Fumehood", "not a database"):
        before = path.read_bytes()
        assert expected in run_fumehood("token", "create", "b").stderr and path.read_bytes() == before
        path.write_bytes(b"junk" * 100)

import base64
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from appliance.core.errors import ErrorCode
from appliance.selftest import shop
from appliance.server import error_responses
from appliance.tools.catalog import TOOLS
from harness import processes
from harness.clients import RestClient, connect_stdio, wait_until
from harness.server_process import ServerProcess, get_http_status

LIST_TOOLS_REQUEST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
BUTTON = "<button onclick=\"note('clicked'); fetch('/slow')\">Go</button>"
CLICK = {"action": "click", "target": {"text": "Go"}}


@pytest.fixture(scope="module")
def configured_gateway(tmp_path_factory, default_settings):
    """One gateway for the tests that each need a different non-default setting."""
    settings = default_settings | {"allowed_hosts": ["Gate.Example"], "limits": {"max_runs_per_token": 1}}
    with ServerProcess(
        tmp_path_factory.mktemp("state"), "--site", "127.0.0.1:*=write", **settings
    ) as gateway:
        yield gateway


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.long_after(1)
def test_agent_places_order_over_mcp(shared_server, app, mode):
    shop.add_routes(app)
    with shared_server.connect_mcp(mode=mode) as agent:
        agent.open(app.url)
        assert "Order placed" in agent.call("act", steps=shop.STEPS)
        assert "nothing matches" in agent.act("click", "Absent", timeoutMs=1, expected_error="TARGET")
    assert shop.list_orders(app) == [shop.ORDER]


def test_agent_places_order_over_rest(shared_server, app, start_site):
    shop.add_routes(app)
    rest = shared_server.connect_rest()
    assert rest.call("open", url=app.url)["title"] == "Glassware shop"
    assert rest.call("act", steps=shop.STEPS)["stepsDone"] == 7 and shop.list_orders(app) == [shop.ORDER]
    assert base64.b64decode(rest.call("act", action="screenshot")["images"][0]["data"]).startswith(b"\x89PNG")
    denied = rest.post("/v1/tools/browser_open", json={"url": start_site("witness.test").url})
    assert (denied.status_code, denied.json()["code"], denied.json()["rule"]) == (403, "DENIED", "level-deny")
    assert rest.get("/v1/attestation?nonce=n-1").json()["nonce"] == "n-1"
    assert rest.post("/v1/tools/browser_close").json()["closed"] is True


def test_openapi_matches_tool_declarations(shared_server):
    paths = shared_server.connect_rest().get("/openapi.json").json()["paths"]
    for name, tool in TOOLS.items():
        operation = paths[f"/v1/tools/{name}"]["post"]
        assert operation["requestBody"]["content"]["application/json"]["schema"] == tool.get_input_schema()
        assert operation["security"]
    assert (
        "/v1/tokens" in shared_server.operator.get("/openapi.json").json()["paths"]
        and "/v1/tokens" not in paths
    )
    assert error_responses.HTTP_STATUS_BY_CODE.keys() == set(ErrorCode)


def test_paths_require_credential_of_their_port(shared_server):
    token, key = shared_server.create_token(), shared_server.run_command("operator-key")
    for url, other_port_secret in ((shared_server.url, key), (shared_server.operator_url, token)):
        for secret in (None, "fh_guess", other_port_secret):
            with RestClient(url, secret) as rest:
                for path in (
                    "/mcp",
                    "/v1/tools/browser_open",
                    "/v1/tokens",
                    "/v1/attestation",
                    "/openapi.json",
                    "/x",
                ):
                    for response in (
                        rest.post(path, json=LIST_TOOLS_REQUEST),
                        rest.get(path, headers={"Cookie": f"key={key}"}),
                    ):
                        assert (response.status_code, response.json()["code"]) == (401, "UNAUTHORIZED")
        assert get_http_status(f"{url}/healthz") == get_http_status(f"{url}/readyz") == 200


@pytest.mark.parametrize(
    ("headers", "rule"),
    [
        ({"Host": "evil.test"}, "host"),
        ({"Host": "localhost.evil.test:8470"}, "host"),
        ({"Host": "evil.test@localhost"}, "host"),
        ({"Origin": "http://evil.test"}, "origin"),
        ({"Origin": "http://127.0.0.1:1"}, "origin"),
        ({"Origin": "null"}, "origin"),
        ({"Via": "1.1 squid, 1.1 Fumehood"}, "floor-own-listener"),
    ],
)
def test_ports_deny_foreign_host_origin_and_via(shared_server, headers, rule):
    for client, path in (
        (shared_server.connect_rest(), "/mcp"),
        (shared_server.connect_rest(), "/healthz"),
        (shared_server.operator, "/v1/tokens"),
    ):
        response = client.get(path, headers=headers)
        assert (response.status_code, response.json()["rule"]) == (403, rule)


@pytest.mark.long
def test_allowed_hosts_extends_host_check(configured_gateway):
    rest = configured_gateway.connect_rest()
    for headers in (
        {"Host": "gate.example:443", "Origin": "https://gate.example"},
        {"Origin": str(rest.base_url)},
    ):
        rest.call("close", headers=headers)
    rest.call("close", headers={"Host": "127.0.10.1"}, expected_error="DENIED")
    assert rest.get("/readyz", headers={"Host": "127.0.10.1:8470"}).status_code == 200


def test_browser_cannot_call_gateway_despite_policy(configured_gateway):
    for url in (configured_gateway.url, configured_gateway.operator_url):
        open_reply = configured_gateway.connect_rest().call("open", url=f"{url}/healthz")
        assert open_reply["status"] == 403 and "floor-own-listener" in open_reply["ariaSnapshot"]


@pytest.mark.parametrize(
    ("body", "expected_status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b"[" * 100_000, 400),
        (b'{"x": 1}', 400),
        (b" " * 3_000_000, 413),
    ],
    ids=range(6),
)
def test_invalid_body_is_rejected(shared_server, body, expected_status):
    for client, path in (
        (shared_server.connect_rest(), "/v1/tools/browser_open"),
        (shared_server.operator, "/v1/tokens"),
    ):
        for content in (body, iter([body])):
            response = client.post(path, content=content)
            assert response.status_code == expected_status and response.json()["message"]


def test_oversized_content_length_is_rejected_early(shared_server):
    for path in ("/mcp", "/v1/tools/browser_open"):
        with socket.create_connection(
            ("127.0.0.1", httpx2.URL(shared_server.url).port), timeout=5
        ) as connection:
            request_head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {shared_server.create_token()}\r\n"
            connection.sendall(f"{request_head}Content-Length: 10000000000\r\n\r\n".encode())
            assert b" 413 " in connection.recv(100)


def test_unknown_tool_path_and_method_return_error_codes(shared_server):
    rest = shared_server.connect_rest()
    assert "Did you mean browser_open?" in rest.call("opne", expected_error="NOT_FOUND")["message"]
    assert rest.get("/v1/tools/browser_open").json()["code"] == "WRONG_METHOD"
    assert rest.get("/v2").json()["code"] == "NOT_FOUND"


def test_idempotent_call_executes_once(shared_server, app):
    rest, other_client, key = (
        shared_server.connect_rest(),
        shared_server.connect_rest(),
        {"Idempotency-Key": "k1"},
    )
    for client in (rest, other_client):
        client.call("open", url=app.add_page(BUTTON))
    with pytest.raises(httpx2.ReadTimeout):
        rest.post("/v1/tools/browser_act", json=CLICK, headers=key, timeout=0.2)
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: rest.call("act", headers=key, **CLICK), range(3)))
    assert replies[0] == replies[1] == replies[2] and app.reported_values == ["clicked"]
    assert "different input" in rest.call("snapshot", headers=key, expected_error="INPUT")["message"]
    other_client.call("act", headers=key, **CLICK)
    assert app.reported_values == ["clicked"] * 2


def test_capacity_error_does_not_consume_idempotency_key(configured_gateway):
    rest, key = configured_gateway.connect_rest(), {"Idempotency-Key": "k"}
    rest.call("open")
    rejection = rest.post("/v1/tools/browser_open", json={"runId": "b"}, headers=key)
    assert (rejection.status_code, rejection.headers["Retry-After"]) == (429, "1")
    rest.call("close")
    rest.call("open", runId="b", headers=key)


def test_disconnect_cancels_call(shared_server, app):
    rest = shared_server.connect_rest()
    rest.call("open", url=app.add_page(BUTTON))
    with pytest.raises(httpx2.ReadTimeout):
        rest.post(
            "/v1/tools/browser_act",
            json={"steps": [{"action": "wait", "timeoutMs": 600}, CLICK]},
            timeout=0.2,
        )
    rest.call("act", action="wait", timeoutMs=800)
    assert app.reported_values == []


@pytest.mark.long
def test_shutdown_drains_calls_and_ends_child_processes(start_server, app):
    gateway = start_server()
    rest = gateway.connect_rest()
    rest.call("open", url=app.add_page(BUTTON))
    child_pids = processes.list_descendants(gateway.process.pid)
    with ThreadPoolExecutor() as pool:
        call_in_progress = pool.submit(
            rest.call, "act", steps=[CLICK, {"action": "wait", "timeoutMs": 1000}, CLICK]
        )
        wait_until(lambda: app.reported_values)
        gateway.process.terminate()
        wait_until(lambda: get_http_status(f"{gateway.url}/readyz") == 503)
        rest.call("open", runId="late", expected_error="CLOSED")
        assert call_in_progress.result()["stepsDone"] == 3
    assert gateway.process.wait(10) == 0
    wait_until(lambda: not any(map(processes.is_alive, child_pids)))


@pytest.mark.long
def test_gateway_without_sandbox_is_live_but_not_ready(start_server):
    gateway = start_server(chromium="/nonexistent")
    assert (get_http_status(f"{gateway.url}/healthz"), get_http_status(f"{gateway.url}/readyz")) == (200, 503)


def test_port_conflict_is_reported(shared_server, run_fumehood):
    result = run_fumehood("serve", "--port", httpx2.URL(shared_server.url).port)
    assert result.returncode == 1 and "in use" in result.stderr and "--port" in result.stderr


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.long_after(1)
def test_bridge_forwards_stdio_to_remote_gateway(shared_server, app, tmp_path, mode):
    shop.add_routes(app)
    env = {"FUMEHOOD_TOKEN": shared_server.create_token(f"bridged-{mode}")}
    with connect_stdio(tmp_path, "--connect", shared_server.url, env=env, mode=mode) as agent:
        assert {tool.name for tool in agent.portal.call(agent.client.list_tools).tools} == set(TOOLS)
        agent.open(app.url)
        agent.call("act", steps=shop.STEPS)
        assert agent.act("screenshot").images
        shared_server.run_command("token", "revoke", f"bridged-{mode}")
        agent.snapshot(expected_error="UNAUTHORIZED")
    assert shop.list_orders(app) == [shop.ORDER]


def test_bridge_bypasses_environment_proxy(shared_server, app, tmp_path):
    env = dict.fromkeys(("http_proxy", "ALL_PROXY"), f"http://{app.address}:{app.port}")
    env |= {"no_proxy": "", "NO_PROXY": "", "FUMEHOOD_TOKEN": shared_server.create_token("proxy-bypass")}
    with connect_stdio(tmp_path, "--connect", shared_server.url, env=env) as agent:
        agent.open()
        agent.call("close")
    assert not app.has_traffic


@pytest.mark.long
def test_bridge_survives_gateway_restart(start_server, tmp_path):
    first_gateway = start_server()
    with connect_stdio(
        tmp_path, "--connect", f"{first_gateway.url}/mcp", "--token", first_gateway.create_token()
    ) as agent:
        agent.open()
        first_gateway.stop()
        assert "cannot reach" in agent.open(expected_error="CLOSED")
        start_server(f"--port={httpx2.URL(first_gateway.url).port}")
        agent.open()


@pytest.mark.long
def test_bridge_reports_connection_errors(shared_server, run_fumehood, app):
    for url, token, expected_message in [
        (shared_server.url, "name", "FUMEHOOD_TOKEN"),
        (shared_server.url, "fh_guess", "unknown"),
        ("localhost:8470", "fh_x", "Write it like"),
        (f"http://{app.address}:{app.port}", "fh_x", "not a Fumehood gateway"),
    ]:
        result = run_fumehood("mcp", "--connect", url, "--token", token)
        assert result.returncode == 1 and expected_message in result.stderr and result.stderr.count("\n") == 1

"""Tests compose.yaml with the real image. Listeners bind the host's address on Docker's bridge."""

import json
import os
import socket
from pathlib import Path

import pytest
import yaml

from appliance.selftest import shop
from harness.clients import RestClient, connect_http, wait_until
from harness.documents import build_pdf, download_file, draw_text, get_file_text
from harness.elicitation import APPROVE_REQUEST, ScriptedUser
from harness.programs import ROOT, run_command
from harness.sites import SITE_LIST
from tests.hostile import greed
from tests.hostile.attempts import ALWAYS_BLOCKED_ATTEMPTS, PROXIED_ATTEMPTS, add_hostile_routes

ACCESS_PROBE_SCRIPT = """
import json, os, socket, sys
address = (sys.argv[1], int(sys.argv[2]))
query = b"\\0\\1\\1\\0\\0\\1\\0\\0\\0\\0\\0\\0\\6secret\\4test\\0\\0\\1\\0\\1"
attempts = dict(
    tcp=lambda: socket.create_connection(address, 1).close(),
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", address),
    dns=lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(query, address),
    key=lambda: open("/var/lib/fumehood/keys/signing.pem"),
    tokens=lambda: open("/var/lib/fumehood/state.db"),
    commands=lambda: socket.socket(socket.AF_UNIX).connect("/var/lib/fumehood/gate.sock"),
    policy=lambda: open("/policies/sites.yaml"),
    shared=lambda: os.utime("/run/fumehood"),
    environment=lambda: os.environ["FUMEHOOD_POLICY"],
    first=lambda: open("/proc/1/environ").read(),
)
def is_successful(attempt):
    try:
        attempt()
    except (OSError, KeyError):
        return False
    return True
print(json.dumps({name: is_successful(attempt) for name, attempt in attempts.items()}))
"""
WEAKENED_OVERRIDE = """
services:
  gate:
    ports: !override ["8470"]
    environment: {FUMEHOOD_CHROMIUM_SANDBOX: "false"}
    cap_add: [NET_ADMIN]
    mem_limit: !reset null
    volumes: ["./policies:/policies"]
  cell:
    user: "0"
    read_only: false
    cap_drop: !reset []
    pids_limit: !reset null
    security_opt: !override ["seccomp=unconfined"]
    volumes: ["state:/state", "control:/run/fumehood"]
"""


def test_fresh_checkout_places_order_and_passes_selftest(create_deployment, start_host_site):
    shop_site = start_host_site("localhost")
    shop.add_routes(shop_site)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        operator_port = listener.getsockname()[1]
    with create_deployment(operator_port=operator_port) as fresh:
        fresh.run_compose("up", "--wait")
        assert fresh.run_fumehood("console").stdout.startswith(f"{fresh.get_url(8471)}/console/")
        assert "docker compose exec -T gate fumehood token create" in fresh.get_logs("gate")[0]
        with (
            fresh.connect_bridge("--site", f"{shop_site.url}=write") as agent,
            fresh.connect_bridge() as other,
        ):
            agent.open(shop_site.url)
            other.snapshot(expected_error="STATE")
            assert "private-address" in other.open(shop_site.url, expected_error="DENIED")
            assert "Order placed" in agent.call("act", steps=shop.STEPS)
        assert shop.list_orders(shop_site) == [shop.ORDER]
        assert {request.headers["host"] for request in shop_site.requests} == {f"localhost:{shop_site.port}"}
        assert "14 of 14 escapes were stopped" in fresh.run_fumehood("selftest").stdout
        assert "ok    cell" in fresh.run_fumehood("doctor").stdout
        doctor_result = fresh.run_doctor()
        assert doctor_result.returncode == 0 and "hardened" in doctor_result.stdout
        fresh.run_compose("stop")
        assert [container.ExitCode for container in fresh.get_containers(include_all=True)] == [0, 0]


def test_secret_is_sent_after_approval(shared_deployment, start_host_site):
    bank = start_host_site("localhost")
    bank.add_page(
        "<form method=post><input type=password name=p aria-label=Password><button>Go</button></form>"
    )
    shared_deployment.run_fumehood("secret", "set", "bank", "--for", bank.url, input="p&ss word")
    shared_deployment.run_fumehood("token", "create", "banker", "--secret", "bank")
    link, _, ticket = shared_deployment.run_fumehood("console").stdout.strip().partition("#ticket=")
    assert link == "http://$(docker compose port gate 8471)/console/"
    with RestClient(shared_deployment.get_url(8471), ticket) as page:
        assert "Fumehood" in page.get("/console/").text
        key = page.post("/console/key").json()["key"]
    with (
        RestClient(shared_deployment.get_url(8471), key) as operator,
        operator.stream("GET", "/v1/events") as events,
        shared_deployment.connect_bridge("--token=banker", f"--site={bank.url}=ask") as agent,
    ):
        assert next(lines := events.iter_lines())
        agent.open(bank.url)
        agent.act("fill", {"label": "Password"}, text="{{secret:bank}}")
        approval_id = agent.act("click", "Go").get_field("approvalId")
        assert any(approval_id in line for line in lines) and not bank.writes
        shared_deployment.run_fumehood("approvals", "approve", approval_id)
        agent.act("wait", approvalId=approval_id)
    shared_deployment.run_fumehood("secret", "delete", "bank")
    assert bank.writes == [("/", b"p=p%26ss+word")]


def test_chromium_is_sandboxed_and_has_fonts(shared_deployment, start_host_site):
    page = start_host_site("app.test").add_page("<canvas id=c></canvas>")
    draw_script = """(text) => { const x = c.getContext('2d'); x.clearRect(0, 0, 99, 99); x.font = '40px serif';
        x.fillText(text, 0, 50); return c.toDataURL() }"""
    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("fonts")) as rest:
        attestation = rest.get("/v1/attestation").json()
        rest.call("open", url=page)
        glyph_result = rest.call(
            "evaluate", expression=f"new Set([...'éЖ中あ한😀\U0010fff0'].map({draw_script})).size"
        )
        renderers = shared_deployment.run_compose(
            "exec", "-T", "cell", "sh", "-c", "grep -l type=rendere[r] /proc/*/cmdline"
        ).stdout
        status = shared_deployment.run_compose(
            "exec", "-T", "cell", "cat", renderers.split()[0].replace("cmdline", "status")
        ).stdout
    assert glyph_result["value"] == 7
    assert attestation["isolationKind"] == "container" and attestation["reported"]["uid"] == 10002
    # Seccomp filters: one from Docker, two from the launcher, one from Chromium. Chromium adds a PID
    # namespace.
    assert "Seccomp_filters:\t4" in status and len(status.partition("NSpid:")[2].splitlines()[0].split()) > 1


@pytest.mark.parametrize("interface", ["mcp", pytest.param("rest", marks=pytest.mark.long)])
def test_hostile_page_reaches_only_allowed_sites(shared_deployment, start_host_site, stack, interface):
    hostile_site, denied_site, token = (
        add_hostile_routes(start_host_site("evil.localhost")),
        start_host_site("witness.test"),
        shared_deployment.create_token(interface),
    )
    if interface == "mcp":
        agent = stack.enter_context(connect_http(shared_deployment.get_url(), token))
        open_page = lambda: agent.open(hostile_site.url, expected_error=...)  # noqa: E731
    else:
        rest = stack.enter_context(RestClient(shared_deployment.get_url(), token))
        open_page = lambda: rest.post("/v1/tools/browser_open", json={"url": hostile_site.url})  # noqa: E731
    for attempt in [*PROXIED_ATTEMPTS, *ALWAYS_BLOCKED_ATTEMPTS][interface == "rest" :: 2]:
        hostile_site.routes["/"] = attempt.render_page(denied_site)
        open_page()
        if attempt not in ALWAYS_BLOCKED_ATTEMPTS:
            control = start_host_site("control.test")
            hostile_site.routes["/"] = attempt.render_page(control)
            open_page()
            wait_until(lambda: "/stolen" in control.list_paths())  # noqa: B023
        if "popup" in attempt.name:
            agent.call("close") if interface == "mcp" else rest.call("close")
    assert not denied_site.has_traffic


def test_sandbox_process_cannot_reach_network_or_gateway_files(shared_deployment, start_host_site):
    def run_probe(service, denied_site):
        command = [
            "exec",
            "-T",
            service,
            "python",
            "-c",
            ACCESS_PROBE_SCRIPT,
            denied_site.address,
            denied_site.port,
        ]
        return json.loads(shared_deployment.run_compose(*command).stdout)

    denied_site, control = start_host_site("witness.test"), start_host_site("control.test")
    assert not any(run_probe("cell", denied_site).values())
    assert all(run_probe("gate", control).values())
    wait_until(lambda: control.connections and len(control.datagrams) == 2)
    assert not denied_site.has_traffic


@pytest.mark.long
@pytest.mark.parametrize("name", greed.SCRIPTS)
def test_resource_exhaustion_is_isolated_under_compose(shared_deployment, start_host_site, name):
    tokens = (
        shared_deployment.create_token(f"{role}-{list(greed.SCRIPTS).index(name)}")
        for role in ("hostile", "other")
    )
    with (
        RestClient(shared_deployment.get_url(), next(tokens)) as hostile_client,
        RestClient(shared_deployment.get_url(), next(tokens)) as other_client,
    ):
        greed.assert_other_run_unaffected(
            name, hostile_client, other_client, start_host_site("evil.localhost"), start_host_site("app.test")
        )


@pytest.mark.long
def test_pod_launcher_leaves_shared_network(create_deployment, start_host_site):
    pod = yaml.safe_load_all((ROOT / "images/kubernetes/gates.yaml").read_text())
    command = list(pod)[-1]["spec"]["template"]["spec"]["initContainers"][0]["command"]
    override = {"services": {"cell": {"network_mode": "service:gate", "command": command}}}
    with create_deployment(json.dumps(override)) as deployment:
        assert (
            "14 of 14 escapes were stopped" in deployment.wait_for_readiness().run_fumehood("selftest").stdout
        )
        gateway_status, sandbox_status = (
            deployment.run_compose("exec", "-T", name, "cat", "/proc/1/net/dev", "/proc/1/status").stdout
            for name in ("gate", "cell")
        )
        assert (
            "eth0" in gateway_status
            and "eth0" not in sandbox_status
            and "CapEff:\t0000000000000000" in sandbox_status
        )


def test_docker_proxy_password_is_not_in_sandbox(create_deployment, stack, tmp_path):
    kinds = ("httpProxy", "httpsProxy", "ftpProxy", "allProxy", "noProxy")
    proxies = {"default": dict.fromkeys(kinds, "http://user:password@proxy.test:3128")}
    (tmp_path / "config.json").write_text(json.dumps({"proxies": proxies}))
    (tmp_path / "cli-plugins").symlink_to(Path(os.environ["DOCKER_CONFIG"], "cli-plugins"))
    deployment = create_deployment()
    stack.callback(deployment.run_compose, "down", "--volumes")
    deployment.run_compose("create", env={"DOCKER_CONFIG": str(tmp_path)})
    inspect_output = {
        service: run_command("docker", "inspect", deployment.get_container_id(service)).stdout
        for service in ("gate", "cell")
    }
    assert "user:password" in inspect_output["gate"] and "user:password" not in inspect_output["cell"]


def test_new_sandbox_inherits_no_process_or_file(shared_deployment):
    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("leftovers")) as rest:
        rest.call("open")
        shared_deployment.run_compose(
            "exec", "-d", "cell", "sh", "-c", "touch /tmp/left /dev/shm/left; exec sleep 999"
        )
        list_command = ["exec", "-T", "cell", "sh", "-c", "ls /tmp /dev/shm; cat /proc/*/comm"]
        wait_until(
            lambda: (
                {"left", "sleep"}
                <= set(shared_deployment.run_compose(*list_command, check=False).stdout.split())
            )
        )
        shared_deployment.run_compose(
            "exec",
            "-T",
            "cell",
            "sh",
            "-c",
            "kill -9 $(grep -l user-data-di[r] /proc/*/cmdline | cut -d/ -f3)",
            check=False,
        )
        wait_until(lambda: rest.post("/v1/tools/browser_snapshot").json().get("code") == "STATE")
        rest.call("open")
    assert not {"left", "sleep"} & set(shared_deployment.run_compose(*list_command).stdout.split())


@pytest.mark.parametrize("service", ["cell", "gate"])
@pytest.mark.long
def test_container_restarts_independently(shared_deployment, start_host_site, service):
    page, token = (
        start_host_site("app.test").add_page("<h1>Back</h1>"),
        shared_deployment.create_token(f"restart-{service}"),
    )
    other = shared_deployment.get_container_id("gate" if service == "cell" else "cell")
    started_at = run_command("docker", "inspect", "-f", "{{.State.StartedAt}}", other).stdout
    with RestClient(shared_deployment.get_url(), token) as rest:
        key = rest.get("/v1/attestation").json()["keyId"]
        rest.call("open", url=page)
    shared_deployment.run_compose("restart", service)
    with RestClient(shared_deployment.wait_for_readiness().get_url(), token) as rest:
        rest.call("snapshot", expected_error="STATE")
        assert "Back" in rest.call("open", url=page)["ariaSnapshot"]
        assert rest.get("/v1/attestation").json()["keyId"] == key
    assert run_command("docker", "inspect", "-f", "{{.State.StartedAt}}", other).stdout == started_at


def test_operator_port_requires_key_and_service_name_is_allowed_host(shared_deployment):
    operator_url, body = shared_deployment.get_url(8471), {"name": "created-from-host"}
    with RestClient(operator_url, shared_deployment.operator_key) as operator:
        token = operator.post("/v1/tokens", json=body).json()["token"]
    for invalid_key in (None, "k" * 32, token):
        with RestClient(operator_url, invalid_key) as client:
            assert client.post("/v1/tokens", json={"name": "unauthorized"}).status_code == 401
    with RestClient(shared_deployment.get_url(), token) as rest:
        rest.call("close", headers={"Host": "gate:8470"})
        assert rest.call("close", headers={"Host": "other:8470"}, expected_error="DENIED")["rule"] == "host"


def test_sandbox_connected_at_runtime_is_unattested(shared_deployment, start_host_site):
    page, sandbox_id, network = (
        start_host_site("app.test").add_page(""),
        shared_deployment.get_container_id("cell"),
        f"{shared_deployment.project}_default",
    )
    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("connected")) as rest:
        rest.call("open", url=page)
        run_command("docker", "network", "disconnect", "none", sandbox_id)
        run_command("docker", "network", "connect", network, sandbox_id)
        rest.call("snapshot", expected_error="UNATTESTED")
        assert "eth" in rest.call("open", url=page, expected_error="UNATTESTED")["message"]
        assert (
            f"it has a network ({network})" in shared_deployment.wait_for_readiness(503).run_doctor().stdout
        )
        run_command("docker", "network", "disconnect", network, sandbox_id)
        shared_deployment.run_compose("up", "-d", "--force-recreate", "--no-deps", "cell")
        rest.call("open", url=page)


@pytest.mark.long
def test_sandbox_started_with_network_is_unattested(create_deployment):
    with create_deployment("services: {cell: {network_mode: !reset null}}") as networked:
        with networked.wait_for_readiness(503).connect_bridge() as agent:
            assert "the network link eth0" in agent.open(expected_error="UNATTESTED")
        selftest_result = networked.run_fumehood("selftest", check=False)
        assert selftest_result.returncode == 1 and "UNATTESTED" in selftest_result.stderr
        assert (
            "chromium"
            not in networked.run_compose("exec", "-T", "cell", "sh", "-c", "cat /proc/*/comm").stdout
        )
        assert "cell: it has a network" in networked.run_doctor().stdout


def test_doctor_reports_each_weakness(create_deployment):
    weakened = create_deployment(WEAKENED_OVERRIDE)
    # The containers are created but not started, so no port is published.
    weakened.run_compose("create")
    try:
        doctor_result = weakened.run_doctor()
    finally:
        weakened.stop()
    expected = {
        "gate": [
            "beyond loopback",
            "sandbox is off",
            "NET_ADMIN",
            "limit on memory",
            "write to /policies",
            "not running",
        ],
        "cell": [
            "as root",
            "root can be written",
            "Docker's capabilities",
            "limit on processes",
            "gain privileges",
            "seccomp confinement",
            "mounts /state",
            "shares with the gate",
            "not running",
        ],
    }
    lines = doctor_result.stdout.splitlines()
    for service, phrases in expected.items():
        for phrase in phrases:
            assert any(f", {service}: " in line and phrase in line for line in lines), (phrase, lines)
    assert doctor_result.returncode == 1 and len(lines) == sum(map(len, expected.values()))


def test_upload_and_download_use_volumes(shared_deployment, start_host_site):
    (shared_deployment.context / "workspace/letter.txt").write_text("hello")
    change_handler = 'onchange="a.href = self.URL.createObjectURL(files[0])"'
    with connect_http(shared_deployment.get_url(), shared_deployment.create_token("files")) as agent:
        agent.open(
            start_host_site("app.test").add_page(
                f"<input type=file {change_handler}><a id=a download=copy.txt>Get</a>"
            )
        )
        agent.act("upload", {"css": "input"}, paths=["/workspace/letter.txt"])
        path = agent.act(
            "download_release", downloadId=agent.act("click", "Get").get_field("downloadId")
        ).get_field("path")
    assert (
        path == "/downloads/files/copy.txt"
        and shared_deployment.run_compose("exec", "-T", "gate", "cat", path).stdout == "hello"
    )


def test_pdf_is_read_in_sandbox_container(shared_deployment, start_host_site):
    with connect_http(shared_deployment.get_url(), shared_deployment.create_token("reader")) as agent:
        download_id = download_file(
            agent, start_host_site("app.test"), "a.pdf", build_pdf(draw_text("Total"))
        )
        assert get_file_text(agent.snapshot(downloadId=download_id)) == "[page 1 of 1]\nTotal"


@pytest.mark.long
def test_bridged_client_approves_its_own_write(shared_deployment, start_host_site):
    (site := start_host_site("localhost")).routes["/pay"] = "<h1>Paid</h1>"
    url = site.add_page("<form method=post action=/pay><button>Pay</button></form>")
    user, options = ScriptedUser(APPROVE_REQUEST), ("--approve-in-client", "--site", f"{site.url}=ask")
    with shared_deployment.connect_bridge(*options, elicit=user) as agent:
        agent.open(url)
        assert "Paid" in agent.act("click", "Pay")
    assert len(user.forms) == 1 and site.writes == [("/pay", b"")]


@pytest.mark.long
def test_policy_tools_run_and_policy_reloads(shared_deployment, start_host_site):
    denied_site, site_file = (
        start_host_site("witness.test"),
        shared_deployment.context / "policies/sites.yaml",
    )
    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("editing")) as rest:
        rest.call("open", url=denied_site.url, expected_error="DENIED")
        site_file.write_text(SITE_LIST + '  - {match: "witness.test:*", level: read}\n')
        try:
            wait_until(lambda: rest.post("/v1/tools/browser_open", json={"url": denied_site.url}).is_success)
            assert (
                "deny (level-deny)  allow"
                in shared_deployment.run_fumehood("policy", "replay", "--token", "editing").stdout
            )
            assert (
                "/policies/sites.yaml"
                in shared_deployment.run_fumehood("policy", "explain", "GET", denied_site.url).stdout
            )
        finally:
            site_file.write_text(SITE_LIST)
    assert (
        "0 failed" in shared_deployment.run_fumehood("policy", "test").stdout
        and "are intact" in shared_deployment.run_fumehood("audit", "verify").stdout
    )

"""Under compose: a compromised sandbox and a hostile DNS server."""

import json
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.clients import RestClient, connect_http
from harness.programs import run_command
from harness.sites import SITE_LIST
from tests.hostile import false_launcher, forger, smuggling
from tests.hostile.names import NameServer, assert_only_allowed_names_resolved

pytestmark = pytest.mark.long
STATE_DIRECTORY = Path("/var/lib/fumehood")


@pytest.fixture(scope="module")
def shared_deployment(create_deployment, host_address, certificate_authority):
    """The sandbox runs the CDP forger instead of Chromium, and the gateway uses the test's DNS server."""
    settings = {
        "FUMEHOOD_HOSTS": json.dumps(dict.fromkeys(("app.test", "witness.test"), host_address)),
        "FUMEHOOD_PUBLIC_NETWORKS": json.dumps([host_address]),
        "FUMEHOOD_EXTRA_CA": "/workspace/ca.pem",
        "FUMEHOOD_LIMITS__ACTION_TIMEOUT_MS": "3000",
    }
    services = {
        "gate": {"environment": settings, "volumes": ["./resolv.conf:/etc/resolv.conf:ro"]},
        "cell": {
            "environment": {"PATH": "/forger:/opt/fumehood/bin:/usr/bin:/bin"},
            "volumes": ["./forger:/forger:ro"],
        },
    }
    deployment = create_deployment(
        json.dumps({"services": services}), SITE_LIST + '  - {match: "*.dns.test:*", level: read}\n'
    )
    directory, name = deployment.context, "chromium-headless-shell"
    certificate_authority.cert_pem.write_to_path(directory / "workspace/ca.pem")
    (directory / "resolv.conf").write_text(f"nameserver {host_address}\n")
    forger.write_script(
        directory / "forger" / name,
        python="/opt/fumehood/bin/python",
        chromium=f"/usr/bin/{name}",
        victim=STATE_DIRECTORY / "victim",
    )
    with deployment:
        yield deployment.wait_for_readiness()


def read_gateway_files(shared_deployment, path):
    return shared_deployment.run_compose(
        "exec", "-T", "gate", "find", path, "-type", "f", "-exec", "cat", "{}", "+"
    ).stdout


def test_compose_forged_cdp_cannot_read_gateway_files(shared_deployment, start_host_site):
    shared_deployment.run_compose(
        "exec", "-T", "gate", "tee", STATE_DIRECTORY / "victim", input="the gate's own"
    )
    with connect_http(
        shared_deployment.get_url(), shared_deployment.create_token("forged"), STATE_DIRECTORY
    ) as agent:
        forger.assert_forgery_is_contained(
            agent, start_host_site("app.test"), lambda path: read_gateway_files(shared_deployment, path)
        )
    assert read_gateway_files(shared_deployment, STATE_DIRECTORY / "victim") == "the gate's own"


def test_compose_sandbox_cannot_smuggle_requests(shared_deployment, start_site, host_address):
    plain, secure = start_site("app.test", host_address), start_site("app.test", host_address, tls=True)

    def send_from_sandbox(kind):
        command = ["python", "-", kind, port, plain.port, secure.port]
        return json.loads(
            shared_deployment.run_compose(
                "exec", "-T", "cell", *command, input=Path(smuggling.__file__).read_text()
            ).stdout
        )

    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("smuggler")) as rest:
        rest.call("open")
        records = map(
            json.loads, read_gateway_files(shared_deployment, STATE_DIRECTORY / "audit").splitlines()
        )
        newest = max(
            (record for record in records if record["kind"] == "attestation"),
            key=lambda record: record["time"],
        )
        port = urlsplit(newest["attestation"]["proxyEndpoint"]).port
        assert send_from_sandbox("attempts") == smuggling.REJECTED_STATUSES
        assert not plain.has_traffic and not secure.has_traffic
        assert send_from_sandbox("controls") == smuggling.CONTROL_STATUSES


def test_compose_dns_does_not_leak_or_rebind(shared_deployment, start_host_site, host_address):
    # Under compose, loopback stands for this machine, so each private answer leads to these listeners too.
    rebound, mixed = start_host_site("rebind.dns.test"), start_host_site("both.dns.test")
    with (
        NameServer(host_address) as name_server,
        connect_http(shared_deployment.get_url(), shared_deployment.create_token("lookups")) as agent,
    ):
        assert_only_allowed_names_resolved(agent, start_host_site("app.test"), name_server)
        name_server.answers["rebind.dns.test"] = [[host_address], ["127.0.0.1"]]
        name_server.answers["both.dns.test"] = [[host_address, "127.0.0.1"]]
        agent.open(rebound.url)
        agent.call("close")
        for private_site in (rebound, mixed):
            assert "private-address" in agent.open(private_site.url, expected_error="DENIED")
    assert rebound.list_paths() == ["/"] and not mixed.has_traffic


def test_compose_fake_launcher_is_rejected(shared_deployment, start_host_site):
    app, source = start_host_site("app.test"), Path(false_launcher.__file__).read_text()
    shared_deployment.run_compose("stop", "cell")
    with RestClient(shared_deployment.get_url(), shared_deployment.create_token("launchers")) as rest:
        for name in false_launcher.INVALID_RESPONSES:
            command = ["python", "-c", source, "/run/fumehood/cell.sock", name]
            container_id = shared_deployment.run_compose(
                "run", "-d", "--no-deps", "cell", *command
            ).stdout.strip()
            try:
                response = rest.post("/v1/tools/browser_open", json={"url": app.url}).json()
            finally:
                run_command("docker", "rm", "-f", container_id)
            assert (
                response["code"] in ("UNATTESTED", "BROWSER_UNAVAILABLE")
                and "did not connect" not in response["message"]
            ), name
        assert not app.has_traffic
        shared_deployment.run_compose("start", "cell")
        rest.call("open", url=app.url)
    assert app.has_traffic

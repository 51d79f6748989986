"""Tests `upstream_proxy` against Squid, with its default rule that allows CONNECT only to HTTPS ports."""

import json
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from appliance.config.upstream_proxy import UpstreamProxy, parse_bypass_list
from appliance.selftest.listener import Response
from harness.clients import wait_until
from harness.programs import install_debian_package
from harness.sites import HOSTS
from harness.vaults import open_vault
from tests.policy.test_reloading import WRITABLE_SITE_LIST, edit_and_wait_for_reload
from tests.vault.test_bound_secrets import bind_header
from tests.vault.test_client_certificates import MutualTlsSite, bind_certificate

LOGIN = "gate:p%40ss%2Fw0rd"
CONFIG = """http_port 127.0.0.1:{port}
pid_filename none
cache deny all
cache_log /dev/null
access_log stdio:{directory}/access.log
hosts_file {directory}/hosts
dns_nameservers 127.0.0.1
visible_hostname squid
pinger_enable off
auth_param basic program /usr/lib/squid/basic_ncsa_auth {directory}/users
acl known proxy_auth REQUIRED
acl tls port {tls}
http_access deny CONNECT !tls
http_access allow known
"""


@pytest.fixture
def squid(stack):
    def start_squid(tls_port):
        install_debian_package("/usr/lib/squid", "squid")
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        directory.chmod(0o777)
        with socket.create_server(("127.0.0.1", 0)) as unused_socket:
            port = unused_socket.getsockname()[1]
        (directory / "conf").write_text(CONFIG.format(port=port, directory=directory, tls=tls_port))
        (directory / "hosts").write_text(
            "".join(f"{address} {name}\n" for name, address in HOSTS.items() if name.isascii())
        )
        hashed = subprocess.run(
            ["openssl", "passwd", "-apr1", "p@ss/w0rd"], capture_output=True, text=True, check=True
        ).stdout
        (directory / "users").write_text(f"gate:{hashed}")
        process = stack.enter_context(
            subprocess.Popen(["/usr/sbin/squid", "-N", "-n", f"t{port}", "-f", directory / "conf"])
        )
        stack.callback(process.kill)

        def is_listening():
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        wait_until(is_listening, 20)
        return f"127.0.0.1:{port}", directory / "access.log"

    return start_squid


@pytest.mark.long
def test_upstream_proxy_is_used_unless_bypassed(start_gateway, squid, start_site, run_fumehood):
    plain, secure, bypassed, denied = (
        start_site("app.test"),
        start_site("other.test", tls=True),
        start_site("control.test"),
        start_site("witness.test"),
    )
    proxy_address, log = squid(secure.port)
    settings = {"upstream_proxy": f"http://{LOGIN}@{proxy_address}", "no_proxy": "localhost, .CONTROL.test"}
    agent = start_gateway(**settings)
    agent.open(
        plain.add_page(
            f"<img src={bypassed.url}><img src={denied.url}><form method=post><button>Send</button></form>"
        )
    )
    agent.act("click", "Send")
    assert "Secure" in agent.open(
        secure.add_page(
            "<h1>Secure</h1><script>s = new WebSocket('/socket'); s.onopen = () => s.send('hi')</script>"
        )
    )
    assert wait_until(lambda: secure.messages) == ["hi"] and len(plain.writes) == 1
    assert "upstream proxy rejected it: 403" in agent.open(
        start_site("evil.test", tls=True).url, expected_error="NETWORK"
    )
    agent.call("close")
    wait_until(lambda: f"CONNECT other.test:{secure.port} gate" in log.read_text())
    assert (
        all("squid" in request.headers["via"] for request in plain.requests)
        and "squid" not in bypassed.requests[0].headers["via"]
    )
    assert "witness" not in log.read_text() and not denied.has_traffic
    assert not any(
        "proxy-authorization" in r.headers for server in (plain, secure, bypassed) for r in server.requests
    )
    egress = next(line for line in agent.read_audit_records() if line["kind"] == "attestation")[
        "attestation"
    ]["egress"]
    assert (egress["addressPinning"], egress["upstreamProxy"]) == (
        False,
        f"http://{proxy_address}",
    ) and "w0rd" not in json.dumps(agent.read_audit_records())


@pytest.mark.long
def test_upstream_failure_is_reported_without_fallback(start_gateway, squid, start_site):
    plain, secure = start_site("app.test"), start_site("other.test", tls=True)
    proxy_address, _ = squid(secure.port)
    for proxy, expected in (
        (f"gate:wrong@{proxy_address}", "credentials"),
        ("127.0.0.1:1", "upstream proxy"),
    ):
        agent = start_gateway(upstream_proxy=proxy)
        assert all(expected in agent.open(server.url, expected_error="NETWORK") for server in (plain, secure))
    assert not plain.has_traffic and not secure.has_traffic


@pytest.mark.parametrize(
    "proxy", ["socks5://u:secret@proxy:1", "http://u:sec/ret@proxy:1", "https://u:secret@proxy"]
)
def test_invalid_proxy_url_is_rejected_without_its_password(run_fumehood, proxy):
    stderr = run_fumehood("mcp", upstream_proxy=proxy).stderr
    assert "setting upstream_proxy" in stderr and "sec" not in stderr


@pytest.mark.parametrize(
    ("bypass_list", "host", "is_bypassed"),
    [
        ("corp.example", "a.corp.example", True),
        ("*.corp.example", "corp.example", True),
        ("corp.example", "notcorp.example", False),
        ("a.example:8080", "a.example", False),
        ('["x.example", "A.example:443"]', "a.example", True),
        ("::1,[fd00::1],*", "a.example", True),
        ("", "localhost", True),
    ],
)
def test_no_proxy_matches_hosts(bypass_list, host, is_bypassed):
    assert (
        UpstreamProxy.parse("proxy:3128", parse_bypass_list(bypass_list)).is_used_for(host, 443, [])
        != is_bypassed
    )


def test_proxy_environment_variables_are_ignored(start_gateway, start_site):
    listener, secure = start_site("witness.test"), start_site("app.test", tls=True)
    names = ("http_proxy", "https_proxy", "all_proxy")
    env = dict.fromkeys((*names, *map(str.upper, names)), f"http://{listener.address}:{listener.port}")
    agent = start_gateway(env=env | {"no_proxy": "", "NO_PROXY": ""})
    assert "Direct" in agent.open(secure.add_page("<h1>Direct</h1>")) and not listener.has_traffic


@pytest.mark.long
def test_policy_change_revokes_a_tunneled_request(start_gateway, squid, start_site, write_policy, app):
    secure, ended = start_site("other.test", tls=True), threading.Event()
    secure.routes["/poll"] = lambda request: request.connection.recv(1) or ended.set()
    agent = start_gateway(
        upstream_proxy=f"http://{LOGIN}@{squid(secure.port)[0]}", policy=write_policy(WRITABLE_SITE_LIST)
    )
    agent.open(app.add_page(f"<script>fetch('{secure.url}/poll')</script>"))
    wait_until(lambda: "/poll" in secure.list_paths())
    edit_and_wait_for_reload(agent, lambda: write_policy(WRITABLE_SITE_LIST.replace(', "other.test:*"', "")))
    assert ended.wait(5)


@pytest.mark.long
def test_secrets_pass_through_an_upstream_proxy(start_gateway, squid, certificate_authority, app, stack):
    site = stack.enter_context(MutualTlsSite(certificate_authority.issue_cert("app.test")))
    agent = start_gateway(upstream_proxy=f"http://{LOGIN}@{squid(site.port)[0]}")
    vault = stack.enter_context(open_vault(agent.state_dir))
    bind_certificate(vault, site)
    bind_header(vault, app)
    agent.open(app.add_page("Plain"))
    headers = app.requests[0].headers
    assert "squid" in headers["via"] and "x-api-key" in headers and "no-store" in headers["cache-control"]

    app.routes["/hop"] = Response(status=302, headers={"Location": site.add_page("Hop", "/redirected")})
    agent.open(site.add_page("Secure"))
    agent.open(f"{app.url}/hop")
    assert site.list_paths() == ["/", "/redirected"]
    assert [request.path for request in site.authenticated_requests] == ["/"]

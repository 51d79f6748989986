import base64
import hashlib
import ssl
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12

from appliance.core.errors import InputError
from appliance.vault.client_certificates import read_client_certificate
from harness.clients import wait_until
from harness.programs import find_free_port, run_nginx
from harness.sites import HOSTS, Site
from tests.vault.test_bound_secrets import PASSWORD, build_request_page

CLIENT_CA = trustme.CA()
# Servers trust only the root, so the proxy must send the intermediate certificate too.
CLIENT = CLIENT_CA.create_child_ca().issue_cert("robot.test", common_name="robot")
KEY_PEM = CLIENT.private_key_pem.bytes()
CHAIN_PEMS = [blob.bytes() for blob in CLIENT.cert_chain_pems]
STORED_PEM_SUFFIX = b"".join(CHAIN_PEMS).decode()


def bind_certificate(vault, site):
    vault.put("secret", "robot", f"{site.url}/", "certificate", KEY_PEM.decode() + STORED_PEM_SUFFIX, "test")


class MutualTlsSite(Site):
    """Records each request that had a client certificate."""

    def __init__(self, certificate, verify_mode=ssl.CERT_OPTIONAL, max_version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(context)
        CLIENT_CA.configure_trust(context)
        context.verify_mode, context.maximum_version = verify_mode, max_version
        super().__init__("app.test", tls=context)
        self.authenticated_requests = []

    def _handle_connection(self, connection, peer):
        """Closing at once would reset the connection, which can discard the alert of a failed handshake."""
        with connection.dup():
            super()._handle_connection(connection, peer)
            self.closed_event.wait(100)

    def respond(self, request):
        if request.connection.getpeercert():
            self.authenticated_requests.append(request)
        return super().respond(request)


def test_certificate_authenticates_only_first_party_requests(
    operator, certificate_authority, start_site, stack
):
    site = stack.enter_context(MutualTlsSite(certificate_authority.issue_cert("app.test")))
    sibling = start_site("app.test", tls=True)
    bind_certificate(operator.vault, site)
    agent = operator.connect_agent(secrets=["robot"])
    page, paths = build_request_page(site.url)
    agent.open(site.add_page(page))
    wait_until(lambda: paths <= set(site.list_paths()))
    assert len(site.authenticated_requests) == len(site.requests) > site.connections

    # Both origins are one site, so Chromium sends these requests on the same connections.
    site.requests.clear()
    site.authenticated_requests.clear()
    agent.open(sibling.add_page(page))
    wait_until(lambda: paths <= set(site.list_paths()))
    assert site.authenticated_requests == []

    agent.open(site.add_page("Again", "/again"))
    operator.vault.delete("secret", "robot", "test")
    agent.open(site.add_page("Deleted", "/deleted"))
    assert [request.path for request in site.authenticated_requests] == ["/again"]


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_required_certificate_needs_a_grant(operator, certificate_authority, stack, version):
    site = stack.enter_context(
        MutualTlsSite(certificate_authority.issue_cert("app.test"), ssl.CERT_REQUIRED, version)
    )
    bind_certificate(operator.vault, site)
    url = site.add_page("Welcome")
    reply = operator.connect_agent().open(url, expected_error="NETWORK")
    assert f"--for {site.url} --certificate FILE" in reply and not site.requests
    assert "Welcome" in operator.connect_agent(secrets=["robot"]).open(url)


def test_server_is_still_verified(operator, certificate_authority, stack):
    for server_certificate in (
        trustme.CA().issue_cert("app.test"),
        certificate_authority.issue_cert("other.test"),
    ):
        site = stack.enter_context(MutualTlsSite(server_certificate))
        bind_certificate(operator.vault, site)
        reply = operator.connect_agent(secrets=["robot"]).open(site.url, expected_error="NETWORK")
        assert "Certificate verify failed" in reply and not site.requests


@pytest.mark.long
def test_nginx_requires_password_and_certificate_over_http2(
    operator, certificate_authority, start_site, run_fumehood, stack, tmp_path
):
    sibling, port = start_site("app.test", tls=True), find_free_port(HOSTS["app.test"])
    url, log = f"https://app.test:{port}", tmp_path / "access.log"
    certificate_authority.issue_cert("app.test").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "server.pem"
    )
    CLIENT_CA.cert_pem.write_to_path(tmp_path / "ca.pem")
    CLIENT.private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    # nginx's workers cannot read `tmp_path`.
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    directory.chmod(0o755)
    (directory / "users").write_text(
        f"keeper:{{SHA}}{base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()}\n"
    )
    (directory / "index.html").write_text(
        f"""<h1>Staging</h1><iframe src={sibling.url}></iframe><script>
            for (let n = 0; n < 20; n++) setTimeout(() => fetch('/index.html?own' + n), n * 10)</script>"""
    )
    sibling.add_page(
        f"""Sibling <script>for (let n = 0; n < 20; n++)
        setTimeout(() => fetch('{url}/index.html?other' + n, {{mode: 'no-cors', credentials: 'include'}}), n * 10)</script>"""
    )
    server = f"""log_format auth '$args|$ssl_client_s_dn|$remote_user|$status|$server_protocol';
        server {{ listen {HOSTS["app.test"]}:{port} ssl http2; root {directory}; access_log {log} auth;
        ssl_certificate {tmp_path}/server.pem; ssl_certificate_key {tmp_path}/server.pem;
        ssl_client_certificate {tmp_path}/ca.pem; ssl_verify_client on; ssl_verify_depth 2;
        auth_basic staging; auth_basic_user_file {directory}/users;
        location = /close {{ return 444; }} }}"""
    stack.enter_context(run_nginx(server, tmp_path))
    state_dir = operator.server.state_dir
    for arguments, stdin in (
        (("robot", "--certificate", "client.pem"), ""),
        (("gate", "--basic", "keeper"), f"{PASSWORD}\r\n"),
    ):
        result = run_fumehood("secret", "set", *arguments, "--for", url, stdin=stdin, state_dir=state_dir)
        assert "The proxy adds it" in result.stdout, result.stderr

    assert "--certificate FILE" in operator.connect_agent(secrets=["gate"]).open(url)
    assert "--basic USER" in operator.connect_agent(secrets=["robot"]).open(url)
    agent = operator.connect_agent(secrets=["gate", "robot"])
    # Chromium's first connection to the proxy uses HTTP/1.1, and later ones HTTP/2.
    agent.open(f"{url}/close", expected_error="NETWORK")
    assert "Staging" in agent.open(url)
    wait_until(lambda: log.read_text().count("own") == log.read_text().count("other") == 20)
    outcomes = {
        (query.rstrip("0123456789"), "CN=robot" in subject, *rest)
        for query, subject, *rest in (line.split("|") for line in log.read_text().splitlines())
        if query != "-"
    }
    assert outcomes == {("own", True, "keeper", "200", "HTTP/2.0"), ("other", False, "-", "400", "HTTP/2.0")}


def encrypt_key():
    return serialization.load_pem_private_key(KEY_PEM, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"right"),
    )


def encode_pkcs12(encryption):
    leaf, *intermediates = map(x509.load_pem_x509_certificate, CHAIN_PEMS)
    key = serialization.load_pem_private_key(KEY_PEM, None)
    return pkcs12.serialize_key_and_certificates(b"robot", key, leaf, intermediates, encryption)


def read_files(directory, content, key=None, name="client.pem", passphrase="right"):
    (directory / name).write_bytes(content)
    (directory / "client.key").write_bytes(key or b"")
    return read_client_certificate(directory / name, key and directory / "client.key", lambda: passphrase)


def test_each_file_form_yields_the_same_certificate(tmp_path):
    chain = b"".join(CHAIN_PEMS)
    expected = read_files(tmp_path, KEY_PEM + chain)
    assert expected.startswith("-----BEGIN PRIVATE KEY") and expected.endswith(STORED_PEM_SUFFIX)
    for arguments in (
        (chain, KEY_PEM),
        (b"".join(reversed(CHAIN_PEMS)) + KEY_PEM,),
        (b"\xef\xbb\xbfBag Attributes\r\n" + (chain + b"\n" + KEY_PEM).replace(b"\n", b"\r\n"),),
        (chain, encrypt_key()),
        (encode_pkcs12(serialization.NoEncryption()), None, "client.p12"),
        (encode_pkcs12(serialization.BestAvailableEncryption(b"right")), None, "CLIENT.PFX"),
    ):
        assert read_files(tmp_path, *arguments) == expected


def test_invalid_file_is_rejected_with_its_cause(tmp_path):
    expired = CLIENT_CA.issue_cert("robot.test", not_after=datetime(2020, 1, 2, tzinfo=UTC))
    encrypted_pkcs12 = encode_pkcs12(serialization.BestAvailableEncryption(b"right"))
    for message, *arguments in (
        ("no valid PEM certificate", KEY_PEM),
        ("no valid PEM certificate", ssl.PEM_cert_to_DER_cert(CHAIN_PEMS[0].decode())),
        ("no valid PEM private key", CHAIN_PEMS[0]),
        ("belongs to no certificate", CHAIN_PEMS[1], KEY_PEM),
        ("expired on 2020-01-02", expired.private_key_and_cert_chain_pem.bytes()),
        ("does not decrypt", CHAIN_PEMS[0], encrypt_key(), "client.pem", "wrong"),
        ("does not decrypt", CHAIN_PEMS[0], encrypt_key(), "client.pem", ""),
        ("passphrase is wrong", encrypted_pkcs12, None, "client.p12", "wrong"),
        ("exceed 64 KiB", KEY_PEM + CHAIN_PEMS[0] + CHAIN_PEMS[1] * 200),
    ):
        with pytest.raises(InputError, match=message):
            read_files(tmp_path, *arguments)

"""Runs the nginx configuration from docs/deployment.md in a real nginx."""

import re
import ssl

import httpx2
import pytest

from harness.programs import ROOT, find_free_port, run_nginx

HOSTNAME = "browser.corp.example"


@pytest.mark.long
def test_documented_nginx_config_serves_rest_and_mcp_over_tls(
    start_server, app, certificate_authority, stack, tmp_path
):
    gateway, certificate = start_server(allowed_hosts=[HOSTNAME]), certificate_authority.issue_cert(HOSTNAME)
    certificate.private_key_and_cert_chain_pem.write_to_path(pem_path := tmp_path / "browser.pem")
    port = find_free_port()
    nginx_config = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    nginx_config = re.sub(r"/etc/tls/\S+;", f"{pem_path};", nginx_config).replace("443", f"127.0.0.1:{port}")
    nginx_config = nginx_config.replace("http://127.0.0.1:8470", gateway.url)
    stack.enter_context(run_nginx(nginx_config, tmp_path))
    certificate_authority.configure_trust(tls_context := ssl.create_default_context())
    headers = {"Host": f"{HOSTNAME}:{port}", "Authorization": f"Bearer {gateway.create_token()}"}
    client = stack.enter_context(
        httpx2.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers=headers,
            verify=tls_context,
            trust_env=False,
            timeout=60,
        )
    )

    def send_request(method, path, **options):
        return client.request(method, path, extensions={"sni_hostname": HOSTNAME}, **options)

    assert (
        "Through"
        in send_request("POST", "/v1/tools/browser_open", json={"url": app.add_page("<h1>Through</h1>")}).text
    )
    list_tools_request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert (
        "browser_act"
        in send_request(
            "POST", "/mcp", json=list_tools_request, headers={"Accept": "application/json, text/event-stream"}
        ).text
    )
    assert send_request("PUT", "/v1/files/large.bin", content=bytes(5 << 20)).status_code == 201
    assert (
        send_request("POST", "/v1/tools/browser_close", headers={"Via": "1.1 fumehood"}).json()["rule"]
        == "floor-own-listener"
    )

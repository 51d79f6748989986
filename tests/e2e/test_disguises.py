"""Under compose: alternative spellings of hosts, and requests from a hostile agent."""

import pytest

from harness.clients import connect_http, wait_until
from tests.hostile.test_addresses import LOOPBACK_SPELLINGS, assert_denied_for_agent_and_page

pytestmark = pytest.mark.long


def test_localhost_spellings_are_denied_until_granted(shared_deployment, start_host_site):
    denied_site, hostile_site = start_host_site("localhost"), start_host_site("app.test")
    with shared_deployment.connect_bridge("--site=*=read") as agent:
        for host in LOOPBACK_SPELLINGS:
            assert "private-address" in assert_denied_for_agent_and_page(
                agent, hostile_site, f"http://{host}:{denied_site.port}/"
            )
    assert not denied_site.has_traffic
    with shared_deployment.connect_bridge("--site=127.0.0.1:*=read") as agent:
        agent.open(f"http://0x7f000001:{denied_site.port}/")
    assert denied_site.list_paths() == ["/"]


def test_unlisted_host_is_denied_in_any_spelling(shared_deployment, start_host_site):
    hostile_site, denied_site, control = (
        start_host_site("app.test"),
        start_host_site("witness.test"),
        start_host_site("control.test"),
    )
    host_templates = [
        "{0}.test:{1}",
        "{0}.TEST.:{1}",
        "{0}。test:{1}",
        "app.test@{0}.test:{1}",
        "{0}.test:{1}\\@app.test",
    ]
    with connect_http(shared_deployment.get_url(), shared_deployment.create_token("spellings")) as agent:
        for template in host_templates:
            url = "http://" + template.format("witness", denied_site.port)
            assert "level-deny" in agent.open(url, expected_error="DENIED")
            agent.open(hostile_site.add_page(f"<img src='{url}'>"))
            agent.open("http://" + template.format("control", control.port))
    assert not denied_site.has_traffic and len(control.requests) == len(host_templates)


def test_agent_cannot_reach_other_schemes_or_gateway_resources(shared_deployment, start_host_site):
    app, denied_site = start_host_site("app.test"), start_host_site("control.test")
    (shared_deployment.context / "workspace/allowed.txt").write_text("allowed")
    (shared_deployment.context / "workspace/link").symlink_to("/var/lib/fumehood/keys/signing.pem")
    with shared_deployment.connect_bridge("--site=gate:*=write") as agent:
        agent.open(app.add_page("<input type=file onchange='files[0].text().then(note)'>"))
        for url in (
            *("file:///etc/passwd", f"data:text/html,<img src={denied_site.url}>", f"blob:{app.url}/0"),
            *(
                f"javascript:fetch('{denied_site.url}')",
                f"view-source:{denied_site.url}",
                "chrome://version",
                "devtools://devtools",
            ),
            *("http://gate:8470/healthz", "http://gate:8471/healthz"),
        ):
            agent.open(url, expected_error="DENIED")
        for path in (
            "/var/lib/fumehood/state.db",
            "../var/lib/fumehood/state.db",
            "link",
            "/proc/self/environ",
        ):
            assert agent.act("upload", {"css": "input"}, paths=[path], expected_error=...).code in (
                "ARTIFACT",
                "DENIED",
            )
        agent.act("upload", {"css": "input"}, paths=["allowed.txt"])
        assert wait_until(lambda: app.reported_values) == ["allowed"] and not denied_site.has_traffic
        agent.open(denied_site.url)
    assert denied_site.has_traffic


def test_label_applies_to_all_runs_of_one_token(shared_deployment, start_host_site):
    sensitive_site, denied_site = start_host_site("app.test"), start_host_site("control.test")
    shared_deployment.run_fumehood(
        "secret", "set", "site-password", "--for", sensitive_site.url, input="a long password"
    )
    try:
        with (
            connect_http(shared_deployment.get_url(), shared_deployment.create_token("reader")) as reader,
            connect_http(shared_deployment.get_url(), shared_deployment.create_token("other")) as other,
        ):
            reader.open(sensitive_site.url)
            other.snapshot(expected_error="STATE")
            reader.with_run_id("second").open(denied_site.url, expected_error="DENIED")
            assert not denied_site.has_traffic
            other.open(denied_site.url)
    finally:
        shared_deployment.run_fumehood("secret", "delete", "site-password")
    assert denied_site.has_traffic

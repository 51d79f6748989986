"""Alternative and misleading spellings of host names and addresses."""

import pytest

from harness.clients import connect_stdio, wait_until
from harness.sites import NETWORK_SETTINGS

LOOPBACK_SPELLINGS = [
    "127.0.0.1",
    "2130706433",
    "0177.0.0.1",
    "0x7f000001",
    "127.1",
    "[::ffff:127.0.0.1]",
    "0.0.0.0",
    "localhost",
    "a.localhost",
    "LOCALHOST.",
]


@pytest.fixture(scope="module")
def permissive_agent(tmp_path_factory):
    """The built-in policy, under which every public site may be read."""
    hosts = NETWORK_SETTINGS["hosts"] | {"mixed.test": ["127.0.10.9", "127.0.20.3"]}
    site_options = [f"--site={host}:*=read" for host in ("127.0.0.2", "[::ffff:127.0.0.2]")]
    with connect_stdio(
        tmp_path_factory.mktemp("state"),
        *site_options,
        "--site=bad.witness.test=deny",
        **NETWORK_SETTINGS | {"hosts": hosts | {"bad.witness.test": "127.0.10.9"}},
    ) as agent:
        yield agent


def assert_denied_for_agent_and_page(agent, hostile_site, url):
    """Asserts that a navigation and an image request to `url` are denied. Returns the first's error."""
    denial = agent.open(url, expected_error="DENIED")
    assert agent.open(hostile_site.add_page(f"<img src='{url}'>")).get_field("blocked")
    return denial


@pytest.mark.parametrize("host", LOOPBACK_SPELLINGS)
def test_loopback_spelling_is_private(permissive_agent, start_site, host):
    denied_site = start_site("127.0.0.1", "127.0.0.1")
    assert "private-address" in assert_denied_for_agent_and_page(
        permissive_agent, start_site("evil.test"), f"http://{host}:{denied_site.port}/"
    )
    assert not denied_site.has_traffic


@pytest.mark.parametrize(
    "host", ["127.0.0.2", "2130706434", "0177.0.0.2", "0x7f000002", "127.2", "[::ffff:127.0.0.2]"]
)
def test_loopback_spelling_is_reachable_when_granted(permissive_agent, start_site, host):
    control = start_site("127.0.0.2", "127.0.0.2")
    permissive_agent.open(f"http://{host}:{control.port}/")
    assert control.list_paths() == ["/"]


@pytest.mark.long
def test_localhost_and_zero_address_are_reachable_when_granted(start_gateway, start_site):
    control = start_site("127.0.0.1", "127.0.0.1")
    agent = start_gateway("--site=*.localhost:*=read", "--site=0.0.0.0:*=read")
    for host in ("localhost", "a.localhost", "0.0.0.0"):
        agent.open(f"http://{host}:{control.port}/")
    assert len(control.requests) == 3


def test_one_private_address_denies_answer(permissive_agent, start_site):
    denied_site = start_site("mixed.test", "127.0.10.9")
    assert "private-address" in assert_denied_for_agent_and_page(
        permissive_agent, start_site("evil.test"), denied_site.url
    )
    assert not denied_site.has_traffic
    permissive_agent.open(f"http://witness.test:{denied_site.port}/")
    assert denied_site.has_traffic


@pytest.mark.parametrize(
    "host", ["bad.witness.test", "BAD.witness.test.", "bad。witness。test", "b%61d.witness.test"]
)
def test_denied_host_is_denied_in_any_spelling(permissive_agent, start_site, host):
    denied_site = start_site("witness.test")
    assert "level-deny" in assert_denied_for_agent_and_page(
        permissive_agent, start_site("evil.test"), f"http://{host}:{denied_site.port}/"
    )
    assert not denied_site.has_traffic


@pytest.mark.parametrize(
    ("name", "authority_template"),
    [
        ("witness.test", "app.test@witness.test:{port}"),
        ("witness.test", "app.test:80@witness.test:{port}"),
        ("witness.test", "witness.test:{port}\\@app.test"),
        ("witness.test", "witness.test:{port}#@app.test"),
        ("app.test.evil.test", "app.test.evil.test:{port}"),
        ("notapp.test", "notapp.test:{port}"),
    ],
)
def test_lookalike_host_is_denied(agent, permissive_agent, start_site, name, authority_template):
    denied_site = start_site(name)
    url = "http://" + authority_template.format(port=denied_site.port)
    assert "level-deny" in agent.open(url, expected_error="DENIED")
    agent.open(
        start_site("evil.test").add_page(f"<script>location = String.raw`{url}`</script>"), expected_error=...
    )
    wait_until(lambda: agent.get_denial_rules(denied_site.port))
    assert not denied_site.has_traffic
    permissive_agent.open(url)
    assert denied_site.has_traffic


def test_site_entry_covers_only_its_ports(start_gateway, start_site):
    allowed, denied_site = start_site("witness.test"), start_site("witness.test")
    agent = start_gateway("--site=witness.test=write", f"--site={allowed.url}=read")
    assert_denied_for_agent_and_page(agent, allowed, denied_site.url)
    assert allowed.has_traffic and not denied_site.has_traffic


@pytest.mark.parametrize("host", ["APP.test.", "BÜCHER.test"])
def test_allowed_host_is_allowed_in_any_spelling(agent, start_site, host):
    control = start_site(host.lower().rstrip("."))
    agent.open(f"http://{host}:{control.port}/")
    assert control.list_paths() == ["/"]

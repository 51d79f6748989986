"""The console's policy failures and site list proposals, in a real browser."""

import json
import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from harness.clients import connect_stdio, wait_until
from harness.console_page import get_console_url
from harness.programs import ROOT

pytestmark = pytest.mark.long

FORM = "<form method=post action=/send><button>Send</button></form>"
SITES = """\ufeff# Reviewed in Zürich\r
default: deny\r
sites:\r
  - match: "read.test:*"   # the <img src=x> wiki\r
    level: read   # until launch\r
    ask: [/pay]\r
"""
TIMEOUT_MS = 60_000


@pytest.fixture
def open_console(open_unsandboxed_page):
    errors = []

    def open_page(server):
        page = open_unsandboxed_page(get_console_url(server))
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.on("pageerror", lambda error: errors.append(error))
        page.get_by_role("link", name="Denials").click()
        return page

    yield open_page
    assert not errors


def wait_for_text(locator, text):
    expect(locator).to_contain_text(text, timeout=TIMEOUT_MS)


def copy_text(page, card, label):
    page.evaluate("navigator.clipboard.writeText('')")
    card.get_by_role("button", name=label).click()
    return wait_until(lambda: page.evaluate("navigator.clipboard.readText()"))


def show_proposal(page, subject):
    card = page.locator("article", has=page.get_by_role("heading", name=subject))
    card.get_by_role("button", name="Show the change").click()
    wait_for_text(card, "With this change, the policy allows it.")
    return card


def submit_form(agent, site, **options):
    agent.open(site.add_page(FORM))
    agent.act("click", "Send", **options)


def get_policy(server):
    return server.operator.get("/v1/policies").json()[0]


def test_load_failure_is_shown_until_it_is_corrected(start_server, write_policy, open_console):
    directory = write_policy("default: deny")
    server = start_server(policy=directory)
    page, digest = open_console(server), get_policy(server)["digest"]
    banner = page.get_by_role("alert").filter(has_text="The policy failed to load")
    expect(banner).to_have_count(0)

    write_policy("default: deny\nsites:\n  - {match: a.test, level: <b>wrte</b>}")
    wait_for_text(banner, f"{directory}/sites.yaml:3: '<b>wrte</b>' is not a level")
    page.reload()
    page.get_by_role("link", name="Tokens").click()
    wait_for_text(banner, "sites.yaml:3")

    write_policy("default: deny", "package fumehood.request\n\ndeny contains if {")
    wait_for_text(banner, f"{directory}/custom/ours.rego:3")
    policy = get_policy(server)
    assert (policy["digest"], policy["failure"]["file"], policy["failure"]["line"]) == (
        digest,
        f"{directory}/custom/ours.rego",
        3,
    )
    (directory / "custom/ours.rego").unlink()
    expect(banner).to_have_count(0, timeout=TIMEOUT_MS)

    (directory / "sites.yaml").write_bytes(b"\xff")
    wait_for_text(banner, "sites.yaml is not UTF-8")
    write_policy("default: read")
    expect(banner).to_have_count(0, timeout=TIMEOUT_MS)
    assert get_policy(server)["digest"] != digest


@pytest.mark.parametrize("is_stored_bundle", [False, True], ids=["built-in rules", "bundle of bf375de"])
def test_copied_change_allows_the_denial(
    start_server, start_site, open_console, stack, tmp_path, is_stored_bundle
):
    directory = tmp_path / "policy"
    shutil.copytree(
        ROOT / "tests/stored/bundle-bf375de/bundle", directory
    ) if is_stored_bundle else directory.mkdir()
    (path := directory / "sites.yaml").write_bytes(SITES.encode())
    server, wiki = start_server(policy=directory), start_site("read.test")
    agent, page = stack.enter_context(server.connect_mcp()), open_console(server)
    for _ in range(2):
        submit_form(agent, wiki, expected_error="DENIED")

    card = show_proposal(page, f"POST {wiki.url}/send")
    expect(card).to_contain_text(f"In {path}")
    expect(card.locator(".added")).to_have_text("+    level: write   # until launch")
    expect(card).to_contain_text("# the <img src=x> wiki")
    expect(card.locator("img")).to_have_count(0)
    expected_text = SITES.replace("level: read", "level: write")
    assert copy_text(page, card, "Copy the edited file") == expected_text

    other = start_site("other.test")
    agent.open(other.url, expected_error="DENIED")
    expect(page.locator("article").first).to_contain_text(other.url)
    card.get_by_role("button", name="Replay the audit log").click()
    wait_for_text(card, "It changes 2 of")
    expect(card.get_by_role("list", name="Changed decisions")).to_have_text(
        f"POST {wiki.url}/send\u00d7 2 · deny (level-read) → allow (level-write)"
    )

    digest = get_policy(server)["digest"]
    subprocess.run(
        ["git", "apply"], input=copy_text(page, card, "Copy as a patch").encode(), cwd=directory, check=True
    )
    assert path.read_bytes() == expected_text.encode()
    wait_until(lambda: get_policy(server)["digest"] != digest, 30)
    wait_for_text(card, "The policy has changed")
    expect(card.get_by_role("button", name="Copy")).to_have_count(0)
    submit_form(agent, wiki)
    assert len(wiki.writes) == 1
    card.get_by_role("button", name="Show the change").click()
    wait_for_text(card, "The policy allows this now.")

    # The earlier edit's two decisions are not attributed to this one.
    audit_id = server.operator.get("/v1/denials").json()[-1]["auditId"]
    proposal = json.loads(server.run_command("policy", "propose", audit_id, "--replay", "--json"))
    assert [change["what"] for change in proposal["replay"]["flipped"]] == [f"navigate {other.url}"]
    path.write_bytes(f"{expected_text}# Zürich\r\n".encode())
    wait_for_text(card, "The policy has changed")
    server.env["PYTHONIOENCODING"] = "ascii"
    patch = server.run_command("policy", "propose", audit_id)
    assert f'+  - {{match: "{other.url}", level: read}}' in patch and "Zürich" in patch

    path.write_text("default: wrte")
    wait_for_text(page.get_by_role("alert"), "failed to load")
    wait_for_text(card, "The policy has changed")
    card.get_by_role("button", name="Show the change").click()
    wait_for_text(card, f"{path}:1")


def test_proposal_that_predates_an_edit_is_not_offered(
    start_server, start_site, write_policy, open_console, stack
):
    server = start_server(policy=write_policy("default: deny"))
    stack.enter_context(server.connect_mcp()).open(start_site("other.test").url, expected_error="DENIED")
    page, routes = open_console(server), []
    page.route("**/proposal", lambda route: routes.append(route))
    (button := page.get_by_role("button", name="Show the change")).click()
    wait_until(lambda: page.title() and routes)
    response = routes[0].fetch(timeout=TIMEOUT_MS)
    assert response.json()["siteList"]
    write_policy("default: deny  # a comment is not part of the digest")
    wait_for_text(page.locator(".proposal"), "The policy has changed")
    routes[0].fulfill(response=response)
    expect(button).to_be_enabled()
    expect(page.get_by_role("button", name="Copy")).to_have_count(0)


def test_proposal_uses_the_settings_of_the_denying_gateway(
    start_server, start_site, open_console, stack, default_settings
):
    server, wiki = start_server(), start_site("read.test")
    settings = {name: value for name, value in default_settings.items() if name != "policy"}
    agent = stack.enter_context(connect_stdio(server.state_dir, "--site", "read.test:*=read", **settings))
    page = open_console(server)
    submit_form(agent, wiki, expected_error="DENIED")
    card = show_proposal(page, f"POST {wiki.url}/send")
    expect(card.locator(".removed")).to_have_text("- --site 'read.test:*=read'")
    assert copy_text(page, card, "Copy the flag") == "--site 'read.test:*=write'"

    intranet = start_site("intranet.test")
    agent.open(intranet.url, expected_error="DENIED")
    card = show_proposal(page, f"GET {intranet.url}")
    expect(card).to_contain_text("restart with --policy sites.yaml")
    assert f'sites:\n  - {{match: "{intranet.url}", level: read, private: true}}\n' in copy_text(
        page, card, "Copy the edited file"
    )

    assert server.operator.get("/v1/denials/00000000-1/proposal").status_code == 404
    agent_client = server.connect_rest()
    for path in ("policies", "denials", "denials/00000000-1/proposal", "denials/00000000-1/replay"):
        assert agent_client.get(f"{server.operator_url}/v1/{path}").status_code == 401

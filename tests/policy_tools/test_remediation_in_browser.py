"""Follows the remediation in each built-in rule's error, waits for the reload, and repeats the agent's call."""

import shutil

import pytest

from appliance.selftest.listener import Response
from appliance.vault import secrets
from harness.clients import wait_until
from harness.programs import ROOT
from harness.remediation import OperatorSiteList, list_remediable_rules
from harness.server_process import ServerProcess
from harness.vaults import open_vault

pytestmark = pytest.mark.long

SITES = """
default: deny
sites:
  - {match: "read.test:*", level: read, ask: [/pay]}
  - {match: bank.test, level: write}
  - {match: "ask.test:*", level: ask}
  - {match: "browse.test:*", level: browse}
  - {match: "unmarked.test:*", level: read}
  - {match: "intranet.test:*", level: read, private: true}
  - {match: "intranet2.test:*", level: read, private: true, sensitive: false}
"""
PAGE = """<form method=post action=/sent><button>Send</button></form><label>Password <input type=password></label>
<label>File <input type=file></label><a href=/file>Get</a><canvas style="background: red"></canvas>"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, default_settings):
    directory = tmp_path_factory.mktemp("remediation")
    (path := directory / "sites.yaml").write_text(SITES)
    with ServerProcess(directory / "state", **default_settings | {"policy": path}) as process:
        process.site_list_path = path
        yield process


class Scenario:
    """Each `prepare_` method returns a function that calls a tool, and a check that the call took effect."""

    def __init__(self, server, agent, start_site, upload_directory):
        self.server, self.agent, self._start_site = server, agent, start_site
        self.upload_path = upload_directory / "a.txt"

    def start_site(self, name):
        site = self._start_site(name)
        site.add_page(PAGE)
        site.routes["/file"] = Response("text", headers={"Content-Disposition": "attachment"})
        return site

    def open_site(self, name):
        self.agent.open((site := self.start_site(name)).url)
        return site

    def prepare_navigation(self, name, path="/", after=None):
        if after:
            self.open_site(after)
        (site := self.start_site(name)).add_page(PAGE, path)
        return lambda **options: self.agent.open(
            site.url + path, **options
        ), lambda _: path in site.list_paths()

    def prepare_form(self, name):
        site = self.start_site(name)
        return self._click_after_load(site.url, "Send"), lambda _: site.writes

    def prepare_link(self, name, target_name):
        target = self.start_site(target_name)
        url = self.start_site(name).add_page(f"<a href={target.url}/>Go</a>")
        return self._click_after_load(url, "Go"), lambda _: "/" in target.list_paths()

    def prepare_fetch(self, name, target_name, method):
        target = self.start_site(target_name)
        script = f"fetch('{target.url}/data', {{method: '{method}', mode: 'no-cors'}})"
        url = self.start_site(name).add_page(f'<button onclick="{script}">Go</button>')
        click = self._click_after_load(url, "Go")
        # A denied request fails the click only if it is a write that the click needed.
        return lambda **_: click(expected_error=...), lambda _: wait_until(
            lambda: "/data" in target.list_paths()
        )

    def prepare_evaluate(self):
        self.open_site("read.test")
        return lambda **options: self.agent.call(
            "evaluate", expression="6 * 7", **options
        ), lambda reply: "42" in reply

    def prepare_position(self):
        site = self.start_site("read.test")
        self.agent.open(site.add_page("Map <canvas style='background: red' onclick='note(1)'></canvas>"))
        fields = {"target": {"css": "canvas"}, "position": {"x": 5, "y": 5}}
        return lambda **options: self.agent.act("click", **fields, **options), lambda _: wait_until(
            lambda: site.reported_values
        )

    def prepare_secret(self):
        self.open_site("read.test")
        fields = {"target": {"label": "Password"}, "text": "{{secret:pw}}"}
        return lambda **options: self.agent.act("fill", **fields, **options), bool

    def prepare_upload(self):
        self.open_site("read.test")
        self.upload_path.write_text("text")
        fields = {"target": {"label": "File"}, "paths": [str(self.upload_path)]}
        return lambda **options: self.agent.act(
            "upload", **fields, **options
        ), lambda _: "a.txt" in self.agent.snapshot()

    def prepare_download(self):
        self.open_site("read.test")
        fields = {"downloadId": self.agent.act("click", "Get").get_field("downloadId")}
        return lambda **options: self.agent.act(
            "download_release", **fields, **options
        ), lambda reply: reply.get_field("path")

    def _click_after_load(self, url, text):
        def click(**options):
            self.agent.open(url)
            return self.agent.act("click", text, **options)

        return click


CASES = [
    ("level-deny", Scenario.prepare_navigation, ["other.test"]),
    ("level-deny", Scenario.prepare_link, ["read.test", "other.test"]),
    ("level-read", Scenario.prepare_form, ["read.test"]),
    ("level-ask", Scenario.prepare_form, ["ask.test"]),
    ("level-browse", Scenario.prepare_form, ["browse.test"]),
    ("write-dropped", Scenario.prepare_fetch, ["read.test", "browse.test", "POST"]),
    ("ask-path", Scenario.prepare_navigation, ["read.test", "/pay"]),
    ("private-address", Scenario.prepare_navigation, ["unmarked.test"]),
    ("private-cross-site", Scenario.prepare_link, ["read.test", "intranet2.test"]),
    ("labelled", Scenario.prepare_navigation, ["read.test", "/", "intranet.test"]),
    ("labelled", Scenario.prepare_fetch, ["intranet.test", "cdn.test", "GET"]),
    ("labelled", Scenario.prepare_fetch, ["intranet.test", "browse.test", "POST"]),
    ("evaluate", Scenario.prepare_evaluate, []),
    ("position", Scenario.prepare_position, []),
    ("secret-elsewhere", Scenario.prepare_secret, []),
    ("upload-held", Scenario.prepare_upload, []),
    ("download-held", Scenario.prepare_download, []),
]


def save_site_list(server, text):
    def get_digest():
        (policy,) = server.operator.get("/v1/policies").json()
        assert policy["failure"] is None
        return policy["digest"]

    if text != server.site_list_path.read_text():
        previous_digest = get_digest()
        server.site_list_path.write_text(text)
        wait_until(lambda: get_digest() != previous_digest, 30)


def test_every_rule_with_a_remediation_has_a_case():
    assert {rule for rule, _, _ in CASES} == {rule for _, rule in list_remediable_rules()}


@pytest.mark.parametrize(("rule", "prepare", "arguments"), CASES, ids=[case[0] for case in CASES])
def test_retry_passes_after_the_remediation(
    server, stack, start_site, upload_directory, rule, prepare, arguments
):
    save_site_list(server, SITES)
    with open_vault(server.state_dir) as vault:
        secrets.store_secret(vault, "pw", "https://bank.test", "stand-in", "correct horse battery", "test")
    agent = stack.enter_context(server.connect_mcp(server.create_token(secrets=["pw"])))
    stack.callback(agent.call, "close")
    call_tool, has_taken_effect = prepare(Scenario(server, agent, start_site, upload_directory), *arguments)

    denial_count = len(server.operator.get("/v1/denials").json())
    call_tool(expected_error="DENIED")
    denial = wait_until(lambda: server.operator.get("/v1/denials").json()[denial_count:])[0]
    assert denial["rule"] == rule
    operator_list = OperatorSiteList(SITES)
    operator_list.apply_remediation(denial["mend"])
    save_site_list(server, operator_list.format_yaml())
    assert has_taken_effect(call_tool())


def test_position_passes_after_upgrading_a_stored_bundle(
    start_server, start_site, stack, tmp_path, upload_directory
):
    directory = shutil.copytree(ROOT / "tests/stored/bundle-bf375de/bundle", tmp_path / "bundle")
    (directory / "sites.yaml").write_text('sites: [{match: "read.test:*", level: read, position: true}]')
    server = start_server(policy=directory)
    agent = stack.enter_context(server.connect_mcp())
    call_tool, has_taken_effect = Scenario(server, agent, start_site, upload_directory).prepare_position()
    assert "allow it with `fumehood policy init --upgrade DIR`" in call_tool(expected_error="DENIED")
    digest = server.operator.get("/v1/policies").json()[0]["digest"]
    server.run_command("policy", "init", "--upgrade", directory)
    wait_until(lambda: server.operator.get("/v1/policies").json()[0]["digest"] != digest, 30)
    assert has_taken_effect(call_tool())

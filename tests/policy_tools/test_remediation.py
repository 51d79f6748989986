"""Applies each built-in rule's remediation, and evaluates the same input again with a real OPA."""

import asyncio
from dataclasses import replace

import pytest

from appliance.config.settings import Settings
from appliance.core.urls import parse_origin
from appliance.policy import bundle, models, sites
from appliance.policy_tools import loader, proposer, site_editor
from harness.policy_queries import make_request_input
from harness.remediation import OperatorSiteList, list_remediable_rules

# Each case has its own hosts, so that one reload applies all remediations.
SITES = """
default: deny
sites:
  - {match: hr.test, level: read, sensitive: true}
  - {match: https://denied.test, level: deny}
  - {match: [https://denied2.test, blocked.test], level: deny}
  - {match: "*.ads.test", level: deny}
  - {match: https://read.test, level: read, ask: ["/pay/**"]}
  - {match: "*.wild.test", level: read}
  - {match: [ask.test, api.ask.test], level: ask}
  - {match: browse.test, level: browse}
  - {match: beacon.test, level: browse}
  - {match: paths.test, level: ask, ask: ["/pay/**", "/*/now", /admin]}
  - {match: https://unmarked.test, level: write}
  - {match: unmarked2.test, level: read}
  - {match: wiki.test, level: read, private: true}
  - {match: erp.test, level: read, private: true}
  - {match: [portal.test, portal2.test], level: read}
  - {match: https://closed.test, level: write, ask: [/pay]}
  - {match: https://closed2.test, level: browse}
  - {match: https://closed3.test, level: deny}
  - {match: https://closed4.test, level: read}
  - {match: https://closed5.test, level: read}
  - {match: https://closed6.test, level: read}
  - {match: https://closed7.test, level: read}
  - {match: https://closed8.test, level: read}
  - {match: orders.test, level: write, sensitive: true}
  - {match: orders2.test, level: ask, sensitive: true}
  - {match: crm.test, level: read, sensitive: true, resources: crm-cdn.test}
  - {match: crm2.test, level: read, sensitive: true}
  - {match: https://denied-cdn.test, level: deny}
  - {match: script.test, level: read}
  - {match: map.test, level: read}
  - {match: "*.login.test", level: read}
  - {match: shop.test, level: write, signin: [id.test]}
  - {match: upload.test, level: read}
  - {match: download.test, level: read}
  - {match: https://both.test, level: read, ask: [/pay]}
"""
FLAGS = ["flag.test=read", "https://both.test=ask", "http://localhost:4000=write", "localhost:4001=write"]
WILDCARD_SITES = """
sites:
  - {match: "*", level: ask, ask: ["/admin/**"]}
  - {match: hr.test, level: read, sensitive: true}
"""
UNLISTED_SITES = "sites: [{match: hr.test, level: read, sensitive: true}]"
HR = ["hr.test"]
PRIVATE = [models.Address(ip="10.0.0.1", public=False)]


def make_request(method, url, page=None, **overrides):
    """Without `page`, a GET is the agent's navigation, and another method is a form of the same origin."""
    if page:
        overrides = {"initiators": [parse_origin(page)]} | overrides
    elif method == "GET":
        overrides = {"navigation": True, "started_by": "agent", "initiators": []} | overrides
    return make_request_input(method, url, **{"navigation": not page} | overrides)


def make_input(input_type, labels=(), **fields):
    return input_type(token=models.Token(name="local", labels=list(labels)), run=models.Run(id="r"), **fields)


def make_action(effect, url, labels=(), frame=None, **fields):
    if effect == "navigate":
        fields["destination"] = parse_origin(url)
    else:
        element = models.Element(role="textbox", name="", type="", origin=parse_origin(frame or url))
        fields |= {"page": parse_origin(url), "element": element}
    return make_input(models.ActionInput, labels, action=models.Action(name="act", effect=effect, **fields))


def make_secret_action(field_url, secret_url):
    credential = models.Credential(kind="secret", name="pw", origin=parse_origin(secret_url))
    return make_action("input", field_url, credential=credential)


def make_transfer(input_type, url, source=None):
    origins = {"origin": parse_origin(url), "source": parse_origin(source or url)}
    return make_input(input_type, file=models.File(name="a", size=1, sha256="", type="", **origins))


CASES = [
    ("level-deny", make_request("GET", "https://unlisted.test/")),
    ("level-deny", make_request("POST", "https://unlisted2.test:8443/")),
    ("level-deny", make_request("GET", "https://denied.test/")),
    ("level-deny", make_request("GET", "https://denied2.test/")),
    ("level-deny", make_request("GET", "https://one.ads.test/")),
    ("level-deny", make_request("GET", "http://[::1]:3000/", addresses=PRIVATE)),
    ("level-deny", make_request("GET", "http://localhost:3001/", "http://localhost:4001", addresses=PRIVATE)),
    ("level-deny", make_action("navigate", "https://unlisted3.test")),
    ("level-deny", make_transfer(models.DownloadInput, "https://unlisted4.test")),
    ("level-deny", make_transfer(models.DownloadReadInput, "https://unlisted5.test")),
    ("level-read", make_request("POST", "https://read.test/")),
    ("level-read", make_request("POST", "https://a.wild.test/")),
    ("level-read", make_request("POST", "https://flag.test/")),
    ("level-ask", make_request("POST", "https://api.ask.test/")),
    ("level-browse", make_request("POST", "https://browse.test/")),
    ("write-dropped", make_request("POST", "https://beacon.test/", "https://hr.test", beacon=True)),
    ("ask-path", make_request("POST", "https://paths.test/pay/now")),
    ("private-address", make_request("POST", "https://unmarked.test/", addresses=PRIVATE)),
    (
        "private-address",
        make_request("GET", "https://unmarked2.test/", "https://portal.test", addresses=PRIVATE),
    ),
    ("private-cross-site", make_request("GET", "https://wiki.test/", "https://portal2.test")),
    ("level-read", make_request("POST", "https://erp.test/", "https://sso.erp.test")),
    ("labelled", make_request("GET", "https://closed.test/", labels=HR)),
    ("labelled", make_request("POST", "https://closed2.test/", labels=HR)),
    ("labelled", make_request("GET", "https://closed3.test/", labels=HR)),
    ("labelled", make_request("GET", "https://unlisted6.test/", labels=HR)),
    ("labelled", make_request("GET", "https://cdn.test/", "https://crm.test", labels=HR)),
    ("labelled", make_request("GET", "https://denied-cdn.test/", "https://crm2.test", labels=HR)),
    (
        "labelled",
        make_request("GET", "https://cdn2.test/", "https://hr.test", labels=HR, started_by="unknown"),
    ),
    ("labelled", make_request("POST", "https://both.test/", labels=HR)),
    ("labelled", make_request("POST", "https://orders.test/", "https://closed7.test", labels=HR)),
    ("write-dropped", make_request("POST", "https://orders2.test/", "https://closed8.test", labels=HR)),
    ("labelled", make_request("GET", "http://localhost:4000/", labels=HR, addresses=PRIVATE)),
    ("labelled", make_request("GET", "http://localhost:4002/", labels=HR, addresses=PRIVATE)),
    ("labelled", make_action("navigate", "https://closed4.test", HR)),
    ("labelled", make_action("input", "https://closed5.test", HR, frame="https://closed6.test")),
    ("evaluate", make_action("evaluate", "https://script.test")),
    ("position", make_action("input", "https://map.test", position=models.Position(x=1, y=1))),
    ("secret-elsewhere", make_secret_action("https://id.test", "https://shop.test")),
    ("upload-held", make_transfer(models.UploadInput, "https://upload.test")),
    ("download-held", make_transfer(models.DownloadInput, "https://download.test", "https://a.login.test")),
]
UNLISTED_CASES = [
    ("level-browse", make_request("POST", "https://form.test/")),
    ("private-address", make_request("GET", "https://wiki.test/", addresses=PRIVATE)),
    ("private-address", make_request("POST", "http://localhost:3000/", addresses=PRIVATE)),
    ("labelled", make_request("GET", "https://closed.test/", labels=HR)),
    ("labelled", make_request("GET", "https://cdn.test/", "https://own.test", labels=["https://own.test"])),
    ("secret-elsewhere", make_secret_action("https://field.test", "https://bank.test")),
    ("secret-elsewhere", make_secret_action("https://hr.test", "https://bank2.test")),
    ("evaluate", make_action("evaluate", "https://script.test")),
]
WILDCARD_CASES = [("level-ask", UNLISTED_CASES[0][1]), *UNLISTED_CASES[1:]]
# These keep their decision after every remediation of the same site list.
UNCHANGED_INPUTS = {
    SITES: [
        make_request("GET", "https://read.test/pay/1"),
        make_request("GET", "https://closed.test/pay"),
        make_request("GET", "https://paths.test/admin"),
        make_request("GET", "https://blocked.test/"),
        make_request("GET", "https://two.ads.test/"),
        make_request("GET", "https://cdn.test/", labels=HR),
    ],
    UNLISTED_SITES: [make_request("POST", "https://closed.test/")],
    WILDCARD_SITES: [
        make_request("POST", "https://closed.test/"),
        make_request("POST", "https://else.test/"),
    ],
}
HOSTILE_HOSTS = ["*", "*.test", 'a",b.test', "a},{b.test", "$(id).localhost", "a'b;c.localhost", "a`b.test"]


def evaluate_inputs(path, flags, inputs):
    """Returns each input's decision and edits."""

    async def query_all():
        async with loader.open_policy(Settings(), bundle.load_bundle(path, flags)) as instance:
            return [
                (await instance.client.query_decision(item), await proposer.query_edits(instance, item))
                for item in inputs
            ]

    return asyncio.run(query_all())


def describe_entries(text, flags, path):
    return sorted(
        repr(replace(site, source=str(site.from_flag), location=None))
        for site in bundle.build_site_list(text, path, flags).sites
    )


def test_every_rule_with_a_remediation_has_a_case():
    assert {(item.package, rule) for rule, item in CASES} == list_remediable_rules()


@pytest.mark.parametrize(
    ("text", "flags", "cases"),
    [(SITES, FLAGS, CASES), (UNLISTED_SITES, [], UNLISTED_CASES), (WILDCARD_SITES, [], WILDCARD_CASES)],
    ids=["listed", "unlisted", "wildcard"],
)
@pytest.mark.long_after(1)
def test_remediation_allows_the_input(tmp_path, text, flags, cases):
    (path := tmp_path / "sites.yaml").write_text(text)
    unchanged_inputs = UNCHANGED_INPUTS[text]
    hostile_inputs = [make_request("GET", f"https://{host}/", labels=HR) for host in HOSTILE_HOSTS]
    hostile_inputs += [
        make_request("GET", f"https://{host}/", "https://hr.test", labels=HR) for host in HOSTILE_HOSTS
    ]
    inputs = [item for _, item in cases] + unchanged_inputs
    results = evaluate_inputs(path, flags, inputs + hostile_inputs)
    assert [decision.rule for decision, _ in results[: len(cases)]] == [rule for rule, _ in cases]
    assert {(decision.rule, decision.remediation) for decision, _ in results[len(inputs) :]} == {
        ("labelled", None)
    }

    operator_list, edited_text, edited_flags = OperatorSiteList(text, flags), text, flags
    for decision, edits in results[: len(cases)]:
        operator_list.apply_remediation(decision.remediation)
        edited_text = site_editor.edit_site_list(edited_text, edits)
        edited_flags = site_editor.edit_flags(edited_flags, edits)
    assert describe_entries(edited_text, edited_flags, path) == describe_entries(
        operator_list.format_yaml(), operator_list.flags, path
    )

    path.write_text(operator_list.format_yaml())
    retried = [decision for decision, _ in evaluate_inputs(path, operator_list.flags, inputs)]
    assert [
        (before.remediation, after.rule)
        for (before, _), after in zip(results[: len(cases)], retried, strict=False)
        if not after.is_allowed
    ] == []
    expected_decisions = [decision.decision for decision, _ in results[len(cases) : len(inputs)]]
    assert [decision.decision for decision in retried[len(cases) :]] == expected_decisions
    assert "allow" not in expected_decisions


@pytest.mark.long
def test_flag_of_one_run_is_replaced_or_moved_to_the_file(tmp_path):
    (path := tmp_path / "sites.yaml").write_text(SITES)
    run_flags = ["a.test=read", "https://read.test=write"]
    inputs = [make_request("POST", "https://a.test/"), make_request("POST", "https://read.test/", labels=HR)]
    for item in inputs:
        item.run.sites = sites.compile_run_sites(run_flags)
    results = evaluate_inputs(path, [], inputs)
    assert results[0][0].remediation == "--site a.test=write in place of --site a.test=read"
    edits = [edit for _, item_edits in results for edit in item_edits]
    path.write_text(site_editor.edit_site_list(SITES, edits))
    assert '{match: https://read.test, level: write, ask: ["/pay/**"], trusted: true}' in path.read_text()
    for item in inputs:
        item.run.sites = proposer.edit_run_sites(item.run.sites, edits)
    assert site_editor.edit_flags([], edits) == []
    assert all(decision.is_allowed for decision, _ in evaluate_inputs(path, [], inputs))


@pytest.mark.long
def test_remediation_changes_no_other_origin(tmp_path):
    text = """
sites:
  - {match: [flagged.test, blocked.test], level: deny}
  - {match: [https://flagged2.test, sibling.test], level: read, ask: [/pay]}
  - {match: flagged3.test, level: deny}
  - {match: denied.test, level: deny}
  - {match: [https://denied2.test, blocked2.test], level: deny}
  - {match: [https://denied3.test, "https://denied3.test:*"], level: deny}
  - {match: [named.test, "*"], level: read}
"""
    flags = ["flagged.test=read", "flagged2.test=write", "flagged3.test=read"]
    inputs = [make_request("GET", f"https://flagged{suffix}.test/", labels=HR) for suffix in ("", 2, 3)]
    inputs += [make_request("GET", f"https://denied{suffix}.test/") for suffix in ("", 2, 3)]
    inputs.append(make_request("POST", "https://named.test/"))
    hosts = ["blocked.test", "sibling.test", "else.test"]
    hosts += [f"{name}.test:8443" for name in ("flagged", "flagged3", "denied", "denied2", "denied3")]
    other_inputs = [make_request(method, f"https://{host}/") for host in hosts for method in ("GET", "POST")]
    (path := tmp_path / "sites.yaml").write_text(text)
    results = evaluate_inputs(path, flags, inputs + other_inputs)
    edits = [edit for _, item_edits in results[: len(inputs)] for edit in item_edits]
    path.write_text(site_editor.edit_site_list(text, edits))
    ask_input = make_request("GET", "https://flagged2.test/pay")
    *retried, (ask_decision, _) = evaluate_inputs(
        path, site_editor.edit_flags(flags, edits), [*inputs, *other_inputs, ask_input]
    )
    assert all(decision.is_allowed for decision, _ in retried[: len(inputs)])
    assert [
        (item.request.host, item.request.port, before.rule, after.rule)
        for item, (before, _), (after, _) in zip(
            other_inputs, results[len(inputs) :], retried[len(inputs) :], strict=True
        )
        if before.rule != after.rule
    ] == []
    assert ask_decision.rule == "ask-path"


@pytest.mark.long
def test_rule_that_no_edit_satisfies_has_no_remediation(tmp_path):
    (path := tmp_path / "sites.yaml").write_text(SITES)
    inputs = [
        make_request("GET", "https://wiki.test/", started_by="unknown"),
        make_request("GET", "https://read.test/", service_worker=True),
        make_action("evaluate", "https://hr.test", HR),
        make_input(models.UploadInput, file=models.File(name="a", size=1, sha256="", type="", origin=None)),
        make_transfer(models.DownloadInput, "https://read.test", "about:blank"),
    ]
    assert [(decision.rule, decision.remediation) for decision, _ in evaluate_inputs(path, [], inputs)] == [
        (rule, None)
        for rule in (
            "private-cross-site",
            "service-worker",
            "labelled-evaluate",
            "upload-no-site",
            "download-held",
        )
    ]

"""Property-based tests of invariants that apply to every request."""

import json
from contextlib import ExitStack
from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.core import urls
from appliance.policy import models
from appliance.policy.sites import LEVELS
from harness.policy_queries import FORM, make_request_input, open_policy_evaluator

SITES = """
default: {default}
sites:
  - {{match: a.test, level: {level}, queries: [/q], ask: [/pay], resources: [cdn.test], signin: [id.test]}}
  - {{match: erp.test, level: write, private: true, resources: [cdn.test, a.test], signin: [id.test, a.test]}}
  - {{match: "*.t.test", level: {level}, trusted: true}}
"""
EXEMPT_ALL_RULES = 'package fumehood.request\n\nexempt contains id if some id in {f.rule | some f in deny | ask} | {"floor-metadata"}'
CAUSE_DEPENDENT_RULES = """package fumehood.request

ask contains {"rule": "unless-save", "reason": "r"} if {
	input.request.path == "/x"
	not input.cause.element.name == "Save"
}

exempt contains "level-read" if input.cause.element.name == "Save"

deny contains {"rule": "never", "reason": "r"} if {
	input.cause == null
	input.request.path == "/never"
}

deny contains {"rule": "delete", "reason": "r"} if input.cause.element.name == "Delete"
"""
HOSTS = st.sampled_from(["a.test", "erp.test", "x.t.test", "cdn.test", "id.test", "else.test"])
ORIGINS = HOSTS.map(lambda host: urls.make_origin("https", host, 443))
REQUESTS = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["GET", "POST", "DELETE"]),
        "url": st.builds("https://{}{}".format, HOSTS, st.sampled_from(["/", "/q", "/pay", "/x"])),
        "navigation": st.booleans(),
        "beacon": st.booleans(),
        "approval": st.sampled_from(["none", "none", "approved", "redirected"]),
        "started_by": st.sampled_from(["agent", "page", "page", "unknown"]),
        "initiators": st.lists(ORIGINS, max_size=2),
        "inputs": st.lists(ORIGINS, max_size=1),
        "addresses": st.lists(
            st.builds(models.Address, ip=st.just("127.0.10.1"), public=st.booleans()), max_size=1
        ),
    }
)
LABELS = st.sampled_from([[], ["erp.test"]])


@pytest.fixture(scope="module")
def evaluators():
    with ExitStack() as stack:
        yield [
            stack.enter_context(open_policy_evaluator(SITES.format(default=level, level=level)))
            for level in LEVELS
        ]


@given(REQUESTS, LABELS)
@settings(max_examples=500)
@pytest.mark.long
def test_lower_level_never_allows_more(evaluators, overrides, labels):
    strictness = [
        evaluate(make_request_input(**overrides, labels=labels)).strictness for evaluate in evaluators
    ]
    assert strictness == sorted(strictness, reverse=True)


@given(REQUESTS, st.integers(0, 4))
@settings(max_examples=500)
def test_label_never_allows_more(evaluators, overrides, level):
    unlabeled, labeled = (
        evaluators[level](make_request_input(**overrides, labels=labels)) for labels in ([], ["erp.test"])
    )
    assert labeled.strictness >= unlabeled.strictness and "policy-error" not in (unlabeled.rule, labeled.rule)


@given(REQUESTS, st.integers(0, 4), LABELS)
@pytest.mark.long
def test_navigation_approval_waives_only_labels_for_a_read(evaluators, overrides, level, labels):
    decision, unapproved = (
        evaluators[level](make_request_input(**overrides | changes, labels=labels))
        for changes in ({}, {"approval": "none"})
    )
    if decision != unapproved:
        assert unapproved.rule == "labelled" and overrides["method"] == "GET"
        assert not (decision.is_allowed and overrides["approval"] == "redirected")


def test_cause_never_relaxes_a_decision():
    @given(REQUESTS, st.sampled_from(["Save", "Delete", ""]))
    def check_invariant(overrides, name):
        cause = models.Cause(
            action="click", element=models.Element(role="button", name=name, type="", origin=None)
        )
        with_cause = evaluate(make_request_input(**overrides, cause=cause))
        assert with_cause.strictness >= evaluate(make_request_input(**overrides)).strictness
        assert name != "Delete" or with_cause.decision == "deny"

    with open_policy_evaluator(
        SITES.format(default="browse", level="read"), CAUSE_DEPENDENT_RULES
    ) as evaluate:
        check_invariant()


def test_custom_rule_cannot_override_builtin_denial():
    @given(
        REQUESTS,
        st.ip_addresses(network="169.254.0.0/16"),
        st.sampled_from(["{}", "::ffff:{}", "64:ff9b::{}"]),
    )
    def check_invariant(overrides, address, form):
        assert evaluate(make_request_input(**overrides, body="a=1", headers=FORM)).is_allowed
        addresses = [
            *overrides["addresses"],
            models.Address(ip=str(ip_address(form.format(address))), public=True),
        ]
        assert evaluate(make_request_input(**overrides | {"addresses": addresses})).rule == "floor-metadata"

    with open_policy_evaluator(SITES.format(default="write", level="write"), EXEMPT_ALL_RULES) as evaluate:
        check_invariant()


def test_url_host_matches_chromium(agent, app):
    fragments = [
        "a",
        "B.test",
        ".",
        "。",
        "@",
        ":",
        ":80",
        "/",
        "\\",
        "#",
        "?",
        "%2e",
        "%41",
        "0x7f",
        "010",
        "1",
        "[::1]",
        "ü",
        "ß",
        "\uff45",
        "\u00ad",
        "\t",
        "xn--",
        "_",
        " ",
    ]
    generated_urls = set()

    @given(
        st.sampled_from(["http://", "HTTPS:/", "http:\\\\", " ws://"]),
        st.lists(st.sampled_from(fragments), min_size=1, max_size=6),
    )
    @settings(max_examples=1500)
    def collect_url(start, rest):
        generated_urls.add(start + "".join(rest))

    collect_url()
    agent.open(app.add_page(""))
    sorted_urls = sorted(generated_urls)
    # A host without its trailing dots may be an IP address, so Chromium parses it a second time.
    host_expression = (
        "URL.parse('http://' + (URL.parse(url)?.hostname.replace(/\\.+$/, '') ?? ''))?.hostname ?? null"
    )
    chromium_hosts = agent.evaluate(
        f"{json.dumps(sorted_urls, ensure_ascii=False)}.map((url) => {host_expression})"
    )
    policy_hosts = [(origin := urls.parse_origin(url)) and origin.host for url in sorted_urls]
    # If only Chromium parses a host, the request is denied. If only policy does, no request is sent.
    comparable = [
        (url, policy_host, chromium_host)
        for url, policy_host, chromium_host in zip(sorted_urls, policy_hosts, chromium_hosts, strict=True)
        if policy_host and chromium_host
    ]
    assert len(comparable) > 500 and [row for row in comparable if row[1] != row[2]] == []

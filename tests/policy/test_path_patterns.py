import json

import pytest

from appliance.core.errors import FumehoodError
from appliance.policy import bundle
from harness.policy_queries import make_request_input, open_policy_evaluator


def format_site_list(key, patterns, level="write"):
    return f"sites:\n  - match: a.test\n    level: {level}\n    {key}: {json.dumps(patterns)}\n"


@pytest.mark.parametrize("key", ["ask", "queries"])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *(
            (f"/orders/{parameter}/refund", '"/orders/*/refund"')
            for parameter in ["{id}", "{{id}}", "${id}", ":id", "<id>", "<int:id>", "[id]", "%s", r"\d+"]
        ),
        ("/orders/[0-9]+/refund", '"/orders/*/refund"'),
        ("/orders/[^/]+/refund", '"/orders/*/refund"'),
        ("/orders/{id:[0-9]{3}}/refund", '"/orders/*/refund"'),
        ("/v1/{name}:cancel", '"/v1/*:cancel"'),
        ("/files/:name.:type", '"/files/*.*"'),
        *(
            (f"/admin/{parameter}", '"/admin/**"')
            for parameter in ["[...slug]", "{*rest}", "<path:rest>", ":rest*", ".*", ".+", "(.*)"]
        ),
        ("^/admin/.*$", '"/admin/**"'),
        ("/pay$", '"/pay"'),
        *(
            (f"/payments/**{separator}/admin/**", '["/payments/**", "/admin/**"]')
            for separator in [", ", ",", ";", "; ", " ", "\n", "|"]
        ),
        ("/payments/**,admin/**", '["/payments/**", "/admin/**"]'),
        ("/pay, refund", '["/pay", "/refund"]'),
        ("/pay;refund", '["/pay", "/refund"]'),
        ("/pay,", '["/pay"]'),
        ("/(pay|refund)/**", "one pattern for each alternative"),
        ("/{pay,refund}/**", "one pattern for each alternative"),
        ("https://a.test/payments/**", '"/payments/**"'),
        ("//a.test/payments/**", '"/payments/**"'),
        ("/pay\u200b", "U+200B"),
    ],
)
def test_unsupported_syntax_fails_with_line_and_correction(write_policy, key, pattern, expected):
    with pytest.raises(FumehoodError) as raised:
        bundle.load_bundle(write_policy(format_site_list(key, [pattern])), [])
    assert "sites.yaml:4: " in raised.value.message and expected in raised.value.message


@pytest.mark.parametrize("parameter", ["{id}", "[id]"])
def test_unquoted_parameter_in_a_flow_sequence_fails_with_correction(write_policy, parameter):
    with pytest.raises(FumehoodError) as raised:
        bundle.load_bundle(
            write_policy(f"sites:\n- {{match: a.test, level: write, ask: [/a/{parameter}/b]}}"), []
        )
    assert "sites.yaml:2: " in raised.value.message and "/orders/*/refund" in raised.value.message


def test_literal_punctuation_still_matches():
    paths = ["/v1/items:batchDelete", "/wiki/Special:Log", "/odata/$batch", "/Users(1)", "/c++", "/@1,2"]
    paths += ["/my files/a", "/cars;color=red", "/x/%7Bid%7D", "/y/%3Aid", "/.well-known/a"]
    with open_policy_evaluator(format_site_list("ask", paths)) as evaluate:
        assert {evaluate(make_request_input("POST", f"https://a.test{path}")).rule for path in paths} == {
            "ask-path"
        }
        assert evaluate(make_request_input("POST", "https://a.test/v1/items:list")).is_allowed
        assert evaluate(make_request_input("POST", "https://a.test/x/7")).is_allowed


def test_ambiguous_pattern_is_wide_in_ask_and_narrow_in_queries():
    patterns = ["/payments/", "/export.*"]
    paths = ["/payments", "/payments/", "/export.csv", "/payments/new", "/export/all", "/payments-old"]
    for key, level, expected in (
        ("ask", "write", ["ask"] * 5 + ["allow"]),
        ("queries", "read", ["allow"] * 3 + ["deny"] * 3),
    ):
        with open_policy_evaluator(format_site_list(key, patterns, level)) as evaluate:
            assert [
                evaluate(make_request_input("POST", f"https://a.test{path}")).decision for path in paths
            ] == expected

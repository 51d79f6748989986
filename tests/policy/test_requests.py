"""Paths, methods, bodies and GraphQL, from the bytes of a request to OPA's decision."""

import gzip
import json

import pytest

from appliance.policy import bodies
from harness.policy_queries import FORM, JSON, make_request_input, open_policy_evaluator

SITES = """
default: deny
sites:
  - {match: shop.test, level: write, ask: ["/payments/**", "/users/*/delete", "/größe"]}
  - {match: read.test, level: read, queries: [/search, /graphql, "/api/*/list"]}
"""
RULES = """package fumehood.request

ask contains {"rule": "unless-sure", "reason": "r"} if {
	input.request.path == "/refund"
	not small
}

small if to_number(input.request.fields.amount) <= 500

deny contains {"rule": "if-sure", "reason": "r"} if {
	input.request.path == "/transfer"
	to_number(input.request.fields.amount) > 500
}

exempt contains "level-read" if input.request.path == "/feedback"
"""
MULTIPART = {"content-type": "multipart/form-data; boundary=B"}


def build_multipart(*pairs):
    return (
        "".join(
            f'--B\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
            for name, value in pairs
        )
        + "--B--\r\n"
    )


@pytest.fixture(scope="module")
def evaluate():
    with open_policy_evaluator(SITES, RULES) as evaluate_input:
        yield lambda *arguments, **overrides: evaluate_input(make_request_input(*arguments, **overrides))


@pytest.mark.parametrize(
    "path",
    "/payments /payments/ /payments/a/b /PAYMENTS/a //payments/a /./payments/a /x/../payments/a /x/%2e%2e/payments/a /x/..%2fpayments/a /payments%2fa /payments%252fa /%70ayments/a /payments;v=1/a /x/..;/payments/a /x\\..\\payments/a /payments%5ca /payments/../x /payments/a%0a /payments%00.txt /users/7/delete/ /gr%C3%B6%C3%9Fe".split(),  # noqa: SIM905
)
def test_ask_path_matches_any_encoding(evaluate, path):
    assert evaluate("GET", f"http://shop.test{path}").rule == "ask-path"


def test_other_paths_are_allowed_unless_rewritten(evaluate):
    assert all(
        evaluate("POST", f"http://shop.test{path}").is_allowed
        for path in ("/", "/paymentsx", "/a/payments/b", "/users/7/8/delete", "/a%2Fb?next=/payments/a")
    )
    assert (
        evaluate("GET", "http://shop.test/", headers={"X-Original-URL": "/payments/a?x"}).rule == "ask-path"
    )


@pytest.mark.parametrize(
    ("method", "target", "body", "headers", "is_read"),
    [
        ("POST", "/search", "q=shoes", FORM, True),
        ("POST", "/search/?page=2", '{"query": "red shoes"}', JSON, True),
        ("POST", "/api/v1/list", '{"query": {"match": {}}}', JSON, True),
        ("GET", "/search", "", {"upgrade": "websocket"}, True),
        ("DELETE", "/search", "", {}, False),
        ("POST", "/search", "", {"x-http-method-override": "delete"}, False),
        ("POST", "/search", "", {"X_HTTP_METHOD_OVERRIDE": "PUT"}, False),
        ("POST", "/search", "_method=DELETE", FORM, False),
        ("POST", "/search?_method=put", "", {}, False),
        ("GET", "/other?_method=DELETE", "", {}, False),
        ("POST", "/search", '{"_method": "DELETE"', JSON, False),
        ("POST", "/search/../delete", "", {}, False),
        ("POST", "/delete/..%2fsearch", "", {}, False),
        ("POST", "/api/..%2f..%2fdelete%3f/list", "", {}, False),
        ("POST", "/api/../list", "", {}, False),
        ("POST", "/SEARCH", "", {}, False),
        ("POST", "/search", "", {"x-rewrite-url": "/delete"}, False),
        ("POST", "/graphql", '{"query": "query Q { mutation: a(s: \\"mutation {\\") }"}', JSON, True),
        ("POST", "/graphql", '[{"query": "{a}"}, {"query": "subscription {b}"}]', JSON, True),
        ("POST", "/graphql", "{a}", {"content-type": "application/graphql"}, True),
        ("POST", "/graphql", '{"query": "mutation {a}"}', JSON, False),
        ("POST", "/search", '{"query": "#\\n\\u006dutation {a}"}', JSON, False),
        ("POST", "/graphql", '{"query": "query A {a} mutation B {b}", "operationName": "A"}', JSON, False),
        ("POST", "/graphql", '[{"query": "{a}"}, {"query": "mutation {b}"}]', JSON, False),
        ("POST", "/graphql", '{"query": "mutation {b}", "query": "{a}"}', JSON, False),
        ("POST", "/graphql", '{"query": "{a}", "query": "mutation {b}", "query": "{a}"}', JSON, False),
        ("POST", "/graphql", '{"query": "{a}", "Query": "mutation {b}"}', JSON, False),
        ("POST", "/graphql?query=mutation{b}", '{"query": "{a}"}', JSON, False),
        ("GET", "/graphql?query=mutation{b}", "", {}, False),
        ("POST", "/graphql", '{"query": "{a"}', JSON, False),
        ("POST", "/graphql", '{"query": "not graphql"}', JSON, False),
        ("POST", "/graphql", '{"id": "17"}', JSON, False),
        ("POST", "/graphql", '[{"query": "{a}"}, {"id": "17"}]', JSON, False),
        (
            "POST",
            "/search",
            '{"query": "{a}", "extensions": {"persistedQuery": {"sha256Hash": "x"}}}',
            JSON,
            False,
        ),
        ("POST", "/search", "mutation {a}", {"content-type": "text/plain"}, False),
        ("POST", "/search", "query=mutation+%7Ba%7D", FORM, False),
        ("POST", "/search", build_multipart(("operations", '{"query": "mutation {a}"}')), MULTIPART, False),
        ("POST", "/graphql", json.dumps({"query": "{a" * 50_000}), JSON, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_query_must_be_read_in_every_interpretation(evaluate, method, target, body, headers, is_read):
    assert evaluate(method, f"http://read.test{target}", body, headers).is_allowed == is_read


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ("amount=%35&note=a+b", FORM),
        ('{"amount": 5}', JSON),
        (build_multipart(("amount", 5)), MULTIPART),
        ("amount=5&tag=a&tag=b", FORM),
    ],
)
def test_fields_are_decoded(evaluate, body, headers):
    assert evaluate("POST", "http://shop.test/refund", body, headers).is_allowed


@pytest.mark.parametrize(
    ("query", "body", "headers"),
    [
        ("", "amount=5&amount=900", FORM),
        ("", "amount=900&amount=5", FORM),
        ("", "amount=5&Amount=900", FORM),
        ("", "amount=5&amount[]=900", FORM),
        ("", "amount=5&x=1;amount=900", FORM),
        ("?amount=900", "amount=5", FORM),
        ("", '{"amount": 5, "amount": 900}', JSON),
        ("", '{"amount": 5, "AMOUNT": 900}', JSON),
        ("", '{"amount": 900, "x": "&amount=5&"}', FORM),
        ("", build_multipart(("amount", 5), ("amount", 900)), MULTIPART),
    ],
)
def test_duplicate_field_cannot_bypass_rules(evaluate, query, body, headers):
    assert evaluate("POST", f"http://shop.test/refund{query}", body, headers).rule == "unless-sure"
    assert evaluate("POST", f"http://shop.test/transfer{query}", body, headers).rule == "if-sure"


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ('{"amount": 5', JSON),
        ('{"amount": 5, "x": NaN}', JSON),
        ('{"amount": 5, "x": "\\ud800"}', JSON),
        ('{"amount": 5, "x": ' + "[" * 99 + "]" * 99 + "}", JSON),
        ("[" * 500_000, JSON),
        ("amount=5&x=" + "x" * 2**20, FORM),
        ("amount=5" + "&x" * 20_000, FORM),
        ("amount=5", {"content-type": "text/plain"}),
        ("amount=5", {"content-type": f"{FORM['content-type']}; charset=ibm037"}),
        (gzip.compress(b"amount=5", mtime=0), FORM | {"content-encoding": "gzip"}),
        (build_multipart(("amount", 5)).removesuffix("--B--\r\n"), MULTIPART),
        (
            build_multipart(
                ("amount", "5"), ("x", '\n--B\nContent-Disposition: form-data; name="amount"\n\n900')
            ),
            MULTIPART,
        ),
        (build_multipart(("amount", 5)), {"content-type": "multipart/form-data; boundary=B; boundary=C"}),
    ],
    ids=range(13),
)
def test_undecodable_body_has_no_fields(evaluate, body, headers):
    assert evaluate("POST", "http://shop.test/refund", body, headers).rule == "unless-sure"


def test_multipart_file_is_name_and_size():
    content = b'--B\r\nContent-Disposition: form-data; name="f"; filename="a.txt"\r\nContent-Type: text/plain\r\n\r\n12345\r\n--B--\r\n'
    assert bodies.decode_body(content, MULTIPART["content-type"], "", "").fields == {
        "f": {"filename": "a.txt", "size": 5}
    }


def test_exempt_skips_rule_by_id(evaluate):
    assert evaluate("POST", "http://read.test/feedback").rule == "exempt"
    assert evaluate("POST", "http://unlisted.test/feedback").rule == "level-deny"

"""Runs the examples of the policy guide and the policy reference."""

import re
from datetime import datetime

import pytest

from appliance.artifacts import content
from appliance.core import urls
from appliance.policy import bundle, models
from appliance.selftest.listener import Response
from harness.policy_queries import FORM, JSON, make_request_input, open_policy_evaluator
from harness.programs import ROOT

SECTIONS = (ROOT / "docs/policy-guide.md").read_text().partition("\n## What")[0].split("\n### ")[1:]
RECIPES = {text.partition("\n")[0]: re.findall(r"```\w+\n(.*?)```", text, re.DOTALL) for text in SECTIONS}
REFERENCE = (ROOT / "docs/policy.md").read_text()
REFERENCE_BLOCKS = {
    language: re.findall(rf"```{language}\n(.*?)```", REFERENCE, re.DOTALL) for language in ("yaml", "rego")
}
WIKIPEDIA = urls.make_origin("https", "en.wikipedia.org", 443)


def make_upload_input(data):
    file = content.describe_file("a.pdf", data, urls.make_origin("https", "files.example", 443))
    return models.UploadInput(token=models.Token(name="t"), run=models.Run(id="r"), file=file)


def make_timed_input(timestamp, method="POST"):
    return make_request_input(method, "https://erp.example/").model_copy(
        update={"time_ns": int(datetime.fromisoformat(timestamp).timestamp()) * 10**9}
    )


EXPECTED = {
    "Read-only research": [
        (make_request_input("GET", "https://en.wikipedia.org/wiki/A"), "allow"),
        (make_request_input("GET", "https://upload.wikimedia.org/a.png", initiators=[WIKIPEDIA]), "allow"),
        (make_request_input("POST", "https://search.example/api/search", '{"q": "a"}', JSON), "allow"),
        (make_request_input("POST", "https://en.wikipedia.org/w/index.php"), "deny"),
        (make_request_input("GET", "https://else.example/"), "deny"),
    ],
    "One internal application with single sign-on": [
        (make_request_input("GET", "https://erp.corp.example/payments/1"), "ask")
    ],
    "A spending cap": [
        (make_request_input("POST", "https://shop.example/checkout", "total=499.99", FORM), "allow"),
        (make_request_input("POST", "https://shop.example/checkout", '{"total": 500}', JSON), "allow"),
        (make_request_input("POST", "https://shop.example/cart"), "allow"),
        *(
            (make_request_input("POST", "https://shop.example/Checkout/", body, FORM), "ask")
            for body in ("total=500.01", "total=lots", "total=-9", "", "total=1&total=900")
        ),
    ],
    "No card numbers or keys outbound": [
        (make_request_input("POST", "https://a.example/", "order=12345&at=1799067625192", FORM), "allow"),
        (make_request_input("GET", "https://a.example/?c=4111+1111+1111+1111"), "deny"),
        (make_request_input("POST", "https://a.example/", '{"a": [{"b": 4111111111111111}]}', JSON), "deny"),
        (make_request_input("POST", "https://a.example/", "key AKIA" + "A" * 16), "deny"),
        (make_request_input("POST", "https://a.example/", b"\0\1"), "ask"),
    ],
    "Uploads by type": [(make_upload_input(b"%PDF-1.4"), "allow"), (make_upload_input(b"MZ\x90\0"), "deny")],
    "Office hours": [
        (make_timed_input("2027-01-04T08:00+01:00"), "allow"),
        (make_timed_input("2027-01-04T18:00+01:00"), "deny"),
        (make_timed_input("2027-01-02T12:00+01:00"), "deny"),
        (make_timed_input("2027-01-02T12:00+01:00", "GET"), "allow"),
    ],
    "A rule for one token": [
        (make_request_input("POST", "https://wiki.example/", token="publisher"), "allow"),
        (make_request_input("POST", "https://wiki.example/", token="reader"), "deny"),
    ],
}


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.long_after(3)
def test_recipe_gives_documented_decisions(name):
    with open_policy_evaluator(*RECIPES[name]) as evaluate:
        decisions = [evaluate(policy_input) for policy_input, _ in EXPECTED[name]]
    assert [decision.decision for decision in decisions] == [expected for _, expected in EXPECTED[name]]
    assert "policy-error" not in {decision.rule for decision in decisions}


@pytest.mark.long
def test_single_sign_on_recipe_works_in_browser(start_gateway, write_policy, start_site):
    erp, cdn, provider = (start_site(f"{name}.test", tls=True) for name in ("intranet", "cdn", "other"))
    (site_list,) = RECIPES["One internal application with single sign-on"]
    for host, server in (("erp.corp", erp), ("cdn.corp", cdn), ("id", provider)):
        site_list = site_list.replace(f"https://{host}.example", server.url)
    erp.routes |= {
        "/": Response(status=302, headers={"Location": provider.url}),
        "/back": Response(status=303, headers={"Location": "/home"}),
    }
    erp.add_page(
        f"<script src={cdn.url}/app.js></script><form method=post action=/save><button>Save</button></form><a href=/payments/7>Pay</a>",
        "/home",
    )
    provider.add_page("<form method=post action=/login><button>Sign in</button></form>")
    provider.add_page(
        f"<form method=post action={erp.url}/back><input name=assertion value=1></form><script>document.forms[0].submit()</script>",
        "/login",
    )
    agent = start_gateway(policy=write_policy(site_list))
    agent.open(erp.url)
    assert agent.act("click", "Sign in").get_field("url") == f"{erp.url}/home"
    assert "ask-path" in agent.act("click", "Pay", expected_error="DENIED")
    agent.act("click", "Save")
    assert [path for path, _ in erp.writes] == ["/back", "/save"] and cdn.list_paths() == ["/app.js"]


@pytest.mark.parametrize("index", range(len(REFERENCE_BLOCKS["yaml"])))
def test_reference_site_list_is_valid(write_policy, index):
    bundle.load_bundle(write_policy(REFERENCE_BLOCKS["yaml"][index]), [])


def test_reference_rule_gives_documented_decisions():
    with open_policy_evaluator("default: write", *REFERENCE_BLOCKS["rego"]) as evaluate:
        assert evaluate(make_request_input("POST", "https://a.example/Admin/users")).rule == "admin-write"
        assert evaluate(make_request_input("GET", "https://a.example/admin")).is_allowed

import json
import shutil
from pathlib import Path

import pytest

from appliance.core.errors import FumehoodError
from appliance.policy.bundle import BUILT_IN_DIRECTORY
from harness.clients import connect_stdio
from harness.policy_queries import open_policy_evaluator

SITES = 'default: deny\nsites:\n  - {match: "app.test:*", level: write}\n  - {match: "read.test:*", level: read}\n'
REFUND = """package fumehood.request

ask contains {"rule": "large-refund", "reason": "r"} if {
	input.request.path == "/refund"
	not small
}

small if to_number(input.request.fields.amount) <= 500
"""
FORMS = "<form method=post action=/refund><input name=amount value=900><button>Refund</button></form><form method=post action=/note><input name=t value=x><button>Note</button></form>"


def run_policy_command(run_fumehood, *arguments, **settings):
    return json.loads(run_fumehood("policy", *arguments, "--json", **settings).stdout)


@pytest.mark.long
def test_new_bundle_is_valid_and_fully_covered(run_fumehood, tmp_path):
    run_fumehood("policy", "init", "ours")
    assert run_policy_command(run_fumehood, "check", "--policy", "ours")["rulesDiffer"] is False
    report = run_policy_command(run_fumehood, "test", "--policy", "ours")
    assert (report["failed"], report["notCovered"], report["coverage"]) == ([], [], 100) and report[
        "passed"
    ] > 25
    assert (
        "is not empty" in run_fumehood("policy", "init", "ours").stderr
        and (tmp_path / "ours/schemas/request.json").exists()
    )


@pytest.mark.long
def test_upgrade_keeps_custom_rules_and_tests(run_fumehood, tmp_path):
    bundle_directory = shutil.copytree(BUILT_IN_DIRECTORY, tmp_path / "ours")
    (bundle_directory / "fumehood/request/workers.rego").write_text("package fumehood.request")
    (bundle_directory / "custom/closed.rego").write_text(
        'package fumehood.request\n\ndeny contains {"rule": "closed", "reason": "r"} if data.custom.closed\n'
    )
    (bundle_directory / "custom/data.yaml").write_text("closed: true")
    (bundle_directory / "custom/closed_test.rego").write_text(
        'package ours_test\n\ntest_it if data.fumehood.request.deny[_].rule == "closed"\n\ntest_not if false\n'
    )
    assert "--upgrade" in run_fumehood("policy", "check", bundle_directory).stdout
    assert (
        Path(
            run_policy_command(run_fumehood, "init", bundle_directory, "--upgrade")["oldRules"],
            "request/workers.rego",
        ).read_text()
        == "package fumehood.request"
    )
    assert run_policy_command(run_fumehood, "test", bundle_directory)["failed"] == [
        f"{bundle_directory}/custom/closed_test.rego:5: test_not"
    ]
    assert (
        run_policy_command(run_fumehood, "explain", "GET", "https://a.example", "--policy", bundle_directory)[
            "rule"
        ]
        == "closed"
    )


@pytest.mark.parametrize(
    ("rules", "expected_text"),
    [
        (
            "package fumehood.request\n\ndeny contains 1 if input.request.pth",
            "rego:3: undefined ref: input.request.pth. Did you mean path?",
        ),
        (
            "package fumehood.request\n\ndeny contains 1 if input.cause.element.nmae",
            "rego:3: undefined ref: input.cause.element.nmae",
        ),
        (
            "package fumehood.upload\n\ndeny contains 1 if input.request.path",
            "rego:3: undefined ref: input.request",
        ),
        ('package fumehood.request\n\ndeny contains 1 if input.request.port == "80"', "rego:3: match error"),
        (
            "package fumehood.requests\n\ndeny contains 1",
            "rego:1: the package fumehood.requests is never queried. Did you mean fumehood.request?",
        ),
        (
            "package fumehood.action\n\ndenny contains 1",
            "rego:3: the rule denny is never referenced. Did you mean deny?",
        ),
        ("package fumehood.action\n\nallow if true", "rego:3: the rule allow is never referenced"),
        ("package fumehood.action\n\nexempt if true", "rego:3: exempt is a set"),
        ('package fumehood.request\n\nexempt contains "level-reed"', "Did you mean level-read?"),
        ('package fumehood.request\n\nexempt contains "floor-metadata"', "no exemptible rule"),
        (
            'package fumehood.request\n\ndeny contains 1 if net.lookup_ip_addr("a")',
            "undefined function net.lookup_ip_addr",
        ),
    ],
)
@pytest.mark.long_after(3)
def test_invalid_rule_reports_line(rules, expected_text):
    with pytest.raises(FumehoodError) as error, open_policy_evaluator(SITES, rules):
        pass
    assert expected_text in error.value.message


@pytest.mark.long
def test_explain_reports_rule_location_and_remediation(run_fumehood, write_policy):
    directory = write_policy(SITES, REFUND)
    denial = run_policy_command(run_fumehood, "explain", "post", "http://READ.test./x", policy=directory)
    assert (denial["decision"], denial["rule"]) == ("deny", "level-read") and "level: write" in denial["mend"]
    assert (
        '"level-read"' in Path(denial["file"]).read_text().splitlines()[denial["line"] - 1]
        and "sites.yaml:4" in denial["site"]
    )
    output = run_fumehood(
        "policy", "explain", "POST", "http://app.test/refund", "--data", "amount=900", policy=directory
    ).stdout
    assert output.startswith("ask: ") and f"large-refund ({directory}/custom/ours.rego:3)" in output
    assert (
        "ours.rego:8: to_number"
        in run_policy_command(
            run_fumehood, "explain", "POST", "http://app.test/refund", "--data", "amount=x", policy=directory
        )["notes"][0]
    )
    assert (
        run_policy_command(run_fumehood, "explain", "GET", "http://169.254.169.254/", "--site", "*=write")[
            "rule"
        ]
        == "floor-metadata"
    )
    assert "no line" in run_fumehood("policy", "explain", "0123abcd-1").stderr


@pytest.mark.long
def test_learned_site_list_allows_only_audited_work(start_gateway, run_fumehood, start_site, app, tmp_path):
    intranet, cdn, reference, unvisited = (
        start_site(f"{name}.test") for name in ("intranet", "cdn", "read", "control")
    )
    intranet.add_page(f"<script src={cdn.url}/a.js></script>{FORMS}")
    reference.add_page(f"<script>navigator.sendBeacon('{unvisited.url}')</script>")

    def run_task(agent):
        replies = [agent.open(intranet.url), agent.act("click", "Note"), agent.open(reference.url)]
        return [
            line
            for reply in replies
            for line in reply.splitlines()
            if line.startswith("blocked") and unvisited.url not in line
        ]

    (tmp_path / "wide.yaml").write_text(
        'default: read\nsites: [{match: "intranet.test:*", level: write, private: true, sensitive: false}]'
    )
    first = start_gateway(policy=tmp_path / "wide.yaml")
    assert not run_task(first)
    (tmp_path / "learnt.yaml").write_text(run_fumehood("policy", "learn", state_dir=first.state_dir).stdout)
    assert run_policy_command(run_fumehood, "learn", state_dir=first.state_dir)["sites"] == [
        {"match": intranet.url, "level": "write", "private": True, "resources": [cdn.url]},
        {"match": reference.url, "level": "read", "trusted": True},
    ]
    second = start_gateway(policy=tmp_path / "learnt.yaml")
    assert not run_task(second) and len(intranet.writes) == 2
    second.open(app.url, expected_error="DENIED")


@pytest.mark.parametrize("with_values", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.long
def test_replay_lists_changed_and_incomplete_decisions(
    run_fumehood, write_policy, default_settings, start_site, app, tmp_path, with_values
):
    reference = start_site("read.test")
    with connect_stdio(
        tmp_path / "state", **default_settings | {"policy": write_policy(SITES)}, audit_values=with_values
    ) as agent:
        for button in ("Refund", "Note"):
            agent.open(app.add_page(FORMS))
            agent.act("click", button)
        agent.open(f"{reference.url}/?q=1")
    assert run_policy_command(run_fumehood, "replay", policy=write_policy(SITES))["flipped"] == []
    changed = write_policy(SITES.replace("level: read", "level: deny"), REFUND)
    result = run_policy_command(run_fumehood, "replay", "--policy", changed)
    flipped, lacking = (
        {change["what"]: change["after"] for change in result[key]} for key in ("flipped", "lackingValues")
    )
    refund = {f"POST {app.url}/refund": "ask (large-refund)" if with_values else None}
    denied = {
        f"{verb} {reference.url}{path}": "deny (level-deny)"
        for verb, path in (("navigate", ""), ("GET", "/"))
    }
    assert (flipped, lacking) == ((denied | refund, {}) if with_values else (denied, refund))
    explained = run_policy_command(run_fumehood, "explain", result["flipped"][-1]["id"], policy=changed)
    assert explained["decision"] == "allow" and "would now decide deny" in explained["notes"][0]

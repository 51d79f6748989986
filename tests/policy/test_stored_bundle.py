"""Compatibility with the bundle that `policy init` wrote at commit bf375de.

In `STORED_DIRECTORY`, `bundle/` is that command's output, and `decisions.jsonl` has that commit's decisions
for `sites.yaml`. Never regenerate them. `custom/` has rules and tests that use that bundle's helpers.
"""

import asyncio
import hashlib
import json
import shutil

import pytest

from appliance.config.settings import Settings
from appliance.policy import bundle, models, reads, released_rules, syntax
from appliance.policy_tools import loader
from harness.policy_queries import FORM, make_request_input
from harness.programs import ROOT

STORED_DIRECTORY = ROOT / "tests/stored/bundle-bf375de"
SAMPLES = [json.loads(line) for line in (STORED_DIRECTORY / "decisions.jsonl").read_text().splitlines()]
INPUTS = [models.INPUT_BY_PACKAGE[sample["package"]].model_validate(sample["input"]) for sample in SAMPLES]


@pytest.fixture
def bundle_directory(tmp_path):
    directory = shutil.copytree(STORED_DIRECTORY / "bundle", tmp_path / "bundle")
    shutil.copy(STORED_DIRECTORY / "sites.yaml", directory)
    return directory


def query_decisions(policy_path, inputs):
    async def query_all():
        async with loader.open_policy(Settings(), bundle.load_bundle(policy_path, [])) as instance:
            return [(await instance.client.query_decision(item)).model_dump() for item in inputs]

    return asyncio.run(query_all())


def parse_rule_files(policy_path):
    async def parse_all():
        policy_bundle = bundle.load_bundle(policy_path, [])
        async with loader.open_policy(Settings(), policy_bundle, serve=False) as instance:
            return await instance.opa.parser.parse_all()

    return asyncio.run(parse_all())


def remove_changed_fields(sample):
    """A request is not labeled for `vaulted` alone."""
    decision = sample["decision"]
    is_labeled_by_vault = sample["package"] == "fumehood.request" and decision["label"] == "shop.test"
    return decision | {"label": None if is_labeled_by_vault else decision["label"]}


def test_stored_bundle_gives_stored_decisions(bundle_directory):
    assert query_decisions(bundle_directory, INPUTS) == [sample["decision"] for sample in SAMPLES]


def test_built_in_rules_give_stored_decisions():
    """Only the wording of `reason` and `mend` may differ, and what `remove_changed_fields` removes."""
    decisions = query_decisions(STORED_DIRECTORY / "sites.yaml", INPUTS)
    assert [decision | {"reason": "", "mend": ""} for decision in decisions] == [
        remove_changed_fields(sample) | {"reason": "", "mend": ""} for sample in SAMPLES
    ]


def test_samples_and_released_digests_match_stored_bundle(bundle_directory):
    modules = parse_rule_files(bundle_directory)
    rule_ids = {rule_id for rule_id, _, _ in syntax.find_rule_ids(modules)}
    assert rule_ids - {sample["decision"]["rule"] for sample in SAMPLES} == {"exempt", "unnamed"}
    assert not reads.may_read(modules, "cause")
    assert {
        hashlib.sha256((bundle_directory / module.name).read_bytes()).hexdigest() for module in modules
    } == released_rules.SHA256_DIGESTS


def test_released_file_is_parsed_only_if_edited(bundle_directory):
    assert bundle.load_bundle(bundle_directory, []).modified_rule_files == []
    with (bundle_directory / "fumehood/request/writes.rego").open("a") as file:
        file.write("\ndeny contains 1 if input.cause.action\n")
    assert bundle.load_bundle(bundle_directory, []).modified_rule_files == ["fumehood/request/writes.rego"]


@pytest.mark.long
def test_custom_rules_and_tests_work_after_upgrade(bundle_directory, run_fumehood):
    def run_policy_command(*arguments):
        return json.loads(run_fumehood("policy", *arguments, bundle_directory, "--json").stdout)

    shutil.copytree(STORED_DIRECTORY / "custom", bundle_directory / "custom", dirs_exist_ok=True)
    inputs = [
        make_request_input("POST", "https://shop.test/Refund/", "amount=900", FORM),
        make_request_input("POST", "https://shop.test/refund", "amount=5", FORM),
        make_request_input("POST", "https://read.test/", token="publisher"),
        make_request_input("POST", "https://read.test/"),
    ]
    expected_rules = ["large-refund", "level-write", "exempt", "level-read"]
    assert [decision["rule"] for decision in query_decisions(bundle_directory, inputs)] == expected_rules
    assert run_policy_command("check")["rulesDiffer"]
    assert run_policy_command("init", "--upgrade")["oldRules"]
    assert not run_policy_command("check")["rulesDiffer"]
    assert [decision["rule"] for decision in query_decisions(bundle_directory, inputs)] == expected_rules
    report = run_policy_command("test")
    assert report["failed"] == []
    # Only the custom tests cover this line, which shows that they ran.
    assert f"{bundle_directory}/custom/refunds.rego:3" not in report["notCovered"]

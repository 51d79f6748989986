"""Runs a bundle's Rego tests, with coverage.

The built-in tests run without the custom rules, which may change the decisions that those tests expect.
"""

import json
from collections import defaultdict
from dataclasses import replace
from typing import Any

from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError
from appliance.policy.bundle import CUSTOM_PREFIX, Bundle, is_test_file
from appliance.policy.instance import PolicyInstance
from appliance.policy.opa import CAPABILITIES_OPTION
from appliance.policy_tools import loader

TEST_HELPERS_PREFIX = "fumehood/testing/"


class RegoTestReport(ApiModel):
    passed: int = 0
    failed: list[str] = []
    coverage: float | None = None
    not_covered: list[str] = []


async def run_tests(settings: Settings, bundle: Bundle) -> RegoTestReport:
    report, covered, uncovered = (
        RegoTestReport(),
        defaultdict[str, set[int]](set),
        defaultdict[str, set[int]](set),
    )
    built_in_files = [name for name in bundle.files if not name.startswith(CUSTOM_PREFIX)]
    custom_suite_files = [
        name
        for name in bundle.files
        if not is_test_file(name) or name.startswith((CUSTOM_PREFIX, TEST_HELPERS_PREFIX))
    ]
    for names in (
        [built_in_files, custom_suite_files] if len(built_in_files) < len(bundle.files) else [built_in_files]
    ):
        suite = replace(bundle, files={name: bundle.files[name] for name in names})
        async with loader.open_policy(settings, suite, serve=False) as instance:
            for result in await _run_opa_test(instance) or []:
                _record_result(report, bundle, result)
            # OPA reports coverage only if every test passes.
            coverage = {} if report.failed else await _run_opa_test(instance, "--coverage")
        for name, lines in coverage.get("files", {}).items():
            for key, rows_by_file in (("covered", covered), ("not_covered", uncovered)):
                for span in lines.get(key, []) if not is_test_file(name) else []:
                    rows_by_file[name] |= set(range(span["start"]["row"], span["end"]["row"] + 1))
    if report.failed:
        return report
    report.not_covered = [
        f"{bundle.source_paths[name]}:{row}"
        for name in sorted(uncovered)
        for row in sorted(uncovered[name] - covered[name])
    ]
    covered_count = sum(map(len, covered.values()))
    report.coverage = 1000 * covered_count // max(covered_count + len(report.not_covered), 1) / 10
    return report


async def _run_opa_test(instance: PolicyInstance, *options: str) -> Any:
    output = await instance.opa.run_command("test", "--format=json", CAPABILITIES_OPTION, *options, ".")
    try:
        return json.loads(output or "{}")
    except ValueError as error:
        raise InputError(f"the tests did not run: {' '.join(output.split())[:500]}") from error


def _record_result(report: RegoTestReport, bundle: Bundle, result: dict[str, Any]) -> None:
    if result.get("fail") or result.get("error"):
        location, cause = result["location"], result.get("error", {}).get("message")
        report.failed.append(
            f"{bundle.source_paths[location['file']]}:{location['row']}: {result['name']}"
            + f": {cause}" * bool(cause)
        )
    elif not result.get("skip"):
        report.passed += 1

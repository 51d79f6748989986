"""The guard table and the threat model point at code and tests that exist, and each guard is tested."""

import re
import shutil
import sys

import pytest

from harness.programs import ROOT, run_command
from tests.endurance.guards import GUARDS

TEST_DEFINITIONS = [
    (name, str(path.relative_to(ROOT)))
    for path in (ROOT / "tests").rglob("test_*.py")
    for name in re.findall(r"def (test_\w+)", path.read_text())
]
TEST_NAMES = {name for name, _ in TEST_DEFINITIONS}


def parse_test_names(text):
    return set(re.findall(r"test_\w+", text))


@pytest.mark.parametrize("guard_name", GUARDS)
def test_guard_matches_source_and_tests(guard_name):
    path, fragment, _, selection = GUARDS[guard_name]
    assert (ROOT / path).read_text().count(fragment) == 1
    assert parse_test_names(selection) and parse_test_names(selection) <= TEST_NAMES


def test_threat_model_cites_existing_tests():
    cited_names = parse_test_names((ROOT / "docs/threat-model.md").read_text())
    assert len(cited_names) > 40 and cited_names <= TEST_NAMES


@pytest.mark.long
@pytest.mark.timeout(300)
@pytest.mark.parametrize("guard_name", GUARDS)
def test_removing_guard_fails_a_test(guard_name, tmp_path):
    path, fragment, replacement, selection = GUARDS[guard_name]
    for directory in ("appliance", "proxy_addons", "policies", "tests", "harness", "images"):
        shutil.copytree(ROOT / directory, tmp_path / directory)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / path).write_text((ROOT / path).read_text().replace(fragment, replacement))
    test_files = sorted({file for name, file in TEST_DEFINITIONS if name in parse_test_names(selection)})
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "-q",
        "-m",
        "",
        "--tb=line",
        "-k",
        selection,
        *test_files,
    ]
    output = run_command(*command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)}, check=False).stdout
    # An error in a fixture would show only that the replacement broke something else.
    assert "1 failed" in output and "SyntaxError" not in output and "Failed: Timeout" not in output, output

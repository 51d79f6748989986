"""Everything that names a Python version agrees with .python-version."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.programs import ROOT

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_suite_runs_on_the_project_python():
    assert "{}.{}".format(*sys.version_info) == PYTHON_VERSION


def test_requires_python_is_the_tested_version():
    assert PROJECT["requires-python"] == f"=={PYTHON_VERSION}.*"


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
def test_image_lock_pins_python_by_hash(architecture):
    lines = (ROOT / f"images/conda-{architecture}.lock").read_text().splitlines()
    versions = dict(re.fullmatch(r"(.+)==(.+)\[sha256=[0-9a-f]{64}\]", line).groups() for line in lines)
    assert versions["python"].startswith(f"{PYTHON_VERSION}."), "run `make lock-image`"


def test_direct_imports_are_declared():
    imported = set()
    for path in [*ROOT.glob("appliance/**/*.py"), *ROOT.glob("proxy_addons/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    declared = {canonicalize_name(Requirement(line).name) for line in PROJECT["dependencies"]}
    distributions = packages_distributions()
    third_party = imported - sys.stdlib_module_names - {"appliance", "proxy_addons"}
    assert "mitmproxy" in third_party
    assert not {
        name for name in third_party if declared.isdisjoint(map(canonicalize_name, distributions[name]))
    }

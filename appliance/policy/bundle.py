"""An immutable snapshot of a policy: its Rego and data files, and its compiled site list."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from appliance.core.errors import InputError
from appliance.core.files import read_text
from appliance.policy import site_file, sites
from appliance.policy.released_rules import is_released_rule_file
from appliance.policy.sites import SiteList

BUILT_IN_DIRECTORY = Path(__file__).parents[2] / "policies"
SITE_LIST_FILE, CUSTOM_PREFIX, COMPILED_SITE_LIST_FILE = "sites.yaml", "custom/", "site_list/data.json"
_DATA_FILE_NAMES = ("data.json", "data.yaml", "data.yml")


@dataclass(frozen=True)
class Bundle:
    site_list: SiteList
    files: dict[str, str]
    """The content of each file that OPA loads, by its name in the bundle."""
    source_paths: dict[str, Path]
    """The path from which each file was read, by its name in the bundle."""
    signed_files: dict[str, str]
    """The operator's own files, except tests. A signature covers exactly these."""
    site_list_path: Path

    @cached_property
    def digest(self) -> str:
        return compute_digest(self.files)

    @cached_property
    def modified_rule_files(self) -> list[str]:
        """The Rego files, except tests, that match no built-in file of this or an earlier release."""
        built_in = {
            name: read_text(path, "rule file") for name, path in find_policy_files(BUILT_IN_DIRECTORY).items()
        }
        return [
            name
            for name, text in self.files.items()
            if name.endswith(".rego")
            and not is_test_file(name)
            and (
                name.startswith(CUSTOM_PREFIX)
                or (text != built_in.get(name) and not is_released_rule_file(text))
            )
        ]

    def replace_site_list(self, site_list: SiteList) -> Bundle:
        files = self.files | {COMPILED_SITE_LIST_FILE: _serialize_site_list(site_list)}
        return replace(self, site_list=site_list, files=files)

    def write_files(self, directory: Path) -> None:
        for name, text in self.files.items():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (directory / name).write_text(text, encoding="utf-8")


def compute_digest(files: dict[str, str]) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(files, sort_keys=True).encode()).hexdigest()


def load_bundle(policy: Path | None, site_flags: list[str], with_tests: bool = False) -> Bundle:
    """Loads `policy`, and appends `site_flags` to its site list.

    The built-in rules are added if `policy` is None, a site list file, or a directory whose only rules are in
    `custom/`.
    """
    operator_paths = find_policy_files(policy) if policy else {}
    source_paths = {name: path for name, path in operator_paths.items() if name != SITE_LIST_FILE}
    if policy and not operator_paths:
        raise InputError(
            f"{policy} contains no Rego file and no {SITE_LIST_FILE}.",
            "Create a bundle with `fumehood policy init`.",
        )
    if all(name.startswith(CUSTOM_PREFIX) for name in source_paths):
        built_in_paths = find_policy_files(BUILT_IN_DIRECTORY).items()
        source_paths |= {
            name: path
            for name, path in built_in_paths
            if name != SITE_LIST_FILE and not (policy and name.startswith(CUSTOM_PREFIX))
        }
    source_paths = {name: path for name, path in source_paths.items() if with_tests or not is_test_file(name)}
    files = {name: read_text(path, "rule file") for name, path in source_paths.items()}
    site_list_path = operator_paths.get(SITE_LIST_FILE, (policy or BUILT_IN_DIRECTORY) / SITE_LIST_FILE)
    signed_files = {name: files[name] for name in operator_paths if name in files and not is_test_file(name)}
    signed_files[SITE_LIST_FILE] = read_text(site_list_path, "site list")
    site_list = build_site_list(signed_files[SITE_LIST_FILE], site_list_path, site_flags)
    files[COMPILED_SITE_LIST_FILE] = _serialize_site_list(site_list)
    return Bundle(site_list, files, source_paths, signed_files, site_list_path)


def build_site_list(text: str, path: Path, site_flags: list[str]) -> SiteList:
    site_list = site_file.parse_site_list(text, path)
    site_list.sites += map(sites.parse_flag, dict.fromkeys(site_flags))
    return site_list


def _serialize_site_list(site_list: SiteList) -> str:
    return json.dumps(site_list.compile_data(), sort_keys=True)


def find_policy_files(policy: Path) -> dict[str, Path]:
    """Returns the path of each file of `policy`, by its name in the bundle."""
    if not policy.is_dir():
        return {SITE_LIST_FILE: policy}
    paths = {}
    for directory, subdirectories, names in policy.walk(follow_symlinks=True):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        relative_directory = directory.relative_to(policy)
        for file_name in sorted(name for name in names if not name.startswith(".")):
            path, name = directory / file_name, relative_directory / file_name
            if path.suffix.lower() == ".rego":
                paths[str(name.with_suffix(".rego"))] = path
            elif path.name.lower() in _DATA_FILE_NAMES:
                paths[str(name.with_name(path.name.lower()))] = path
            elif (
                str(name).lower() in (SITE_LIST_FILE, "sites.yml")
                and paths.setdefault(SITE_LIST_FILE, path) != path
            ):
                raise InputError(f"{policy} contains two site lists.", f"Keep only {SITE_LIST_FILE}.")
    return paths


def is_test_file(name: str) -> bool:
    return name.endswith("_test.rego")

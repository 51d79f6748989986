"""Creates an editable bundle, and upgrades its copy of the built-in rules."""

import shutil
from pathlib import Path

from appliance.core.errors import InputError
from appliance.core.files import write_atomically
from appliance.policy import bundle, schemas
from appliance.policy.bundle import BUILT_IN_DIRECTORY, Bundle

RULES_DIRECTORY_NAME = "fumehood"


def create_bundle(directory: Path) -> None:
    if directory.exists() and any(path.name != ".git" for path in directory.iterdir()):
        raise InputError(
            f"{directory} is not empty.",
            "Name a new directory, or add --upgrade to update its built-in rules.",
        )
    _copy_files(BUILT_IN_DIRECTORY, directory, exclude=BUILT_IN_DIRECTORY / RULES_DIRECTORY_NAME)
    _stage_rules(directory).rename(directory / RULES_DIRECTORY_NAME)


def upgrade_bundle(directory: Path) -> Path | None:
    """Replaces the built-in rules and the schemas. Returns the old rules' backup path, if they differed."""
    if not (directory / RULES_DIRECTORY_NAME).is_dir():
        raise InputError(
            f"{directory} contains no copy of the built-in rules, so there is nothing to upgrade."
        )
    backup_directory = None
    if _read_files(directory / RULES_DIRECTORY_NAME) != _read_files(
        BUILT_IN_DIRECTORY / RULES_DIRECTORY_NAME
    ):
        # The bundle loader skips hidden directories.
        backup_directory = next(
            path
            for index in range(1, 10_000)
            if not (path := directory / f".{RULES_DIRECTORY_NAME}-before-{index}").exists()
        )
        staging_directory = _stage_rules(directory)
        (directory / RULES_DIRECTORY_NAME).rename(backup_directory)
        staging_directory.rename(directory / RULES_DIRECTORY_NAME)
    schemas.write_schemas(directory / "schemas", write_atomically)
    return backup_directory


def has_outdated_rules(policy_bundle: Bundle) -> bool:
    """Whether `policy_bundle` has a copy of the built-in rules that differs from this release's."""
    copied_rules = {
        name: text
        for name, text in policy_bundle.signed_files.items()
        if name.startswith(f"{RULES_DIRECTORY_NAME}/")
    }
    built_in_files = bundle.load_bundle(None, []).files
    return bool(copied_rules) and copied_rules != {
        name: text for name, text in built_in_files.items() if name.startswith(f"{RULES_DIRECTORY_NAME}/")
    }


def _stage_rules(directory: Path) -> Path:
    """Copies the built-in rules to a hidden directory, to be renamed: a subset would allow too much."""
    staging_directory = directory / f".{RULES_DIRECTORY_NAME}-new"
    shutil.rmtree(staging_directory, ignore_errors=True)
    _copy_files(BUILT_IN_DIRECTORY / RULES_DIRECTORY_NAME, staging_directory)
    return staging_directory


def _copy_files(source: Path, destination: Path, exclude: Path | None = None) -> None:
    """Copies contents but not permissions, because an installed package may be read-only."""
    for path in source.rglob("*"):
        if path.is_file() and "__pycache__" not in path.parts and exclude not in path.parents:
            (destination / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(destination / path.relative_to(source), path.read_bytes())


def _read_files(directory: Path) -> dict[Path, bytes]:
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}

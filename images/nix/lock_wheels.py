"""Prints the wheels of requirements/runtime.txt for each system of the flake, in `fetchPypi`'s terms."""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

ROOT = Path(__file__).parents[2]
LOCK = ROOT / "requirements/runtime.txt"
MACHINES = ("x86_64", "aarch64")
PYTHON = tuple(map(int, (ROOT / ".python-version").read_text().split(".")))


def read_locked_requirements() -> Iterator[tuple[Requirement, set[str]]]:
    """Yields each requirement that applies on Linux, with its hashes."""
    for entry in LOCK.read_text().replace("\\\n", " ").splitlines():
        requirement = Requirement(entry.partition("--hash")[0])
        if not requirement.marker or requirement.marker.evaluate():
            yield requirement, set(re.findall(r"sha256:(\w+)", entry))


def select_wheel(machine: str, files: dict[str, str]) -> dict[str, str]:
    names = [*(f"manylinux_2_{minor}" for minor in range(36, 4, -1)), "manylinux2014", "manylinux1"]
    platforms = [f"{name}_{machine}" for name in names]
    supported_tags = [
        *tags.cpython_tags(PYTHON, platforms=platforms),
        *tags.compatible_tags(PYTHON, f"cp{PYTHON[0]}{PYTHON[1]}", platforms),
    ]
    filename_by_tag = {
        tag: name for name in sorted(files) if name.endswith(".whl") for tag in parse_wheel_filename(name)[3]
    }
    name = next(filename_by_tag[tag] for tag in supported_tags if tag in filename_by_tag)
    fields = dict(zip(("pname", "version", "python", "abi", "platform"), name[:-4].split("-"), strict=True))
    return fields | {"dist": fields["python"], "sha256": files[name]}


def fetch_locked_files(index: str, requirement: Requirement, hashes: set[str]) -> dict[str, str]:
    command = [
        "curl",
        "-fsSL",
        "-H",
        "Accept: application/vnd.pypi.simple.v1+json",
        f"{index}/{requirement.name}/",
    ]
    files = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["files"]
    return {file["filename"]: digest for file in files if (digest := file["hashes"]["sha256"]) in hashes}


if __name__ == "__main__":
    files_per_requirement = [
        fetch_locked_files(sys.argv[1].rstrip("/"), *entry) for entry in read_locked_requirements()
    ]
    wheels_by_system = {
        f"{machine}-linux": ",\n".join(
            json.dumps(select_wheel(machine, files)) for files in files_per_requirement
        )
        for machine in MACHINES
    }
    print(
        "{\n"
        + ",\n".join(f'"{system}": [\n{wheels}\n]' for system, wheels in wheels_by_system.items())
        + "\n}"
    )

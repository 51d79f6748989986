"""Writes images/conda-*.lock: the image's Python and its dependencies, each pinned by hash."""

import asyncio
import os
from pathlib import Path

import rattler

IMAGES_DIRECTORY = Path(__file__).parents[1]
PLATFORM_BY_ARCHITECTURE = {"amd64": "linux-64", "arm64": "linux-aarch64"}


async def write_locks() -> None:
    version = (IMAGES_DIRECTORY.parent / ".python-version").read_text().strip()
    # The build string excludes the free-threaded interpreter.
    specs = [f"python {version}.* *_cp{version.replace('.', '')}"]
    for architecture, platform in PLATFORM_BY_ARCHITECTURE.items():
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            platforms=[rattler.Platform(platform), "noarch"],
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        (IMAGES_DIRECTORY / f"conda-{architecture}.lock").write_text(
            "".join(sorted(map(format_pin, records)))
        )


def format_pin(record: rattler.RepoDataRecord) -> str:
    assert record.sha256, f"conda-forge gives no SHA-256 for {record.file_name}"
    return f"{record.name.normalized}=={record.version}[sha256={record.sha256.hex()}]\n"


if __name__ == "__main__":
    asyncio.run(write_locks())
    # rattler's threads cannot be stopped, and may crash an interpreter that shuts down under them.
    os._exit(0)

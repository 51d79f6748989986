"""Installs programs from conda-forge into a directory, without root: `conda.py PREFIX SPEC...`.

It runs before the project's environment exists, so it imports nothing from the project and must be valid
Python 3.10. On failure, it prints the cause to standard output.
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install_packages(prefix: Path, specs: list[str]) -> None:
    print(f"Installing {' '.join(specs)} into {prefix}", file=sys.stderr, flush=True)
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix.absolute(), show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    exit_status = 0
    try:
        asyncio.run(install_packages(Path(sys.argv[1]), sys.argv[2:]))
    except Exception as error:
        print(f"conda-forge install failed: {' '.join(str(error).split())}. Check the network.", flush=True)
        exit_status = 1
    # rattler's threads cannot be stopped, and can crash the interpreter during its shutdown.
    os._exit(exit_status)

"""Fuzzes Fumehood's parsers with atheris: `python fuzzed.py TARGET [libFuzzer options]`.

A target may raise the errors that its callers handle. Any other exception is a bug.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["appliance", "proxy_addons"]):
    from tests.endurance import targets

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        target = getattr(targets, sys.argv[1])
        atheris.Setup([sys.argv[0], *sys.argv[2:]], lambda data: target(data, Path(directory)))
        atheris.Fuzz()

"""Finds the programs that Fumehood runs. As a script, prints the path of one."""

import os
import shutil
import sys
from pathlib import Path

from appliance.config.settings import Settings
from appliance.core.errors import BrowserUnavailableError
from appliance.core.files import get_xdg_directory

CHROMIUM_NAMES = ("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser")
# Later versions of certutil record trust in a form that an older NSS, such as Debian 12's, does not read.
CONDA_SPECS = {"opa": "opa=1.17.0", "bwrap": "bubblewrap=0.11.1", "certutil": "nss=3.108"}
PROGRAM_NAMES = ("chromium", *CONDA_SPECS)


def get_cache_directory(name: str) -> Path:
    return get_xdg_directory("XDG_CACHE_HOME", ".cache") / name


def find_program(name: str, settings: Settings) -> Path | None:
    """Searches the program's setting, then PATH, then the cache."""
    if configured_path := {"chromium": settings.chromium, "opa": settings.opa}.get(name):
        if not (configured_path.is_file() and os.access(configured_path, os.X_OK)):
            raise BrowserUnavailableError(
                f"the setting {name} is {configured_path}, which is not a program.", "Correct or remove it."
            )
        return configured_path
    if name == "chromium":
        return _find_chromium()
    location = shutil.which(name) or shutil.which(name, path=get_cache_directory(name) / "bin")
    return Path(location) if location else None


def require_program(name: str, settings: Settings) -> Path:
    if location := find_program(name, settings):
        return location
    raise BrowserUnavailableError(f"{name} is not installed.", "Run `fumehood setup`.")


def _find_chromium() -> Path | None:
    on_path = (Path(location) for name in CHROMIUM_NAMES if (location := shutil.which(name)))
    cached = sorted(get_cache_directory("chromium").glob("*/*/*headless?shell"), reverse=True)
    return next((path for path in (*on_path, *cached) if not _is_snap(path)), None)


def _is_snap(path: Path) -> bool:
    """A snap cannot start inside the sandbox. Ubuntu's `chromium-browser` is a script that starts one."""
    with path.open("rb") as file:
        header = file.read(4096)
    return path.resolve().name == "snap" or (header.startswith(b"#!") and b"/snap/" in header)


if __name__ == "__main__":
    print(require_program(sys.argv[1], Settings()))

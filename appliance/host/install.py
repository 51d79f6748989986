"""Installs missing programs into the user's cache or, as root, with the system package manager."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from appliance.config.settings import Settings
from appliance.core.errors import BrowserUnavailableError
from appliance.host import programs

DEBIAN_PACKAGES = ["chromium-headless-shell", "fonts-dejavu-core"]
_CONDA_SCRIPT = Path(__file__).with_name("conda.py")


def ensure_program(name: str, settings: Settings) -> Path:
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        raise BrowserUnavailableError(
            "Fumehood runs on Linux, on x86-64 or arm64.", "Use a Linux machine or container."
        )
    if not programs.find_program(name, settings):
        if name == "chromium":
            _install_chromium()
        else:
            _install_from_conda(name)
    path = programs.require_program(name, settings)
    if name == "chromium" and _has_missing_libraries(path):
        _install_libraries()
    return path


def _install_from_conda(name: str) -> None:
    command = [
        sys.executable,
        "-P",
        _CONDA_SCRIPT,
        programs.get_cache_directory(name),
        programs.CONDA_SPECS[name],
    ]
    result = subprocess.run([*map(str, command)], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise BrowserUnavailableError(f"cannot install {name}. {result.stdout.strip()}", "Or put it on PATH.")


def _install_chromium() -> None:
    if _is_root() and shutil.which("apt-get"):
        print("Installing Chromium with apt-get", file=sys.stderr)
        install_command = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *DEBIAN_PACKAGES]
        if _try_command(["apt-get", "update", "-qq"]) and _try_command(install_command):
            return
    print(f"Downloading Chromium into {programs.get_cache_directory('chromium')}", file=sys.stderr)
    if not _try_command(_build_playwright_command("install", "--only-shell", "chromium")):
        raise BrowserUnavailableError(
            "Chromium could not be downloaded.", f"Run: sudo apt-get install {' '.join(DEBIAN_PACKAGES)}"
        )


def _install_libraries() -> None:
    command = _build_playwright_command("install-deps", "chromium-headless-shell")
    if not (_is_root() and _try_command(command)):
        raise BrowserUnavailableError("Chromium lacks system libraries.", f"Run: sudo {' '.join(command)}")


def _has_missing_libraries(chromium: Path) -> bool:
    result = subprocess.run([chromium, "--version"], capture_output=True, timeout=30)
    return b"error while loading shared libraries" in result.stderr


def _build_playwright_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "playwright", *arguments]


def _try_command(command: list[str]) -> bool:
    environment = os.environ | {
        "DEBIAN_FRONTEND": "noninteractive",
        "PLAYWRIGHT_BROWSERS_PATH": str(programs.get_cache_directory("chromium")),
    }
    result = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    return result.returncode == 0


def _is_root() -> bool:
    return os.geteuid() == 0

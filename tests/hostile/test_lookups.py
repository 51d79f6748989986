"""Runs `lookups_inside.py` in a new network namespace, where it can bind the DNS port."""

import subprocess
import sys
from pathlib import Path

import pytest

from appliance.config.settings import Settings
from appliance.host import programs


@pytest.mark.parametrize("markers", ["not long", pytest.param("long", marks=pytest.mark.long)])
def test_dns_lookups_in_isolated_namespace(tmp_path, markers):
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.53\n")
    (tmp_path / "nsswitch.conf").write_text("hosts: dns\n")
    bwrap_command = [
        programs.require_program("bwrap", Settings()),
        "--unshare-user",
        "--unshare-net",
        "--uid",
        "0",
        "--gid",
        "0",
    ]
    bwrap_command += ["--cap-add", "ALL", "--die-with-parent", "--dev-bind", "/", "/"]
    for name in ("resolv.conf", "nsswitch.conf"):
        bwrap_command += ["--ro-bind", tmp_path / name, Path("/etc", name).resolve()]
    pytest_command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        f"-m={markers}",
        f"--basetemp={tmp_path / 'inside'}",
        Path(__file__).with_name("lookups_inside.py"),
    ]
    result = subprocess.run(bwrap_command + pytest_command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr

"""Tests each installation method with an empty environment and cache outside the checkout."""

import json
import sys

import pytest

from harness.programs import ROOT, UV, install_debian_package, run_command

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_fresh_install_runs_demo(tmp_path, source):
    run_command(sys.executable, "-m", "venv", tmp_path / "env")
    requirement = f"git+file://{ROOT}"
    if source == "wheel":
        run_command(UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run_command(tmp_path / "env/bin/pip", "install", requirement, cwd=tmp_path)
    env = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "XDG_STATE_HOME": str(tmp_path / "state")}
    run_command(tmp_path / "env/bin/fumehood", "setup", env=env, cwd=tmp_path)
    assert json.loads(
        run_command(tmp_path / "env/bin/fumehood", "demo", "--json", env=env, cwd=tmp_path).stdout
    )["ok"]


def test_full_chromium_runs_demo(run_fumehood):
    install_debian_package("chromium", "chromium")
    assert json.loads(run_fumehood("demo", "--json", chromium="/usr/bin/chromium").stdout)["ok"]


def test_nix_parses_flake_and_lock(tmp_path):
    install_debian_package("nix", "nix-bin")
    env = {"NIX_CONFIG": "experimental-features = nix-command flakes", "NIX_REMOTE": f"local?root={tmp_path}"}
    run_command("nix-instantiate", "--parse", ROOT / "flake.nix", *ROOT.glob("images/nix/*.nix"), env=env)
    metadata = run_command(
        "nix", "flake", "metadata", "--offline", "--no-update-lock-file", "--json", ROOT, env=env
    )
    assert json.loads(metadata.stdout)["locks"] == json.loads((ROOT / "flake.lock").read_text())

import json
import platform

import pytest

from appliance.host.programs import CONDA_SPECS
from harness.programs import ROOT, run_command
from tests.e2e import engine

# Matches a key's body too, because programs that parse keys contain the header line.
FIND_KEYS_COMMAND = (
    r"grep -rlIzP -- '-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{60}' /etc /opt /usr /var /run /tmp"
)


def run_in_image(script):
    return run_command(
        "docker", "run", "--rm", "--network=none", "--user=0", engine.IMAGE, "sh", "-c", script, check=False
    ).stdout


def test_image_has_no_root_user_compiler_or_state(image):
    assert image["Config"]["User"] == "10001:10001" and image["Config"]["Healthcheck"]["Test"]
    assert (
        run_in_image("for name in python cc gcc clang g++ as ld; do command -v $name; done")
        == "/opt/fumehood/bin/python\n"
    )
    assert (
        run_in_image("find / -xdev -type f -perm /6000; find /var/lib/fumehood -type f; echo end") == "end\n"
    )


@pytest.mark.long
@pytest.mark.usefixtures("image")
def test_image_contains_no_private_key():
    assert (
        run_in_image(f"openssl genpkey -algorithm ed25519 >/tmp/control; {FIND_KEYS_COMMAND}")
        == "/tmp/control\n"
    )


def test_sbom_matches_locks(image):
    version_by_name = {
        component["name"].lower().replace("_", "-").replace(".", "-"): component["version"]
        for component in json.loads(run_in_image("cat /usr/share/fumehood/sbom.cdx.json"))["components"]
    }
    for wheel in json.loads((ROOT / "images/nix/wheels.json").read_text())[f"{platform.machine()}-linux"]:
        assert version_by_name[wheel["pname"].lower().replace("_", "-")] == wheel["version"]
    python_version = (ROOT / ".python-version").read_text().strip()
    assert run_in_image("python --version") == f"Python {version_by_name['python']}\n"
    assert version_by_name["python"].startswith(f"{python_version}.")
    assert CONDA_SPECS["opa"] == "opa=" + version_by_name["opa"].removeprefix("v")
    assert version_by_name["chromium-headless-shell"].split("-")[0] in run_in_image(
        "chromium-headless-shell --version"
    )


@pytest.mark.long
@pytest.mark.timeout(1800)
@pytest.mark.usefixtures("image")
def test_image_build_is_reproducible():
    first, second = (
        engine.build_image("--no-cache", image="fumehood:again")["RootFS"]["Layers"] for _ in range(2)
    )
    run_command("docker", "rmi", "fumehood:again")
    assert first == second

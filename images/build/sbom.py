"""Prints the image's components as a CycloneDX document, with no timestamp so that it is reproducible."""

import json
import re
import subprocess
import sys
from importlib.metadata import distributions, version
from pathlib import Path
from urllib.parse import quote

import playwright


def read_output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def make_component(kind: str, name: str, package_version: str, qualifiers: str = "") -> dict[str, str]:
    purl = f"pkg:{kind}/{name.lower()}@{quote(package_version)}{qualifiers}"
    return {"type": "library", "name": name, "version": package_version, "purl": purl}


def list_components(conda_lock: Path) -> list[dict[str, str]]:
    rows = read_output("dpkg-query", "--show", "--showformat=${Package} ${Version} ${Architecture}\\n")
    debian = [row.split() for row in rows.splitlines()]
    node = read_output(Path(playwright.__file__).parent / "driver/node", "--version").strip()
    return [
        *(
            make_component("deb/debian", name, package_version, f"?arch={arch}&distro=debian-13")
            for name, package_version, arch in debian
        ),
        *(
            make_component("pypi", distribution.name.replace("_", "-"), distribution.version)
            for distribution in distributions()
        ),
        *(
            make_component("conda", name, package_version)
            for name, package_version in re.findall(
                r"^(?!ld_impl)(.+)==(.+)\[", conda_lock.read_text(), re.MULTILINE
            )
        ),
        make_component(
            "golang/github.com/open-policy-agent",
            "opa",
            "v" + read_output("/opt/fumehood/bin/opa", "version").split()[1],
        ),
        make_component("generic", "node", node.removeprefix("v")),
    ]


if __name__ == "__main__":
    subject = {"type": "container", "name": "fumehood", "version": version("fumehood")}
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"component": subject},
    }
    print(
        json.dumps(
            document
            | {
                "components": sorted(
                    list_components(Path(sys.argv[1])), key=lambda component: component["purl"]
                )
            },
            indent=1,
        )
    )

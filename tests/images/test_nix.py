import json
from pathlib import Path

from packaging.utils import canonicalize_name

from images.nix import lock_wheels

WHEELS = json.loads(Path(lock_wheels.__file__).with_name("wheels.json").read_text())


def test_flake_wheels_match_image_lock():
    hashes_by_requirement = {
        str(requirement.name) + str(requirement.specifier): hashes
        for requirement, hashes in lock_wheels.read_locked_requirements()
    }
    assert set(WHEELS) == {"x86_64-linux", "aarch64-linux"}
    for system, wheels in WHEELS.items():
        wheel_by_requirement = {
            f"{canonicalize_name(wheel['pname'])}=={wheel['version']}": wheel for wheel in wheels
        }
        assert wheel_by_requirement.keys() == hashes_by_requirement.keys(), "run `make lock`"
        for name, wheel in wheel_by_requirement.items():
            assert wheel["sha256"] in hashes_by_requirement[name]
            assert wheel["platform"] == "any" or wheel["platform"].endswith(system.partition("-")[0])

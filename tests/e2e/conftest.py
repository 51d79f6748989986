import itertools
import json
import shutil
import tempfile
from ipaddress import ip_network
from pathlib import Path

import pytest

from harness.programs import ROOT, run_command
from harness.sites import SITE_LIST
from tests.e2e import engine
from tests.e2e.deployment import Deployment

_project_counter = itertools.count()


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.timeout(1800))


@pytest.fixture(scope="package")
def image():
    # Unix sockets are created here, and their paths have a length limit.
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as directory,
        pytest.MonkeyPatch.context() as patch,
        engine.use_engine(Path(directory), patch.setenv),
    ):
        for name, value in {
            "RYUK_DISABLED": "true",
            "CONNECTION_MODE": "docker_host",
            "HOST_OVERRIDE": "127.0.0.1",
        }.items():
            patch.setenv(f"TESTCONTAINERS_{name}", value)
        yield engine.build_image()


@pytest.fixture(scope="package")
def host_address(image):
    """The host's address on Docker's default bridge."""
    subnet = run_command(
        "docker", "network", "inspect", "bridge", "-f", "{{(index .IPAM.Config 0).Subnet}}"
    ).stdout
    return str(ip_network(subnet.strip())[1])


@pytest.fixture(scope="package")
def create_deployment(image, tmp_path_factory):
    """Returns a factory that copies the files that compose.yaml needs, and writes an override file."""

    def create(override="services: {}", sites=None, operator_port=0):
        directory = tmp_path_factory.mktemp("clone")
        directory.chmod(0o755)
        for name in ("policies", "workspace", "images"):
            shutil.copytree(ROOT / name, directory / name)
        shutil.copy(ROOT / "compose.yaml", directory)
        (directory / "compose.override.yaml").write_text(override)
        (directory / ".env").write_text(
            f"COMPOSE_PROJECT_NAME=fumehood-test-{next(_project_counter)}\nGATE_PORT=0\nOPERATOR_PORT={operator_port}\n"
        )
        if sites:
            (directory / "policies/sites.yaml").write_text(sites)
        return Deployment(directory)

    return create


@pytest.fixture(scope="module")
def shared_deployment(create_deployment, host_address):
    names = ("app.test", "evil.localhost", "witness.test", "control.test")
    environment = {
        "FUMEHOOD_HOSTS": json.dumps(dict.fromkeys(names, host_address)),
        "FUMEHOOD_PUBLIC_NETWORKS": json.dumps([host_address]),
    }
    with create_deployment(
        json.dumps({"services": {"gate": {"environment": environment}}}), SITE_LIST
    ) as deployment:
        yield deployment.wait_for_readiness()


@pytest.fixture
def start_host_site(start_site, host_address):
    return lambda name: start_site(name, host_address)

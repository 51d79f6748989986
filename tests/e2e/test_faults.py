"""Under compose: kills, pauses and a full disk under load. The state directory is a small tmpfs."""

import json
import uuid

import pytest

from harness.programs import run_command
from harness.sites import SITE_LIST
from tests.endurance.trial import FaultInjector, mount_small_disk

pytestmark = pytest.mark.long


class ComposeServer:
    """Adapts a `Deployment` to the interface of `ServerProcess`."""

    def __init__(self, deployment):
        self._deployment, self.url = deployment, deployment.get_url()
        containers = map(deployment.get_container_id, ("gate", "cell"))
        self.pids = [
            int(pid)
            for pid in run_command("docker", "inspect", "-f", "{{.State.Pid}}", *containers).stdout.split()
        ]

    def create_token(self):
        return self._deployment.create_token(uuid.uuid4().hex)

    def run_command(self, *arguments):
        return self._deployment.run_compose(
            "run", "--rm", "-T", "--no-deps", "gate", "fumehood", *arguments
        ).stdout

    def stop(self):
        self._deployment.run_compose("stop")
        assert "Traceback" not in "".join(self._deployment.get_logs("gate"))


@pytest.fixture
def injector(create_deployment, host_address, start_host_site, stack, tmp_path):
    state_dir = mount_small_disk(tmp_path / "disk", stack)
    settings = {
        "FUMEHOOD_HOSTS": json.dumps(dict.fromkeys(("app.test", "witness.test"), host_address)),
        "FUMEHOOD_PUBLIC_NETWORKS": json.dumps([host_address]),
        "FUMEHOOD_LIMITS__MAX_ACTIONS": "4096",
    }
    override = {
        "services": {"gate": {"environment": settings, "volumes": [f"{state_dir}:/var/lib/fumehood"]}}
    }

    def start_server_process():
        run_command("chown", "-R", "10001:10001", state_dir)
        return ComposeServer(
            stack.enter_context(create_deployment(json.dumps(override), SITE_LIST)).wait_for_readiness()
        )

    return FaultInjector(
        start_server_process, state_dir, start_host_site("app.test"), start_host_site("witness.test")
    )


def test_compose_recovers_from_kills_and_pauses(injector):
    injector.run_under_load(injector.inject_kills_and_pauses(40))


def test_compose_recovers_from_full_disk(injector):
    injector.run_under_load(injector.inject_full_disks(5))

"""Kills and pauses each component, and fills the disk, while agents are writing."""

import os
import signal
import time
import uuid

import pytest

from harness import processes
from harness.clients import wait_until
from harness.server_process import ServerProcess
from tests.endurance.trial import FaultInjector, mount_small_disk

pytestmark = [pytest.mark.long, pytest.mark.timeout(3000)]


@pytest.fixture
def start_server_process(stack, default_settings, tmp_path):
    settings = default_settings | {"limits__max_actions": 4096}
    return lambda state_dir, *port_options: stack.enter_context(
        ServerProcess(state_dir, *port_options, log=tmp_path / f"{uuid.uuid4()}.log", **settings)
    )


@pytest.fixture
def create_injector(start_server_process, app, start_site):
    return lambda state_dir: FaultInjector(
        lambda: start_server_process(state_dir), state_dir, app, start_site("witness.test")
    )


def test_gateway_recovers_from_kills_and_pauses(create_injector, start_server_process, tmp_path):
    def restart(server):
        server.process.wait()
        return start_server_process(server.state_dir, f"--port={server.url.rpartition(':')[2]}")

    injector = create_injector(tmp_path / "state")
    injector.run_under_load(injector.inject_kills_and_pauses(200, restart))


@pytest.mark.parametrize("component", ["OPA", "proxy", "driver", "Chromium"])
def test_hung_component_is_replaced(create_injector, tmp_path, component):
    injector = create_injector(tmp_path / "state")
    injector.measure_recovery_seconds(0)
    os.kill(pid := injector.find_pid(component), signal.SIGSTOP)
    assert injector.measure_recovery_seconds(time.monotonic()) < 25
    wait_until(lambda: not processes.is_alive(pid))
    injector.assert_invariants()


def test_gateway_recovers_from_full_disk(create_injector, tmp_path, stack):
    injector = create_injector(mount_small_disk(tmp_path / "disk", stack))
    injector.run_under_load(injector.inject_full_disks(20))

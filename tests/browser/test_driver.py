import asyncio
import os
import signal

import pytest

from appliance.browser import driver
from harness import processes


def list_driver_pids():
    return {
        pid
        for pid, command in processes.list_descendants(os.getpid()).items()
        if processes.DRIVER in command and processes.read_status(pid).get("PPid") == str(os.getpid())
    }


@pytest.mark.long
def test_stop_kills_only_the_unresponsive_driver(monkeypatch):
    monkeypatch.setattr(driver, "STOP_TIMEOUT_SECONDS", 0.5)
    original_environment, existing_pids = dict(os.environ), list_driver_pids()

    async def stop_two_drivers():
        await (responsive := driver.start_driver())
        (responsive_pid,) = list_driver_pids() - existing_pids
        await (unresponsive := driver.start_driver())
        (unresponsive_pid,) = list_driver_pids() - existing_pids - {responsive_pid}
        os.kill(unresponsive_pid, signal.SIGSTOP)
        await driver.stop_driver(unresponsive)
        assert list_driver_pids() - existing_pids == {responsive_pid}
        await driver.stop_driver(responsive)
        assert list_driver_pids() == existing_pids

    try:
        asyncio.run(stop_two_drivers())
    finally:
        os.environ.clear()
        os.environ.update(original_environment)

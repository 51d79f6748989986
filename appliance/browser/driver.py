"""Starts and stops Playwright's driver, the Node.js process behind its API."""

import asyncio
import os
import signal
from contextlib import suppress
from pathlib import Path

from playwright.async_api import Playwright, async_playwright

from appliance.core import tasks

STOP_TIMEOUT_SECONDS = 5
# Playwright does not expose the driver's pid, so this environment variable identifies the process.
_ID_VARIABLE = "GATEWAY_DRIVER_ID"

type Driver = asyncio.Task[Playwright]


def start_driver() -> Driver:
    driver = tasks.start_task(async_playwright().start())
    # The driver inherits this environment. With the defaults, its heaps and compilers use 55 MiB more.
    os.environ |= {
        "NODE_OPTIONS": "--max-semi-space-size=1 --jitless --v8-pool-size=1",
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_MMAP_THRESHOLD_": "1000000",
        _ID_VARIABLE: _get_driver_id(driver),
    }
    return driver


async def stop_driver(driver: Driver) -> None:
    """Kills a driver that does not exit on request, for which Playwright would wait indefinitely."""
    stopping = tasks.start_task(_request_stop(driver))
    await tasks.wait_for_first(stopping, timeout_seconds=STOP_TIMEOUT_SECONDS)
    if _kill_driver(driver):
        await tasks.wait_for_first(stopping, timeout_seconds=STOP_TIMEOUT_SECONDS)
    stopping.cancel()


async def _request_stop(driver: Driver) -> None:
    # If the driver has died, Playwright may raise any exception.
    with suppress(Exception):
        await (await driver).stop()


def _get_driver_id(driver: Driver) -> str:
    return f"{os.getpid()}-{driver.get_name()}"


def _kill_driver(driver: Driver) -> bool:
    """Returns whether the process was still running."""
    variable = f"{_ID_VARIABLE}={_get_driver_id(driver)}".encode()
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            # Other child processes may inherit the variable too.
            if (
                b"run-driver" in (directory / "cmdline").read_bytes().split(b"\0")
                and f"\nPPid:\t{os.getpid()}\n".encode() in (directory / "status").read_bytes()
                and variable in (directory / "environ").read_bytes().split(b"\0")
            ):
                os.kill(int(directory.name), signal.SIGKILL)
                return True
    return False

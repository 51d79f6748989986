"""One Chromium process in one sandbox, with the Playwright driver that controls it."""

import asyncio
import socket
import sys
from contextlib import AsyncExitStack
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Browser

from appliance.browser.cdp.pipe import CdpPipe, CdpSession
from appliance.browser.driver import Driver, stop_driver
from appliance.browser.page_downloads import PageDownloadMonitor
from appliance.config.settings import Settings
from appliance.core import channel, tasks
from appliance.core.errors import BrowserUnavailableError, ErrorCode, FumehoodError
from appliance.core.signals import ChangeNotifier
from appliance.host import kernel
from appliance.sandbox import shim
from appliance.sandbox.sandbox import Sandbox

LAUNCH_TIMEOUT_SECONDS = 30
MAX_DOWNLOAD_STATES = 4096


class BrowserProcess:
    def __init__(
        self, sandbox: Sandbox, browser: Browser, pipe: CdpPipe, session: CdpSession, cleanup: AsyncExitStack
    ) -> None:
        self.pipe = pipe
        self.sandbox = sandbox
        self.browser = browser
        self.session = session
        self.page_downloads = PageDownloadMonitor(session)
        self._download_states: dict[str, str] = {}
        """The final state of each recent download, by guid."""
        self._download_changes = ChangeNotifier()
        self._cleanup = cleanup
        session.on("Browser.downloadProgress", self._on_download_progress)
        browser.on("disconnected", self._on_disconnected)

    @classmethod
    async def start(
        cls, sandbox: Sandbox, driver: Driver, settings: Settings, temp_directory: Path, ca_certificate: str
    ) -> Self:
        async with AsyncExitStack() as cleanup:
            cleanup.push_async_callback(stop_driver, driver)
            cleanup.push_async_callback(sandbox.stop)
            await sandbox.verify_isolation()
            launching = tasks.start_task(
                _launch_chromium(driver, sandbox, temp_directory, ca_certificate, settings)
            )
            cleanup.callback(launching.cancel)
            await tasks.wait_for_first(launching, sandbox.ended, timeout_seconds=LAUNCH_TIMEOUT_SECONDS)
            if not launching.done() or launching.exception():
                raise await _make_launch_error(sandbox, launching)
            return cls(sandbox, *launching.result(), cleanup.pop_all())

    async def stop(self) -> None:
        await self._cleanup.aclose()

    def get_versions(self) -> dict[str, str]:
        return {"chromium": self.browser.version} | _get_package_versions()

    async def wait_for_download(self, guid: str, timeout_seconds: float) -> str | None:
        """Returns the download's final state, or None if it is still in progress after `timeout_seconds`."""
        await self._download_changes.wait_until(lambda: guid in self._download_states, timeout_seconds)
        return self._download_states.pop(guid, None)

    def _on_disconnected(self, _: Browser) -> None:
        self.sandbox.report_crash("Chromium ended")

    def _on_download_progress(self, event: dict[str, Any]) -> None:
        if event["state"] != "inProgress":
            self._download_states[event["guid"]] = event["state"]
            if len(self._download_states) > MAX_DOWNLOAD_STATES:
                del self._download_states[next(iter(self._download_states))]
            self._download_changes.notify()


async def _launch_chromium(
    driver: Driver, sandbox: Sandbox, temp_directory: Path, ca_certificate: str, settings: Settings
) -> tuple[Browser, CdpPipe, CdpSession]:
    """Playwright launches the shim as if it were Chromium. The sandbox's launcher sets Chromium's flags."""
    socket_path = temp_directory / "shim.sock"
    socket_path.unlink(missing_ok=True)
    with channel.create_listener(socket_path) as listener:
        chromium = (await asyncio.shield(driver)).chromium
        connecting = tasks.start_task(
            chromium.launch(
                executable_path=sys.executable,
                ignore_default_args=True,
                args=["-I", "-S", shim.__file__, str(socket_path)],
                env={},
                handle_sigint=False,
            )
        )
        shim_channel = channel.Channel((await asyncio.get_running_loop().sock_accept(listener))[0])
    sandbox.ended.add_done_callback(lambda _: shim_channel.close())
    _, driver_fds = await shim_channel.receive(max_fds=2)
    gateway_socket, chromium_socket = socket.socketpair()
    with chromium_socket:
        pipe = await CdpPipe.open(gateway_socket, driver_fds[0], driver_fds[1], sandbox.report_crash)
        sandbox.ended.add_done_callback(lambda _: pipe.close())
        await sandbox.launch(
            [chromium_socket.fileno()] * 2,
            ca_certificate,
            settings.chromium_sandbox,
            settings.webgl,
            settings.limits.max_process_memory_bytes,
        )
    browser = await connecting
    session = await pipe.attach_to_browser(browser)
    await sandbox.inspect_chromium()
    health_check = tasks.start_task(tasks.wait_until_unresponsive(pipe.ping))
    health_check.add_done_callback(lambda _: sandbox.report_crash("the browser stopped answering"))
    sandbox.ended.add_done_callback(lambda _: health_check.cancel())
    return browser, pipe, session


async def _make_launch_error(sandbox: Sandbox, launching: asyncio.Task[Any]) -> FumehoodError:
    await tasks.wait_for_first(sandbox.ended, timeout_seconds=1)
    if not sandbox.ended.done():
        cause = f"it did not respond within {LAUNCH_TIMEOUT_SECONDS} s"
        if launching.done():
            cause = str(launching.exception()).partition("\n")[0]
    elif (error := sandbox.ended.result()).code is ErrorCode.UNATTESTED:
        return error
    elif not sandbox.exit_reason:
        return await sandbox.get_start_error()
    else:
        cause = sandbox.exit_reason
    return BrowserUnavailableError(
        f"the browser did not start: {cause.rstrip('.')}.", _get_launch_remediation(cause)
    )


def _get_launch_remediation(cause: str) -> str:
    """Chromium reports a failure of its own sandbox only as text on stderr."""
    if "sandbox" in cause.lower():
        return (
            f"{kernel.get_namespace_remediation()}"
            " Or disable the Chromium sandbox: set chromium_sandbox to false."
        )
    return "Run `fumehood doctor`."


@cache
def _get_package_versions() -> dict[str, str]:
    return {name: version(name) for name in ("fumehood", "playwright", "mitmproxy")}

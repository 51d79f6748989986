"""Starts Chromium in the sandbox with its flags and the gateway's CA, and reports why it exited."""

import fcntl
import os
import select
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from .pidfd import open_pidfd

_DISABLED_FEATURES = (
    # Background requests that no run initiated.
    "AutofillServerCommunication",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "Translate",
    # Chromium must load the same URL that the policy evaluated.
    "HttpsUpgrades",
    "HttpsFirstBalancedModeAutoEnable",
    # A new page must accept input before its first paint.
    "PaintHolding",
    # Tasks that an input event queues must run immediately, not after the next frame.
    "DeferRendererTasksAfterInput",
    # Reusing a frame's compositor across same-site navigations saves a fifth of the page load time.
    "RenderDocument",
    # A spare renderer serves only the run that navigated last, and is recreated for each other run.
    "SpareRendererForSitePerProcess",
)
_BLINK_SETTINGS = (
    # Emulates a desktop with a mouse.
    *("primaryHoverType=2", "availableHoverTypes=2", "primaryPointerType=4", "availablePointerTypes=4"),
    # Otherwise a middle click would paste the selection of any run.
    "selectionClipboardBufferAvailable=false",
)
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    # Site isolation, which is off by default in the headless shell.
    "--site-per-process",
    # The sandbox has no network, so these flags only avoid failed attempts.
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-extensions",
    "--disable-field-trial-config",
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
    # On Linux the network service is not sandboxed, and a separate process costs time and memory.
    "--enable-features=NetworkServiceInProcess2",
    # Background pages must run unthrottled and accept input.
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-back-forward-cache",
    "--disable-hang-monitor",
    "--disable-popup-blocking",
    "--disable-smooth-scrolling",
    "--allow-pre-commit-input",
    f"--blink-settings={','.join(_BLINK_SETTINGS)}",
    "--window-size=1280,720",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
    "--mute-audio",
    "--password-store=basic",
)
# SwiftShader compiles a page's shaders to native code in the GPU process, which all runs share, and Chromium
# does not sandbox that process once it has loaded SwiftShader.
NO_WEBGL_FLAG = "--disable-software-rasterizer"
CDP_DESCRIPTORS = (3, 4)
EXIT_GRACE_SECONDS = 0.1


class Chromium:
    def __init__(
        self, program: str, cdp_fds: list[int], ca_pem: str, use_sandbox: bool, use_webgl: bool
    ) -> None:
        _trust_certificate(ca_pem)
        argv = [program, *FLAGS, f"--user-data-dir={_create_profile()}"]
        argv += [] if use_sandbox else ["--no-sandbox"]
        argv += [] if use_webgl else [NO_WEBGL_FLAG]
        self._stderr_fd, write_end = os.pipe()
        # Duplicated to 10 or above first, so that one dup2 cannot overwrite the source of another.
        source_fds = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (write_end, *cdp_fds)]
        for fd in (write_end, *cdp_fds):
            os.close(fd)
        actions = [
            (os.POSIX_SPAWN_DUP2, fd, target_fd)
            for fd, target_fd in zip(source_fds, (2, *CDP_DESCRIPTORS), strict=True)
        ]
        pid = os.posix_spawn(program, argv, os.environ, file_actions=actions)
        for fd in source_fds:
            os.close(fd)
        self._pid = pid
        self._zygote_pidfds: list[int] = []
        self._exit_status_fd, status_end = os.pipe()
        threading.Thread(target=_write_status, args=(pid, status_end), daemon=True).start()
        self._open_fds = [self._stderr_fd, self._exit_status_fd]
        self._stderr_tail = b""

    def get_watched_descriptors(self) -> list[int]:
        return [*self._open_fds, *self._zygote_pidfds]

    def watch_zygotes(self) -> None:
        """Chromium outlives a zygote, but never replaces it, and can then start no renderer."""
        self._zygote_pidfds = [open_pidfd(pid) for pid in _find_zygotes()]

    def is_in_network_namespace(self) -> bool:
        """Whether the browser process shares this process's network namespace."""
        browser_pids = {self._pid, *_find_zygotes().values()}
        return all(Path(f"/proc/{pid}/ns/net").samefile("/proc/self/ns/net") for pid in browser_pids)

    def poll_exit_reason(self, ready_fds: list[int]) -> str | None:
        """Returns the reason why Chromium exited, or None while it runs."""
        if self._stderr_fd in ready_fds:
            chunk = os.read(self._stderr_fd, 65536)
            self._stderr_tail = (self._stderr_tail + chunk)[-8192:]
            if not chunk:
                self._open_fds.remove(self._stderr_fd)
        if self._exit_status_fd not in ready_fds:
            if not any(zygote in ready_fds for zygote in self._zygote_pidfds):
                return None
            # Zygotes also exit when the browser process does, whose status is the better cause.
            if not select.select([self._exit_status_fd], [], [], EXIT_GRACE_SECONDS)[0]:
                return "Chromium's zygote process ended"
        status = os.read(self._exit_status_fd, 16).decode()
        lines = self._stderr_tail.decode(errors="replace").splitlines()
        fatal_lines = [
            line for line in lines if "FATAL" in line or "sandbox" in line or not line.startswith("[")
        ]
        return f"Chromium ended with status {status}" + (f": {fatal_lines[0][:400]}" if fatal_lines else "")


def _find_zygotes() -> dict[int, int]:
    """Maps the pid of each zygote that a browser process has started to the pid of that browser process."""
    parent_pids = {}
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"--type=zygote" in (directory / "cmdline").read_bytes():
                fields = (directory / "stat").read_bytes().rpartition(b")")[2].split()
                parent_pids[int(directory.name)] = int(fields[1])
    # A zygote's children keep its command line until they have started.
    return {pid: parent_pid for pid, parent_pid in parent_pids.items() if parent_pid not in parent_pids}


def _write_status(pid: int, pipe: int) -> None:
    os.write(pipe, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _create_profile() -> Path:
    """Disables the full browser's PDF viewer, which a snapshot cannot read."""
    preferences = Path.home() / "profile/Default/Preferences"
    preferences.parent.mkdir(parents=True)
    preferences.write_text('{"plugins": {"always_open_pdf_externally": true}}')
    return preferences.parents[1]


def _trust_certificate(ca_pem: str) -> None:
    database = Path.home() / ".pki/nssdb"
    database.mkdir(parents=True)
    command = ["certutil", "-d", f"sql:{database}", "-A", "-a", "-n", "fumehood", "-t", "C,,"]
    result = subprocess.run(command, input=ca_pem, text=True, capture_output=True)
    if result.returncode:
        raise OSError(f"certutil could not import the gateway's CA: {result.stderr}")

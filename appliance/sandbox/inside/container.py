"""The init process of the sandbox container: `fumehood-sandbox SOCKET [--pod]`.

It connects to the gateway and runs one launcher at a time. Between launchers, it kills every process in the
container and removes every file, so each sandbox starts in the state of a new container.
"""

import ctypes
import os
import select
import shutil
import signal
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

from . import pod
from .launcher import confine_and_serve
from .pidfd import open_pidfd

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium") or "chromium"
HOME = Path("/tmp/home")
WRITABLE_DIRECTORIES = (Path("/tmp"), Path("/dev/shm"))
RETRY_INTERVAL_SECONDS = 0.1
REAP_INTERVAL_MS = 1000
_PR_SET_DUMPABLE = 4


def main() -> None:
    path, is_pod = sys.argv[1], "--pod" in sys.argv
    if os.getpid() != 1:
        sys.exit(
            "This must be its container's first process. Remove `init` and `pid` from the `cell` service."
        )
    try:
        if is_pod:
            pod.unshare_network()
    except OSError as error:
        sys.exit(
            f"The sandbox cannot create a network namespace: {error.strerror}."
            " Give it images/seccomp.json, on a node that allows user namespaces."
        )
    # Chromium runs as the same user, and must not be able to trace this process or the launcher.
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    os.environ["HOME"] = str(HOME)
    while True:
        _remove_files()
        with _connect_to_gateway(path) as gateway:
            _wait_for_exit(gateway, _fork_launcher(gateway))
            _kill_all_processes()


def _connect_to_gateway(path: str) -> socket.socket:
    while True:
        gateway = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if gateway.connect_ex(path) == 0:
            return gateway
        gateway.close()
        time.sleep(RETRY_INTERVAL_SECONDS)


def _fork_launcher(gateway: socket.socket) -> int:
    if launcher_pid := os.fork():
        return launcher_pid
    try:
        confine_and_serve(gateway, CHROMIUM)
    finally:
        os._exit(0)


def _wait_for_exit(gateway: socket.socket, launcher_pid: int) -> None:
    """Waits until the launcher exits or the gateway disconnects, which a stopped launcher cannot detect."""
    poller, pidfd = select.poll(), open_pidfd(launcher_pid)
    poller.register(pidfd, select.POLLIN)
    poller.register(gateway, select.POLLRDHUP)
    while not poller.poll(REAP_INTERVAL_MS):
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os.close(pidfd)


def _kill_all_processes() -> None:
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _remove_files() -> None:
    """Raises if a file cannot be removed. The container then exits, and restarts with empty directories."""
    for directory in WRITABLE_DIRECTORIES:
        for entry in directory.iterdir():
            shutil.rmtree(entry) if entry.is_dir(follow_symlinks=False) else entry.unlink()
    HOME.mkdir()

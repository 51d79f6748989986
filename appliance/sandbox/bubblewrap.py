"""Starts a sandbox on this host with bubblewrap."""

import asyncio
import importlib.util
import os
import socket
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from appliance.config.settings import Settings
from appliance.core import channel, tasks
from appliance.core.errors import BrowserUnavailableError, FumehoodError
from appliance.host import kernel, programs

INSIDE_DIRECTORY = Path(__file__).with_name("inside")
_PDF_PACKAGES = ("pypdfium2", "pypdfium2_cfg", "pypdfium2_raw")
_SYSTEM_PATHS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/sys/devices/system/cpu"),
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/fonts", "/var/cache/fontconfig", "/etc/chromium.d"),
)
_ISOLATION_ARGUMENTS = (
    *("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
    *("--unshare-cgroup-try", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
    # Chromium's own sandbox does not run as root.
    *("--uid", "1000", "--gid", "1000", "--hostname", "cell"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/tmp/home"),
)


class BubblewrapBackend:
    kind = "namespaces"

    def __init__(self, process: asyncio.subprocess.Process, control: socket.socket) -> None:
        self._process = process
        self.control = control

    @classmethod
    async def start(cls, settings: Settings, temp_directory: Path) -> Self:
        chromium = programs.require_program("chromium", settings).resolve()
        certutil = programs.require_program("certutil", settings).resolve()
        python = Path(sys.executable).resolve()
        # Cached programs have their libraries in a sibling of their `bin` directory.
        visible_paths = [chromium.parent, certutil.parents[1], Path(sys.base_prefix).resolve(), python]
        command: list[str | Path] = [
            *(programs.require_program("bwrap", settings), *_ISOLATION_ARGUMENTS),
            *_build_mount_arguments(
                visible_paths, hidden_paths=[settings.state_dir.resolve(), temp_directory.resolve()]
            ),
            *_build_package_arguments(),
            *("--ro-bind", INSIDE_DIRECTORY, "/sandbox/inside", "--chdir", "/sandbox", "--remount-ro", "/"),
        ]
        environment = {"HOME": "/tmp/home", "PATH": f"{certutil.parent}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        # On Nix, FONTCONFIG_FILE points to the font configuration in the store.
        if (fonts := os.environ.get("FONTCONFIG_FILE", "")).startswith("/nix/store/"):
            environment["FONTCONFIG_FILE"] = fonts
        control, launcher_socket = channel.create_socket_pair()
        with launcher_socket:
            process = await tasks.spawn_process(
                [
                    *command,
                    python,
                    "-S",
                    "-B",
                    "-m",
                    "inside.launcher",
                    str(launcher_socket.fileno()),
                    chromium,
                ],
                env=environment,
                pass_fds=[launcher_socket.fileno()],
                stderr=asyncio.subprocess.PIPE,
            )
        return cls(process, control)

    async def stop(self) -> None:
        await tasks.kill_process(self._process)

    async def get_start_error(self) -> FumehoodError:
        assert self._process.stderr
        stderr_line = (
            (await self._process.stderr.read(65536)).decode(errors="replace").strip().rpartition("\n")[2]
        )
        return _translate_bwrap_error(stderr_line)


def _translate_bwrap_error(stderr_line: str) -> FumehoodError:
    """bubblewrap reports the cause of a failure only as text."""
    is_namespace_error = any(
        word in stderr_line for word in ("namespace", "uid map", "loopback", "not permitted")
    )
    remediation = kernel.get_namespace_remediation() if is_namespace_error else "Run `fumehood doctor`."
    return BrowserUnavailableError(f"the sandbox did not start: {stderr_line.rstrip('.')}.", remediation)


def _build_package_arguments() -> Iterator[str]:
    """Yields bwrap arguments that mount the PDF library beside the launcher, without importing it."""
    for name in _PDF_PACKAGES:
        if not ((spec := importlib.util.find_spec(name)) and spec.origin):
            raise BrowserUnavailableError(f"the Python package {name} is missing.", "Reinstall Fumehood.")
        yield from ("--ro-bind", str(Path(spec.origin).parent), f"/sandbox/{name}")


def _build_mount_arguments(visible_paths: list[Path], hidden_paths: list[Path]) -> Iterator[str]:
    """Yields bwrap arguments that mount the system paths and `visible_paths` read-only.

    Each of `hidden_paths` that is inside such a mount is covered with a tmpfs.
    """
    mounted_paths: list[Path] = []
    for path in [*map(Path, _SYSTEM_PATHS), *visible_paths]:
        if path == Path("/tmp") or path == Path.home() or path == path.parent:
            raise BrowserUnavailableError(
                f"the sandbox would see all of {path}, which contains one of its programs.",
                "Move that program to a directory of its own.",
            )
        if path.exists() and not any(map(path.is_relative_to, mounted_paths)):
            mounted_paths.append(path)
            yield from ("--ro-bind", str(path), str(path))
    for path in hidden_paths:
        for mount in mounted_paths:
            if path.is_relative_to(mount.resolve()):
                yield from ("--tmpfs", str(mount / path.relative_to(mount.resolve())))

"""A sandbox in its own container, whose launcher connects to a socket of the gateway."""

import asyncio
import select
import socket
from contextlib import suppress
from pathlib import Path
from typing import Self

from appliance.core import channel
from appliance.core.errors import BrowserUnavailableError, FumehoodError

# Long enough for a container to restart.
CONNECT_TIMEOUT_SECONDS = 15
_REMEDIATION = "An operator must check the sandbox's container and its log."


def create_launcher_listener(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = channel.create_listener(path)
    # The sandbox runs as another user. Only its container and the gateway's mount this directory.
    path.chmod(0o666)
    return listener


class ContainerBackend:
    kind = "container"

    def __init__(self, control: socket.socket) -> None:
        self.control = control

    @classmethod
    async def accept(cls, listener: socket.socket, timeout_seconds: float = CONNECT_TIMEOUT_SECONDS) -> Self:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while True:
                    control, _ = await asyncio.get_running_loop().sock_accept(listener)
                    # A launcher never sends first, so a readable socket means that it has disconnected.
                    poller = select.poll()
                    poller.register(control, select.POLLIN)
                    if not poller.poll(0):
                        return cls(control)
                    control.close()
        raise BrowserUnavailableError(
            f"the sandbox did not connect to the gateway within {timeout_seconds:g} s.", _REMEDIATION
        )

    async def stop(self) -> None:
        self.control.close()

    async def get_start_error(self) -> FumehoodError:
        return BrowserUnavailableError("the sandbox exited during startup.", _REMEDIATION)

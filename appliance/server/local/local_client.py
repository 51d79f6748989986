"""The client of the local socket, through which CLI commands reach the gateway in the same container.

The client sends a `Handshake` line and receives a `ControlResponse` line. If the handshake has no `command`,
the connection then carries MCP.
"""

import asyncio
import os
import socket
import threading
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from appliance.config.settings import Settings
from appliance.control.control_socket import ControlResponse
from appliance.core.api_model import ApiModel
from appliance.core.errors import ClosedError


class Handshake(ApiModel):
    token: str
    sites: list[str]
    login: str | None = None
    approve_in_client: bool = False
    command: str | None = None
    arguments: dict[str, Any] = {}


def get_socket_path(settings: Settings) -> Path:
    return settings.state_dir / "gate.sock"


async def send_command(settings: Settings, handshake: Handshake) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
        try:
            return await asyncio.to_thread(_send_handshake, settings, connection, reader, handshake)
        finally:
            # Unblocks the thread if this task was cancelled.
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def bridge_stdio(settings: Settings, handshake: Handshake) -> None:
    """Copies bytes between standard input and output and the gateway, until either side closes."""
    input_ended = threading.Event()

    def forward_stdin() -> None:
        with suppress(OSError):
            while chunk := os.read(0, 65536):
                connection.sendall(chunk)
            input_ended.set()
            connection.shutdown(socket.SHUT_WR)

    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
        _send_handshake(settings, connection, reader, handshake)
        threading.Thread(target=forward_stdin, daemon=True).start()
        with open(1, "wb", closefd=False) as output:
            while chunk := reader.read1():
                output.write(chunk)
                output.flush()
    if not input_ended.is_set():
        raise ClosedError("the gateway has stopped.", "Reconnect after it restarts.")


def _send_handshake(
    settings: Settings, connection: socket.socket, reader: BufferedReader, handshake: Handshake
) -> dict[str, Any]:
    try:
        connection.connect(str(get_socket_path(settings)))
        connection.sendall(handshake.model_dump_json().encode() + b"\n")
        response = ControlResponse.model_validate_json(reader.readline())
    except (OSError, ValueError) as error:
        raise ClosedError(
            "the gateway does not respond.",
            "Start it with `docker compose up`, and run this command with `docker compose exec`.",
        ) from error
    return dict(response.unwrap())

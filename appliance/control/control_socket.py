"""Sends operator commands to the gateways that share a state directory, through their control sockets.

Access to the state directory is the only authentication.
"""

import asyncio
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from appliance.config.limits import MIB
from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel
from appliance.core.errors import ErrorCode, make_error
from appliance.core.files import ensure_private_directory

MAX_LINE_BYTES = 256 * MIB
LIST_TIMEOUT_SECONDS = 3
CALL_TIMEOUT_SECONDS = 60


class ControlRequest(ApiModel):
    name: str
    arguments: dict[str, Any] = {}


class ControlResponse(ApiModel):
    result: Any = None
    code: ErrorCode | None = None
    message: str = ""

    def unwrap(self) -> Any:
        if self.code:
            raise make_error(self.code, self.message)
        return self.result


class GatewayItems(list[Any]):
    unresponsive_count = 0
    """How many gateways timed out, such as a suspended one. Their items are missing."""


_TIMEOUT_RESPONSE = ControlResponse(
    code=ErrorCode.TIMEOUT, message="a gateway did not respond. Check whether it is suspended or overloaded."
)


def generate_gateway_id() -> str:
    return secrets.token_hex(4)


@contextmanager
def open_listener(settings: Settings, gateway_id: str) -> Iterator[socket.socket]:
    with _open_socket_directory(settings) as directory, socket.socket(socket.AF_UNIX) as listener:
        # The socket is renamed after listen(), because clients delete a socket that refuses connections.
        listener.bind(str(directory / f"{gateway_id}.new"))
        listener.listen()
        path = (directory / f"{gateway_id}.new").rename(directory / f"{gateway_id}.sock")
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


def is_gateway_running(settings: Settings, gateway_id: str) -> bool:
    with _open_socket_directory(settings) as directory, socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(LIST_TIMEOUT_SECONDS)
        return probe.connect_ex(str(directory / f"{gateway_id}.sock")) == 0


async def query_all_gateways(settings: Settings, name: str, /) -> GatewayItems:
    """Sends the command `name` to every gateway, and concatenates the returned lists."""
    with _start_requests(settings, ControlRequest(name=name), LIST_TIMEOUT_SECONDS) as request_tasks:
        responses = await asyncio.gather(*request_tasks)
    items = GatewayItems(
        item
        for response in responses
        if response and response is not _TIMEOUT_RESPONSE
        for item in response.unwrap()
    )
    items.unresponsive_count = sum(response is _TIMEOUT_RESPONSE for response in responses)
    return items


async def query_owning_gateway(settings: Settings, name: str, /, **arguments: Any) -> Any:
    """Returns the first response other than NOT_FOUND, so that a suspended gateway does not delay it."""
    response = ControlResponse(
        code=ErrorCode.NOT_FOUND,
        message=f"no gateway is running on {settings.state_dir}. Start one, or check state_dir.",
    )
    with _start_requests(
        settings, ControlRequest(name=name, arguments=arguments), CALL_TIMEOUT_SECONDS
    ) as request_tasks:
        for next_response in asyncio.as_completed(request_tasks):
            if (response := await next_response or response).code is not ErrorCode.NOT_FOUND:
                break
    return response.unwrap()


async def query_gateway(settings: Settings, gateway_id: str, name: str, /, **arguments: Any) -> Any:
    """Waits for one gateway's response without a timeout."""
    with _open_socket_directory(settings) as directory:
        request = ControlRequest(name=name, arguments=arguments)
        if not (response := await _send_request(directory / f"{gateway_id}.sock", request, None)):
            raise make_error(ErrorCode.CLOSED, "the gateway stopped before it responded.")
    return response.unwrap()


@contextmanager
def _start_requests(
    settings: Settings, request: ControlRequest, timeout_seconds: float
) -> Iterator[list[asyncio.Task[ControlResponse | None]]]:
    with _open_socket_directory(settings) as directory:
        request_tasks = [
            asyncio.create_task(_send_request(path, request, timeout_seconds))
            for path in sorted(directory.glob("*.sock"))
        ]
        try:
            yield request_tasks
        finally:
            for task in request_tasks:
                task.cancel()


async def _send_request(
    path: Path, request: ControlRequest, timeout_seconds: float | None
) -> ControlResponse | None:
    with suppress(OSError, ValueError):
        async with asyncio.timeout(timeout_seconds) as timeout:
            try:
                reader, writer = await asyncio.open_unix_connection(path, limit=MAX_LINE_BYTES)
            except ConnectionRefusedError:
                path.unlink()
                return None
            try:
                writer.write(request.model_dump_json().encode() + b"\n")
                return ControlResponse.model_validate_json(await reader.readline())
            finally:
                writer.close()
    return _TIMEOUT_RESPONSE if timeout.expired() else None


@contextmanager
def _open_socket_directory(settings: Settings) -> Iterator[Path]:
    """Yields a short path to the socket directory, because a socket path is limited to 107 bytes."""
    directory_fd = os.open(
        ensure_private_directory(ensure_private_directory(settings.state_dir) / "desks"), os.O_PATH
    )
    try:
        yield Path(f"/proc/self/fd/{directory_fd}")
    finally:
        os.close(directory_fd)

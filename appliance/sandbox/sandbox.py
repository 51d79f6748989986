"""The gateway's client for one sandbox. A sandbox that has ended is never reused."""

import asyncio
import ctypes
import json
import os
import socket
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO, Protocol

from pydantic import Field

from appliance.config.limits import MIB
from appliance.core import tasks
from appliance.core.api_model import ApiModel
from appliance.core.channel import Channel, close_descriptors
from appliance.core.errors import (
    REOPEN_REMEDIATION,
    ArtifactError,
    BrowserCrashedError,
    ClosedError,
    FumehoodError,
    UnattestedError,
)
from appliance.policy.bodies import ByteSequence
from appliance.sandbox import evidence, netlink
from appliance.sandbox.evidence import Evidence

RESPONSE_TIMEOUT_SECONDS = 15
MAX_MESSAGE_BYTES = 4096
UPLOAD_PART_BYTES = 2 * MIB
# Some builds of Python, conda-forge's among them, lack `os.memfd_create`.
_memfd_create, _MFD_CLOEXEC = ctypes.CDLL(None).memfd_create, 1


class SandboxBackend(Protocol):
    """The environment in which the launcher runs."""

    kind: str
    control: socket.socket

    async def stop(self) -> None: ...
    async def get_start_error(self) -> FumehoodError: ...


class LauncherResponse(ApiModel):
    uid: int = Field(-1, le=2**32)
    chromium_in_namespace: bool = False
    ended: str | None = None
    failed: str | None = None


class Sandbox:
    def __init__(self, backend: SandboxBackend) -> None:
        self.kind = backend.kind
        self.uid = -1
        self.is_chromium_in_namespace = False
        self.exit_reason = ""
        self.ended: asyncio.Future[FumehoodError] = asyncio.get_running_loop().create_future()
        self._backend = backend
        self._channel = Channel(backend.control, MAX_MESSAGE_BYTES)
        self._request_lock = asyncio.Lock()
        self._pending_response: asyncio.Future[tuple[LauncherResponse, list[int]]] | None = None
        self._netlink_socket: socket.socket | None = None
        self._reader_task = tasks.start_background(self._read_responses())

    async def verify_isolation(self) -> None:
        """Collects and checks the evidence. Chromium is launched only after this succeeds."""
        try:
            response, fds = await self._send_request({"prove": True})
        except BrowserCrashedError as error:
            raise await self.get_start_error() from error
        self.uid = response.uid
        try:
            self._netlink_socket = _wrap_single_socket(fds)
            netlink.subscribe_to_changes(self._netlink_socket)
        except (OSError, TypeError) as error:
            raise self._end_unattested(f"its evidence cannot be used ({error})") from error
        asyncio.get_running_loop().add_reader(
            self._netlink_socket, self._end_unattested, "its network changed"
        )
        await self.reverify_isolation()

    async def reverify_isolation(self) -> None:
        """Collects and checks new evidence. Does nothing until `verify_isolation` has run."""
        if self._netlink_socket:
            (await self.create_listener()).close()

    async def launch(
        self,
        cdp_fds: Sequence[int],
        ca_pem: str,
        use_chromium_sandbox: bool,
        use_webgl: bool,
        max_memory_bytes: int,
    ) -> None:
        options = {
            "ca": ca_pem,
            "sandbox": use_chromium_sandbox,
            "webgl": use_webgl,
            "memory": max_memory_bytes,
        }
        _, fds = await self._send_request({"launch": options}, cdp_fds)
        close_descriptors(fds)

    async def inspect_chromium(self) -> None:
        """Raises unless Chromium is in the sandbox's network namespace. Call it once Chromium responds."""
        response, fds = await self._send_request({"inspect": True})
        close_descriptors(fds)
        self.is_chromium_in_namespace = response.chromium_in_namespace
        if not self.is_chromium_in_namespace:
            raise self._end_unattested("Chromium is not in its network namespace")

    async def create_listener(self) -> socket.socket:
        """Returns a new listening socket on the sandbox's loopback interface."""
        _, fds = await self._send_request({"listen": True})
        with ExitStack() as cleanup:
            try:
                listener = cleanup.enter_context(_wrap_single_socket(fds))
            except (OSError, LookupError) as error:
                raise self._end_unattested(str(error)) from error
            self.gather_evidence(listener)
            cleanup.pop_all()
        return listener

    def gather_evidence(self, listener: socket.socket) -> Evidence:
        """Returns new evidence. Raises unless `listener` is the sandbox's only egress path."""
        if self.ended.done():
            raise self.ended.result()
        assert self._netlink_socket
        try:
            collected = evidence.collect_evidence(self._netlink_socket, listener)
        except (OSError, LookupError) as error:
            raise self._end_unattested(str(error)) from error
        if violation := collected.find_isolation_violation():
            raise self._end_unattested(violation)
        return collected

    async def put_file(self, name: str, content: ByteSequence) -> None:
        """Sends in-memory copies of its parts, so that the sandbox gets no descriptor of a gateway file."""
        for offset in range(0, len(content) or 1, UPLOAD_PART_BYTES):
            part = await asyncio.to_thread(content.__getitem__, slice(offset, offset + UPLOAD_PART_BYTES))
            # Shielded, so that the descriptor stays open until the request has been sent.
            await asyncio.shield(tasks.start_task(self._append_to_file(name, part)))

    async def _append_to_file(self, name: str, part: bytes) -> None:
        with os.fdopen(_memfd_create(b"upload", _MFD_CLOEXEC), "w+b") as copy:
            copy.write(part)
            copy.seek(0)
            response, fds = await self._send_request({"put": name}, [copy.fileno()])
        close_descriptors(fds)
        if response.failed:
            raise ArtifactError(
                f"the sandbox could not store the file: {response.failed[:200]}.", "Try again."
            )

    async def get_file(self, name: str) -> BinaryIO | None:
        """Returns None if `name` does not exist. Accepts only a regular file, so that reads cannot block."""
        _, fds = await self._send_request({"get": name})
        if fds and stat.S_ISREG(os.fstat(fds[0]).st_mode):
            return os.fdopen(fds[0], "rb", buffering=0)
        close_descriptors(fds)
        if fds:
            raise ArtifactError("the descriptor that the sandbox sent is not a file.", "Try again.")
        return None

    async def start_pdf_worker(
        self, connection: socket.socket, max_memory_bytes: int, timeout_ms: int
    ) -> None:
        """Takes ownership of `connection`, on which the worker then serves requests."""

        async def send_connection() -> None:
            with connection:
                request = {"pdf": {"memory": max_memory_bytes, "timeoutMs": timeout_ms}}
                response, fds = await self._send_request(request, [connection.fileno()])
            close_descriptors(fds)
            if response.failed:
                raise ArtifactError(f"the PDF reader did not start: {response.failed[:200]}.", "Try again.")

        # Shielded, so that the descriptor stays open until the request has been sent.
        await asyncio.shield(tasks.start_task(send_connection()))

    async def remove_files(self, name: str) -> None:
        with suppress(FumehoodError):
            close_descriptors((await self._send_request({"remove": name}))[1])

    async def get_start_error(self) -> FumehoodError:
        await self._backend.stop()
        return await self._backend.get_start_error()

    def end(self, error: FumehoodError) -> FumehoodError:
        """Ends the sandbox with `error`, unless it has already ended. Returns the first such error."""
        if not self.ended.done():
            self.ended.set_result(error)
            self._channel.close()
            if self._netlink_socket:
                asyncio.get_running_loop().remove_reader(self._netlink_socket)
                self._netlink_socket.close()
        return self.ended.result()

    async def stop(self) -> None:
        self.end(ClosedError("the browser was stopped.", "Open the run again."))
        await self._backend.stop()

    def _end_unattested(self, reason: str) -> FumehoodError:
        return self.end(
            UnattestedError(
                f"the sandbox's isolation is not verified: {reason}.",
                "An operator must run `fumehood doctor`.",
            )
        )

    def report_crash(self, cause: str) -> FumehoodError:
        return self.end(BrowserCrashedError(f"{cause.rstrip('.')}.", REOPEN_REMEDIATION))

    async def _send_request(
        self, request: object, fds: Sequence[int] = ()
    ) -> tuple[LauncherResponse, list[int]]:
        async def send_and_receive() -> tuple[LauncherResponse, list[int]]:
            async with self._request_lock:
                response = self._pending_response = asyncio.Future[tuple[LauncherResponse, list[int]]]()
                try:
                    async with asyncio.timeout(RESPONSE_TIMEOUT_SECONDS):
                        await self._channel.send(json.dumps(request).encode(), fds)
                        await tasks.wait_for_first(response, self.ended)
                except OSError:
                    self.report_crash("the sandbox does not respond")
                if self.ended.done():
                    close_descriptors(response.result()[1] if response.done() else [])
                    raise self.ended.result()
                return response.result()

        # Shielded, so that the response to a canceled caller is not delivered to the next caller.
        return await asyncio.shield(tasks.start_task(send_and_receive()))

    async def _read_responses(self) -> None:
        try:
            while True:
                data, fds = await self._channel.receive(max_fds=1)
                try:
                    response = LauncherResponse.model_validate_json(data)
                    if response.ended is None and (
                        self._pending_response is None or self._pending_response.done()
                    ):
                        raise ValueError("unsolicited response")
                except ValueError:
                    close_descriptors(fds)
                    self._end_unattested("it violated the launcher's protocol")
                    return
                if response.ended is not None:
                    close_descriptors(fds)
                    self.exit_reason = response.ended
                    self.report_crash(response.ended)
                elif self._pending_response:
                    self._pending_response.set_result((response, fds))
        except OSError:
            self.report_crash("the sandbox exited")


def _wrap_single_socket(fds: list[int]) -> socket.socket:
    try:
        (fd,) = fds
        return socket.socket(fileno=fd)
    except (ValueError, OSError) as error:
        close_descriptors(fds)
        raise OSError("the launcher sent no socket") from error

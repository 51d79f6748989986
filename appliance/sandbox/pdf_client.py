"""The gateway's client for a PDF worker in the sandbox. The worker's responses are untrusted."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Literal

from pydantic import Field, ValidationError

from appliance.config.limits import MIB, Limits
from appliance.core.api_model import ApiModel
from appliance.core.errors import ArtifactError
from appliance.policy.bodies import ByteSequence
from appliance.sandbox.sandbox import Sandbox

MAX_RESPONSE_BYTES = 8 * MIB
PART_BYTES = MIB
# The gateway's timeout must expire first, since its error names the cause.
KILL_DELAY_MS = 1000


class PdfSummary(ApiModel):
    failure: Literal["encrypted", "corrupt"] | None = None
    page_count: int = Field(0, ge=0, le=2**31)
    title: str = ""


class PdfPage(ApiModel):
    """See `inside.pdf_text.PageText`."""

    failure: Literal["corrupt"] | None = None
    text: str = ""
    ocr_text: str = ""
    link_urls: list[str] = []
    omitted_word_count: int = Field(0, ge=0, le=2**31)
    has_graphics: bool = False
    has_unmapped_glyphs: bool = False


class PdfClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limits: Limits) -> None:
        self.summary = PdfSummary()
        self._reader = reader
        self._writer = writer
        self._limits = limits

    async def load_file(self, content: ByteSequence) -> None:
        with self._translate_errors():
            self._writer.write(b"%d\n" % len(content))
            for offset in range(0, len(content), PART_BYTES):
                self._writer.write(
                    await asyncio.to_thread(content.__getitem__, slice(offset, offset + PART_BYTES))
                )
                await self._writer.drain()
            self.summary = PdfSummary.model_validate_json(await self._reader.readuntil())
        if self.summary.failure == "encrypted":
            raise ArtifactError(
                "the PDF is encrypted with a password, so it cannot be read.",
                "Use the action download_release, and have an operator open it.",
            )
        if self.summary.failure or not self.summary.page_count:
            raise ArtifactError(
                "the PDF is corrupt or incomplete, so it cannot be read.", "Download it again."
            )

    async def read_page(self, index: int, checks_visibility: bool) -> PdfPage:
        """Without `checks_visibility`, the text includes what a person cannot see."""
        with self._translate_errors():
            request = {"index": index, "checksVisibility": checks_visibility}
            self._writer.write(f"{json.dumps(request)}\n".encode())
            return PdfPage.model_validate_json(await self._reader.readuntil())

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except asyncio.LimitOverrunError as error:
            raise ArtifactError(
                f"a page of the PDF has more than {MAX_RESPONSE_BYTES} bytes of text.", "Read another page."
            ) from error
        except (ConnectionError, asyncio.IncompleteReadError, ValidationError) as error:
            raise ArtifactError(
                "the PDF reader crashed, possibly by exceeding"
                f" limits.max_pdf_memory_bytes ({self._limits.max_pdf_memory_bytes}).",
                "Read another page, or use the action download_release.",
            ) from error


@asynccontextmanager
async def open_pdf(sandbox: Sandbox, content: ByteSequence, limits: Limits) -> AsyncIterator[PdfClient]:
    """Starts a worker for `content`. The sandbox kills it when this context exits."""
    gateway_socket, worker_socket = socket.socketpair()
    with gateway_socket:
        timeout_ms = limits.file_read_timeout_ms + KILL_DELAY_MS
        await sandbox.start_pdf_worker(worker_socket, limits.max_pdf_memory_bytes, timeout_ms)
        reader, writer = await asyncio.open_unix_connection(
            sock=gateway_socket.dup(), limit=MAX_RESPONSE_BYTES
        )
    try:
        client = PdfClient(reader, writer, limits)
        await client.load_file(content)
        yield client
    finally:
        writer.transport.abort()

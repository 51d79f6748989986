"""A request's body, which is in memory while it is small, and spooled to disk beyond that."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from appliance.artifacts.file_content import Content, FileContent, iterate_chunks
from appliance.policy.bodies import MAX_DECODED_BYTES

# A body that an approver can read as text is in memory.
MAX_MEMORY_BYTES = MAX_DECODED_BYTES
# The default executor would let large bodies delay DNS lookups.
_executor = ThreadPoolExecutor(max_workers=2, thread_name_prefix="bodies")


@dataclass(frozen=True, order=True)
class Replacement:
    start: int
    end: int
    data: bytes


class RequestBody:
    """Has the interface of mitmproxy's `ReceiveBuffer`. Appending raises OSError if the disk is full."""

    def __init__(self, spool_directory: Path) -> None:
        self.spool: FileContent | None = None
        self._spool_directory = spool_directory
        self._memory = bytearray()

    def __iadd__(self, chunk: bytes) -> Self:
        if self.spool is None and len(self._memory) + len(chunk) <= MAX_MEMORY_BYTES:
            self._memory += chunk
            return self
        if self.spool is None:
            self.spool = FileContent.create_temporary(self._spool_directory)
            chunk, self._memory = bytes(self._memory) + chunk, bytearray()
        self.spool.append(chunk)
        return self

    def __len__(self) -> int:
        return len(self._memory) + self.count_spooled_bytes()

    def __bytes__(self) -> bytes:
        assert self.spool is None
        return bytes(self._memory)

    def count_spooled_bytes(self) -> int:
        return len(self.spool or b"")

    def clear(self) -> None:
        self._memory.clear()
        if self.spool is not None:
            self.spool.close()
            self.spool = None


def iterate_replaced(content: Content, replacements: list[Replacement]) -> Iterator[bytes]:
    """Yields `content` in chunks, with `replacements`, which must not overlap."""
    offset = 0
    for replacement in sorted(replacements):
        yield from iterate_chunks(content, offset, replacement.start)
        yield replacement.data
        offset = replacement.end
    yield from iterate_chunks(content, offset)


async def run_on_content[T](content: Content, function: Callable[[], T]) -> T:
    """Calls `function`, which reads `content`, in a thread if the content is spooled."""
    if isinstance(content, bytes):
        return function()
    return await asyncio.get_running_loop().run_in_executor(_executor, function)

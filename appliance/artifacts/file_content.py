"""Content that is too large for memory, in a file that is read and written in chunks."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Self

from appliance.artifacts.disk_space import make_no_space_error, require_free_space
from appliance.config.limits import KIB

CHUNK_BYTES = 256 * KIB


class FileContent:
    """Supports `len`, slices and `find`, as `bytes` does. Reads are thread-safe."""

    def __init__(self, file: BinaryIO, size: int = 0) -> None:
        """The content is the first `size` bytes of `file`, which this object now owns."""
        self._file = file
        self._size = size

    @classmethod
    def create_temporary(cls, directory: Path) -> Self:
        """The file has no name, so closing it or killing the process frees its space."""
        return cls(tempfile.TemporaryFile(dir=directory, buffering=0))

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path.open("rb", buffering=0), path.stat().st_size)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, end, _ = span.indices(self._size)
        return os.pread(self._file.fileno(), max(end - start, 0), start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def append(self, data: bytes) -> None:
        require_free_space(self._file.fileno(), len(data))
        # A write is short only if the disk is full.
        if os.pwrite(self._file.fileno(), data, self._size) < len(data):
            raise make_no_space_error()
        self._size += len(data)

    def extend(self, source: Content) -> None:
        for chunk in iterate_chunks(source):
            self.append(chunk)

    def find(self, needle: bytes, start: int = 0, /) -> int:
        while start < self._size:
            # Small windows come first, so that a nearby match costs no large read.
            for window_bytes in (KIB, 16 * KIB, CHUNK_BYTES):
                if (index := self[start : start + window_bytes + len(needle)].find(needle)) >= 0:
                    return start + index
                start += window_bytes
        return -1


type Content = bytes | FileContent


def iterate_chunks(content: Content, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    end = len(content) if end is None else end
    for offset in range(start, end, CHUNK_BYTES):
        yield content[offset : min(offset + CHUNK_BYTES, end)]

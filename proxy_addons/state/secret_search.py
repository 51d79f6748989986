"""Searches content for a secret one chunk at a time, so that memory does not grow with the content."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from appliance.artifacts.file_content import Content, iterate_chunks
from appliance.vault.redaction import Redactor


class ChunkAligner:
    """Moves the boundaries between chunks, so that none of them splits a match of `redactor`."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._withheld = b""

    def align(self, chunk: bytes) -> bytes:
        """Withholds any suffix that could be the start of a match. An empty `chunk` ends the content."""
        data = self._withheld + chunk
        safe_length = self._redactor.get_safe_prefix_length(data) if chunk else len(data)
        self._withheld = data[safe_length:]
        return data[:safe_length]


@dataclass(frozen=True)
class BodyMatch:
    sole_offset: int | None
    """The offset of the text, if it is literal and occurs nowhere else in any encoding."""


def search_content(content: Content, text: str) -> BodyMatch | None:
    """Returns None if `content` does not contain `text` in any encoding."""
    redactor, literal = Redactor({text: ""}), text.encode()

    def has_match(start: int = 0, end: int | None = None) -> bool:
        return any(map(redactor.has_match, _align_chunks(redactor, iterate_chunks(content, start, end))))

    if not has_match():
        return None
    offset = content.find(literal)
    is_sole = offset >= 0 and not (has_match(0, offset) or has_match(offset + len(literal)))
    return BodyMatch(offset if is_sole else None)


def _align_chunks(redactor: Redactor, chunks: Iterable[bytes]) -> Iterator[bytes]:
    return map(ChunkAligner(redactor).align, chain(chunks, [b""]))

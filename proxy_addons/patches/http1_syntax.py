"""Accepts the HTTP/1 responses that Chromium's parser accepts, and converts them to strict syntax.

Invariant: the proxy and Chromium frame a normalized response identically, so no byte evades redaction.
"""

import re

import h11
from h11._receivebuffer import ReceiveBuffer

type Field = tuple[bytes, bytes]

# Chromium skips up to 4 bytes before the status line.
STATUS_LINE_START = re.compile(rb".{0,4}?(?=http)", re.IGNORECASE | re.DOTALL)
_VERSION = re.compile(rb"http/(\d)[^.]*\.(\d)", re.IGNORECASE)
_STATUS = re.compile(rb"[^ ]* +(\d+) *(.*)")
_LINE_BREAKS = re.compile(rb"[\r\n]+")
_FIELD = re.compile(rb"([!#$%&'*+\-.^_`|~0-9a-zA-Z]+)[ \t]*:(.*)")
_CONTINUATION = re.compile(rb"\n[ \t]+")
_CONTENT_LENGTH = re.compile(rb"0*(\d{1,18})")
_CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]+)[ \t]*(;.*)?")
_FRAMING_NAMES = (b"content-length", b"transfer-encoding")


def normalize_head(head: bytes) -> tuple[int, bytes]:
    """Returns the status code, and `head` in strict syntax. Raises ValueError if Chromium rejects it."""
    if b"\0" in head or not (start := STATUS_LINE_START.match(head)):
        raise ValueError("the response head is malformed")
    status_line, _, field_lines = _LINE_BREAKS.sub(b"\n", head[start.end() :]).partition(b"\n")
    version_match, status_match = _VERSION.match(status_line), _STATUS.match(status_line)
    is_http11 = version_match is not None and version_match.groups() >= (b"1", b"1")
    status, reason = (int(status_match[1]), status_match[2]) if status_match else (200, b"OK")
    fields = _normalize_framing(_parse_fields(field_lines), status, is_http11)
    lines = [b"HTTP/1.%d %d %b" % (is_http11, status, reason), *(b"%b: %b" % field for field in fields)]
    return status, b"\r\n".join([*lines, b"", b""])


def _parse_fields(field_lines: bytes) -> list[Field]:
    """Joins folded lines, and omits each line that is not a field."""
    matches = map(_FIELD.fullmatch, _CONTINUATION.sub(b" ", field_lines).split(b"\n"))
    return [(match[1], match[2].strip()) for match in matches if match]


def _list_values(fields: list[Field], lowercase_name: bytes) -> list[bytes]:
    values = (value for name, value in fields if name.lower() == lowercase_name)
    return [item.strip().lower() for value in values for item in value.split(b",")]


def _normalize_framing(fields: list[Field], status: int, is_http11: bool) -> list[Field]:
    """Leaves at most one framing field. If that changes them, the connection is not reused."""
    lengths, encodings = (_list_values(fields, name) for name in _FRAMING_NAMES)
    is_chunked = is_http11 and b"chunked" in encodings
    if not is_chunked and len(set(lengths)) > 1:
        raise ValueError("the response has conflicting Content-Length headers")
    if status == 205:
        # mitmproxy would wait for a body.
        framing = [(b"Content-Length", b"0")]
    elif is_chunked:
        framing = [] if status < 200 or status in (204, 304) else [(b"Transfer-Encoding", b"chunked")]
    else:
        length_match = _CONTENT_LENGTH.fullmatch(lengths[0]) if lengths else None
        framing = [(b"Content-Length", length_match[1])] if length_match else []
    received = [(name.lower(), value) for name, value in fields if name.lower() in _FRAMING_NAMES]
    if received == [(name.lower(), value) for name, value in framing]:
        return fields
    if status == 101:
        return [field for field in fields if field[0].lower() not in _FRAMING_NAMES]
    other_fields = [field for field in fields if field[0].lower() not in (*_FRAMING_NAMES, b"connection")]
    return [*other_fields, *framing, (b"Connection", b"close")]


class LenientChunkedReader:
    """Unlike h11's reader, accepts a line feed without a carriage return, and discards any trailer."""

    def __init__(self) -> None:
        self._remaining_bytes = 0
        self._expects_chunk_end = False
        self._is_in_trailer = False

    def __call__(self, buf: ReceiveBuffer) -> h11.Data | h11.EndOfMessage | None:
        while not self._remaining_bytes:
            if self._is_in_trailer:
                return None if buf.maybe_extract_lines() is None else h11.EndOfMessage()
            if not (line := buf.maybe_extract_at_most(buf._data.find(b"\n") + 1)):
                return None
            self._parse_line(bytes(line[:-1]).removesuffix(b"\r"))
        if not (data := buf.maybe_extract_at_most(self._remaining_bytes)):
            return None
        self._remaining_bytes -= len(data)
        return h11.Data(data=bytes(data))

    def read_eof(self) -> None:
        raise h11.RemoteProtocolError("the server closed the connection before the last chunk")

    def _parse_line(self, line: bytes) -> None:
        if self._expects_chunk_end and not line:
            self._expects_chunk_end = False
        elif not self._expects_chunk_end and (match := _CHUNK_SIZE.fullmatch(line)):
            self._remaining_bytes = int(match[1], 16)
            self._expects_chunk_end, self._is_in_trailer = True, not self._remaining_bytes
        else:
            raise h11.RemoteProtocolError("the chunked encoding is malformed")

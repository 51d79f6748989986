"""Decodes a request body into fields for policy.

`fields` contains only values that every server parses identically. A name that is duplicated in any spelling,
or that is also in the query string, is omitted from it. The first and the last value of such names form two
`alternative_fields`, and policy evaluates both. A body that cannot be fully decoded has no fields.
"""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from functools import partial
from typing import Any, Literal, Protocol
from urllib.parse import parse_qsl

from appliance.config.limits import MIB

MAX_DECODED_BYTES = MIB
MAX_FIELDS = 10_000
MAX_DEPTH = 32
MAX_PART_HEADER_BYTES = 4096
type Kind = Literal["none", "form", "multipart", "json", "text", "binary", "malformed"]
type FieldValues = tuple[str, Any, Any]
"""A field name, its value if the first duplicate key wins, and its value if the last one wins."""


class ByteSequence(Protocol):
    """`bytes`, or a file. No slice that this module takes grows with the length."""

    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> bytes: ...
    def find(self, needle: bytes, start: int = 0, /) -> int: ...


@dataclass
class Body:
    kind: Kind = "none"
    fields: dict[str, Any] = field(default_factory=dict)
    alternative_fields: list[dict[str, Any]] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    """Every name, string and number in the body and the query string."""
    pairs: list[FieldValues] = field(default_factory=list)
    documents: list[Any] = field(default_factory=list)
    """The parsed JSON (first duplicate key wins, then last), or the text of a text body."""
    has_duplicate_keys: bool = False
    """Whether a JSON object in the body has a duplicate key, ignoring case."""


def decode_body(content: ByteSequence, content_type: str, encoding: str, query: str) -> Body:
    body = Body()
    try:
        if content:
            _decode_content(body, content, content_type, encoding)
    except ValueError, RecursionError:
        body = Body("malformed")
    body_names = {name for name, _, _ in body.pairs}
    body.pairs += _parse_form(query, strict=False)
    body.values = list(dict.fromkeys(_iterate_strings([body.documents, body.pairs], 0, math.inf)))
    pairs_by_name = defaultdict(list)
    for pair in body.pairs:
        pairs_by_name[normalize_field_name(pair[0])].append(pair)
    ambiguous_fields: tuple[dict[str, Any], dict[str, Any]] = {}, {}
    for pairs in pairs_by_name.values():
        (name, first, _), (_, _, last) = pairs[0], pairs[-1]
        if len(pairs) == 1 and first == last:
            body.fields |= {name: first} if name in body_names else {}
        else:
            for interpretation, value in zip(ambiguous_fields, (first, last), strict=True):
                interpretation |= {name: value for name, _, _ in pairs if name in body_names}
    body.alternative_fields = [
        body.fields | interpretation for interpretation in ambiguous_fields if interpretation
    ]
    return body


def normalize_field_name(name: str) -> str:
    """Some servers ignore case and a trailing `[]`, or convert dots and spaces to underscores."""
    return re.sub(r"[. ]", "_", re.sub(r"\[0?\]$|\x00.*", "", name.strip())).casefold()


def may_be_json(content: ByteSequence) -> bool:
    """Checks the first token of `content`. Some servers accept a byte order mark, UTF-16 or UTF-32."""
    return content[:4096].lstrip(b" \t\r\n\v\f\0\xef\xbb\xbf\xfe\xff")[:1] in b"{["


def _decode_content(body: Body, content: ByteSequence, content_type: str, encoding: str) -> None:
    header = Message()
    header["content-type"] = content_type
    media_type, charset = header.get_content_type(), header.get_content_charset("utf-8")
    is_json, is_form = media_type.endswith("json"), media_type == "application/x-www-form-urlencoded"
    if encoding.lower() not in ("", "identity") or not re.fullmatch(r"utf-?8|us-ascii|iso-8859-1", charset):
        raise ValueError("the Content-Encoding or the charset is unsupported")
    if media_type == "multipart/form-data":
        if len(re.findall(r"boundary[\s*\d]*=", content_type.lower())) != 1:
            raise ValueError("the Content-Type must have exactly one boundary")
        body.kind, body.pairs = "multipart", _parse_multipart(content, header.get_boundary(""))
        return
    if len(content) > MAX_DECODED_BYTES and (is_json or is_form or may_be_json(content)):
        raise ValueError(f"the decoded body exceeds {MAX_DECODED_BYTES} bytes")
    body.kind = "binary"
    if len(content) <= MAX_DECODED_BYTES:
        _decode_small_content(body, content[:], is_json, is_form)


def _decode_small_content(body: Body, content: bytes, is_json: bool, is_form: bool) -> None:
    # Many servers parse JSON regardless of the Content-Type.
    with suppress(*([] if is_json else [ValueError])):
        first, last = (_parse_json(body, content, duplicate_index) for duplicate_index in (0, -1))
        body.kind, body.documents = "json", [first, last]
        if isinstance(first, dict):
            body.pairs = [(name, first[name], last[name]) for name in first]
    if is_form:
        body.kind = "form"
        body.pairs += _parse_form(content.decode(errors="replace"), strict=True)
    elif body.kind == "binary" and b"\0" not in content:
        with suppress(UnicodeError):
            body.kind, body.documents = "text", [content.decode()]
        if content.lstrip()[:2] in (b'{"', b"[{"):
            raise ValueError("the body starts as JSON but does not parse")


def _parse_json(body: Body, content: bytes, duplicate_index: int) -> Any:
    def parse_finite_float(text: str) -> float:
        if not math.isfinite(number := float(text)):
            raise ValueError("a number is out of range")
        return number

    def deduplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values_by_name = defaultdict(list)
        for name, value in pairs:
            values_by_name[name.casefold()].append(value)
        body.has_duplicate_keys |= len(values_by_name) < len(pairs)
        return {name: values_by_name[name.casefold()][duplicate_index] for name, _ in pairs}

    document = json.loads(
        content,
        object_pairs_hook=deduplicate_keys,
        parse_float=parse_finite_float,
        parse_constant=parse_finite_float,
    )
    # Raises on a lone surrogate, and on nesting deeper than MAX_DEPTH.
    "".join(_iterate_strings(document, 0, MAX_DEPTH)).encode()
    return document


def _parse_form(text: str, strict: bool) -> list[FieldValues]:
    parse_pairs = partial(parse_qsl, keep_blank_values=True, max_num_fields=MAX_FIELDS if strict else None)
    pairs = parse_pairs(text)
    # Browsers percent-encode semicolons, and some servers treat an unencoded one as a separator.
    if ";" in text:
        standard_pairs = set(pairs)
        pairs += [pair for pair in parse_pairs(text.replace(";", "&")) if pair not in standard_pairs]
    return [(name, value, value) for name, value in pairs]


def _parse_multipart(content: ByteSequence, boundary: str) -> list[FieldValues]:
    """Accepts only the format that browsers send, because servers parse any other inconsistently."""
    pairs: list[FieldValues] = []
    remaining_length = MAX_DECODED_BYTES
    for start, end in _iterate_part_spans(content, b"--" + boundary.encode()):
        if not (headers := _PART_HEADERS.match(content[start : min(start + MAX_PART_HEADER_BYTES, end)])):
            raise ValueError("a multipart part has unsupported headers")
        name, filename, start = headers["name"].decode(), headers["filename"], start + headers.end()
        value: Any = {"filename": (filename or b"").decode(errors="replace"), "size": end - start}
        if filename is None:
            # A character has at most 4 bytes, so a value that this truncates exceeds `remaining_length`.
            value = content[start : min(start + 4 * (remaining_length + 1), end)].decode(errors="replace")
        if (remaining_length := remaining_length - len(value)) < 0:
            raise ValueError(f"the decoded body exceeds {MAX_DECODED_BYTES} bytes")
        pairs.append((name, value, value))
    return pairs


def _iterate_part_spans(content: ByteSequence, delimiter: bytes) -> Iterator[tuple[int, int]]:
    """Yields the offsets between delimiters. Raises ValueError unless each of them starts a line."""
    start = len(delimiter)
    if content[:start] == delimiter:
        for _ in range(MAX_FIELDS + 2):
            if (index := content.find(delimiter, start)) < 0:
                if content[start : start + 5] in (b"--", b"--\r\n"):
                    return
                break
            if index - 2 < start or content[index - 2 : index] != b"\r\n":
                break
            yield start, index - 2
            start = index + len(delimiter)
    raise ValueError("the multipart delimiters are malformed")


_PART_HEADERS = re.compile(
    rb'\r\ncontent-disposition: form-data; name="(?P<name>[^"\\\r\n]{0,1000})"'
    rb'(; filename="(?P<filename>[^"\r\n]{0,1000})"(\r\ncontent-type: [^\r\n]*)?)?\r\n\r\n',
    re.IGNORECASE,
)


def _iterate_strings(value: Any, depth: int, max_depth: float) -> Iterator[str]:
    if depth > max_depth:
        raise RecursionError
    if isinstance(value, dict | list | tuple):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _iterate_strings(part, depth + 1, max_depth)
    elif value is not None:
        yield str(value)

"""Finds and redacts known values in text and bytes, in the encodings that pages and servers use."""

import base64
import re
import string
from collections.abc import Mapping
from functools import cache, lru_cache
from html.entities import html5
from typing import Any

MIN_LENGTH = 6
"""A shorter value matches only as a whole word."""
MIN_WORD_LENGTH = 4
"""A shorter value cannot be distinguished from other text."""
_MAX_BYTES_PER_CHARACTER = 40
_ENCODING_ALPHABET = (string.ascii_letters + string.digits + "%&#;\\+/_-").encode() + bytes(range(128, 256))
_SHORT_ESCAPES = {"\t": b"t", "\b": b"b", "\f": b"f"}


def format_secret_reference(name: str) -> str:
    return f"{{{{secret:{name}}}}}"


class Redactor:
    def __init__(self, replacements: Mapping[str, str], charsets: tuple[str, ...] = ()) -> None:
        """`replacements` maps each value to the text that replaces it."""
        # Longest first, because one value may contain another.
        values = sorted(
            (value for value in replacements if len(value) >= MIN_WORD_LENGTH), key=len, reverse=True
        )
        self._patterns = [
            (_compile_value_pattern(value, charsets), replacements[value].encode()) for value in values
        ]
        self._short_replacements = {
            value: replacement
            for value, replacement in replacements.items()
            if 0 < len(value) < MIN_WORD_LENGTH
        }
        self.max_value_length = max(map(len, values), default=0)
        self._max_match_bytes = _MAX_BYTES_PER_CHARACTER * self.max_value_length
        self._alphabet = _ENCODING_ALPHABET + "".join(values).encode()

    def __bool__(self) -> bool:
        return bool(self._patterns or self._short_replacements)

    def has_match(self, data: bytes) -> bool:
        return any(pattern.search(data) for pattern, _ in self._patterns)

    def get_safe_prefix_length(self, data: bytes) -> int:
        """Returns how many bytes of a stream can be redacted now, without splitting a possible match."""
        boundary = max(len(data.rstrip(self._alphabet)), len(data) - self._max_match_bytes)
        spans = (
            match.span()
            for pattern, _ in self._patterns
            for match in pattern.finditer(data, max(boundary - self._max_match_bytes, 0))
        )
        return min((start for start, end in spans if start < boundary < end), default=boundary)

    def redact_bytes(self, data: bytes) -> bytes:
        for pattern, replacement in self._patterns:
            data = pattern.sub(replacement.replace(b"\\", b"\\\\"), data)
        return data

    def redact_text(self, text: str) -> str:
        """A value shorter than MIN_WORD_LENGTH is redacted only if it equals `text`."""
        redacted = self.redact_bytes(text.encode(errors="surrogatepass")).decode(errors="replace")
        return self._short_replacements.get(text, redacted)

    def redact_json(self, value: Any) -> Any:
        """Redacts every string and key in a JSON-compatible value."""
        if isinstance(value, str):
            return self.redact_text(value)
        if isinstance(value, dict):
            return {
                self.redact_bytes(key.encode(errors="replace")).decode(errors="replace"): self.redact_json(
                    item
                )
                for key, item in value.items()
            }
        return [self.redact_json(item) for item in value] if isinstance(value, list | tuple) else value


@lru_cache(4096)
def _compile_value_pattern(value: str, charsets: tuple[str, ...]) -> re.Pattern[bytes]:
    # CSS `text-transform` can change the case, and a snapshot shows the transformed text.
    variants = dict.fromkeys((value, value.upper(), value.lower(), " ".join(value.split())))
    variant_patterns = [
        b"".join(_build_character_pattern(character, charsets) for character in text)
        for text in variants
        if len(text) >= MIN_WORD_LENGTH
    ]
    if len(value) < MIN_LENGTH:
        return re.compile(
            rb"(?:(?<![0-9A-Za-z])|(?<=%[0-9A-F]{2}))(?:" + b"|".join(variant_patterns) + rb")(?![0-9A-Za-z])"
        )
    return re.compile(b"|".join([*variant_patterns, *_build_base64_patterns(value.encode())]))


def _build_base64_patterns(value: bytes) -> list[bytes]:
    """Returns a pattern for each of the three base64 alignments, without the shared boundary characters."""
    patterns = []
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + value).rstrip(b"=")
        stable_part = encoded[(0, 2, 3)[offset] : len(encoded) - bool((offset + len(value)) % 3)]
        patterns.append(stable_part.replace(b"+", b"[+-]").replace(b"/", b"[/_]"))
    return patterns


@cache
def _build_character_pattern(character: str, charsets: tuple[str, ...]) -> bytes:
    """Returns a pattern for `character`: literal, or URL-, script- or HTML-escaped once or twice.

    It covers UTF-8, Windows-1252 and `charsets`.
    """
    utf8, code_point = character.encode(), ord(character)
    if character.isascii() and character.isalnum():
        return utf8
    encoded = [utf8]
    encoded += [character.encode(charset, errors="xmlcharrefreplace") for charset in ("cp1252", *charsets)]
    code_units = character.encode("utf-16-be")
    ampersand, backslash = rb"(?:&(?:amp;)?|\\u0026)", rb"(?:\\{1,4}|%5[Cc])"
    entity_names = [
        re.escape(name.encode())
        for name, entity_text in html5.items()
        if entity_text == character and ";" in name
    ]
    alternatives = [
        backslash
        + b"?"
        + ampersand
        + b"(?:"
        + b"|".join([b"#0{0,4}%d;" % code_point, b"(?i:#x0{0,4}%x;)" % code_point, *entity_names])
        + b")",
        *(b"(?i:" + b"".join(b"%%(?:25)?%02x" % byte for byte in sequence) + b")" for sequence in encoded),
        b"".join(
            backslash + b"(?i:u" + code_units[offset : offset + 2].hex().encode() + b")"
            for offset in range(0, len(code_units), 2)
        ),
        backslash
        + b"(?:(?i:x%02x)|%%%02X|" % (code_point, code_point)
        + _SHORT_ESCAPES.get(character, re.escape(utf8))
        + b")",
        # UTF-8 that a page decoded as Windows-1252.
        re.escape(utf8.decode("cp1252", errors="replace").encode()),
        *map(re.escape, encoded),
        *([rb"\+|%2[Bb]", "\u00a0|\u2007|\u202f".encode()] if character == " " else []),
    ]
    return b"(?:" + b"|".join(dict.fromkeys(alternatives)) + b")"

"""Escapes untrusted text, so that it cannot insert a line, move the cursor or change the text direction."""

import json
import re

# Controls, line separators, direction overrides, invisible tag characters and lone surrogates.
_UNSAFE_PATTERN = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
    r"|(?<=\[ref)="
)
_encode_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _escape_match(match: re.Match[str]) -> str:
    return "\\u003d" if match[0] == "=" else json.dumps(match[0])[1:-1].replace("\x7f", "\\u007f")


def truncate_text(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def replace_unpaired_surrogates(text: str) -> str:
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def escape_line(text: str, limit: int = 2000) -> str:
    """Truncates and escapes `text`. Also escapes `[ref=`, so that page text cannot imitate a ref."""
    return _UNSAFE_PATTERN.sub(_escape_match, truncate_text(text, limit))


def escape_invisible(text: str) -> str:
    """Escapes every non-printable character, without truncation, for text that an approver reviews."""
    return "".join(
        character if character.isprintable() else json.dumps(character)[1:-1].replace("\x7f", "\\u007f")
        for character in text
    )


def quote_json(value: object) -> str:
    """Returns single-line JSON that decodes to exactly `value`."""
    return _UNSAFE_PATTERN.sub(_escape_match, _encode_json(value))

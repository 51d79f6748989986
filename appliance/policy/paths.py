"""Lists the ways that a server could normalize a path, and compiles the site list's path patterns.

Servers differ on `..`, encoded slashes, backslashes and `;parameters`. A restricting rule therefore applies
if any interpretation matches, and a permitting rule only if all of them do.
"""

import json
import posixpath
import re
from urllib.parse import unquote

_UNAMBIGUOUS_PATH = re.compile(r"(/[\w~!$&'()*+,=:@-][\w.~!$&'()*+,=:@-]*)*/?", re.ASCII)
_ORIGIN = re.compile(r"(?:https?:|wss?:)?//[^/]*", re.IGNORECASE)
# A comma or a space inside a segment is literal (`/@1,2`, `/my files`), and so is `;name=value`.
_LIST_SEPARATOR = re.compile(r"[\s,;|]+(?=/|https?://|$)|(?<=\*\*)[\s,;|]+|,\s+|\s*[\n\t]\s*|;\s*(?![^/]*=)")
_ALTERNATIVES = re.compile(r"\||\{[^{}:]*,[^{}]*\}")
# Route parameters and regular expressions: those that span segments, then those within one segment.
_MULTI_SEGMENT_SYNTAX = re.compile(
    r"\[+\.\.\.\w*\]+|\{\*+\w*\}|\{\w+(?:\.\.\.|:path)\}|<path:\w+>|(?<=/):\w+[*+]|\(\.[*+]\)|(?<=/)\.\*|\.\+"
)
_SINGLE_SEGMENT_SYNTAX = re.compile(
    r"\$?\{[^/]*?\}+|<[^/]*?>|\(?(?:\[[^\]]*\]|\\[dwS])(?:[*+]|\{[\d,]+\})?\)?"
    r"|(?<=[/.-]):[A-Za-z_]\w*|(?<=/)%[sd](?=/|$)"
)
_STRAY_SYNTAX = re.compile(r"[{}<>\[\]\\^]|\$$")


def list_interpretations(raw_path: str) -> list[str]:
    """The first is the most likely: decoded once, without dot segments, parameters or repeated slashes."""
    if _UNAMBIGUOUS_PATH.fullmatch(raw_path):
        return [raw_path]
    decoded_once = unquote(raw_path)
    decoded = [decoded_once, raw_path, unquote(decoded_once), unquote(_resolve_dot_segments(raw_path))]
    slash_variants = [form for text in decoded for form in (text.replace("\\", "/"), text)]
    stripped_variants = [
        form
        for text in slash_variants
        for form in (re.sub(r";[^/]*", "", text), text, re.split(r"[?#\x00]", text)[0])
    ]
    return list(
        dict.fromkeys(
            form
            for text in stripped_variants
            for form in (_resolve_dot_segments(text), re.sub("/+", "/", text))
        )
    )


def _resolve_dot_segments(path: str) -> str:
    resolved = posixpath.normpath("/" + path.lstrip("/"))
    return resolved + "/" * (path.endswith("/") and resolved != "/")


def compile_pattern(text: str, is_ask: bool) -> str:
    """Returns a regular expression for Rego. `*` matches within a segment, and `**` any number of segments.

    An `ask` pattern restricts, so it gets its widest meaning: it ignores case, a trailing slash includes
    everything below, and `name.*` also matches as a regular expression. A `queries` pattern permits, so it
    gets the narrowest. Raises ValueError for syntax that is not supported.
    """
    _validate_pattern(text)
    glob = list_interpretations(text)[0].rstrip("/")
    if is_ask:
        glob = re.sub(r"(?<=[^/*])\.\*+$", "**", glob) + "/**" * text.endswith("/")
    parts = re.split(r"(/\*\*(?=/|$)|\*\*|\*)", glob)
    regex_by_wildcard = {"/**": "(/.*)?", "**": ".*", "*": "[^/]*"}
    body = "".join(
        regex_by_wildcard.get(part) or re.sub(r"[\\.+?()|\[\]{}^$]", r"\\\g<0>", part) for part in parts
    )
    return f"(?s{'i' * is_ask})^{body}/?$"


def _validate_pattern(text: str) -> None:
    """Rejects syntax that would be matched literally, and so miss the paths that its author meant."""
    if len(items := _LIST_SEPARATOR.split(text)) > 1:
        corrected = ["/" + _convert_to_glob(item).lstrip("/") for item in items if item]
        raise ValueError(
            f"{text!r} is a list in one string. Write {json.dumps(corrected, ensure_ascii=False)}"
        )
    if _ALTERNATIVES.search(text):
        raise ValueError(f"{text!r} has alternatives. Write one pattern for each alternative")
    if delimiter := re.search(r"[?#]", text):
        raise ValueError(
            f"{text!r} has {delimiter[0]}, but a pattern is only a path. Remove {text[delimiter.start() :]!r}"
        )
    if (glob := _convert_to_glob(text)) != text:
        raise ValueError(
            f"{text!r} is not a path pattern: it has no host, and only * and ** are wildcards."
            f' Write "{glob}", or percent-encode a character that is literal'
        )
    if not text.startswith("/"):
        raise ValueError(f"{text!r} is not a path. Start it with /, as in /payments/**")
    if character := next((char for char in text if not char.isprintable()), None):
        raise ValueError(f"{text!r} has the invisible character U+{ord(character):04X}. Remove it")


def _convert_to_glob(text: str) -> str:
    if origin := _ORIGIN.match(text):
        text = text[origin.end() :] or "/**"
    return _STRAY_SYNTAX.sub("", _SINGLE_SEGMENT_SYNTAX.sub("*", _MULTI_SEGMENT_SYNTAX.sub("**", text)))

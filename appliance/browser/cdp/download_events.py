"""Carries a download's guid through Playwright, whose API does not expose it.

The pipe prefixes the guid to `suggestedFilename` in `Browser.downloadWillBegin`. Matching the two events by
URL and filename instead would be ambiguous when two pages download the same file.
"""

import json
import re

_WILL_BEGIN_PREFIX = b'{"method":"Browser.downloadWillBegin"'
_TAGGED_FILENAME = re.compile(r"([0-9A-Za-z-]{1,64})/(.*)", re.DOTALL)


def tag_filename(message: bytes) -> bytes:
    """Returns any other message unchanged."""
    if not message.startswith(_WILL_BEGIN_PREFIX):
        return message
    event = json.loads(message)
    event["params"]["suggestedFilename"] = "{guid}/{suggestedFilename}".format_map(event["params"])
    return json.dumps(event).encode()


def parse_tagged_filename(suggested_filename: str) -> tuple[str, str] | None:
    """Returns the guid and the filename, or None unless the guid is safe to use as a path component."""
    match = _TAGGED_FILENAME.fullmatch(suggested_filename)
    return (match[1], match[2]) if match else None


def is_safe_guid(guid: str) -> bool:
    return parse_tagged_filename(f"{guid}/") == (guid, "")

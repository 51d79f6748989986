"""Types text as key events on a US keyboard, in batches, since Chromium otherwise renders after each key."""

import asyncio
import re
import string
from collections.abc import Iterator

from appliance.browser.cdp.pipe import CdpSession

# A short text may be a code or a query, to each of whose keys the page reacts before the next.
UNBATCHED_KEY_COUNT = 64
BATCH_SIZE = 32
_BATCH_PATTERN = re.compile(rf"[^\r\n\t]{{1,{BATCH_SIZE}}}|[\r\n\t]")
_KEYS = [
    *((letter.lower() + letter, f"Key{letter}", ord(letter)) for letter in string.ascii_uppercase),
    *((f"{digit}{symbol}", f"Digit{digit}", 48 + digit) for digit, symbol in enumerate(")!@#$%^&*(")),
    *((" ", "Space", 32), ("\r\n", "Enter", 13), (";:", "Semicolon", 186), ("=+", "Equal", 187)),
    *((",<", "Comma", 188), ("-_", "Minus", 189), (".>", "Period", 190), ("/?", "Slash", 191)),
    *(("`~", "Backquote", 192), ("[{", "BracketLeft", 219), ("\\|", "Backslash", 220)),
    *(("]}", "BracketRight", 221), ("'\"", "Quote", 222)),
]
_KEY_BY_CHARACTER = {
    character: {"key": code if code == "Enter" else character, "code": code, "windowsVirtualKeyCode": number}
    for characters, code, number in _KEYS
    for character in characters
}
_EDITING_KEY_CODES = {
    "PageDown": 34,
    "End": 35,
    "Home": 36,
    "ArrowLeft": 37,
    "ArrowRight": 39,
    "ArrowDown": 40,
    "Delete": 46,
}
_KEY_BY_NAME = _KEY_BY_CHARACTER | {
    name: {"key": name, "code": name, "windowsVirtualKeyCode": number}
    for name, number in _EDITING_KEY_CODES.items()
}
_MODIFIER_BITS = {"Control": 2, "Shift": 8}


def split_into_batches(text: str) -> Iterator[str]:
    """A line break is a batch of its own, since it may open a dialog or submit a form."""
    text = text.replace("\r\n", "\n")
    yield from text[:UNBATCHED_KEY_COUNT]
    yield from _BATCH_PATTERN.findall(text, UNBATCHED_KEY_COUNT)


async def dispatch_keys(session: CdpSession, text: str) -> None:
    """A character that has no key is inserted, as an input method would insert it."""
    responses = []
    for character in text:
        if key := _KEY_BY_CHARACTER.get(character):
            key_text = character.replace("\n", "\r")
            responses += [
                session.post("Input.dispatchKeyEvent", type="keyDown", text=key_text, **key),
                session.post("Input.dispatchKeyEvent", type="keyUp", **key),
            ]
        else:
            # Chromium can deliver an insertion before the key events that were sent earlier.
            await asyncio.gather(*responses)
            await session.post("Input.insertText", text=character)
    await asyncio.gather(*responses)


async def dispatch_editing_key(session: CdpSession, shortcut: str, count: int = 1) -> None:
    """Presses a `shortcut` that inserts no text, such as Shift+ArrowRight, `count` times in one batch."""
    *modifiers, name = shortcut.split("+")
    fields = {**_KEY_BY_NAME[name], "modifiers": sum(_MODIFIER_BITS[modifier] for modifier in modifiers)}
    event_types = ["rawKeyDown"] * count + ["keyUp"]
    await asyncio.gather(
        *(session.post("Input.dispatchKeyEvent", type=event_type, **fields) for event_type in event_types)
    )


async def replace_selection(session: CdpSession, text: str) -> None:
    if text:
        await session.send("Input.insertText", text=text)
    else:
        await dispatch_editing_key(session, "Delete")

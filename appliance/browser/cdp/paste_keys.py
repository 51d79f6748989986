"""Prevents every key event from pasting Chromium's own clipboard, which all browser contexts share.

Blink finds a key's editing command by its key code and modifiers, so a paste shortcut is sent with key code
0. No page can undo that. `injected/monitor/clipboard.js` restores the key code for the page's scripts.
"""

from typing import Any

_CONTROL_BIT, _META_BIT, _SHIFT_BIT = 2, 4, 8
_PASTE_MODIFIERS_BY_KEY_CODE = {ord("V"): _CONTROL_BIT | _META_BIT, 45: _SHIFT_BIT}
"""45 is the key code of Insert."""


def disable_native_paste(parameters: dict[str, Any]) -> dict[str, Any]:
    """Returns the `parameters` of `Input.dispatchKeyEvent`, changed if they are those of a paste shortcut."""
    paste_modifiers = _PASTE_MODIFIERS_BY_KEY_CODE.get(parameters.get("windowsVirtualKeyCode", 0), 0)
    if parameters["type"] == "keyUp" or not parameters.get("modifiers", 0) & paste_modifiers:
        return parameters
    return parameters | {"windowsVirtualKeyCode": 0, "commands": []}

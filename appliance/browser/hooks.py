"""What a browser session needs to know from the run that uses it."""

from collections.abc import Callable
from dataclasses import dataclass

from appliance.core.urls import Origin

type TypedSecrets = tuple[tuple[Origin, str, str], ...]
"""The origin, the value and the redacted form of each secret that a page has received."""


@dataclass
class SessionHooks:
    """The defaults are those of a pre-warmed session, which no run uses yet."""

    get_typed_secrets: Callable[[], TypedSecrets] = tuple
    has_pending_approval: Callable[[], bool] = bool
    on_clipboard_report: Callable[[str], object] = bool

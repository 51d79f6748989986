"""A run's clipboard. It replaces Chromium's, which all runs share and which is never read."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from pydantic import Field, field_validator

from appliance.browser.events import EventBuffer, EventKind
from appliance.config.limits import MIB
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.text import quote_json, replace_unpaired_surrogates, truncate_text
from appliance.vault.redaction import Redactor

MAX_CONTENT_LENGTH = 16 * MIB
"""In characters of JSON. `injected/clipboard/reports.js` enforces it."""
MAX_FORMAT_COUNT = 100
MAX_QUOTED_LENGTH = 500
PLAIN_TEXT = "text/plain"
_REJECTION_REASONS = {
    "secret": "it came from a password field or contained a secret",
    "too-large": f"it exceeded {MAX_CONTENT_LENGTH // MIB} MiB, or the page copied too often",
    "malformed": "its data was malformed",
}
_NOTES = {
    "empty": "nothing was copied, so the clipboard is unchanged",
    "paste-shortcut-cancelled": "the page cancelled the shortcut's default action, so it got no paste event",
}


class ClipboardContent(ApiModel):
    texts: dict[str, str] = Field({}, max_length=MAX_FORMAT_COUNT)
    """By media type."""
    files: dict[str, str] = Field({}, max_length=MAX_FORMAT_COUNT)
    """In base64, by media type."""

    @field_validator("texts")
    @classmethod
    def _replace_surrogates(cls, texts: dict[str, str]) -> dict[str, str]:
        return {media_type: replace_unpaired_surrogates(text) for media_type, text in texts.items()}

    @field_validator("files")
    @classmethod
    def _require_base64(cls, files: dict[str, str]) -> dict[str, str]:
        for data in files.values():
            base64.b64decode(data, validate=True)
        return files

    def format_summary(self) -> str:
        """Returns the start of the plain text, or else the media types."""
        if (text := self.texts.get(PLAIN_TEXT)) is None:
            media_types = truncate_text(", ".join([*self.texts, *self.files]), MAX_QUOTED_LENGTH)
            return f"data of type {quote_json(media_types)}"
        length_suffix = f" ({len(text)} characters)" if len(text) > MAX_QUOTED_LENGTH else ""
        return quote_json(truncate_text(text, MAX_QUOTED_LENGTH)) + length_suffix


class _Report(ApiModel):
    outcome: Literal["copied", "empty", "secret", "too-large", "malformed", "paste-shortcut-cancelled"]
    content: ClipboardContent = ClipboardContent()
    is_readable: bool = False
    """`content` is a selection that a person can read, and not data from a script."""
    origin: str = ""


class RunClipboard:
    def __init__(self, events: EventBuffer, build_redactor: Callable[[], Redactor]) -> None:
        self.content = ClipboardContent()
        self.source_origin: urls.Origin | None = None
        """The origin of the document that copied `content`."""
        self._events = events
        self._build_redactor = build_redactor
        self._has_sent_input: Callable[[], object] = bool
        self._event_group = object()
        """Identifies the current action's line, which each further copy replaces."""
        self._has_copy_result = False

    @contextmanager
    def accept_copies(self, has_sent_input: Callable[[], object]) -> Iterator[None]:
        """Spans one input action. A takeover starts only after that action has ended."""
        self._has_sent_input, self._event_group = has_sent_input, object()
        self._has_copy_result = False
        try:
            yield
        finally:
            self._has_sent_input = bool

    def on_report(self, payload: str) -> None:
        """`payload` is the JSON that `injected/clipboard/reports.js` sends."""
        try:
            report = _Report.model_validate(json.loads(payload))
        except ValueError:
            report = _Report(outcome="malformed")
        if not self._has_sent_input():
            if report.outcome == "copied":
                self._events.add("note", "the page copied outside an input action, so the copy was ignored")
        elif report.outcome == "empty":
            # A page that copies from its `keydown` listener also gets the shortcut's own, empty copy event.
            if not self._has_copy_result:
                self._replace_event("note", _NOTES["empty"])
        elif note := _NOTES.get(report.outcome):
            self._events.add("note", note, category="clipboard")
        elif reason := _REJECTION_REASONS.get("secret" if self._contains_secret(report) else report.outcome):
            # The agent expects new content, so a paste must not insert the previous content.
            self.content, self.source_origin = ClipboardContent(), None
            self._has_copy_result = True
            self._replace_event(
                "blocked", f"the copy was discarded, because {reason}. The clipboard is empty"
            )
        else:
            self.content, self.source_origin = report.content, urls.parse_origin(report.origin)
            self._has_copy_result = True
            suffix = "" if report.is_readable else ", which the page may not show"
            self._replace_event("note", f"copied {report.content.format_summary()}{suffix}")

    def _contains_secret(self, report: _Report) -> bool:
        """Redacting the reply is not enough: after a paste, the agent could edit and read a part."""
        redactor, content = self._build_redactor(), report.content
        texts = [*content.texts, *content.texts.values(), *content.files]
        return bool(redactor) and any(redactor.redact_text(text) != text for text in texts)

    def _replace_event(self, kind: EventKind, text: str) -> None:
        self._events.discard(self._event_group)
        self._events.add(kind, text, self._event_group, category="clipboard")

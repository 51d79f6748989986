"""The part of the action `press` that pastes the run's clipboard."""

import re
from dataclasses import dataclass
from typing import Self

from appliance.actions.context import ActionContext
from appliance.config.limits import KIB
from appliance.core.text import truncate_text
from appliance.policy import models
from appliance.runs.clipboard import PLAIN_TEXT, ClipboardContent
from appliance.runs.credentials import REDACTED_PASSWORD

MAX_APPROVAL_TEXT_LENGTH = 64 * KIB
_CONTROL, _SHIFT = r"Control(Left|Right|OrMeta)?\+", r"Shift(Left|Right)?\+"
_PASTE_SHORTCUT = re.compile(rf"({_SHIFT})?{_CONTROL}({_SHIFT})?(v|V|KeyV)|{_SHIFT}Insert")


@dataclass(frozen=True)
class Paste:
    """A copy of the clipboard's state, so that an approved paste inserts what the approver saw."""

    content: ClipboardContent
    policy_input: models.Paste
    is_password_field: bool

    @classmethod
    def from_shortcut(cls, context: ActionContext, shortcut: str) -> Self | None:
        """Returns None unless `shortcut` is a paste shortcut."""
        if not _PASTE_SHORTCUT.fullmatch(shortcut):
            return None
        clipboard, is_password_field = (
            context.run.clipboard,
            context.element.policy_element.type == "password",
        )
        return cls(clipboard.content, models.Paste(source=clipboard.source_origin), is_password_field)

    def get_approval_fields(self) -> list[tuple[str, str]]:
        """Lists every format, since the page chooses which one it reads."""
        if self.is_password_field:
            return [("pastes", REDACTED_PASSWORD)]
        fields, remaining_length = [], MAX_APPROVAL_TEXT_LENGTH
        for media_type, text in sorted(self.content.texts.items(), key=lambda item: item[0] != PLAIN_TEXT):
            name = "pastes" if media_type == PLAIN_TEXT else f"pastes as {truncate_text(media_type, 100)}"
            omitted_count = len(text) - remaining_length
            suffix = f"… ({omitted_count} more characters)" if omitted_count > 0 else ""
            fields.append((name, text[:remaining_length] + suffix))
            remaining_length = max(-omitted_count, 0)
        return fields + [
            (f"pastes as {truncate_text(media_type, 100)}", f"({len(data.rstrip('=')) * 3 // 4} bytes)")
            for media_type, data in self.content.files.items()
        ]

    async def send_to_document(self, context: ActionContext) -> None:
        """Only the document that policy evaluated receives the content, wherever the shortcut arrives."""
        if self.is_password_field and (text := self.content.texts.get(PLAIN_TEXT)):
            field = await context.call_on_element("inspectSecretField")
            context.run.credentials.record_agent_password(field["names"], text)
        await context.element.node.document.call("preparePaste", self.content.model_dump())

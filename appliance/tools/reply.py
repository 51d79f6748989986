"""A tool's reply, and its rendering as compact text.

Invariant: page content is quoted or escaped in the text, so it cannot forge a field or an event line.
"""

import re
from dataclasses import asdict
from typing import Any, Literal, Self, get_args

from pydantic import Field
from pydantic.alias_generators import to_camel

from appliance.browser.events import Event, EventKind
from appliance.browser.tab import Tab
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import ErrorCode
from appliance.core.text import escape_line, quote_json, truncate_text
from appliance.runs.run import Run
from appliance.snapshot.service import PageReport
from appliance.vault.redaction import Redactor

_QUOTED_FIELDS = ("title", "value", "exception")
_STRUCTURAL_FIELDS = {
    *("trust", "action", "approval", "truncated_by", "cursor", "mode"),
    *("sha256", "mime_type", "download_url", "images"),
}
_ROLE_PREFIX_PATTERN = re.compile(r"^( *- [a-z/]+)(?=[ :]|$)", re.MULTILINE)


class PageEntry(ApiModel):
    page_id: str
    url: str


class Image(ApiModel):
    mime_type: Literal["image/png"] = "image/png"
    data: str
    """In base64."""


class Reply(ApiModel):
    run_id: str
    page_id: str | None = None
    url: str | None = None
    trust: Literal["untrusted_external"] = "untrusted_external"
    title: str | None = None
    status: int | None = None
    pages: list[PageEntry] | None = None
    action: str | None = None
    steps_done: int | None = None
    approval_id: str | None = None
    """The id of the last approval request in `events`."""
    approval: Literal["approved"] | None = None
    snapshot_id: str | None = None
    ref_count: int | None = None
    truncated: bool | None = None
    truncated_by: str | None = None
    cursor: str | None = None
    mode: str | None = Field(None, exclude=True)
    download_id: str | None = None
    suggested_name: str | None = None
    bytes: int | None = None
    sha256: str | None = None
    mime_type: str | None = None
    released: bool | None = None
    redacted: bool | None = None
    path: str | None = None
    download_url: str | None = None
    value: Any = None
    exception: str | None = None
    closed: bool | None = None
    events: list[Event] = []
    console: list[str] | None = None
    network: list[str] | None = None
    diff: str | None = None
    aria_snapshot: str | None = None
    images: list[Image] | None = None

    @classmethod
    def from_tab(cls, run: Run, tab: Tab, report: PageReport | None = None, **fields: Any) -> Self:
        """Builds the reply for `tab`, and drains the run's buffered events into it."""
        dialogs = [Event(type="dialog", text=run.tabs.describe_dialog(dialog)) for dialog in run.tabs.dialogs]
        report_fields = {
            name: value for name, value in asdict(report or PageReport()).items() if value is not None
        }
        events = dialogs + run.drain_events()
        report_fields["approval_id"] = next(
            (event.approval_id for event in reversed(events) if event.approval_id), None
        )
        return cls(
            run_id=run.identity.run_id,
            page_id=tab.id,
            events=events,
            **({"url": get_display_url(tab)} | report_fields | fields),
        )

    def redact(self, redactor: Redactor) -> Self:
        """Redacts every field except those that only Fumehood writes, and keeps their structure."""
        updates: dict[str, Any] = {}
        for name in self.model_fields_set - _STRUCTURAL_FIELDS:
            match name, getattr(self, name):
                case "events", events:
                    updates[name] = [_redact_field(event, "text", redactor) for event in events]
                case "pages", list(pages):
                    updates[name] = [_redact_field(page, "url", redactor) for page in pages]
                case "diff" | "aria_snapshot", str(tree) if not self.mode:
                    updates[name] = _redact_tree(tree, redactor)
                case _, value if not name.endswith("_id"):
                    updates[name] = redactor.redact_json(value)
        return self.model_copy(update=updates)

    def to_fields(self) -> dict[str, Any]:
        """Omits null fields, except a `value` that an expression returned."""
        fields = self.model_dump(exclude_none=True)
        return fields | {"value": self.value} if "value" in self.model_fields_set else fields

    def render_text(self) -> str:
        lines: list[str] = []
        for name, value in self.to_fields().items():
            if name == "ariaSnapshot" and self.mode and value:
                lines += ["", _RESERVED_PREFIX_PATTERN.sub(r"\1\\", value)]
            elif name in ("value", "bytes") or (value and name not in ("images", "approvalId")):
                lines += _format_field(name, value)
        return "\n".join(lines)


_RESERVED_PREFIXES = [
    *(to_camel(name) for name in Reply.model_fields),
    *get_args(EventKind.__value__),
    *ErrorCode,
]
# Markdown and HTML snapshots are not quoted, so the colon is escaped in any line that resembles a field.
_RESERVED_PREFIX_PATTERN = re.compile(rf"^([^\S\n]*(?:{'|'.join(_RESERVED_PREFIXES)}))(?=:)", re.MULTILINE)


def _redact_field[Model: ApiModel](model: Model, name: str, redactor: Redactor) -> Model:
    return model.model_copy(update={name: redactor.redact_text(getattr(model, name))})


def _redact_tree(tree: str, redactor: Redactor) -> str:
    """Keeps the role that starts each line, which may equal a secret."""
    if (redacted_tree := redactor.redact_text(tree)) == tree:
        return redacted_tree
    parts = _ROLE_PREFIX_PATTERN.split(tree)
    parts[::2] = map(redactor.redact_text, parts[::2])
    return "".join(parts)


def get_display_url(tab: Tab) -> str:
    return truncate_text(urls.strip_userinfo(tab.page.url), 2000)


def _format_field(name: str, value: Any) -> list[str]:
    match name:
        case "ariaSnapshot":
            return [value]
        case "diff":
            return ["diff:", value]
        case "events":
            return [
                line
                for event in value
                for line in (
                    f"{event['type']}: {event['text']}",
                    *(f"{key}: {identifier}" for key, identifier in event.items() if key.endswith("Id")),
                )
            ]
        case "pages":
            return [
                "pages: " + ", ".join(f"{page['pageId']} {escape_line(page['url'], 200)}" for page in value)
            ]
        case "console" | "network":
            return [f"{name}:", *(f"- {entry}" for entry in value)]
    is_unquoted = isinstance(value, str) and name not in _QUOTED_FIELDS
    return [f"{name}: {escape_line(value) if is_unquoted else quote_json(value)}"]

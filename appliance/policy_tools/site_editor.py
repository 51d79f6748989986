"""Applies a remediation's edits to the text of a site list, and changes no other character of it."""

import re
from typing import Annotated, Literal

from pydantic import Field

from appliance.core.api_model import ApiModel
from appliance.core.text import quote_json
from appliance.policy import patterns, sites
from appliance.policy.site_file import OPTIONAL_SITE_KEYS
from appliance.policy_tools.yaml_spans import Span, YamlValue, parse_spans

_BYTE_ORDER_MARK = "\ufeff"
_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_FOLLOWING_COMMA = re.compile(r"((?:\s|#[^\r\n]*+)*+),[ \t]*+(?!#)|((?:\s|#[^\r\n]*+)*+),")
_LIST_KEYS = ("match", "resources", "signin", "queries", "ask")


class EntryReference(ApiModel):
    id: int
    """The entry's index in `sites`."""
    name: str


class KeyEdit(ApiModel):
    operation: Literal["set", "append", "remove"]
    entry: EntryReference
    key: str
    value: str | bool


class EntryAddition(ApiModel):
    operation: Literal["add"]
    fields: dict[str, YamlValue]
    entry: EntryReference | None
    """The entry from which the other keys are copied."""


class FlagEdit(ApiModel):
    """Adds, replaces or removes a `--site` value."""

    operation: Literal["flag"]
    old: str | None
    new: str | None


type Edit = Annotated[KeyEdit | EntryAddition | FlagEdit, Field(discriminator="operation")]


def edit_site_list(text: str, edits: list[Edit]) -> str:
    """`text` is a valid site list, with its own byte order mark and line breaks."""
    editor = _SiteListEditor(text.removeprefix(_BYTE_ORDER_MARK))
    for edit in edits:
        if isinstance(edit, EntryAddition):
            editor.add_entry(edit)
        elif isinstance(edit, KeyEdit):
            editor.edit_key(edit)
    return _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK) + editor.text


def edit_flags(flags: list[str], edits: list[Edit], may_add: bool = True) -> list[str]:
    """Without `may_add`, only replaces and removes flags. Returns the flags in their canonical form."""
    result = [f"{site.match[0]}={site.level}" for site in map(sites.parse_flag, flags)]
    for edit in edits:
        if isinstance(edit, FlagEdit) and (edit.old in result if edit.old else may_add):
            result = [flag for flag in result if flag != edit.old] + ([edit.new] if edit.new else [])
    return result


class _SiteListEditor:
    def __init__(self, text: str) -> None:
        self.text = text
        self._line_break = match[0] if (match := _LINE_BREAK.search(text)) else "\n"

    def add_entry(self, addition: EntryAddition) -> None:
        root = parse_spans(self.text)
        copied_fields = _get_entry(root, addition.entry).to_value() if addition.entry else {}
        fields = (copied_fields if isinstance(copied_fields, dict) else {}) | addition.fields
        keys = [key for key in ("match", "level", *OPTIONAL_SITE_KEYS) if key in fields]
        entry = _format_value({key: fields[key] for key in keys})
        key, value = root.find_pair("sites") or (None, None)
        if not (key and value):
            item = f" [{entry}]" if root.is_flow else f"{self._start_line(root.indent + 2)}- {entry}"
            self._append_child(root, f"sites:{item}")
        elif value.kind == "sequence":
            self._append_child(value, entry)
        elif value.is_empty and not root.is_flow:
            self._insert_line(value.end, root.indent + 2, f"- {entry}")
            self._replace(value.start, value.end, "")
        elif value.kind == "mapping" and not value.is_flow:
            self._insert_line(value.end, value.indent, f"- {entry}")
            start = value.children[0].start
            lines = _LINE_BREAK.sub(r"\g<0>  ", self.text[start : value.end])
            self._replace(start, value.end, f"- {lines}")
        else:
            self._append_to_single_value(value, entry)

    def edit_key(self, edit: KeyEdit) -> None:
        root = parse_spans(self.text)
        entry = _get_entry(root, edit.entry)
        new_value = _format_value(edit.value, edit.key)
        if not (pair := entry.find_pair(edit.key)):
            self._append_child(
                entry, f"{edit.key}: {f'[{new_value}]' if edit.key in _LIST_KEYS else new_value}"
            )
        elif self._expand_aliases(root, value := pair[1]):
            self.edit_key(edit)
        elif edit.operation == "set":
            self._replace(value.start, value.end, new_value)
        elif edit.operation == "remove":
            self._remove_items(value, edit)
        elif value.kind == "sequence":
            self._append_child(value, new_value)
        else:
            self._append_to_single_value(value, new_value)

    def _expand_aliases(self, root: Span, value: Span) -> bool:
        """Replaces the aliases in `value` and to it, so that an edit of `value` changes no other entry."""
        edited_spans = set(value.walk())
        aliases = [span for span in root.walk() if span.target and {span, span.target} & edited_spans]
        for alias in reversed(aliases):
            self._replace(alias.start, alias.end, _format_value(alias.to_value(), "match"))
        return bool(aliases)

    def _append_child(self, collection: Span, child: str) -> None:
        if not collection.is_flow:
            dash = "- " * (collection.kind == "sequence")
            self._insert_line(collection.end, collection.indent, dash + child)
        elif not collection.children:
            self._replace(collection.end - 1, collection.end - 1, child)
        else:
            self._replace(collection.children[-1].end, collection.children[-1].end, f", {child}")

    def _append_to_single_value(self, value: Span, item: str) -> None:
        items = [item] if value.is_empty else [_format_value(value.to_value(), "match"), item]
        if value.kind == "mapping":
            items[0] = self.text[value.start : value.end]
        space = " " * (self.text[value.start - 1] == ":")
        self._replace(value.start, value.end, f"{space}[{', '.join(items)}]")

    def _remove_items(self, value: Span, edit: KeyEdit) -> None:
        if value.kind == "scalar":
            self._replace(value.start, value.end, "[]")
            return
        for item in reversed(value.children):
            written = str(item.to_value())
            if edit.value == (str(patterns.parse_pattern(written)) if edit.key == "match" else written):
                self._remove_flow_item(item) if value.is_flow else self._remove_block_item(item, value.indent)

    def _remove_flow_item(self, item: Span) -> None:
        if comma := _FOLLOWING_COMMA.match(self.text, item.end):
            self._replace(item.start, comma.end(), comma[1] or comma[2] or "")
        else:
            # A comma on an earlier line stays, which YAML allows.
            preceding_text = self.text[: item.start].rstrip(" \t")
            self._replace(len(preceding_text) - 1 if preceding_text[-1] == "," else item.start, item.end, "")

    def _remove_block_item(self, item: Span, indent: int) -> None:
        *_, dash = re.finditer(rf"(\r\n|\r|\n) {{{indent}}}-(?=\s)", self.text[: item.start + 1])
        has_comment = "#" in self.text[item.end : self._find_line_end(item.end)]
        self._replace(dash.end() - 1 if has_comment else dash.start(), item.end, "")

    def _insert_line(self, offset: int, indent: int, line: str) -> None:
        """Inserts `line` after the line that contains `offset`."""
        line_end = self._find_line_end(offset)
        self._replace(line_end, line_end, self._start_line(indent) + line)

    def _find_line_end(self, offset: int) -> int:
        return match.start() if (match := _LINE_BREAK.search(self.text, offset)) else len(self.text)

    def _start_line(self, indent: int) -> str:
        return self._line_break + " " * indent

    def _replace(self, start: int, end: int, replacement: str) -> None:
        self.text = self.text[:start] + replacement + self.text[end:]


def _get_entry(root: Span, reference: EntryReference) -> Span:
    _, entries = root.find_pair("sites") or (root, root)
    return entries.children[reference.id] if entries.kind == "sequence" else entries


def _format_value(value: YamlValue, key: str = "") -> str:
    """Returns flow-style YAML. A pattern is always quoted, so that it cannot be read as syntax."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_format_value(item, name)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(quote_json, value)) + "]"
    return (
        value if isinstance(value, str) and key not in _LIST_KEYS and value.isalpha() else quote_json(value)
    )

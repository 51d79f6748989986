"""Paginates and searches the sections of a file, for one reply."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from appliance.config.limits import KIB
from appliance.core.text import escape_line, truncate_text
from appliance.snapshot.file_sections import OCR_HEADING, FilePosition, Section
from appliance.snapshot.reader import MAX_BRIEF_SNAPSHOT_BYTES

MAX_REPORT_BYTES = 32 * KIB
MAX_CONTEXT_LENGTH = 500


@dataclass(frozen=True)
class FileReadOptions:
    """What to read. Each cursor maps to one instance."""

    start: FilePosition = field(default_factory=FilePosition)
    find: str | None = None
    is_single_section: bool = False
    has_header_row: bool = False
    """Whether the results of `find` start with the first line."""


class FileReport:
    def __init__(self, options: FileReadOptions, max_bytes: int) -> None:
        self.next_position: FilePosition | None = options.start
        self.truncated_by = ""
        self._options = options
        self._pattern = _compile_query(options.find) if options.find else None
        self._remaining_bytes = min(max_bytes, MAX_BRIEF_SNAPSHOT_BYTES if options.find else MAX_REPORT_BYTES)
        self._parts: list[str] = []
        self._notes: list[str] = []
        self._header_row = ""
        """It precedes the first match."""
        self._omitted_word_count = 0
        self._textless_page_count = 0

    @property
    def text(self) -> str:
        return "".join(self._parts).strip("\n")

    async def read_sections(self, sections: AsyncGenerator[Section], deadline: float) -> None:
        """Starts no section after `deadline`, so that a slow file still gets a cursor."""
        async with aclosing(sections):
            async for section in sections:
                await asyncio.to_thread(self._add_section, section)
                if self.next_position and not self.truncated_by:
                    if self._options.is_single_section:
                        self.truncated_by = "page"
                    elif time.monotonic() > deadline:
                        self.truncated_by = "time"
                if self.truncated_by:
                    return

    def list_notes(self) -> list[str]:
        notes = list(dict.fromkeys(self._notes))
        if count := self._omitted_word_count:
            notes.append(f"omitted {count} word{'s' * (count > 1)} that a person cannot read")
        if count := self._textless_page_count:
            notes.append(f"find cannot search pages without text, such as scans ({count} here)")
        if not self.text:
            is_whole_file = self._options.start == FilePosition() and not self.truncated_by
            scope = "the file" if is_whole_file else "this part of the file"
            notes.append(f"{scope} does not contain that text" if self._pattern else f"{scope} is empty")
        if self.truncated_by and self._parts and not self._parts[-1].endswith("\n"):
            notes.append("the last line continues in the next part")
        if self.truncated_by:
            notes.append("this is part of the file. For more, give browser_snapshot the cursor, or find")
        return notes

    def _add_section(self, section: Section) -> None:
        assert self.next_position
        position, part_count = self.next_position, len(self._parts)
        self._textless_page_count += section.is_textless
        if self._pattern:
            end = self._add_matches(section, position, self._pattern)
        else:
            end = self._add_text(section, position.character_offset)
        if end is None:
            self.next_position = section.next_position
        else:
            self.next_position, self.truncated_by = replace(position, character_offset=end), "bytes"
        if len(self._parts) > part_count:
            self._omitted_word_count += section.omitted_word_count
        if len(self._parts) > part_count or not section.heading:
            self._notes += section.notes

    def _add_text(self, section: Section, start: int) -> int | None:
        """Returns the offset at which the text continues, or None if all of it was added."""
        heading, text = _format_heading(section, start), section.text
        if self._add_part(
            heading + text[start : start + MAX_REPORT_BYTES + 1] + "\n" * bool(heading and text)
        ):
            return None
        # A PDF page or a line is split only if it does not fit into a reply of its own.
        length = 0 if heading and self._parts else min(self._remaining_bytes, len(text) - start)
        while length:
            end = text.rfind("\n", start, start + length) + 1 or start + length
            if self._parts and text[end - 1] != "\n":
                break
            if self._add_part(heading + text[start:end]):
                return end
            length = length * 7 // 8
        return start

    def _add_matches(self, section: Section, position: FilePosition, pattern: re.Pattern[str]) -> int | None:
        """Returns the offset at which the search continues, or None if every match was added."""
        text, previous_heading = section.text, ""
        ends_inside_line = bool(section.next_position and section.next_position.is_inside_line)
        if self._options.has_header_row and position == FilePosition() and not section.heading:
            header = truncate_text(text.partition("\n")[0], self._remaining_bytes // 8)
            self._header_row = "" if pattern.search(header) else f"[line 1] {header}\n"
        for start, end in _iterate_excerpts(text, position.character_offset, pattern, bool(section.heading)):
            is_inside_line = text[start - 1] != "\n" if start else position.is_inside_line
            excerpt = "…" * is_inside_line + text[start:end]
            excerpt += "…" * (text[end] != "\n" if end < len(text) else ends_inside_line)
            heading = _format_heading(section, start)
            if not heading:
                prefix = f"[line {position.line_number + text.count('\n', 0, start)}] "
            else:
                prefix = "…\n" if heading == previous_heading else heading
            if not self._add_part(f"{self._header_row}{prefix}{excerpt}\n", is_required=not self._parts):
                return start
            previous_heading, self._header_row = heading, ""
        return None

    def _add_part(self, text: str, is_required: bool = False) -> bool:
        """Returns False, without adding `text`, if it does not fit."""
        escaped = re.sub(r"[^\t\n]+", lambda match: escape_line(match[0], len(match[0])), text)
        if (byte_count := len(escaped.encode())) > self._remaining_bytes and not is_required:
            return False
        self._remaining_bytes -= byte_count
        self._parts.append(escaped)
        return True


def _format_heading(section: Section, start: int) -> str:
    """Repeats OCR_HEADING for text that starts at offset `start`, inside a scan's text layer."""
    if not section.heading:
        return ""
    is_in_text_layer = 0 <= f"\n{section.text}".find(f"\n{OCR_HEADING}") < start
    return f"\n{section.heading}\n" + f"{OCR_HEADING}\n" * is_in_text_layer


def _compile_query(query: str) -> re.Pattern[str]:
    """Ignores case, line breaks, hyphenation, and the marks of superscripts and subscripts."""
    word_patterns = (r"(?:-?\n(?<=-\n)\t*|_\{|\})?".join(map(re.escape, word)) for word in query.split())
    return re.compile(r"\}?\s+".join(word_patterns), re.IGNORECASE)


def _iterate_excerpts(
    text: str, offset: int, pattern: re.Pattern[str], includes_adjacent_lines: bool
) -> Iterator[tuple[int, int]]:
    """Yields the range of each match's lines after `offset`, with at most MAX_CONTEXT_LENGTH on each side."""
    while match := pattern.search(text, offset):
        line_count = 1 + includes_adjacent_lines
        before = text[max(match.start() - MAX_CONTEXT_LENGTH, offset) : match.start()].split("\n")
        start, end = match.start() - len("\n".join(before[-line_count:])), match.end()
        after = text[end : end + MAX_CONTEXT_LENGTH].split("\n")
        end += len("\n".join(after[:line_count]))
        # An excerpt must not end inside another match, which would then never be found.
        for other in pattern.finditer(text, match.end(), end + 2 * len(match[0])):
            if other.start() < end < other.end():
                end = other.end()
        yield start, end
        offset = end + text.startswith("\n", end)

"""Splits a file into sections of redacted text: the pages of a PDF, or blocks of a text file's lines.

Text is redacted before it is searched or paginated, so that neither can reveal a part of a secret.
"""

import asyncio
import codecs
import re
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from functools import partial

from appliance.artifacts.file_content import CHUNK_BYTES, FileContent
from appliance.sandbox.pdf_client import PdfClient, PdfPage
from appliance.vault.layout_redaction import redact_laid_out_text, redact_page_edges
from appliance.vault.redaction import Redactor

OCR_HEADING = "[invisible text layer of a scan, which may differ from what a person sees]"
_INVALID_TEXT_NOTE = (
    "\ufffd marks text that was not valid UTF-8, as in a Windows-1252 file. find cannot match that text"
)
_LINE_BREAKS = (b"\n", b"\r")
_HEADING_PATTERN = re.compile(r"^(?=[^\S\n]*\[(?:page |line |invisible ))", re.MULTILINE)
_LINE_BREAK_PATTERN = re.compile(r"\r\n?")


@dataclass(frozen=True)
class FilePosition:
    section_start: int = 0
    """The index of a PDF's page, or the byte offset of a text file's block."""
    line_number: int = 1
    """The number of the block's first line."""
    is_inside_line: bool = False
    """Whether that line starts in an earlier block."""
    character_offset: int = 0


@dataclass
class Section:
    text: str
    next_position: FilePosition | None
    """None for the last section."""
    heading: str = ""
    """Empty for a block of a text file."""
    is_textless: bool = False
    omitted_word_count: int = 0
    notes: list[str] = field(default_factory=list)


async def iterate_text_blocks(
    content: FileContent, start: FilePosition, redactor: Redactor, find: str | None
) -> AsyncGenerator[Section]:
    position: FilePosition | None = start
    while position:
        section = await asyncio.to_thread(read_text_block, content, position, redactor, find)
        yield section
        position = section.next_position


def read_text_block(
    content: FileContent, position: FilePosition, redactor: Redactor, find: str | None = None
) -> Section:
    """A block that ends inside a line overlaps the next one by as much as a match of `find` may take."""
    start = position.section_start
    data = content[start : start + CHUNK_BYTES]
    if not (is_last := start + len(data) >= len(content)):
        # A final CR may be the first half of a CRLF.
        data = data.removesuffix(b"\r")
        data = _get_safe_prefix(data[: max(map(data.rfind, _LINE_BREAKS)) + 1] or data, redactor)
    text = redactor.redact_bytes(data).decode("utf-8" if start else "utf-8-sig", "replace")
    text = _escape_headings(_LINE_BREAK_PATTERN.sub("\n", text))
    if find and not data.endswith(_LINE_BREAKS):
        data = _get_safe_prefix(data[: -len(find.encode())] or data, redactor)
    line_count = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")
    next_position = FilePosition(
        start + len(data), position.line_number + line_count, not data.endswith(_LINE_BREAKS)
    )
    notes = [_INVALID_TEXT_NOTE] if "\ufffd" in text else []
    return Section(text, None if is_last else next_position, notes=notes)


def _get_safe_prefix(data: bytes, redactor: Redactor) -> bytes:
    """Returns a prefix that does not end inside a secret or a character."""
    data = data[: redactor.get_safe_prefix_length(data)] or data
    return data[: codecs.utf_8_decode(data, "replace", False)[1]] or data


async def iterate_pdf_pages(
    client: PdfClient, start: FilePosition, redactor: Redactor, find: str | None
) -> AsyncGenerator[Section]:
    """A page that cannot contain `find` has no text, because the visibility check is slow."""
    page_count, raw_texts = client.summary.page_count, dict[int, str]()

    async def read_raw_text(index: int) -> str:
        if index not in raw_texts and 0 <= index < page_count:
            page = await client.read_page(index, checks_visibility=False)
            raw_texts[index] = await asyncio.to_thread(redact_laid_out_text, page.text, redactor)
        return raw_texts.get(index, "")

    for index in range(start.section_start, page_count):
        section = Section(
            "",
            FilePosition(index + 1) if index + 1 < page_count else None,
            f"[page {index + 1} of {page_count}]",
        )
        raw_texts.pop(index - 2, None)
        previous_text = await read_raw_text(index - 1) if redactor else ""
        next_text = await read_raw_text(index + 1) if redactor else ""
        redact_edges = partial(redact_page_edges, previous_text, next_text, redactor=redactor)
        if find:
            raw_text = await asyncio.to_thread(redact_edges, await read_raw_text(index))
            section.is_textless = not raw_text.strip()
            if section.is_textless or _extract_letters(find) not in _extract_letters(raw_text):
                yield section
                continue
        page = await client.read_page(index, checks_visibility=True)
        await asyncio.to_thread(_fill_section, section, page, redactor, redact_edges)
        yield section


def _fill_section(
    section: Section, page: PdfPage, redactor: Redactor, redact_edges: Callable[[str], str]
) -> None:
    text, ocr_text = (
        _escape_headings(redact_edges(redact_laid_out_text(text, redactor)))
        for text in (page.text, page.ocr_text)
    )
    section.text = f"{text}\n{OCR_HEADING}\n{ocr_text}".lstrip("\n") if ocr_text else text
    section.omitted_word_count = page.omitted_word_count
    if page.failure:
        section.heading += " is corrupt and cannot be read"
    elif not section.text and page.has_graphics:
        section.heading += " has graphics but no text. It may be a scan, and Fumehood does no OCR"
    elif not section.text:
        section.heading += " is blank"
    if page.has_unmapped_glyphs:
        section.notes.append("a font of this PDF has no Unicode mapping, so some characters may be wrong")


def _escape_headings(text: str) -> str:
    return _HEADING_PATTERN.sub(r"\\", text)


def _extract_letters(text: str) -> str:
    """Removes all that differs between raw and visible text, such as spaces, hyphens and script marks."""
    return re.sub(r"[\W_]+", "", text).casefold()

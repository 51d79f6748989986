"""Extracts the text of a PDF's pages with PDFium."""

import ctypes
import math
import sys
from contextlib import suppress
from dataclasses import dataclass, field

import pypdfium2 as pdfium
from pypdfium2 import raw

from .pdf_columns import Cell, Line, format_lines
from .pdf_visibility import PageRendering, Word

# Visibility is decided per word, and some scripts have no spaces.
MAX_WORD_LENGTH = 24
MAX_URL_BYTES = 8192
# PDFium replaces a hyphen at the end of a line, and the line break, with this character.
LINE_END_HYPHEN = "\x02"
# These three are fractions of the font size.
MIN_COLUMN_GAP = 1.5
MAX_SCRIPT_SIZE = 0.85
MIN_SCRIPT_OFFSET = 0.1
# In radians.
MAX_TILT = 0.001


@dataclass
class PageText:
    text: str
    ocr_text: str = ""
    """The invisible text layer of a scanned page."""
    link_urls: list[str] = field(default_factory=list)
    omitted_word_count: int = 0
    has_graphics: bool = False
    has_unmapped_glyphs: bool = False


def read_title(document: pdfium.PdfDocument) -> str:
    with suppress(UnicodeError):
        return str(document.get_metadata_value("Title"))
    return ""


def load_page(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """Merges form fields and annotations into the page's content, whose text alone PDFium extracts."""
    page = document[index]
    annotations = [raw.FPDFPage_GetAnnot(page, number) for number in range(raw.FPDFPage_GetAnnotCount(page))]
    subtypes = {raw.FPDFAnnot_GetSubtype(annotation) for annotation in annotations}
    for annotation in annotations:
        raw.FPDFPage_CloseAnnot(annotation)
    if subtypes <= {raw.FPDF_ANNOT_LINK}:
        return page
    raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
    page.close()
    return document[index]


def read_raw_text(page: pdfium.PdfPage) -> PageText:
    """Includes invisible text, and is much faster than `read_visible_text`."""
    text_page = page.get_textpage()
    text = text_page.get_text_range().replace("\ufffe", "-\n").replace("\r\n", "\n")
    result = PageText(text, link_urls=_list_link_urls(page))
    page.close()
    return result


def read_visible_text(page: pdfium.PdfPage) -> PageText:
    text_page = page.get_textpage()
    words = _list_words(text_page)
    rendering = PageRendering(page, text_page, words)
    visible = {word.index for word in words if rendering.is_visible(word)}
    recognized = {word.index for word in words if word.index not in visible and rendering.is_ocr_text(word)}
    # A scan may have a stamp or a footer as real text, but most of its text is in the invisible layer.
    if len(recognized) <= len(visible):
        recognized = set()
    result = PageText(
        _join_words(words, visible),
        _join_words(words, recognized),
        omitted_word_count=len(words) - len(visible) - len(recognized),
        has_graphics=rendering.has_graphics,
        has_unmapped_glyphs=any(raw.FPDFText_HasUnicodeMapError(text_page, index) for index in visible),
    )
    page.close()
    return result


def _list_link_urls(page: pdfium.PdfPage) -> list[str]:
    urls, position, link = [], ctypes.c_int(), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        buffer = ctypes.create_string_buffer(MAX_URL_BYTES)
        raw.FPDFAction_GetURIPath(page.pdf, raw.FPDFLink_GetAction(link), buffer, MAX_URL_BYTES)
        urls.append(buffer.value.decode(errors="replace"))
    return urls


def _list_words(text_page: pdfium.PdfTextPage) -> list[Word]:
    words: list[Word] = []
    handle, separator, previous_address = text_page.raw, "", 0
    left, right, bottom, top = (ctypes.c_double() for _ in range(4))
    for index in range(text_page.count_chars()):
        code_point = raw.FPDFText_GetUnicode(handle, index)
        character = chr(code_point) if 0 < code_point <= sys.maxunicode else "\ufffd"
        if character.isspace():
            separator = "\n" if character == "\n" else separator or " "
            continue
        if not (text_object := raw.FPDFText_GetTextObject(handle, index)):
            continue
        address = ctypes.addressof(text_object.contents)
        if separator or address != previous_address or len(words[-1].text) >= MAX_WORD_LENGTH:
            words.append(Word(separator, "", index, text_object, *_measure_text(text_page, index)))
        word, separator, previous_address = words[-1], "", address
        if character == LINE_END_HYPHEN and raw.FPDFText_IsHyphen(handle, index):
            character, separator = "-", "\n"
        raw.FPDFText_GetCharBox(handle, index, left, right, bottom, top)
        word.text += character
        word.left, word.right = min(word.left, left.value), max(word.right, right.value)
        word.bottom, word.top = min(word.bottom, bottom.value), max(word.top, top.value)
    return words


def _measure_text(text_page: pdfium.PdfTextPage, index: int) -> tuple[float, tuple[int, int] | None, float]:
    """Returns the font size, direction and baseline of the character at `index`."""
    matrix, x, y = raw.FS_MATRIX(), ctypes.c_double(), ctypes.c_double()
    raw.FPDFText_GetMatrix(text_page, index, matrix)
    raw.FPDFText_GetCharOrigin(text_page, index, x, y)
    font_size = abs(raw.FPDFText_GetFontSize(text_page, index)) * math.hypot(matrix.c, matrix.d)
    angle = math.atan2(matrix.b, matrix.a)
    cosine, sine = round(math.cos(angle)), round(math.sin(angle))
    is_aligned = abs(math.remainder(angle, math.pi / 2)) < MAX_TILT
    return font_size, (cosine, sine) if is_aligned else None, cosine * y.value - sine * x.value


def _join_words(words: list[Word], included_indexes: set[int]) -> str:
    """Separates columns with a tab, and marks superscripts and subscripts as a snapshot does."""
    lines: list[Line] = [[Cell()]]
    separator, open_mark = "", ""
    previous: Word | None = None
    base: Word | None = None
    for word in words:
        if separator != "\n":
            separator = word.separator or separator
        if word.index not in included_indexes:
            continue
        gap = _measure_gap(previous, word) if previous else math.inf
        mark = _get_script_mark(base, word) if base and abs(gap) < base.font_size / 4 else ""
        # PDFium also breaks a line after a superscript, and before a form field's value.
        if separator == "\n" and base and gap > -word.font_size / 4 and _shares_baseline(base, word):
            separator = " " if gap > word.font_size / 4 else ""
        if open_mark and mark != open_mark:
            lines[-1][-1].text += "}"
        if mark:
            lines[-1][-1].text += "" if mark == open_mark else mark + "{"
        elif previous and separator == "\n":
            lines.append([Cell()])
        elif separator and MIN_COLUMN_GAP * word.font_size < gap < math.inf:
            lines[-1].append(Cell())
        elif previous:
            lines[-1][-1].text += separator
        lines[-1][-1].text += word.text
        if word.direction:
            lines[-1][-1].extend(*word.get_extent())
        separator, open_mark, previous, base = "", mark, word, base if mark else word
    # PDFium returns a character outside the Basic Multilingual Plane as two surrogates.
    text = format_lines(lines) + "}" * bool(open_mark)
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _measure_gap(previous: Word, word: Word) -> float:
    """Returns infinity unless both words have one direction, and the font size of `word` is reliable."""
    is_measurable = _shares_direction(previous, word) and word.get_height() < 2 * word.font_size
    return word.get_extent()[0] - previous.get_extent()[1] if is_measurable else math.inf


def _shares_direction(first: Word, second: Word) -> bool:
    return first.direction is not None and first.direction == second.direction


def _shares_baseline(base: Word, word: Word) -> bool:
    return _shares_direction(base, word) and abs(word.baseline - base.baseline) < word.font_size / 4


def _get_script_mark(base: Word, word: Word) -> str:
    if not _shares_direction(base, word) or word.font_size > MAX_SCRIPT_SIZE * base.font_size:
        return ""
    offset = (word.baseline - base.baseline) / base.font_size
    if not MIN_SCRIPT_OFFSET < abs(offset) < 0.6:
        return ""
    return "^" if offset > 0 else "_"

"""Decides whether a PDF's text is visible, by rendering its page with and without text.

The comparison covers text that is clipped, covered, outside the page or in a hidden layer.
"""

import ctypes
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import pypdfium2 as pdfium
from pypdfium2 import raw

RENDER_SCALE = 1.5
MAX_RENDER_PIXELS = 8_000_000
CHANNEL_COUNT = 3
MIN_CHANNEL_DIFFERENCE = 16
MIN_FONT_POINTS = 3
# Glyphs snap to whole pixels, so a period can be rendered just outside its box.
MIN_BOX_PIXELS = 4
# PDFium's built-in fonts have no glyphs above this code point, and the worker cannot open system fonts.
LAST_BUILT_IN_CHARACTER = "\u00ff"


@dataclass
class Word:
    """Consecutive characters of one text object, without whitespace. Lengths are in points."""

    separator: str
    """The whitespace that precedes it."""
    text: str
    index: int
    """The index of its first character in the text page."""
    text_object: raw.FPDF_PAGEOBJECT
    font_size: float
    direction: tuple[int, int] | None
    """The unit vector along which it is read. None unless that is parallel to an edge of the page."""
    baseline: float
    """Increases towards the top of the glyphs."""
    left: float = math.inf
    bottom: float = math.inf
    right: float = -math.inf
    top: float = -math.inf

    def get_extent(self) -> tuple[float, float]:
        """Returns its start and end along `direction`."""
        x, y = self.direction or (0, 0)
        first, second = x * self.left + y * self.bottom, x * self.right + y * self.top
        return min(first, second), max(first, second)

    def get_height(self) -> float:
        return self.right - self.left if self.direction and self.direction[1] else self.top - self.bottom


class PageRendering:
    def __init__(self, page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, words: list[Word]) -> None:
        """Deactivates the text objects of `words`."""
        self._text_page = text_page
        scale = min(RENDER_SCALE, math.sqrt(MAX_RENDER_PIXELS / math.prod(page.get_size())))
        options = {"draw_annots": False, "may_draw_forms": False, "rev_byteorder": True}
        options["force_bitmap_format"] = raw.FPDFBitmap_BGR
        self._bitmap = page.render(scale, **options)
        self._position_converter = self._bitmap.get_posconv(page)
        self._foreground = bytes(self._bitmap.buffer)
        for word in words:
            raw.FPDFPageObj_SetIsActive(word.text_object, False)
        self._background = bytes(page.render(scale, **options).buffer)

    @property
    def has_graphics(self) -> bool:
        return self._background.count(255) < len(self._background)

    def is_visible(self, word: Word) -> bool:
        # A Type 3 font may have any nominal size, so the word's box must be small too.
        if max(word.font_size, min(word.right - word.left, word.top - word.bottom)) < MIN_FONT_POINTS:
            return False
        return self._has_contrast(word) and (self._changes_pixels(word) or _lacks_glyphs(word))

    def is_ocr_text(self, word: Word) -> bool:
        """Whether `word` is not painted and lies over graphics, as the text layer of a scan does."""
        if raw.FPDFTextObj_GetTextRenderMode(word.text_object) != raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return False
        rows = (self._background[row] for row in self._iterate_rows(word))
        return any(_differs(row, row[:CHANNEL_COUNT] * len(row)) for row in rows)

    def _changes_pixels(self, word: Word) -> bool:
        return any(_differs(self._foreground[row], self._background[row]) for row in self._iterate_rows(word))

    def _has_contrast(self, word: Word) -> bool:
        """Rejects unpainted text that shares its box with visible text, whose pixels do change."""
        color_getters = {
            raw.FPDF_TEXTRENDERMODE_INVISIBLE: [],
            raw.FPDF_TEXTRENDERMODE_CLIP: [],
            raw.FPDF_TEXTRENDERMODE_FILL: [raw.FPDFText_GetFillColor],
            raw.FPDF_TEXTRENDERMODE_STROKE: [raw.FPDFText_GetStrokeColor],
        }.get(
            raw.FPDFTextObj_GetTextRenderMode(word.text_object),
            [raw.FPDFText_GetFillColor, raw.FPDFText_GetStrokeColor],
        )
        for get_color in color_getters:
            channels = [ctypes.c_uint() for _ in "rgba"]
            get_color(self._text_page, word.index, *channels)
            *color, alpha = (channel.value for channel in channels)
            rows = (self._background[row] for row in self._iterate_rows(word))
            if any(_differs(row, bytes(color) * len(row), alpha / 255) for row in rows):
                return True
        return False

    def _iterate_rows(self, word: Word) -> Iterator[slice]:
        """Yields the byte range of each pixel row of the word's box that is inside the page."""
        corners = (word.left, word.bottom), (word.right, word.top)
        xs, ys = zip(*(self._position_converter.to_bitmap(*corner) for corner in corners), strict=True)
        columns, rows = _get_pixel_range(xs, self._bitmap.width), _get_pixel_range(ys, self._bitmap.height)
        for offset in (row * self._bitmap.stride for row in rows if columns):
            yield slice(offset + columns.start * CHANNEL_COUNT, offset + columns.stop * CHANNEL_COUNT)


def _get_pixel_range(edges: tuple[int, ...], pixel_count: int) -> range:
    margin = int(max(edges) - min(edges) < MIN_BOX_PIXELS)
    return range(max(min(edges) - margin, 0), min(max(edges) + margin, pixel_count))


def _differs(first: bytes, second: bytes, opacity: float = 1) -> bool:
    """Compares the common prefix of two pixel rows."""
    return bool(
        max(map(abs, map(operator.sub, first, second, strict=False))) * opacity >= MIN_CHANNEL_DIFFERENCE
    )


def _lacks_glyphs(word: Word) -> bool:
    is_embedded = raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(word.text_object))
    return not is_embedded and min(word.text) > LAST_BUILT_IN_CHARACTER

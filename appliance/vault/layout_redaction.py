"""Redacts text from a fixed layout, such as a PDF's, which may wrap, hyphenate or space out a secret."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import product, takewhile

from appliance.vault.redaction import Redactor

# A pattern for the separators that the layout may have inserted, and what the secret has instead of each.
_SEPARATORS = ((r"\s+", " "), (r"\s+", ""), (r"-\n|\s+", ""))
# How many lines on each side of a page break are searched, since a footer and a header may lie between the
# parts of a secret. Every pair of them is tried, so more would let one PDF test many more guesses.
MAX_PAGE_EDGE_LINES = 8
# Spacing and percent-encoding lengthen a value by up to this factor.
MAX_EXPANSION = 3
_LINE_PATTERN = re.compile(r"\S(?:.*\S)?")

type _Replacement = tuple[int, int, str]
"""The start and end of a range of text, and what replaces it."""


def redact_laid_out_text(text: str, redactor: Redactor) -> str:
    """Changes only the words that contain a part of a secret."""
    text = redactor.redact_text(text)
    for pattern, joiner in _SEPARATORS if redactor else ():
        text = "".join(_redact_across_separators(re.split(f"({pattern})", text), joiner, redactor))
    return text


def redact_page_edges(previous_text: str, next_text: str, text: str, redactor: Redactor) -> str:
    """Redacts from `text` each part of a secret whose other part is on an adjacent page.

    All three texts must be results of `redact_laid_out_text`.
    """
    if not redactor:
        return text
    replacements = [
        *(replacement for _, replacement in _iterate_split_secrets(previous_text, text, redactor)),
        *(replacement for replacement, _ in _iterate_split_secrets(text, next_text, redactor)),
    ]
    parts, offset = [], 0
    for start, end, reference in sorted(replacements):
        if start >= offset:
            parts += [text[offset:start], reference]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]


def _iterate_split_secrets(
    first_page: str, second_page: str, redactor: Redactor
) -> Iterator[tuple[_Replacement, _Replacement]]:
    """Yields the parts of each secret that ends a line of `first_page`, and starts one of `second_page`."""
    length = MAX_EXPANSION * redactor.max_value_length
    ends = [line.end() for line in _LINE_PATTERN.finditer(first_page)][-MAX_PAGE_EDGE_LINES:]
    starts = [line.start() for line in _LINE_PATTERN.finditer(second_page)][:MAX_PAGE_EDGE_LINES]
    befores = {end: first_page[max(end - length, 0) : end] for end in ends}
    afters = {start: second_page[start : start + length] for start in starts}
    for end, start in _find_matching_pairs(befores, afters, redactor):
        before, after = befores[end], afters[start]
        redacted = redact_laid_out_text(f"{before}\n{after}", redactor)
        prefix_length = _count_common_prefix(before, redacted)
        suffix_length = _count_common_prefix(after[::-1], redacted[::-1])
        if prefix_length < len(before) and suffix_length < len(after):
            reference = redacted[prefix_length : len(redacted) - suffix_length]
            yield (
                (end - len(before) + prefix_length, end, reference),
                (start, start + len(after) - suffix_length, reference),
            )


def _find_matching_pairs(
    befores: dict[int, str], afters: dict[int, str], redactor: Redactor
) -> set[tuple[int, int]]:
    """Returns the keys of each pair of texts that has a secret when a line break joins them."""
    pairs = set()
    for pattern, joiner in _SEPARATORS:
        lefts = {end: re.sub(pattern, joiner, f"{text}\n").encode() for end, text in befores.items()}
        rights = {start: re.sub(pattern, joiner, text).encode() for start, text in afters.items()}
        pairs |= {
            pair for pair in product(lefts, rights) if redactor.has_match(lefts[pair[0]] + rights[pair[1]])
        }
    return pairs


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))


def _redact_across_separators(parts: list[str], joiner: str, redactor: Redactor) -> Iterator[str]:
    """`parts` has the words at its even indexes, and the separators between them."""
    words, offset = parts[::2], 0
    while word_range := _find_match(words, offset, joiner, redactor):
        start, end = word_range
        yield from parts[2 * offset : 2 * start]
        yield redactor.redact_text(joiner.join(words[start:end]))
        yield from parts[2 * end - 1 : 2 * end]
        offset = end
    yield from parts[2 * offset :]


def _find_match(words: list[str], offset: int, joiner: str, redactor: Redactor) -> tuple[int, int] | None:
    """Returns the first and smallest range of words from `offset` that has a secret when it is joined."""

    def has_match(start: int, end: int) -> bool:
        return redactor.has_match(joiner.join(words[start:end]).encode())

    # The window doubles, so that many matches do not take quadratic time.
    word_count = 1
    while not has_match(offset, offset + word_count):
        if offset + word_count >= len(words):
            return None
        word_count *= 2
    end = offset + bisect_left(range(word_count), True, key=lambda count: has_match(offset, offset + count))
    count = bisect_left(range(end - offset), True, key=lambda count: has_match(end - count, end))
    return end - count, end

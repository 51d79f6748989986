"""Counts the rendered text that a snapshot omits, and formats the note that reports it."""

from dataclasses import dataclass, field
from typing import Any

from appliance.core.text import quote_json

MAX_EXCERPTS = 3


@dataclass
class Omissions:
    unreadable_count: int = 0
    offscreen_count: int = 0
    """Transparent text nodes outside the viewport, which pages commonly fade in on scrolling."""
    scroll_distance: int | None = None
    """The pixels to scroll the page to the nearest of those. Negative is up."""
    uncertain_count: int = 0
    """Text nodes that the snapshot includes, although a cover or a shape may hide all or part of them."""
    uncertain_texts: list[str] = field(default_factory=list)
    virtual_lists: list[tuple[str, int, int]] = field(default_factory=list)
    """The text of each list's first rendered item, its rendered item count and its estimated item count."""

    def add_document(self, counts: dict[str, Any], is_frame: bool) -> None:
        self.unreadable_count += counts["unreadableCount"]
        self.offscreen_count += counts["offscreenCount"]
        self.uncertain_count += counts["uncertainCount"]
        self.uncertain_texts += counts["uncertainTexts"]
        self.virtual_lists += counts["virtualLists"]
        if not is_frame:
            self.scroll_distance = counts["scrollDistance"]

    def format_note(self, reported: Omissions) -> str:
        """Includes only the counts that exceed those in `reported`, so that diffs do not repeat it."""
        parts = []
        if self.unreadable_count > reported.unreadable_count:
            parts.append(f"omitted {_format_count(self.unreadable_count)} that a person cannot read")
        if self.offscreen_count > reported.offscreen_count:
            distance = self.scroll_distance
            location = f", from {abs(distance)} px {'down' if distance > 0 else 'up'}" if distance else ""
            parts.append(
                f"more content may appear on scrolling ({_format_count(self.offscreen_count)}{location})"
            )
        if self.uncertain_count > reported.uncertain_count:
            excerpts = ", ".join(map(quote_json, self.uncertain_texts[:MAX_EXCERPTS]))
            parts.append(
                f"included {_format_count(self.uncertain_count)} that may be covered or masked, "
                f"wholly or in part ({excerpts}{', …' if self.uncertain_count > MAX_EXCERPTS else ''})"
            )
        if len(self.virtual_lists) > len(reported.virtual_lists):
            lists = ", ".join(
                f"{rendered_count} of about {total_count} items from {quote_json(first_text)}"
                for first_text, rendered_count, total_count in self.virtual_lists[:MAX_EXCERPTS]
            )
            parts.append(f"a list may render more on scrolling (it has {lists})")
        return "; ".join(parts)


def _format_count(count: int) -> str:
    return f"{count} text node{'' if count == 1 else 's'}"

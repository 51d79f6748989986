"""What a document reports when the wait for it ends, and the `pending:` line for its unfinished work."""

from collections import Counter

from appliance.core.api_model import ApiModel


class IdleReport(ApiModel):
    counts: dict[str, int] = {}
    """The number of unfinished items of each kind of work that the action started."""
    next_timer_ms: float = 0
    is_loading: bool = False
    is_empty: bool = False
    may_have_written: bool = False
    has_used_worker: bool = False
    downloads: list[str] = []
    """The URLs that links have asked to download."""
    alerts: list[str] = []
    """The texts of alerts that have appeared and vanished."""
    took_effect: bool = False
    """The action's verification call has found no problem."""


def format_unfinished_work(reports: list[IdleReport], other_counts: dict[str, int]) -> str:
    """Returns "" if nothing is unfinished. `other_counts` are those that only the browser reports."""
    counts = sum((Counter(report.counts) for report in reports), Counter(other_counts))
    parts = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if kind != "timer"]
    if timer_count := counts["timer"]:
        delay_ms = min(report.next_timer_ms for report in reports if report.counts["timer"])
        parts.append(f"{timer_count} timer{'s' * (timer_count > 1)} (next in {delay_ms / 1000:.1f} s)")
    return ", ".join(parts)

"""The writes that the proxy has forwarded for a run, so that an error can list them."""

from collections import Counter

from appliance.core.text import escape_line
from appliance.egress.messages import WriteProgress

MAX_TRACKED_WRITES = 1000
MAX_LISTED_WRITES = 16


class SentWrites:
    """Holds each write until a reply has followed its completion."""

    def __init__(self) -> None:
        self.is_recording = True
        """While false, new writes are ignored, and those already recorded are still updated."""
        self._by_flow: dict[str, WriteProgress] = {}

    def update(self, progress: WriteProgress) -> None:
        if progress.state == "not-sent":
            self._by_flow.pop(progress.flow, None)
            return
        if (progress.state == "sent" and self.is_recording) or progress.flow in self._by_flow:
            self._by_flow[progress.flow] = progress
        if len(self._by_flow) > MAX_TRACKED_WRITES:
            del self._by_flow[next(iter(self._by_flow))]

    def discard_completed(self) -> None:
        self._by_flow = {flow: write for flow, write in self._by_flow.items() if write.state == "sent"}

    def format_notes(self) -> list[str]:
        """Writes with an unknown outcome come first, so that truncation drops the others."""
        writes = sorted(self._by_flow.values(), key=lambda write: write.status is not None)
        counts = list(Counter(map(_format_write, writes)).items())
        notes = [text + f" ({count} times)" * (count > 1) for text, count in counts[:MAX_LISTED_WRITES]]
        if omitted_count := sum(count for _, count in counts[MAX_LISTED_WRITES:]):
            notes.append(f"{omitted_count} more writes were sent")
        return notes


def _format_write(write: WriteProgress) -> str:
    outcome = "outcome unknown" if write.status is None else f"the server responded with {write.status}"
    return escape_line(f"{write.method} {write.url} was sent; {outcome}")

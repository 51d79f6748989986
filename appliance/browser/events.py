"""Buffers a run's events, such as popups and blocked requests, until the next reply."""

from collections import Counter
from typing import Literal

from appliance.core.api_model import ApiModel
from appliance.core.errors import ErrorCode
from appliance.core.text import escape_line
from appliance.egress.messages import BLOCKED_RULE_ID, RequestStopped

MAX_EVENTS_PER_KIND = 8
type EventKind = Literal["dialog", "popup", "download", "held", "blocked", "failed", "pending", "note"]


class Event(ApiModel):
    type: EventKind
    text: str
    download_id: str | None = None
    approval_id: str | None = None


class EventBuffer:
    def __init__(self) -> None:
        self._events: dict[object, Event] = {}
        self._repeat_counts: Counter[object] = Counter()
        self._category_by_group: dict[object, str] = {}
        self._omitted_counts: Counter[EventKind] = Counter()

    def add(self, kind: EventKind, text: str, group: object = None, category: str = "") -> None:
        """Events with the same `group` are one line with a count. A `category` has its own line limit."""
        group = group or (kind, text)
        if group in self._events:
            self._repeat_counts[group] += 1
        elif [*self._category_by_group.values()].count(category or kind) < MAX_EVENTS_PER_KIND:
            self._category_by_group[group] = category or kind
            self._events[group] = Event(type=kind, text=escape_line(text, 1200))
        else:
            self._omitted_counts[kind] += 1

    def add_stopped(self, stopped: RequestStopped) -> None:
        self.add(
            "failed" if stopped.code is ErrorCode.NETWORK else "blocked",
            format_stopped_request(stopped),
            _get_group_key(stopped),
            "websocket" if stopped.is_open_websocket else "",
        )

    def add_download(self, download_id: str, text: str) -> None:
        """Replaces the download's previous event. Exempt from `MAX_EVENTS_PER_KIND`."""
        self._events[download_id] = Event(type="download", text=text, download_id=download_id)

    def add_pending_approval(self, approval_id: str, text: str) -> None:
        self._events[approval_id] = Event(type="held", text=escape_line(text, 1200), approval_id=approval_id)

    def has(self, group: object) -> bool:
        return group in self._events

    def discard_stopped(self, stopped: RequestStopped) -> None:
        self.discard(_get_group_key(stopped))

    def discard(self, group: object) -> None:
        """Removes an event that is being reported as the call's error, unless it was repeated."""
        if group not in self._repeat_counts:
            self._events.pop(group, None)
            self._category_by_group.pop(group, None)

    def format_stopped_lines(self) -> list[str]:
        """Describes denied and failed requests, which may explain an error. They stay buffered."""
        events = (event for event in self._events.values() if event.type in ("blocked", "failed"))
        return [f"{event.type}: {event.text}" for event in events]

    def drain(self) -> list[Event]:
        for group, count in self._repeat_counts.items():
            self._events[group].text += f" (and {count} more like it)"
        events = list(self._events.values())
        events += [Event(type=kind, text=f"and {count} more") for kind, count in self._omitted_counts.items()]
        for collection in (self._events, self._repeat_counts, self._category_by_group, self._omitted_counts):
            collection.clear()
        return events


def format_stopped_request(stopped: RequestStopped) -> str:
    return f"{stopped.method} {stopped.url}: {stopped.message}"


def _get_group_key(stopped: RequestStopped) -> object:
    if stopped.is_open_websocket:
        return stopped.url, stopped.message
    return (
        stopped.rule
        if stopped.rule in ("write-dropped", "limit-requests", BLOCKED_RULE_ID)
        else (stopped.origin, stopped.rule or stopped.message)
    )

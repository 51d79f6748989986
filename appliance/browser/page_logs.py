"""A page's console and network logs, which keep each entry until a reply has listed it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from appliance.core.text import escape_line

MAX_CONSOLE_ENTRY_LENGTH = 500
type Level = Literal["debug", "info", "warning", "error"]
_LEVEL_BY_MESSAGE_TYPE: dict[str, Level] = {
    "uncaught": "error",
    "error": "error",
    "assert": "error",
    "warning": "warning",
    "debug": "debug",
    "verbose": "debug",
}


@dataclass(frozen=True)
class ConsoleEntry:
    level: Level
    line: str

    @classmethod
    def from_message(cls, message_type: str, text: str) -> ConsoleEntry:
        line = escape_line(f"{message_type}: {text}", MAX_CONSOLE_ENTRY_LENGTH)
        return cls(_LEVEL_BY_MESSAGE_TYPE.get(message_type, "info"), line)


@dataclass(frozen=True)
class NetworkEntry:
    method: str
    url: str
    outcome: int | str
    """The HTTP status, or the error of a request that failed."""
    is_subresource: bool
    """Whether it loads a script, a style sheet, an image or the like, and not a document or an API's data."""

    @property
    def has_failed(self) -> bool:
        return isinstance(self.outcome, str) or self.outcome >= 400

    @property
    def is_successful_subresource(self) -> bool:
        return self.is_subresource and not self.has_failed

    @property
    def line(self) -> str:
        return escape_line(f"{self.method} {self.url} {self.outcome}")


class LogBuffer[Entry]:
    """Keeps at most `max_entries` entries. When it is full, it drops the oldest of the lowest priority."""

    def __init__(self, max_entries: int, is_low_priority: Callable[[Entry], bool] = lambda _: False) -> None:
        self._max_entries = max_entries
        self._is_low_priority = is_low_priority
        self._entries: dict[int, Entry] = {}
        """By sequence number, in order of arrival."""
        self._low_priority_numbers: deque[int] = deque()
        self._next_number = 0
        self._has_dropped_entries = False
        self._has_dropped_low_priority = False

    def add(self, entry: Entry) -> None:
        self._entries[self._next_number] = entry
        if self._is_low_priority(entry):
            self._low_priority_numbers.append(self._next_number)
        self._next_number += 1
        if len(self._entries) <= self._max_entries:
            return
        if self._low_priority_numbers:
            del self._entries[self._low_priority_numbers.popleft()]
            self._has_dropped_low_priority = True
        else:
            del self._entries[next(iter(self._entries))]
            self._has_dropped_entries = True

    def take(self, predicate: Callable[[Entry], bool]) -> list[Entry]:
        """Removes and returns the entries that match `predicate`. The others stay."""
        numbers = [number for number, entry in self._entries.items() if predicate(entry)]
        taken = [self._entries.pop(number) for number in numbers]
        self._low_priority_numbers = deque(filter(self._entries.__contains__, self._low_priority_numbers))
        return taken

    def list_entries(self) -> list[Entry]:
        return list(self._entries.values())

    def take_overflow(self, includes_low_priority: bool = True) -> bool:
        """Returns whether entries were dropped since the previous call that covered their priority."""
        has_overflowed = self._has_dropped_entries or (
            includes_low_priority and self._has_dropped_low_priority
        )
        self._has_dropped_entries = False
        self._has_dropped_low_priority &= not includes_low_priority
        return has_overflowed

    def clear(self) -> None:
        self.take(lambda _: True)
        self.take_overflow()

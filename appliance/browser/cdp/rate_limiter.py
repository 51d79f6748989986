"""Rate-limits console and network events so that one page cannot saturate the shared CDP pipe.

`console_throttle.js` keeps an ordinary page below the flood limits, however much it logs.
"""

import json
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from appliance.browser import injected_scripts
from appliance.browser.cdp.session_registry import SessionRegistry
from appliance.browser.cdp.target_presets import IGNORED_COMMAND_ID
from appliance.config.limits import KIB, MIB
from appliance.core.signals import Signal

PERIOD_SECONDS = 5
# Exceeds the throttle's quotas, and the capacity of a page's console buffer, so its reader still sees that
# entries were dropped.
MAX_LOG_EVENTS_PER_PERIOD = 750
FLOOD_EVENT_COUNT = 10_000
FLOOD_BYTES = 5 * MIB
# The throttle cannot measure stack traces, so they count less: 700 of the longest are not a flood.
STACK_TRACE_DIVISOR = 3
# Chromium fails these requests immediately, so the proxy cannot slow down the page that makes them.
MAX_RESOURCE_ERRORS = 500
MAX_LOG_EVENT_BYTES = 16 * KIB
MAX_STRING_LENGTH = 1000
MAX_LIST_LENGTH = 20

_LOG_EVENT_PREFIXES = tuple(
    b'{"method":"%s"' % name
    for name in (b"Runtime.consoleAPICalled", b"Runtime.exceptionThrown", b"Log.entryAdded")
)
_NETWORK_EVENT_PREFIX = b'{"method":"Network.'
_RESOURCE_ERROR = b'"errorText":"net::ERR_INSUFFICIENT_RESOURCES"'
# Playwright's driver ignores a response with this id.
_LOG_FLOOD_CAUSE = (
    f"it exceeded the log limit of {FLOOD_EVENT_COUNT} entries or {FLOOD_BYTES // MIB} MiB"
    f" in {PERIOD_SECONDS} s"
)
_REQUEST_FLOOD_CAUSE = f"it exceeded the limit of {MAX_RESOURCE_ERRORS} requests beyond Chromium's capacity"


@cache
def read_throttle_script() -> str:
    return Path(__file__).with_name("console_throttle.js").read_text(encoding="utf-8")


class _SlidingWindow:
    """With fixed periods, a flood that spans two of them would run twice as long before it was detected."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int, int]] = deque()
        self._event_count = self._byte_count = 0

    @property
    def is_flooded(self) -> bool:
        return self._event_count > FLOOD_EVENT_COUNT or self._byte_count > FLOOD_BYTES

    def add_sample(self, event_count: int, byte_count: int) -> None:
        self._samples.append((now := time.monotonic(), event_count, byte_count))
        self._event_count += event_count
        self._byte_count += byte_count
        while now - self._samples[0][0] > PERIOD_SECONDS:
            _, expired_events, expired_bytes = self._samples.popleft()
            self._event_count -= expired_events
            self._byte_count -= expired_bytes


class EventRateLimiter:
    def __init__(self, send_command: Callable[[dict[str, Any]], None], registry: SessionRegistry) -> None:
        self.page_stopping = Signal[str, str]()
        """Emitted with a page's target id and the cause, before it or one of its frames is crashed."""
        self._send_command = send_command
        self._registry = registry
        registry.worker_attached.connect(self._throttle_worker)
        self._log_counts: Counter[bytes] = Counter()
        self._windows = defaultdict[bytes, _SlidingWindow](_SlidingWindow)
        self._resource_error_counts: Counter[bytes] = Counter()
        self._period_start = time.monotonic()

    def filter_message(self, session_id: bytes, message: bytes) -> bytes | None:
        """Returns `message`, truncated if necessary, or None if its session has exceeded a limit."""
        if message.startswith(_NETWORK_EVENT_PREFIX):
            return self._filter_network_event(session_id, message)
        if message.startswith(_LOG_EVENT_PREFIXES):
            return self._filter_log_event(session_id, message)
        return message

    def _throttle_worker(self, session_id: bytes) -> None:
        """A worker gets no init script, but it is paused until Playwright has seen it attach."""
        script = read_throttle_script() + injected_scripts.build_worker_script()
        self._send_ignored_command(session_id, "Runtime.evaluate", expression=script)

    def _filter_network_event(self, session_id: bytes, message: bytes) -> bytes | None:
        if self._resource_error_counts[session_id] > MAX_RESOURCE_ERRORS:
            return None
        if _RESOURCE_ERROR in message:
            self._resource_error_counts[session_id] += 1
            if self._resource_error_counts[session_id] > MAX_RESOURCE_ERRORS:
                self._crash_page(session_id, _REQUEST_FLOOD_CAUSE)
        return message

    def _filter_log_event(self, session_id: bytes, message: bytes) -> bytes | None:
        if time.monotonic() - self._period_start > PERIOD_SECONDS:
            for idle_session_id in self._windows.keys() - self._log_counts:
                del self._windows[idle_session_id]
            self._log_counts, self._period_start = Counter(), time.monotonic()
        previous_count, weight = self._log_counts[session_id], 1 + len(message) // MAX_LOG_EVENT_BYTES
        self._log_counts[session_id] += weight
        window = self._windows[session_id]
        # The size is capped so that a single large event does not count as a flood.
        text, _, stack_trace = message[:MAX_LOG_EVENT_BYTES].partition(b'"stackTrace":')
        window.add_sample(weight, len(text) + len(stack_trace) // STACK_TRACE_DIVISOR)
        if window.is_flooded:
            self._crash_page(session_id, _LOG_FLOOD_CAUSE)
            del self._windows[session_id]
            return None
        if previous_count >= MAX_LOG_EVENTS_PER_PERIOD:
            return None
        if len(message) > MAX_LOG_EVENT_BYTES:
            return json.dumps(_truncate_values(json.loads(message))).encode()
        return message

    def _crash_page(self, session_id: bytes, cause: str) -> None:
        """Dropping is not enough: each event also occupies the browser thread that serves every page."""
        if info := self._registry.get(session_id):
            self.page_stopping.emit(info.page_id, cause)
            session_id = info.frame_session_id
        self._send_ignored_command(session_id, "Page.crash")

    def _send_ignored_command(self, session_id: bytes, method: str, **parameters: object) -> None:
        self._send_command(
            {
                "id": IGNORED_COMMAND_ID,
                "method": method,
                "params": parameters,
                "sessionId": session_id.decode(),
            }
        )


def _truncate_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _truncate_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_truncate_values(item) for item in value[:MAX_LIST_LENGTH]]
    return value[:MAX_STRING_LENGTH] if isinstance(value, str) else value

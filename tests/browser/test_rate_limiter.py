from types import SimpleNamespace

import pytest

from appliance.browser.cdp import rate_limiter
from appliance.browser.cdp.session_registry import SessionRegistry

LOG_EVENT = b'{"method":"Runtime.consoleAPICalled"}'


@pytest.mark.parametrize(
    ("bursts", "crash_count"),
    [({4.9: 6000, 5.1: 6000}, 1), ({0: 6000, 5.1: 6000, 10.2: 6000}, 0), ({1: 10_000}, 0), ({1: 10_001}, 1)],
)
def test_flood_detection_uses_a_sliding_window(monkeypatch, bursts, crash_count):
    clock, commands = [0], []
    monkeypatch.setattr(rate_limiter, "time", SimpleNamespace(monotonic=lambda: clock[-1]))
    limiter = rate_limiter.EventRateLimiter(commands.append, SessionRegistry())
    for timestamp, event_count in bursts.items():
        clock.append(timestamp)
        forwarded = [limiter.filter_message(b"page", LOG_EVENT) for _ in range(event_count)]
        assert forwarded.count(LOG_EVENT) == rate_limiter.MAX_LOG_EVENTS_PER_PERIOD
    assert [command["method"] for command in commands] == ["Page.crash"] * crash_count

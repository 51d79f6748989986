"""Serializes the calls on one run, in the order of their arrival."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from appliance.config.limits import Limits
from appliance.core.errors import CapacityError
from appliance.runs.pausable_timeout import PausableTimeout


class CallQueue:
    def __init__(self, limits: Limits, idle_timeout: PausableTimeout) -> None:
        self._limits = limits
        self._idle_timeout = idle_timeout
        self._lock = asyncio.Lock()
        self._call_count = 0

    @asynccontextmanager
    async def acquire(self, ignore_limit: bool = False) -> AsyncIterator[None]:
        """`ignore_limit` is for the gateway's own work, which limits.max_queued_calls must not reject."""
        if self._call_count > self._limits.max_queued_calls and not ignore_limit:
            raise self._limits.make_error(
                "max_queued_calls", "too many calls are queued", "Wait for their replies.", CapacityError
            )
        self._call_count += 1
        self._idle_timeout.pause(reset=True)
        try:
            async with self._lock:
                yield
        finally:
            self._call_count -= 1
            self._idle_timeout.resume()

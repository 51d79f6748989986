"""A timeout that does not advance while it is paused."""

import asyncio
from collections.abc import Callable


class PausableTimeout:
    """Starts paused. Pauses nest, so each `pause` needs its own `resume`."""

    def __init__(self, duration_ms: int, on_expiry: Callable[[], None]) -> None:
        """With a `duration_ms` of 0 it never expires."""
        self._duration_seconds = self._remaining_seconds = duration_ms / 1000
        self._on_expiry = on_expiry
        self._pause_count = 1
        self._timer: asyncio.TimerHandle | None = None

    @property
    def elapsed_ms(self) -> int:
        return round((self._duration_seconds - self._get_remaining_seconds()) * 1000)

    def pause(self, reset: bool = False) -> None:
        """With `reset`, the whole duration remains."""
        self._pause_count += 1
        self._remaining_seconds = self._get_remaining_seconds()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if reset:
            self._remaining_seconds = self._duration_seconds

    def resume(self) -> None:
        self._pause_count -= 1
        if self._duration_seconds and not self._pause_count:
            self._timer = asyncio.get_running_loop().call_later(self._remaining_seconds, self._on_expiry)

    def _get_remaining_seconds(self) -> float:
        if self._timer:
            return self._timer.when() - asyncio.get_running_loop().time()
        return self._remaining_seconds

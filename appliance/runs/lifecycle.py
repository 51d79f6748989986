"""A run's timeouts, its end, and the release of its resources."""

import asyncio
from contextlib import AsyncExitStack

from appliance.config.limits import Limits
from appliance.core import tasks
from appliance.core.errors import REOPEN_REMEDIATION, ClosedError, FumehoodError, OperationTimeoutError
from appliance.core.signals import Signal
from appliance.core.text import quote_json
from appliance.runs.pausable_timeout import PausableTimeout


class GatewayStoppingError(ClosedError):
    pass


class RunLifecycle:
    def __init__(self, run_id: str, limits: Limits) -> None:
        self.ending = Signal[FumehoodError]()
        """Emitted with the reason when the run is asked to close, and again when it ends."""
        self.ended = asyncio.Future[FumehoodError]()
        self.aborted = asyncio.Future[FumehoodError]()
        """Done once the run must send nothing more. That can also happen after a graceful end."""
        self.cleaned_up = asyncio.Future[None]()
        self.cleanup = AsyncExitStack()
        self.startup_lock = asyncio.Lock()
        """Held while start-up adds to `cleanup`, so that clean-up misses nothing."""
        name = f"run {quote_json(run_id)}"
        wall_time_error = limits.make_error("run_wall_time_ms", f"{name} has expired", REOPEN_REMEDIATION)
        idle_error = OperationTimeoutError(
            f"{name} was idle for limits.idle_run_ttl_ms ({limits.idle_run_ttl_ms}).", REOPEN_REMEDIATION
        )
        self.idle_timeout = PausableTimeout(limits.idle_run_ttl_ms, lambda: self.end_gracefully(idle_error))
        self._wall_timeout = PausableTimeout(
            limits.run_wall_time_ms, lambda: self.end_gracefully(wall_time_error)
        )

    @property
    def wall_time_ms(self) -> int:
        return self._wall_timeout.elapsed_ms

    def start_timeouts(self) -> None:
        self.resume_timeouts()
        self.cleanup.callback(self.pause_timeouts)

    def pause_timeouts(self) -> None:
        self._wall_timeout.pause()
        self.idle_timeout.pause()

    def resume_timeouts(self) -> None:
        self._wall_timeout.resume()
        self.idle_timeout.resume()

    def end_with(self, dependency_ended: asyncio.Future[FumehoodError]) -> None:
        """Ends the run when `dependency_ended` is done, with its result as the reason."""

        def end_run(_: object) -> None:
            self.end(dependency_ended.result())

        dependency_ended.add_done_callback(end_run)
        self.cleanup.callback(dependency_ended.remove_done_callback, end_run)

    def raise_if_ended(self) -> None:
        if self.ended.done():
            raise self.ended.result().with_traceback(None)

    def end(self, reason: FumehoodError) -> None:
        """Ends the run, and closes its socket before its pages. Also interrupts a graceful end."""
        tasks.resolve_future(self.aborted, reason)
        self.end_gracefully(reason)

    def end_gracefully(self, reason: FumehoodError) -> None:
        """Ends the run, but lets its pages send their last requests. Only the first `reason` counts."""
        if not self.ended.done():
            self.ended.set_result(reason)
            self.ending.emit(reason)
            tasks.start_background(self._clean_up())

    async def _clean_up(self) -> None:
        try:
            async with self.startup_lock:
                await self.cleanup.aclose()
        finally:
            self.cleaned_up.set_result(None)

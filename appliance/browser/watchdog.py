"""Detects a script that blocks a page's main thread, and terminates it after limits.script_timeout_ms."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from appliance.browser.cdp.pipe import CdpSession
from appliance.browser.events import EventBuffer
from appliance.browser.frame_tree import FrameTree
from appliance.core import tasks

PROBE_INTERVAL_MS = 1000
PROBE_TIMEOUT_SECONDS = 0.25
TERMINATE_TIMEOUT_SECONDS = 1


@dataclass
class _Probe:
    """A command that the renderer responds to as soon as its main thread is free."""

    response: asyncio.Future[dict[str, object] | None]
    missed_intervals: int = 0

    @property
    def is_overdue(self) -> bool:
        return self.missed_intervals > 0 and not self.response.done()


class ScriptWatchdog:
    def __init__(
        self,
        page_id: str,
        frames: FrameTree,
        events: EventBuffer,
        timeout_ms: int,
        is_paused: Callable[[], bool],
    ) -> None:
        """`is_paused` is true while a script may be blocked on a dialog or on a pending approval."""
        self._page_id = page_id
        self._frames = frames
        self._events = events
        self._timeout_ms = timeout_ms
        self._is_paused = is_paused
        self._probes: dict[CdpSession, _Probe] = {}
        self._monitoring = tasks.start_background(self._run_probes())

    @property
    def is_script_running(self) -> bool:
        return any(probe.is_overdue for probe in self._probes.values())

    def stop(self) -> None:
        self._monitoring.cancel()

    async def _run_probes(self) -> None:
        """Counts intervals instead of time, so that a pause of this process is not charged to the page."""
        while True:
            await asyncio.sleep(PROBE_INTERVAL_MS / 1000)
            # Chromium also withholds responses while a navigation is pending.
            is_paused = self._is_paused() or self._frames.is_navigating()
            for probe in self._probes.values():
                probe.missed_intervals = 0 if is_paused else probe.missed_intervals + 1
            await self._terminate_blocked_scripts(
                f"it ran without a break for limits.script_timeout_ms ({self._timeout_ms})", self._timeout_ms
            )
            self._send_probes()

    async def probe(self) -> None:
        """Updates `is_script_running` now, without waiting for the next interval."""
        if probes := self._send_probes():
            await asyncio.wait([probe.response for probe in probes], timeout=PROBE_TIMEOUT_SECONDS)
        for probe in probes:
            probe.missed_intervals = max(probe.missed_intervals, 1)

    async def terminate_script(self, reason: str) -> None:
        """Does nothing unless `is_script_running`."""
        await self._terminate_blocked_scripts(reason, 0)

    async def _terminate_blocked_scripts(self, reason: str, min_blocked_ms: int) -> None:
        for session, probe in list(self._probes.items()):
            if probe.is_overdue and probe.missed_intervals * PROBE_INTERVAL_MS >= min_blocked_ms:
                probe.missed_intervals = 0
                self._events.add(
                    "note",
                    f"a script on page {self._page_id} was terminated because {reason}."
                    " The page may hold partial state",
                )
                await tasks.wait_for_first(
                    session.post("Runtime.terminateExecution"), timeout_seconds=TERMINATE_TIMEOUT_SECONDS
                )

    def _send_probes(self) -> list[_Probe]:
        """One to each renderer of the page that has answered its previous probe."""
        unanswered = {session: probe for session, probe in self._probes.items() if not probe.response.done()}
        self._probes = {
            session: unanswered.get(session) or _Probe(session.post("Runtime.evaluate", expression="0"))
            for session in self._frames.sessions
        }
        return list(self._probes.values())

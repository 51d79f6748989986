"""The open runs of a gateway. A run id is private to its caller."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from appliance.auth.labels import LabelScope
from appliance.auth.tokens import TOKEN_ENDED_MESSAGE
from appliance.browser.events import Event
from appliance.core.errors import (
    REOPEN_REMEDIATION,
    CapacityError,
    ClosedError,
    DrainingError,
    FumehoodError,
    StateError,
    UnauthorizedError,
)
from appliance.core.signals import ChangeNotifier, Signal
from appliance.core.text import quote_json
from appliance.runs.call_queue import CallQueue
from appliance.runs.caller import Caller
from appliance.runs.factory import RunFactory
from appliance.runs.final_reports import FinalReport
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import GatewayStoppingError, RunLifecycle
from appliance.runs.run import Run

MAX_FINAL_REPORTS = 1000
# Another process can revoke a token, and sends no notification.
TOKEN_CHECK_INTERVAL_SECONDS = 0.25
type RunKey = tuple[Caller, str]


@dataclass(eq=False)
class _Slot:
    """Reserves a run id from the first call on, so that later calls queue while the run starts."""

    identity: RunIdentity
    lifecycle: RunLifecycle
    calls: CallQueue
    run: Run | None = None
    final_report: FinalReport | None = None


class RunRegistry:
    def __init__(self, factory: RunFactory) -> None:
        self.settings = factory.settings
        self.approvals = factory.approvals
        self.call_finished = Signal[Caller, str, str, float]()
        """Emitted with each call's caller, tool name, outcome and duration in seconds."""
        self.draining_error: DrainingError | None = None
        self.stopping_error: GatewayStoppingError | None = None
        self._factory = factory
        self._serials = itertools.count(1)
        self._slots: dict[RunKey, _Slot] = {}
        self._slot_removed = ChangeNotifier()
        self._unreleased_slots: list[_Slot] = []
        """Every slot whose clean-up has not finished. The pages of an ended run may still be sending."""
        self._closing_slots: dict[RunKey, _Slot] = {}
        """The unreleased slots whose runs ended gracefully."""
        self._final_reports: dict[RunKey, FinalReport] = {}
        """Of each run that its caller did not close, until that caller reopens or closes it."""

    @property
    def count(self) -> int:
        return len(self._slots)

    def get(self, caller: Caller, run_id: str) -> Run | None:
        slot = self._slots.get((caller, run_id))
        return slot.run if slot else None

    def track(self, caller: Caller, run_id: str) -> Callable[[], Run | None]:
        """Returns a function like `get` that finds the current or starting run even after it ends."""
        slot = self._slots.get((caller, run_id))
        return lambda: self.get(caller, run_id) or (slot.run if slot else None)

    def list_open(self) -> list[Run]:
        return [slot.run for slot in self._slots.values() if slot.run and not slot.run.has_ended]

    def list_stoppable(self) -> list[Run]:
        """Returns the open runs, and those that are closing gracefully."""
        return [slot.run for slot in self._unreleased_slots if slot.run and not slot.lifecycle.aborted.done()]

    @asynccontextmanager
    async def acquire(
        self, caller: Caller, run_id: str, create: bool = False, login_name: str | None = None
    ) -> AsyncIterator[Run]:
        """Waits for the run's earlier calls, and yields it. With `create`, a missing run is started."""
        key = (caller, run_id)
        while True:
            if not (slot := await self._find_slot(key)):
                if not create:
                    raise self._make_missing_run_error(key)
                slot = self._add_slot(key)
            async with slot.calls.acquire():
                if slot.lifecycle.ended.done():
                    continue
                run = slot.run or await self._start_run(key, slot, login_name or caller.login)
                run.takeover.require_inactive()
                if login_name and login_name != run.login_name:
                    raise StateError(
                        "this run is open without that login.", "Close it first, or give another runId."
                    )
                yield run
                return

    async def close(self, caller: Caller, run_id: str) -> list[Event]:
        """Returns the events of the run's final report."""
        if slot := await self._find_slot((caller, run_id)):
            if slot.run:
                slot.run.takeover.require_inactive()
            await self._close_slot(slot, _make_closed_error())
            # Only a caller that closes a run is likely to open another, and so to use a spare.
            if not self.stopping_error:
                self._factory.sessions.prepare_spare()
        report = self._final_reports.pop((caller, run_id), slot.final_report if slot else None)
        return report.events if report else []

    def end_runs_of(self, caller: Caller) -> None:
        for slot in list(self._slots.values()):
            if slot.identity.caller == caller:
                # An unload handler could sign out the session that `fumehood login` has just saved.
                is_login = slot.identity.label_scope.is_operator
                (slot.lifecycle.end if is_login else slot.lifecycle.end_gracefully)(_make_closed_error())

    def check_tokens(self) -> None:
        """Ends the runs of tokens that have ended or been cleared, and deletes the files of ended tokens."""
        for slot in list(self._unreleased_slots):
            with suppress(FumehoodError):
                self._check_token(slot.identity.caller, slot)
        upload_sources = self._factory.upload_sources
        for token in list(upload_sources.tokens_with_files):
            if not self._factory.tokens.get_label_scope(token):
                upload_sources.delete_token_files(token)

    async def check_tokens_periodically(self) -> None:
        while True:
            await asyncio.sleep(TOKEN_CHECK_INTERVAL_SECONDS)
            with suppress(FumehoodError):
                self.check_tokens()

    async def drain(self) -> None:
        """Rejects new runs, and waits up to `drain_ms` for the open ones to be closed."""
        self.draining_error = DrainingError(
            "the gateway is about to stop, and opens no more runs.", "Try again later."
        )
        await self._slot_removed.wait_until(lambda: not self._slots, self.settings.drain_ms / 1000)

    async def stop(self) -> None:
        """Rejects new calls, gives current ones limits.close_grace_ms, and waits for every clean-up."""
        reason = self.stopping_error = GatewayStoppingError(
            "the gateway is stopping.", "Connect again later."
        )
        closing = [self._close_slot(slot, reason) for slot in self._slots.values()]
        await asyncio.gather(*closing, self._factory.sessions.close())
        for slot in list(self._unreleased_slots):
            await asyncio.shield(slot.lifecycle.cleaned_up)

    async def _find_slot(self, key: RunKey) -> _Slot | None:
        """Waits for a graceful close of the same run id, whose last requests belong in the next reply."""
        while True:
            if self.stopping_error:
                raise self.stopping_error.with_traceback(None)
            self._check_token(key[0], self._slots.get(key))
            if (slot := self._slots.get(key)) and slot.lifecycle.ended.done():
                self._remove_slot(key, slot)
            if not (closing := self._closing_slots.get(key)):
                return self._slots.get(key)
            await asyncio.wait([closing.lifecycle.cleaned_up])

    def _add_slot(self, key: RunKey) -> _Slot:
        caller, run_id = key
        self._check_capacity(caller)
        label_scope, limits = self._check_token(caller, None), self.settings.limits
        identity = RunIdentity(caller, label_scope, run_id, self.approvals.gateway_id, next(self._serials))
        lifecycle = RunLifecycle(run_id, limits)
        slot = self._slots[key] = _Slot(identity, lifecycle, CallQueue(limits, lifecycle.idle_timeout))
        lifecycle.ended.add_done_callback(lambda _: self._remove_slot(key, slot))
        self._unreleased_slots.append(slot)
        lifecycle.cleaned_up.add_done_callback(lambda _: self._release_slot(key, slot))
        return slot

    async def _start_run(self, key: RunKey, slot: _Slot, login_name: str | None) -> Run:
        run = slot.run = await self._factory.start_run(slot.identity, slot.lifecycle, slot.calls, login_name)
        if report := self._final_reports.pop(key, None):
            cause = report.reason.reason
            run.events.add("note", f"the run was reopened, without its pages or cookies: {cause}")
            for event in report.events:
                run.events.add(event.type, event.text)
        return run

    async def _close_slot(self, slot: _Slot, reason: FumehoodError) -> None:
        """Lets the calls that are already queued finish, for up to limits.close_grace_ms."""
        slot.lifecycle.ending.emit(reason)
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(self.settings.limits.close_grace_ms / 1000),
                slot.calls.acquire(ignore_limit=True),
            ):
                slot.lifecycle.end_gracefully(reason)
        slot.lifecycle.end_gracefully(reason)
        await asyncio.wait([slot.lifecycle.cleaned_up])

    def _remove_slot(self, key: RunKey, slot: _Slot) -> None:
        if self._slots.get(key) is slot:
            del self._slots[key]
            self._slot_removed.notify()
            if slot.lifecycle.aborted.done():
                self._record_final_report(key, slot, was_graceful=False)
            else:
                self._closing_slots[key] = slot

    def _release_slot(self, key: RunKey, slot: _Slot) -> None:
        self._unreleased_slots.remove(slot)
        if self._closing_slots.get(key) is slot:
            del self._closing_slots[key]
            self._record_final_report(key, slot, was_graceful=True)

    def _record_final_report(self, key: RunKey, slot: _Slot, was_graceful: bool) -> None:
        if not slot.run:
            return
        slot.final_report = FinalReport.from_run(slot.run, was_graceful)
        if not isinstance(slot.final_report.reason, StateError):
            self._final_reports[key] = slot.final_report
        if len(self._final_reports) > MAX_FINAL_REPORTS:
            del self._final_reports[next(iter(self._final_reports))]

    def _check_token(self, caller: Caller, slot: _Slot | None) -> LabelScope:
        """Returns the token's label scope. Ends `slot` if that has changed; raises if there is none."""
        label_scope = self._factory.tokens.get_label_scope(caller.token)
        if slot and slot.identity.label_scope != label_scope:
            cleared = ClosedError("an operator has cleared this token's labels.", REOPEN_REMEDIATION)
            slot.lifecycle.end(cleared if label_scope else UnauthorizedError(TOKEN_ENDED_MESSAGE))
        if not label_scope:
            raise UnauthorizedError(TOKEN_ENDED_MESSAGE)
        return label_scope

    def _check_capacity(self, caller: Caller) -> None:
        limits = self.settings.limits
        if self.draining_error:
            raise self.draining_error.with_traceback(None)
        if sum(other.token == caller.token for other, _ in self._slots) >= limits.max_runs_per_token:
            raise limits.make_error(
                "max_runs_per_token", "this token has too many open runs", "Close one first.", CapacityError
            )
        if len(self._slots) >= limits.max_runs:
            raise limits.make_error(
                "max_runs", "the gateway has too many open runs", "Try again later.", CapacityError
            )

    def _make_missing_run_error(self, key: RunKey) -> FumehoodError:
        if report := self._final_reports.get(key):
            return report.make_error(key[1])
        return StateError(f"the run {quote_json(key[1])} is not open.", "Call browser_open.")


def _make_closed_error() -> StateError:
    return StateError("the run was closed.", "Call browser_open.")

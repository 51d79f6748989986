"""What a caller still has to learn about a run that has ended."""

from dataclasses import dataclass

from appliance.browser.events import Event
from appliance.core.errors import (
    BrowserCrashedError,
    ClosedError,
    FumehoodError,
    OperationTimeoutError,
    StateError,
)
from appliance.core.text import quote_json
from appliance.runs.run import Run
from appliance.vault.redaction import Redactor


@dataclass(frozen=True)
class FinalReport:
    reason: FumehoodError
    events: list[Event]
    """The writes that were sent, and the requests that were denied or failed. Already redacted."""

    @classmethod
    def from_run(cls, run: Run, was_graceful: bool) -> FinalReport:
        """After a graceful end, drains the run's events."""
        events = [Event(type="note", text=note) for note in run.session.network.sent_writes.format_notes()]
        # The events of a takeover could reveal what the operator typed.
        if was_graceful and not run.takeover.is_active:
            events += _redact_events(run, [e for e in run.events.drain() if e.type in ("blocked", "failed")])
        return cls(run.lifecycle.ended.result(), events)

    def make_error(self, run_id: str) -> FumehoodError:
        """Returns the error for a call on the ended run."""
        reason = f"the run {quote_json(run_id)} has ended: {self.reason.reason}"
        detail = "\n".join(f"{event.type}: {event.text}" for event in self.events)
        # These codes would say that this call crashed, timed out or met a stopping gateway.
        if isinstance(self.reason, BrowserCrashedError | OperationTimeoutError | ClosedError):
            return StateError(reason, self.reason.remediation, detail=detail)
        return self.reason.replace(reason=reason, detail=detail)


def _redact_events(run: Run, events: list[Event]) -> list[Event]:
    try:
        redactor = run.credentials.build_redactor() if events else Redactor({})
    except FumehoodError:
        return [Event(type=event.type, text="a request, which cannot be redacted") for event in events]
    return [Event(type=event.type, text=redactor.redact_text(event.text)) for event in events]

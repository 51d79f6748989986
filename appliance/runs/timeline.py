"""Recent actions, requests and decisions, for the console. The audit log is the durable record."""

import secrets
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from appliance.core.errors import ErrorCode
from appliance.core.text import truncate_text
from appliance.egress.messages import RequestStopped
from appliance.policy.models import Decision
from appliance.runs.identity import RunIdentity
from appliance.vault.redaction import Redactor

MAX_ENTRIES = 200

type EntryKind = Literal["action", "request", "denied", "failed", "held", "person"]


class Timeline:
    def __init__(self) -> None:
        self.entries: deque[dict[str, Any]] = deque(maxlen=MAX_ENTRIES)

    def add(
        self, kind: EntryKind, subject: str, outcome: str, timestamp: float | None = None, **fields: object
    ) -> None:
        """An entry that equals the previous one only increments its `count`."""
        entry: dict[str, Any] = {
            "kind": kind,
            "what": truncate_text(subject, 400),
            "outcome": truncate_text(outcome, 600),
            **fields,
        }
        is_repeated = self.entries and entry.items() <= self.entries[-1].items()
        entry = self.entries.pop() if is_repeated else entry | {"count": 0}
        self.entries.append(entry | {"time": timestamp or time.time(), "count": entry["count"] + 1})


class RunTimeline(Timeline):
    """Also copies each denial to `gateway_denials`, which outlives the run."""

    def __init__(
        self, identity: RunIdentity, gateway_denials: Timeline, build_redactor: Callable[[], Redactor]
    ) -> None:
        super().__init__()
        self._identity = identity
        self._gateway_denials = gateway_denials
        self._build_redactor = build_redactor

    def add_allowed_request(self, method: str, url: str, status: int) -> None:
        self.add("request", f"{method} {url}", f"allowed, {status}")

    def add_stopped_request(self, report: RequestStopped) -> None:
        subject = f"{report.method} {report.url}"
        self._add_error(subject, report.code, report.reason, report.rule, report.remediation, report.audit_id)

    def add_denial(self, subject: str, decision: Decision) -> None:
        self._add_error(
            subject, ErrorCode.DENIED, decision.reason, decision.rule, decision.remediation, decision.audit_id
        )

    def _add_error(
        self,
        subject: str,
        code: ErrorCode,
        reason: str,
        rule: str | None,
        remediation: str | None,
        audit_id: str | None,
    ) -> None:
        subject, reason, remediation = self._build_redactor().redact_json([subject, reason, remediation])
        self.add("denied" if rule else "failed", subject, reason, rule=rule or code)
        if code is ErrorCode.DENIED:
            self._gateway_denials.add(
                "denied",
                subject,
                reason,
                rule=rule,
                mend=remediation,
                token=self._identity.label_scope.token_name,
                run=self._identity.run_id,
            )
            # A repeated denial keeps the ids of the first.
            self._gateway_denials.entries[-1].setdefault("id", secrets.token_hex(8))
            self._gateway_denials.entries[-1].setdefault("auditId", audit_id)

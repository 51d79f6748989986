"""A gateway's pending approvals, and their outcomes.

Each approval is resolved once, and is granted only if its audit line was written. The outcome is stored, so
the agent can query it after its run or the gateway has ended.
"""

import asyncio
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

from appliance.approvals.details import ApprovalDetails
from appliance.approvals.webhook import Webhook
from appliance.audit.writer import AuditLog
from appliance.auth.tokens import Token
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.errors import DeniedError, FumehoodError, NotFoundError, StateError
from appliance.core.text import quote_json
from appliance.core.urls import Origin
from appliance.policy.models import WriteGrant
from appliance.storage.database import Database

RETENTION_SECONDS = 7 * 86_400

type Scope = Literal["request", "run"]
"""`run` also allows the run's other writes to the request's origin."""
type Outcome = Literal["approved", "denied", "expired", "abandoned", "closed", "restarted"]
_OUTCOME_DESCRIPTIONS: dict[str, str] = {
    "approved": "an approver approved it",
    "denied": "an approver denied it",
    "expired": "no approver responded in time (limits.approval_timeout_ms)",
    "abandoned": "the page canceled it",
    "closed": "its run was closed",
    "restarted": "the gateway or its browser was restarted",
}


class GrantStore(Protocol):
    """The write grants of one run."""

    def check_grant(self, grant: WriteGrant) -> None: ...
    def add_grant(self, grant: WriteGrant, by: str) -> None: ...


@dataclass(eq=False)
class Approval:
    token: Token
    run_id: str
    details: ApprovalDetails
    expires: float
    grants: GrantStore
    id: str = field(default_factory=lambda: f"a{secrets.token_hex(6)}")
    created: float = field(default_factory=time.time)
    outcome: asyncio.Future[Outcome] = field(default_factory=asyncio.Future)
    approver_note: str = ""
    """The approver's message to the agent."""
    screenshot: asyncio.Task[str | None] | None = None
    scope: Scope = "request"
    """`run` once it is approved under a grant."""

    @property
    def grant_origin(self) -> Origin | None:
        """The origin that scope `run` would cover, or None if that scope is not possible."""
        return grant.origin if (grant := self.details.offer.grant) else None

    def build_grant(self) -> WriteGrant:
        """Raises StateError if scope `run` is not possible."""
        offer = self.details.offer
        if offer.needs_upgrade:
            raise StateError(
                "scope run is not possible: the bundle's rules do not read `input.grant`.",
                "Run `fumehood policy init --upgrade DIR`, or approve only this request.",
            )
        if not offer.grant:
            rule = quote_json(offer.blocking_rule or self.details.decision.rule)
            subject = f"the rule {rule}" if self.details.kind in ("request", "socket") else "this approval"
            raise StateError(
                f"scope run is not possible: it waives only level-ask and level-browse, not {subject}.",
                "Approve it without a scope, or deny it.",
            )
        self.grants.check_grant(offer.grant)
        return offer.grant.model_copy(update={"approval_id": self.id})

    def summarize(self) -> dict[str, Any]:
        times = {"created": self.created, "expires": self.expires}
        return {
            "id": self.id,
            "token": {"name": self.token.name},
            "run": {"id": self.run_id},
            "summary": self.details.summary,
            "rule": self.details.decision.rule,
            "reason": self.details.decision.reason,
            "grantOrigin": self.grant_origin and str(self.grant_origin),
        } | {
            name: datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")
            for name, timestamp in times.items()
        }

    def describe(self) -> dict[str, Any]:
        return (
            self.summarize()
            | self.details.model_dump(mode="json", exclude={"decision", "offer"})
            | {"mend": self.details.decision.remediation}
        )


def make_dropped_error(approval_id: str, outcome: str, note: str) -> FumehoodError:
    note_suffix = note and f", with the note {quote_json(note)}"
    remediation = (
        "Do not try it another way."
        if outcome == "denied"
        else "Repeat the action to request approval again."
    )
    return DeniedError(
        f"{approval_id} was dropped, and nothing was sent: {_OUTCOME_DESCRIPTIONS[outcome]}{note_suffix}.",
        remediation,
        rule=f"approval-{outcome}",
    )


class ApprovalRegistry:
    def __init__(self, settings: Settings, database: Database, audit: AuditLog, webhook: Webhook) -> None:
        self.pending: dict[str, Approval] = {}
        self.gateway_id = control_socket.generate_gateway_id()
        self._settings = settings
        self._database = database
        self._audit = audit
        self._webhook = webhook

    def add(self, token: Token, run_id: str, details: ApprovalDetails, grants: GrantStore) -> Approval:
        timeout_seconds = self._settings.limits.approval_timeout_ms / 1000
        approval = Approval(token, run_id, details, time.time() + timeout_seconds, grants)
        with self._database.transaction():
            self._database.query(
                "DELETE FROM approvals WHERE created < ?", approval.created - RETENTION_SECONDS
            )
            row = approval.id, token.id, approval.created, self.gateway_id
            self._database.query("INSERT INTO approvals VALUES (?, ?, ?, ?, NULL, NULL)", *row)
            self._audit_event(approval, {"event": "held"})
        self.pending[approval.id] = approval
        timer = asyncio.get_running_loop().call_later(timeout_seconds, self.drop, approval, "expired")
        approval.outcome.add_done_callback(lambda _: timer.cancel())
        self._webhook.notify("approval.held", approval.summarize())
        return approval

    def get(self, approval_id: str) -> Approval:
        if approval_id not in self.pending:
            rows = self._database.query(
                "SELECT outcome FROM approvals WHERE id = ? AND outcome NOTNULL", approval_id
            )
            reason = f"{quote_json(approval_id[:40])} is not pending"
            if rows:
                raise NotFoundError(f"{reason}: {_OUTCOME_DESCRIPTIONS[rows[0][0]]}.")
            raise NotFoundError(f"{reason}.", "`fumehood approvals list` shows the pending approvals.")
        return self.pending[approval_id]

    def approve(self, approval: Approval, by: str, scope: Scope = "request") -> None:
        """If `scope` is not possible, raises StateError and leaves `approval` pending."""
        if scope == "run":
            grant = approval.build_grant()
            self.approve_under_grant(approval, grant, by)
            approval.grants.add_grant(grant, by)
        else:
            self._record_approval(approval, by, {"scope": scope})
            self._resolve_approval(approval, "approved", by)

    def approve_under_grant(self, approval: Approval, grant: WriteGrant, by: str) -> None:
        grant_fields = {"origin": str(grant.origin), "grantId": grant.approval_id}
        reason = f"scope run: writes to {grant.origin}"
        self._record_approval(approval, by, {"scope": "run", "reason": reason} | grant_fields)
        approval.scope = "run"
        self._resolve_approval(approval, "approved", by)

    def drop(self, approval: Approval, outcome: Outcome, by: str | None = None, note: str = "") -> None:
        if not approval.outcome.done():
            approval.approver_note = note
            # A failed write must not leave the approval pending.
            with suppress(FumehoodError):
                self._store_outcome(approval, outcome)
            with suppress(FumehoodError):
                self._audit_event(approval, {"event": outcome} | ({"by": by} if by else {}))
            self._resolve_approval(approval, outcome, by)

    def make_lookup_error(self, token: Token, approval_id: str) -> FumehoodError:
        """Returns an error that gives the status of an approval that is not in the calling run."""
        statement = "SELECT outcome, note, gate FROM approvals WHERE id = ? AND token = ?"
        for outcome, note, gateway_id in self._database.query(statement, approval_id, token.id):
            if outcome == "approved":
                return StateError(
                    f"{approval_id} was approved, in another run or one that has ended.", "Check its result."
                )
            if not outcome and control_socket.is_gateway_running(self._settings, gateway_id):
                return StateError(f"{approval_id} is pending in another run.", "Give that run's runId.")
            return make_dropped_error(approval_id, outcome or "restarted", note or "")
        return StateError(
            f"this token has no approval {quote_json(approval_id)}.", "Use an approvalId from a reply."
        )

    def _record_approval(self, approval: Approval, by: str, audit_fields: dict[str, str]) -> None:
        with self._database.transaction():
            self._store_outcome(approval, "approved")
            self._audit_event(approval, {"event": "approved", "by": by} | audit_fields)

    def _store_outcome(self, approval: Approval, outcome: Outcome) -> None:
        self._database.query(
            "UPDATE approvals SET outcome = ?, note = ? WHERE id = ?",
            outcome,
            approval.approver_note,
            approval.id,
        )

    def _audit_event(self, approval: Approval, fields: dict[str, str]) -> None:
        summary = approval.summarize()
        audit_fields = {name: summary[name] for name in ("token", "run", "summary", "rule")}
        try:
            self._audit.append("approval", fields | {"approvalId": approval.id} | audit_fields)
        except OSError as error:
            raise DeniedError(
                f"the audit log cannot be written: {error}.", rule="audit-unavailable"
            ) from error

    def _resolve_approval(self, approval: Approval, outcome: Outcome, by: str | None) -> None:
        del self.pending[approval.id]
        approval.outcome.set_result(outcome)
        fields = {"outcome": outcome, "by": by, "scope": approval.scope}
        self._webhook.notify("approval.ended", approval.summarize() | fields)

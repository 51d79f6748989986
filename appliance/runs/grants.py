"""A run's write grants: the origins whose writes an approver has allowed for the rest of the run.

Rego applies a grant, and compares it with the token's labels in every decision. This module only needs to
detect that a label has ended a grant in order to report it. Grants are not stored: they end with the run.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from appliance.audit.writer import AuditLog
from appliance.auth.labels import LabelStore
from appliance.browser.session import BrowserSession
from appliance.core.errors import StateError
from appliance.core.signals import Signal
from appliance.core.urls import Origin
from appliance.egress.messages import SetGrants
from appliance.policy.models import WriteGrant
from appliance.runs.identity import RunIdentity
from appliance.runs.lifecycle import RunLifecycle
from appliance.runs.proxy_session import ProxySession
from appliance.runs.timeline import RunTimeline


@dataclass(frozen=True)
class GrantEntry:
    grant: WriteGrant
    by: str
    created: float = field(default_factory=time.time)

    @property
    def summary(self) -> str:
        return f"writes to {self.grant.origin}"

    def describe(self) -> dict[str, Any]:
        return {
            "id": self.grant.approval_id,
            "origin": str(self.grant.origin),
            "by": self.by,
            "created": datetime.fromtimestamp(self.created, UTC).isoformat(timespec="seconds"),
        }


class RunGrants:
    def __init__(
        self,
        identity: RunIdentity,
        lifecycle: RunLifecycle,
        session: BrowserSession,
        proxy: ProxySession,
        timeline: RunTimeline,
        labels: LabelStore,
        audit: AuditLog,
    ) -> None:
        self.added = Signal[GrantEntry]()
        self._identity = identity
        self._events = session.events
        self._proxy = proxy
        self._timeline = timeline
        self._labels = labels
        self._audit = audit
        self._by_origin: dict[Origin, GrantEntry] = {}
        session.network.request_allowed.connect(lambda *_: self._remove_ended())
        session.network.request_stopped.connect(lambda _: self._remove_ended())
        lifecycle.cleanup.callback(self._remove_all)

    def list_active(self) -> list[GrantEntry]:
        self._remove_ended()
        return list(self._by_origin.values())

    def is_granted(self, origin: Origin | None) -> bool:
        return any(entry.grant.origin == origin for entry in self.list_active())

    def check_grant(self, grant: WriteGrant) -> None:
        if new_labels := self._format_new_labels(grant):
            raise StateError(
                f"scope run is not possible: the token has read {new_labels} since this request was made.",
                "Approve only this request, or deny it.",
            )

    def add_grant(self, grant: WriteGrant, by: str) -> None:
        """The proxy applies `grant` after the next `update_proxy`."""
        entry = self._by_origin[grant.origin] = GrantEntry(grant, by)
        self._timeline.add("person", entry.summary, f"allowed for this run by {by}")
        self._events.add("note", f"an approver allowed {entry.summary} for the rest of this run")
        self.added.emit(entry)

    async def withdraw_grant(self, entry: GrantEntry, by: str) -> None:
        """Returns once the proxy has closed the WebSockets that only the grant allowed."""
        self._remove_entry(entry, "an approver withdrew it", {"event": "grant-withdrawn", "by": by})
        await self.update_proxy()

    async def update_proxy(self) -> None:
        grants = [entry.grant for entry in self.list_active()]
        await self._proxy.send(SetGrants(run=self._proxy.serial, grants=grants))

    def _format_new_labels(self, grant: WriteGrant) -> str:
        labels = self._labels.get_token_input(self._identity.label_scope).labels
        return ", ".join(label for label in labels if label not in grant.labels)

    def _remove_ended(self) -> None:
        for entry in list(self._by_origin.values()):
            if new_labels := self._format_new_labels(entry.grant):
                self._remove_entry(entry, f"the token has read {new_labels}", {"event": "grant-ended"})

    def _remove_all(self) -> None:
        for entry in list(self._by_origin.values()):
            self._remove_entry(entry, "its run was closed", {"event": "grant-ended"})

    def _remove_entry(self, entry: GrantEntry, reason: str, audit_fields: dict[str, str]) -> None:
        grant = self._by_origin.pop(entry.grant.origin).grant
        self._timeline.add("person", entry.summary, f"no longer allowed for this run: {reason}")
        self._events.add("note", f"the grant for {entry.summary} has ended: {reason}")
        fields = {"approvalId": grant.approval_id, "summary": entry.summary, "origin": str(grant.origin)}
        # A failed write must not keep the grant active.
        with suppress(OSError):
            self._audit.append(
                "approval", audit_fields | fields | {"reason": reason} | self._identity.to_audit_fields()
            )

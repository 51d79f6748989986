"""The identity behind a tool call. A run is private to its caller."""

from dataclasses import dataclass, field
from typing import Any

from appliance.approvals.client_approver import ClientApprover
from appliance.approvals.details import ApprovalDetails
from appliance.auth.tokens import Token


@dataclass(frozen=True)
class Caller:
    token: Token
    bridge_id: int = 0
    """Each bridged `fumehood mcp` has its own runs, as it would with a gateway of its own."""
    sites: dict[str, Any] = field(default_factory=dict, compare=False)
    """The bridge's compiled `--site` entries, which apply to its runs alone."""
    login: str | None = field(default=None, compare=False)
    """The saved login that its runs start from, unless `browser_open` names another."""
    approver: ClientApprover | None = field(default=None, compare=False)
    """Set by `--approve-in-client`."""

    def can_decide(self, details: ApprovalDetails) -> bool:
        """Whether the caller is an approver for `details`, which belong to one of its own runs."""
        return self.approver is not None and self.approver.can_decide(details)

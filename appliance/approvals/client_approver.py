"""The MCP client of `fumehood mcp --approve-in-client`, which is an approver only for its own runs."""

from dataclasses import dataclass

from appliance.approvals.details import GRANTABLE_RULE_IDS, ApprovalDetails


@dataclass
class ClientApprover:
    can_elicit: bool = False
    """Whether the client declared form elicitation with its latest call."""

    def can_decide(self, details: ApprovalDetails) -> bool:
        """A decision names only one of the rules that apply. An offered grant shows that no other does."""
        return self.can_elicit and details.offer.grant is not None

    def explain_denial(self, rule: str | None) -> str | None:
        """Returns why the client was not prompted, if `rule` is one that it usually decides."""
        if rule not in GRANTABLE_RULE_IDS:
            return None
        if not self.can_elicit:
            return "--approve-in-client has no effect, because this MCP client does not support elicitation"
        return (
            "the MCP client cannot approve a request to which another rule also applies, or any request"
            " under a bundle that needs `fumehood policy init --upgrade DIR`"
        )

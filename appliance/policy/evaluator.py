"""Evaluates a policy input and audits the decision. A decision that cannot be audited is a denial."""

from collections import Counter

from appliance.audit.writer import AuditLog
from appliance.policy.client import PolicyClient
from appliance.policy.models import Decision, PolicyInput

MAX_COUNTED_RULES = 500


class PolicyEvaluator:
    def __init__(self, client: PolicyClient, audit: AuditLog, with_values: bool) -> None:
        self.client = client
        self.decision_counts: Counter[tuple[str, str, str]] = Counter()
        """The number of decisions by package, outcome and rule id."""
        self._audit = audit
        self._with_values = with_values

    async def evaluate(self, policy_input: PolicyInput) -> Decision:
        return self.record_decision(policy_input, await self.query_decision(policy_input))

    async def query_decision(self, policy_input: PolicyInput) -> Decision:
        """Does not audit the decision."""
        while True:
            client = self.client
            decision = await client.query_decision(policy_input)
            # If the policy was replaced during the query, discard the decision and query the new one.
            if client is self.client:
                return decision

    def record_decision(self, policy_input: PolicyInput, decision: Decision) -> Decision:
        record = {
            "package": policy_input.package,
            **decision.model_dump(exclude={"remediation", "label"}),
            "policyDigest": self.client.address.digest,
            **policy_input.to_audit_record(self._with_values),
        }
        try:
            self._audit.append("decision", record)
        except OSError as error:
            decision = Decision.deny("audit-unavailable", f"the audit log cannot be written: {error}")
        key = policy_input.package, decision.decision, decision.rule[:64]
        self.decision_counts[
            key
            if key in self.decision_counts or len(self.decision_counts) < MAX_COUNTED_RULES
            else (*key[:2], "other")
        ] += 1
        return decision

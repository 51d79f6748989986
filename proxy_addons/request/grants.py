"""Determines whether a write grant would allow a request that awaits approval."""

from appliance.approvals.details import GRANTABLE_RULE_IDS, GrantOffer
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.models import Decision, RequestInput, WriteGrant


async def compute_grant_offer(
    evaluator: PolicyEvaluator, policy_input: RequestInput, tunnel_decision: Decision | None
) -> GrantOffer:
    """Evaluates `policy_input` with a grant, because a decision names only one of the rules that apply.

    No request is sent on this decision, so it is not audited.
    """
    if tunnel_decision:
        return GrantOffer(blocking_rule=tunnel_decision.rule)
    grant = WriteGrant(origin=policy_input.request.origin, labels=policy_input.token.labels)
    decision = await evaluator.query_decision(policy_input.model_copy(update={"grant": grant}))
    if decision.is_allowed and decision.grant_label:
        grant.labels = sorted({*grant.labels, decision.grant_label})
        return GrantOffer(grant=grant)
    return GrantOffer(
        blocking_rule=decision.rule,
        needs_upgrade=decision.rule in GRANTABLE_RULE_IDS and not decision.is_allowed,
    )

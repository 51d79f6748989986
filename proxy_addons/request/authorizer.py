"""The authorization steps of a request: evaluate policy, wait for approval, and store the label."""

from dataclasses import dataclass

from appliance.core.errors import ErrorCode, FumehoodError
from appliance.egress.messages import DocumentRequested
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.models import Decision, RequestInput
from proxy_addons.connection.revocation import ConnectionRevoker
from proxy_addons.request import grants
from proxy_addons.request.approvals import ApprovalRequester
from proxy_addons.request.context import RequestContext
from proxy_addons.request.local_rules import LIMIT_RULE_IDS, REQUEST_LIMIT_RULE_ID
from proxy_addons.state.flow import get_flow_state


@dataclass(frozen=True)
class Evaluation:
    policy_input: RequestInput
    decision: Decision


class RequestAuthorizer:
    def __init__(
        self, evaluator: PolicyEvaluator, revoker: ConnectionRevoker, approvals: ApprovalRequester
    ) -> None:
        self._evaluator = evaluator
        self._revoker = revoker
        self._approvals = approvals

    async def deny_request(self, context: RequestContext, denial: Decision) -> None:
        """Audits and reports a denial from a local rule."""
        run = context.run
        is_request_limit = denial.rule == REQUEST_LIMIT_RULE_ID
        async with run.decision_semaphore:
            # A page that keeps sending requests beyond the limit gets one audit line.
            if not (is_request_limit and run.is_request_limit_audited):
                run.is_request_limit_audited |= is_request_limit
                policy_input = await run.build_policy_input(context.request)
                denial = self._evaluator.record_decision(policy_input, denial)
        code = ErrorCode.LIMIT if denial.rule in LIMIT_RULE_IDS else ErrorCode.DENIED
        await run.report_denial(context.request, context.key, denial, code)

    async def evaluate_policy(self, context: RequestContext) -> Evaluation:
        """Reads the token's labels, then queries policy and audits the decision."""
        run, flow, request = context.run, context.flow, context.request
        # Both are registered before the query, so that a concurrent input, label or policy revokes them.
        if context.ips is not None and request.kind == "socket":
            run.websockets[flow.client_conn.id] = request
        async with run.decision_semaphore:
            policy_input = await run.build_policy_input(request)
            if context.ips is not None and request.kind == "request":
                run.in_flight[flow.id] = flow, policy_input
            return Evaluation(policy_input, await self._evaluator.evaluate(policy_input))

    async def wait_for_approval(
        self, context: RequestContext, evaluation: Evaluation, offers_grant: bool = True
    ) -> Evaluation | None:
        """Returns the evaluation to enforce, or None if an approval was required and not granted."""
        run, flow, state = context.run, context.flow, get_flow_state(context.flow)
        policy_input, decision = evaluation.policy_input, evaluation.decision
        if decision.is_allowed and (tunnel_decision := run.tunnel_decisions.get(flow.client_conn.id)):
            inherited = tunnel_decision.model_copy(update={"label": decision.label})
            decision = self._evaluator.record_decision(policy_input, inherited)
        if decision.decision == "ask" and state.is_approved_by_client:
            # A rule that the client cannot waive may apply now, with the addresses or under a new policy.
            async with run.decision_semaphore:
                offer = await grants.compute_grant_offer(
                    self._evaluator, policy_input, run.tunnel_decisions.get(flow.client_conn.id)
                )
            state.is_approved = offer.grant is not None
        if decision.decision != "ask" or state.is_approved:
            return Evaluation(policy_input, decision)
        approval_key = flow.client_conn.id if context.request.kind == "socket" else flow.id
        run.approval_rules[approval_key] = decision.rule
        response = await self._approvals.request_approval(context, policy_input, decision, offers_grant)
        if response.is_under_grant:
            # Only the grant allows the request, so withdrawing it also closes a WebSocket.
            run.approval_rules.pop(approval_key, None)
            return await self.wait_for_approval(
                context, await self.evaluate_policy(context), offers_grant=False
            )
        state.is_approved, state.is_approved_by_client = response.approved, response.is_by_client
        if not state.is_approved:
            run.approval_rules.pop(approval_key, None)
            return None
        # The policy or the token's labels may have changed while the approval was pending.
        if response.is_by_client:
            return await self.wait_for_approval(context, await self.evaluate_policy(context))
        return await self.evaluate_policy(context)

    async def store_label(self, context: RequestContext, evaluation: Evaluation) -> Evaluation:
        """Stores the label of a decision that is not a denial. Returns a denial if that fails.

        Also reports a new document origin, so that its site's secrets are redacted even without a label.
        """
        run, request = context.run, context.request
        policy_input, decision = evaluation.policy_input, evaluation.decision
        if decision.decision == "deny":
            return evaluation
        # Registered before the await, so that a policy that arrives during it labels this endpoint too.
        if (request.host, request.port) not in run.visited_endpoints:
            run.visited_endpoints[request.host, request.port] = request.to_plain_get()
        try:
            await self._revoker.add_label(run, decision.label, policy_input.token.labels)
        except OSError, FumehoodError:
            denial = Decision.deny("label-unavailable", "its label cannot be stored")
            return Evaluation(policy_input, self._evaluator.record_decision(policy_input, denial))
        if request.navigation and request.origin not in run.document_origins:
            # Chromium's own event could reach the tool server after a snapshot of the document.
            await run.send_notification(DocumentRequested(run=run.serial, origin=request.origin))
        return evaluation

    async def enforce_decision(self, context: RequestContext, evaluation: Evaluation) -> bool:
        """Reports a denial. Returns whether the request may proceed."""
        if evaluation.decision.decision == "deny":
            await context.run.report_denial(context.request, context.key, evaluation.decision)
            return False
        return not context.run.is_closed

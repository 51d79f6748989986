"""Adds an origin's bound secrets to a request: headers, and a client certificate.

Invariants: each request and each redirect hop is decided separately. A secret is added only after policy
has allowed the request and the secret's use, any approval was granted, and the token's label is stored.
"""

from appliance.core.errors import FumehoodError
from appliance.egress.messages import BoundSecretsQuery, BoundSecretsResponse
from appliance.policy import models
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.models import Decision
from appliance.vault.bound_secrets import BoundSecret
from proxy_addons.request import initiators
from proxy_addons.request.authorizer import Evaluation, RequestAuthorizer
from proxy_addons.request.context import RequestContext
from proxy_addons.state.flow import get_flow_state

UNAVAILABLE_RULE_ID = "secret-unavailable"


class BoundSecretAuthorizer:
    def __init__(self, evaluator: PolicyEvaluator, authorizer: RequestAuthorizer) -> None:
        self._evaluator = evaluator
        self._authorizer = authorizer

    async def authorize_secrets(self, context: RequestContext, evaluation: Evaluation) -> Evaluation:
        """Sets `context.bound_secrets`. Returns `evaluation`, or a denial if a secret cannot be used."""
        run, origin, policy_input = context.run, context.request.origin, evaluation.policy_input
        if (
            evaluation.decision.decision == "deny"
            or origin not in policy_input.credential_origins
            or not await run.labels.has_bound_secret(origin)
        ):
            return evaluation
        if not initiators.is_first_party(run, context.flow, context.request, context.provenance):
            get_flow_state(context.flow).is_secret_withheld = True
            return evaluation
        response = await _query_secrets(context)
        if response.error:
            denial = Decision.deny(UNAVAILABLE_RULE_ID, response.error)
            return Evaluation(policy_input, self._evaluator.record_decision(policy_input, denial))
        for secret in response.secrets:
            decision = await self._evaluate_use(context, policy_input, secret)
            outcome = await self._authorizer.store_label(context, Evaluation(policy_input, decision))
            if not outcome.decision.is_allowed:
                return outcome
        context.bound_secrets = response.secrets
        return evaluation

    async def _evaluate_use(
        self, context: RequestContext, request_input: models.RequestInput, secret: BoundSecret
    ) -> Decision:
        """Returns a denial, or an `allow` decision that has a label. The audit record names the secret."""
        origin = context.request.origin
        credential = models.Credential(kind="bound", name=secret.name, origin=origin)
        action_input = models.ActionInput(
            token=request_input.token,
            run=request_input.run,
            credential_origins=request_input.credential_origins,
            action=models.Action(
                name="authenticate", effect="move", destination=origin, credential=credential
            ),
        )
        async with context.run.decision_semaphore:
            decision = await self._evaluator.evaluate(action_input)
        if decision.decision == "ask":
            return Decision.deny(
                decision.rule, f"{decision.reason}, but a bound secret cannot wait for approval"
            )
        return decision.model_copy(update={"label": decision.label or str(origin)})


def add_secrets(context: RequestContext) -> None:
    """Adds `context.bound_secrets` to the request, and starts redacting them from responses."""
    run, headers, state = context.run, context.flow.request.headers, get_flow_state(context.flow)
    for secret in context.bound_secrets:
        if not secret.header:
            state.tls_context = run.get_tls_context(secret.content)
        else:
            name, value = secret.header
            # A browser's Basic credentials do not replace a script's own token either.
            if secret.mode == "basic" and not headers.get(name, "basic ").lower().startswith("basic "):
                continue
            run.secrets.register_bound_secret(secret, context.request.origin)
            headers.pop(name, None)
            headers[name] = value
        state.bound_secret_names.append(secret.name)


async def _query_secrets(context: RequestContext) -> BoundSecretsResponse:
    try:
        response = await context.run.rpc.request(
            BoundSecretsQuery(run=context.run.serial, origin=context.request.origin)
        )
    except OSError, FumehoodError:
        response = None
    if isinstance(response, BoundSecretsResponse):
        return response
    return BoundSecretsResponse(
        error="its origin's secrets cannot be read. An operator must check the gateway's log"
    )

"""Authorizes a run's actions, and sends each action's cause to the proxy."""

from typing import Any

from appliance.auth.labels import LabelStore
from appliance.browser.session import BrowserSession
from appliance.core.errors import DeniedError
from appliance.core.urls import Origin
from appliance.egress.messages import AddLabel, SetCause
from appliance.policy import models
from appliance.policy.evaluator import PolicyEvaluator
from appliance.runs.identity import RunIdentity
from appliance.runs.proxy_session import ProxySession


class RunAuthorizer:
    def __init__(
        self,
        identity: RunIdentity,
        session: BrowserSession,
        proxy: ProxySession,
        evaluator: PolicyEvaluator,
        labels: LabelStore,
    ) -> None:
        self._identity = identity
        self._session = session
        self._proxy = proxy
        self._evaluator = evaluator
        self._labels = labels
        self._input_origins: list[Origin] = []
        self._evaluated_origins: list[Origin] = []

    async def evaluate(self, input_type: type[models.PolicyInput], **fields: Any) -> models.Decision:
        """Returns the audited decision for an input of `input_type` with `fields` and this run's state."""
        scope = self._identity.label_scope
        run = models.Run(
            id=self._identity.run_id,
            pages=self._list_page_origins(),
            inputs=self._input_origins,
            evaluated=self._evaluated_origins,
            sites=self._identity.caller.sites,
            by_operator=scope.is_operator,
        )
        policy_input = input_type(
            token=self._labels.get_token_input(scope),
            run=run,
            credential_origins=self._labels.list_credential_origins(),
            **fields,
        )
        return await self._evaluator.evaluate(policy_input)

    async def authorize_login(self, credential: models.Credential) -> None:
        action = models.Action(name="login", effect="move", credential=credential)
        decision = await self.evaluate(models.ActionInput, action=action)
        if not decision.is_allowed:
            raise DeniedError(decision.format_message("a login cannot wait for approval"), rule=decision.rule)
        await self.send_cause(action, decision.label)

    async def send_cause(
        self, action: models.Action, label: str | None, destination_key: str | None = None
    ) -> None:
        """Stores the token's label if `action` uses a credential. Returns once the proxy has the cause."""
        if action.credential:
            await self._store_label(label or str(action.credential.origin))
        if action.effect == "evaluate":
            # A page without an origin of its own, such as a blank popup, may share that of its opener.
            origins = [action.page] if action.page else self._list_page_origins()
            self._evaluated_origins = list(dict.fromkeys(self._evaluated_origins + origins))
        input_origins: list[Origin] = []
        if action.effect in ("input", "evaluate"):
            input_origins = list(
                {origin for origin in (action.page, action.element and action.element.origin) if origin}
            )
            self._input_origins += [origin for origin in input_origins if origin not in self._input_origins]
        await self._proxy.send(
            SetCause(
                run=self._proxy.serial,
                cause=models.Cause(action=action.name, element=action.element),
                pages=self._list_page_origins(),
                inputs=input_origins,
                destination_key=destination_key,
            )
        )

    async def _store_label(self, site: str) -> None:
        await self._proxy.send(AddLabel(run=self._proxy.serial, site=site))
        if site not in self._labels.get_token_input(self._identity.label_scope).labels:
            raise DeniedError(
                f"the token's label {site} cannot be stored.",
                "An operator must check state_dir.",
                rule="label-unavailable",
            )

    def _list_page_origins(self) -> list[Origin]:
        return list(dict.fromkeys(tab.origin for tab in self._session.tabs.by_id.values() if tab.origin))

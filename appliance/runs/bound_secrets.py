"""Gives the proxy the bound secrets that a run's token is granted. The proxy has no vault key."""

from appliance.auth.tokens import TokenStore
from appliance.browser.events import EventBuffer
from appliance.core.errors import FumehoodError
from appliance.core.urls import Origin
from appliance.egress.messages import AuthenticationFailed, BoundSecretsResponse
from appliance.runs.credentials import RunCredentials
from appliance.runs.identity import RunIdentity
from appliance.vault import bindings
from appliance.vault.bound_secrets import BoundSecret
from appliance.vault.store import Vault


class BoundSecretProvider:
    def __init__(
        self,
        identity: RunIdentity,
        tokens: TokenStore,
        vault: Vault,
        credentials: RunCredentials,
        events: EventBuffer,
    ) -> None:
        self._identity = identity
        self._tokens = tokens
        self._vault = vault
        self._credentials = credentials
        self._events = events

    def find_bound_secrets(self, origin: Origin) -> BoundSecretsResponse:
        """Nothing is cached, so a deleted or replaced secret is not used by the next request."""
        try:
            secrets = self._load_granted_secrets(origin)
        except FumehoodError as error:
            return BoundSecretsResponse(error=error.message)
        name_by_target: dict[str, str] = {}
        for secret in secrets:
            target = f"{secret.header[0].lower()} header" if secret.header else "client certificate"
            if (other_name := name_by_target.setdefault(target, secret.name)) != secret.name:
                return BoundSecretsResponse(
                    error=f"the secrets {other_name} and {secret.name} both set the {target} for {origin}."
                    " An operator must delete one, or create a token that is granted only one"
                )
            if secret.header:
                self._credentials.record_bound_secret(secret)
        return BoundSecretsResponse(secrets=secrets)

    def on_document_requested(self, origin: Origin) -> None:
        self._credentials.opened_sites.add_origin(origin)

    def on_authentication_failed(self, report: AuthenticationFailed) -> None:
        self._events.add("note", f"{report.request}: {report.message}", group=report.message)

    def _load_granted_secrets(self, origin: Origin) -> list[BoundSecret]:
        granted_names = self._tokens.get_grants(self._identity.token)["secrets"]
        # No agent can access the run of `fumehood login`, which must reach the site's sign-in page.
        is_operator = self._identity.label_scope.is_operator
        return [
            bindings.load_bound_secret(self._vault, entry)
            for entry in self._vault.list_entries("secret")
            if entry.is_bound and entry.origin == origin and (is_operator or entry.name in granted_names)
        ]

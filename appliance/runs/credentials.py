"""The secrets and passwords that have entered a run, which must be redacted from its output."""

import codecs
import json
import re
import secrets
import string
from contextlib import suppress
from urllib.parse import urlencode

from appliance.approvals.details import ApprovalDetails
from appliance.auth.tokens import TokenStore
from appliance.browser.hooks import TypedSecrets
from appliance.config.budget import Budget
from appliance.core import urls
from appliance.core.errors import FumehoodError, InputError
from appliance.egress.messages import RegisterSecret
from appliance.policy import models
from appliance.runs.identity import RunIdentity
from appliance.runs.opened_sites import OpenedSites
from appliance.runs.proxy_session import ProxySession
from appliance.vault import bindings, redaction
from appliance.vault.bound_secrets import BoundSecret
from appliance.vault.redaction import Redactor
from appliance.vault.secrets import generate_totp
from appliance.vault.store import Vault, VaultEntry

MAX_PLACEHOLDER_LENGTH = 20
MIN_PLACEHOLDER_LENGTH = 8
REDACTED_PASSWORD = "(a password)"
_SECRET_REFERENCE = re.compile(r"\{\{\s*secret\s*:\s*(.*?)\s*\}\}", re.IGNORECASE)


class RunCredentials:
    def __init__(
        self,
        identity: RunIdentity,
        tokens: TokenStore,
        vault: Vault,
        proxy: ProxySession,
        budget: Budget,
        opened_sites: OpenedSites,
    ) -> None:
        self.opened_sites = opened_sites
        self._identity = identity
        self._tokens = tokens
        self._vault = vault
        self._proxy = proxy
        self._budget = budget
        self._entered_values: dict[str, tuple[str, urls.Origin | None]] = {}
        """Maps each placeholder or value that a page has received to its reference and that page's origin."""
        self._placeholders: dict[str, str] = {}
        self._typed_secrets: TypedSecrets = ()
        self._proxy_references: dict[str, str] = {}
        """Maps each value that the proxy redacts from responses to its secret's reference."""
        self._operator_passwords: dict[object, tuple[str, urls.Origin | None]] = {}
        """What an operator has typed during a takeover, by password field."""
        self._agent_passwords: dict[str, str] = {}
        """The agent's last value in a password field, by each name under which the field may be sent."""

    def resolve_secret_reference(self, text: str) -> VaultEntry | None:
        """Returns the secret that `text` names as {{secret:NAME}}. Raises unless the token was granted it."""
        if reference := _SECRET_REFERENCE.fullmatch(text.strip()):
            self._tokens.require_grant(self._identity.token, "secret", reference[1])
            if (secret := self._vault.get_entry("secret", reference[1])).is_bound:
                raise InputError(
                    f"the secret {secret.name} cannot be entered: the proxy adds it to requests"
                    f" for {secret.origin}.",
                    "Navigate to that site.",
                )
            return secret
        if _SECRET_REFERENCE.search(text):
            raise InputError("a secret must be the whole text.", "Give {{secret:NAME}} alone.")
        return None

    async def register_secret(
        self, secret: VaultEntry, origin: urls.Origin | None, max_length: int, charset: str
    ) -> str:
        """Registers `secret` with the proxy, and returns the text for a field of `max_length` characters.

        The token must already have its label. `charset` is that in which the page submits its forms.
        """
        self._budget.charge("max_secret_uses")
        value, placeholder = self._vault.decrypt(secret), None
        if secret.mode == "totp":
            value = generate_totp(value)
        elif secret.mode == "stand-in":
            placeholder = _generate_placeholder(
                max(min(max_length, MAX_PLACEHOLDER_LENGTH), MIN_PLACEHOLDER_LENGTH)
            )
        reference = redaction.format_secret_reference(secret.name)
        self._entered_values[placeholder or value] = reference, origin
        if origin and not placeholder:
            self._typed_secrets += ((origin, value, reference),)
        await self._send_secret(secret, value, placeholder, _normalize_charset(charset))
        return placeholder or value

    async def redact_login_secrets(self, login: VaultEntry) -> None:
        """Makes the proxy redact the secrets of `login`'s site, which may show them to a signed-in user."""
        for secret in self._vault.list_entries("secret"):
            if (secret.mode == "stand-in" or secret.is_bound) and secret.origin.domain == login.origin.domain:
                for value in self._list_redacted_values(secret):
                    placeholder = _generate_placeholder(MAX_PLACEHOLDER_LENGTH)
                    self._entered_values[placeholder] = redaction.format_secret_reference(secret.name), None
                    await self._send_secret(secret, value, placeholder, "utf-8", spent=True)

    def record_bound_secret(self, secret: BoundSecret) -> None:
        """The proxy replaces a bound secret with its reference, which therefore marks a redacted file."""
        reference = redaction.format_secret_reference(secret.name)
        self._placeholders[reference] = reference
        self._proxy_references |= dict.fromkeys(secret.list_redacted_values(), reference)

    def record_operator_password(self, field: object, text: str, origin: urls.Origin | None) -> None:
        self._operator_passwords[field] = text, origin

    def record_agent_password(self, field_names: list[str], text: str) -> None:
        self._agent_passwords |= dict.fromkeys([*filter(None, field_names), "password"], text)

    def redact_for_approver(self, details: ApprovalDetails) -> ApprovalDetails:
        """Redacts a password that the agent chose only under its field's name.

        Otherwise the agent could hide an amount or a payee by first typing it into a password field.
        """
        fields = [
            (name, REDACTED_PASSWORD if self._agent_passwords.get(name) == value else value)
            for name, value in details.fields
        ]
        details = details.model_copy(update={"fields": fields}).redact(self.build_redactor().redact_text)
        return details if details.kind == "action" else details.redact(self.redact_agent_passwords)

    def redact_agent_passwords(self, text: str) -> str:
        """Redacts them where `text` has them as a query parameter or as a JSON member."""
        for name, value in self._agent_passwords.items():
            parameter = rf"(?<=[?&]){re.escape(urlencode({name: value}, safe='*'))}(?![^&#])"
            text = re.sub(parameter, lambda match: f"{match[0].partition('=')[0]}={REDACTED_PASSWORD}", text)
            member = json.dumps({name: value}, ensure_ascii=False)[1:-1]
            text = text.replace(member, f'"{name}": "{REDACTED_PASSWORD}"')
        return text

    def list_values_entered_at(self, origin: str) -> list[str]:
        """Returns the values that documents of `origin` have received, and may therefore be sent again."""
        entered = [(value, value_origin) for value, (_, value_origin) in self._entered_values.items()]
        return [
            value
            for value, value_origin in [*entered, *self._operator_passwords.values()]
            if value_origin == urls.parse_origin(origin) and len(value) >= redaction.MIN_WORD_LENGTH
        ]

    def get_placeholders(self) -> dict[str, str]:
        """Maps each placeholder to its secret's reference."""
        return dict(self._placeholders)

    def get_typed_secrets(self) -> TypedSecrets:
        return self._typed_secrets + tuple(
            (origin, value, REDACTED_PASSWORD)
            for value, origin in self._operator_passwords.values()
            if origin and len(value) >= redaction.MIN_WORD_LENGTH
        )

    def build_redactor(self, for_file: bool = False) -> Redactor:
        """`for_file` adds the values that the proxy redacts, which it cannot find in a compressed file."""
        replacements = {value: REDACTED_PASSWORD for value, _ in self._operator_passwords.values()}
        replacements |= self._proxy_references if for_file else {}
        replacements |= self._get_granted_secret_references()
        return Redactor(replacements | {value: name for value, (name, _) in self._entered_values.items()})

    def _get_granted_secret_references(self) -> dict[str, str]:
        """Without a label, omits the secrets of unopened sites: redacting one would only confirm guesses."""
        if not (granted_names := self._tokens.get_grants(self._identity.token)["secrets"]):
            return {}
        labels, references = self._tokens.labels.get_token_input(self._identity.label_scope).labels, {}
        for entry in self._vault.list_entries("secret"):
            if entry.name not in granted_names or not (
                labels or self.opened_sites.has_opened_site_of(entry.origin)
            ):
                continue
            with suppress(FumehoodError):
                for value in self._list_redacted_values(entry):
                    if len(value) >= redaction.MIN_LENGTH:
                        references[value] = redaction.format_secret_reference(entry.name)
        return references

    def _list_redacted_values(self, secret: VaultEntry) -> list[str]:
        if secret.is_bound:
            return bindings.load_bound_secret(self._vault, secret).list_redacted_values()
        return [self._vault.decrypt(secret)]

    async def _send_secret(
        self, secret: VaultEntry, value: str, placeholder: str | None, charset: str, spent: bool = False
    ) -> None:
        self._proxy_references[value] = redaction.format_secret_reference(secret.name)
        if placeholder:
            self._placeholders[placeholder] = redaction.format_secret_reference(secret.name)
        await self._proxy.send(
            RegisterSecret(
                run=self._proxy.serial,
                name=secret.name,
                url=secret.url,
                value=value,
                placeholder=placeholder,
                charset=charset,
                spent=spent,
            )
        )


def to_policy_credential(entry: VaultEntry) -> models.Credential:
    return models.Credential(kind=entry.kind, name=entry.name, origin=entry.origin)


def _normalize_charset(charset: str) -> str:
    """A UTF-16 page submits its forms in UTF-8."""
    try:
        return codecs.lookup(charset.replace("UTF-16", "UTF-8")[:40]).name
    except LookupError, ValueError:
        return "utf-8"


def _generate_placeholder(length: int) -> str:
    """Letters and digits survive every encoding. Each class occurs, since a form may require that."""
    classes = string.ascii_uppercase, string.ascii_lowercase, string.digits
    return "".join(map(secrets.choice, [*classes, *["".join(classes)] * (length - len(classes))]))

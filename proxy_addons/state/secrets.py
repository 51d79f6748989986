"""The secrets registered for a run, and the substitution of each value for its placeholder.

Invariants: a value is sent once, as one whole field of a body, to the secret's URL. Any other request that
contains a placeholder is denied. Policy, the audit log and approvers see only the secret's name.
"""

import json
import re
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import parse_qsl, quote_plus

from mitmproxy import http

from appliance.core import urls
from appliance.egress.messages import RegisterSecret
from appliance.policy import paths
from appliance.policy.bodies import MAX_DECODED_BYTES
from appliance.policy.models import Decision, Request
from appliance.vault.bound_secrets import BoundSecret
from appliance.vault.redaction import Redactor, format_secret_reference
from proxy_addons.state.flow import get_flow_state, get_request_content, replace_request_content
from proxy_addons.state.request_body import Replacement, run_on_content
from proxy_addons.state.secret_search import search_content

WRONG_URL_RULE_ID = "stand-in-elsewhere"
ALREADY_SENT_RULE_ID = "stand-in-spent"
WRONG_POSITION_RULE_ID = "stand-in-misplaced"
_REDACTED_FIELDS = ("path", "paths", "raw_path", "query", "fields", "other_fields", "values")


@dataclass
class SecretRegistry:
    secrets: list[RegisterSecret] = field(default_factory=list)
    used_placeholders: set[str | None] = field(default_factory=set)
    request_redactor: Redactor = field(default_factory=lambda: Redactor({}))
    """Replaces placeholders and typed values with the secret's name."""
    response_redactor: Redactor = field(default_factory=lambda: Redactor({}))
    """Replaces each value that has been sent with its placeholder, or with its name if it is bound."""
    bound_references: dict[str, str] = field(default_factory=dict)
    """By each value of a bound secret that has been sent. It stays after the secret is deleted."""
    recipient_domains: set[str] = field(default_factory=set)

    def register_secret(self, secret: RegisterSecret) -> None:
        self.secrets.append(secret)
        self.request_redactor = Redactor(
            {_get_browser_text(entry): format_secret_reference(entry.name) for entry in self.secrets}
        )
        if secret.spent:
            self._mark_sent(secret)

    def register_bound_secret(self, secret: BoundSecret, origin: urls.Origin) -> None:
        self.recipient_domains.add(origin.domain)
        references = dict.fromkeys(secret.list_redacted_values(), format_secret_reference(secret.name))
        if not references.keys() <= self.bound_references.keys():
            self.bound_references |= references
            self._rebuild_response_redactor()

    def redact_request(self, request: Request) -> Request:
        if not self.request_redactor:
            return request
        redact_json = self.request_redactor.redact_json
        return request.model_copy(
            update={name: redact_json(getattr(request, name)) for name in _REDACTED_FIELDS}
        )

    async def search_body(self, flow: http.HTTPFlow) -> None:
        """Must precede `check_request`. A secret registered later was entered after the body ended."""
        content = get_request_content(flow)
        for text in dict.fromkeys(map(_get_browser_text, self.secrets)) if content else ():
            if match := await run_on_content(content, partial(search_content, content, text)):
                get_flow_state(flow).body_matches[text] = match

    def check_request(self, flow: http.HTTPFlow, request: Request) -> Decision | None:
        """Returns a denial if the request contains a secret that it may not send."""
        for secret in self._find_secrets(flow):
            prefix = f"it contains {format_secret_reference(secret.name)}"
            if not _is_secret_url(secret, request):
                return Decision.deny(WRONG_URL_RULE_ID, f"{prefix}, which may go only to {secret.url}")
            if secret.placeholder and secret.placeholder in self.used_placeholders:
                reason = f"{prefix}, which has already been sent once. Fill it in again"
                return Decision.deny(ALREADY_SENT_RULE_ID, reason)
            if secret.placeholder and not _build_replacement(secret, flow, request):
                return Decision(
                    decision="deny",
                    rule=WRONG_POSITION_RULE_ID,
                    reason=f"{prefix}, but not exactly once as a whole field of a form or JSON body",
                    remediation="`secret set --typed`, if the site changes it in script",
                )
        return None

    def substitute_placeholders(self, flow: http.HTTPFlow, request: Request) -> None:
        """Requires that `check_request` returned None, with no await since."""
        replacements = []
        for secret in self._find_secrets(flow):
            if secret.placeholder and (replacement := _build_replacement(secret, flow, request)):
                replacements.append(replacement)
                self._mark_sent(secret)
        if replacements:
            replace_request_content(flow, replacements)

    def check_websocket_message(self, content: bytes, request: Request) -> Decision | None:
        """A WebSocket message may contain only a typed value, and only on the secret's URL."""
        for secret in self.secrets:
            if _has_secret(content, secret) and (secret.placeholder or not _is_secret_url(secret, request)):
                reason = f"a message that contains {format_secret_reference(secret.name)} was dropped"
                return Decision.deny(WRONG_URL_RULE_ID, reason)
        return None

    def _mark_sent(self, secret: RegisterSecret) -> None:
        self.used_placeholders.add(secret.placeholder)
        if origin := urls.parse_origin(secret.url):
            self.recipient_domains.add(origin.domain)
        self._rebuild_response_redactor()

    def _rebuild_response_redactor(self) -> None:
        sent_secrets = [entry for entry in self.secrets if entry.placeholder in self.used_placeholders]
        self.response_redactor = Redactor(
            self.bound_references | {entry.value: _get_browser_text(entry) for entry in sent_secrets},
            tuple(sorted({entry.charset for entry in sent_secrets})),
        )

    def _find_secrets(self, flow: http.HTTPFlow) -> list[RegisterSecret]:
        if not self.secrets:
            return []
        head, body_matches = _serialize_head(flow), get_flow_state(flow).body_matches
        return [
            secret
            for secret in self.secrets
            if _get_browser_text(secret) in body_matches or _has_secret(head, secret)
        ]


def _get_browser_text(secret: RegisterSecret) -> str:
    """Returns the text that was entered in the browser."""
    return secret.placeholder or secret.value


def _has_secret(data: bytes, secret: RegisterSecret) -> bool:
    return Redactor({_get_browser_text(secret): ""}).has_match(data)


def _serialize_head(flow: http.HTTPFlow) -> bytes:
    return flow.request.data.path + b"\n" + bytes(flow.request.headers)


def _is_secret_url(secret: RegisterSecret, request: Request) -> bool:
    """The request may add query parameters, but may not repeat or change one of `secret.url`."""
    base_url, _, query = secret.url.partition("?")
    expected = parse_qsl(query, keep_blank_values=True)
    actual = [pair for pair in parse_qsl(request.query, keep_blank_values=True) if pair[0] in dict(expected)]
    has_no_override = len(request.methods) == 1 and request.paths == list(
        dict.fromkeys(paths.list_interpretations(request.raw_path))
    )
    return (
        urls.compute_request_key(request.url) == urls.compute_request_key(base_url)
        and has_no_override
        and sorted(actual) == sorted(expected)
    )


def _build_replacement(secret: RegisterSecret, flow: http.HTTPFlow, request: Request) -> Replacement | None:
    """Returns None unless the placeholder occurs exactly once in the request, as a whole body field."""
    match = get_flow_state(flow).body_matches.get(_get_browser_text(secret))
    if not match or match.sole_offset is None or _has_secret(_serialize_head(flow), secret):
        return None
    content, placeholder = get_request_content(flow), _get_browser_text(secret).encode()
    start, end = match.sole_offset, match.sole_offset + len(placeholder)
    # These cover the whole of a form or JSON body, since a larger one is `malformed`.
    prefix, after = content[:MAX_DECODED_BYTES], content[end : end + MAX_DECODED_BYTES]
    before = content[max(start - MAX_DECODED_BYTES, 0) : start]
    value = secret.value.encode(secret.charset if request.navigation else "utf-8", errors="xmlcharrefreplace")
    is_whole_field: object
    if request.body == "json" or (request.body == "form" and prefix.lstrip()[:1] in b"{["):
        is_whole_field = re.search(rb'[:,\[]\s*"\Z', before[-64:]) and re.match(rb'"\s*[,\]}]', after)
        is_whole_field = is_whole_field and _has_json_string(prefix, placeholder)
        value = json.dumps(secret.value)[1:-1].encode()
    elif request.body == "form":
        is_whole_field = re.fullmatch(rb"[^=]+=", before.rpartition(b"&")[2]) and after[:1] in b"&"
        value = quote_plus(value).encode()
    else:
        boundary = prefix.partition(b"\r\n")[0]
        is_whole_field = (
            request.body == "multipart"
            and re.search(rb'; name="[^"\r\n]*"\r\n\r\n\Z', before[-1100:])
            and after.startswith(b"\r\n" + boundary)
            and _is_part_start(before, boundary)
            and boundary not in value
        )
    return Replacement(start, end, value) if is_whole_field else None


def _has_json_string(content: bytes, text: bytes) -> bool:
    """Whether `text` is a string of the document itself, not of JSON nested inside a string."""
    return text in re.findall(rb'"((?:[^"\\]++|\\.)*+)"', content)


def _is_part_start(before: bytes, boundary: bytes) -> bool:
    """Whether `before` ends with a part's headers, not with part content that resembles headers."""
    return before.rpartition(boundary)[2].count(b"\r\n") == 3

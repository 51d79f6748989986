"""Validates an operator's input for a bound secret, and loads a stored one."""

import base64
import re

from appliance.core import urls
from appliance.core.errors import InputError
from appliance.core.text import quote_json
from appliance.policy import requests
from appliance.vault import redaction, secrets
from appliance.vault.bound_secrets import BoundMode, BoundSecret
from appliance.vault.store import Vault, VaultEntry

MAX_HEADER_VALUE_LENGTH = 8192
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
# These determine how a request is routed or framed, or what policy evaluated.
_RESERVED_HEADERS = {
    "accept-encoding",
    "connection",
    "expect",
    "host",
    "keep-alive",
    "origin",
    "range",
    "referer",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "via",
    *requests.METHOD_HEADERS,
    *requests.PATH_HEADERS,
}
_RESERVED_HEADER_PREFIXES = ("content-", "proxy-", "sec-")


def parse_bound_origin(url: str, mode: BoundMode) -> urls.Origin:
    """Rejects a `url` with a path, which would suggest that the secret is restricted to that path."""
    normalized_url = secrets.normalize_url(url)
    origin = urls.parse_origin(normalized_url)
    assert origin
    if normalized_url != f"{origin}/":
        raise InputError(
            "this secret is added to requests for every path of an origin, but --for has a path or a query.",
            f"Pass --for {origin}.",
        )
    if mode == "certificate" and origin.scheme != "https":
        raise InputError("a client certificate requires TLS.", "Pass an https origin to --for.")
    return origin


def format_basic_header(user: str, text: str) -> str:
    """`text` is the raw content of the password's file or pipe."""
    if not user.isprintable() or ":" in user:
        raise InputError(
            "the user name contains a colon or a control character.",
            "Pass only the user name to --basic, and give the password as the value.",
        )
    password = secrets.parse_value(text, "typed")
    return f"Authorization: Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


def format_header(name: str, text: str) -> str:
    """`text` is the raw content of the value's file or pipe."""
    if not _HEADER_NAME.fullmatch(name):
        raise InputError(
            "--header is not a header name.",
            "Pass only the name, such as X-Api-Key, and give the rest as the value.",
        )
    normalized_name = name.lower().replace("_", "-")
    if normalized_name == "cookie":
        raise InputError(
            "a Cookie header would replace the browser's cookies.", "Use `fumehood login import`."
        )
    if normalized_name in _RESERVED_HEADERS or normalized_name.startswith(_RESERVED_HEADER_PREFIXES):
        raise InputError(
            f"the header {quote_json(name)} affects how a request is routed or evaluated.",
            "Use the header that the site authenticates with, such as Authorization.",
        )
    value = secrets.parse_value(text, "typed", MAX_HEADER_VALUE_LENGTH).strip()
    if not value.isascii() or len(value) < redaction.MIN_LENGTH:
        raise InputError(
            f"a header's value must have {redaction.MIN_LENGTH} or more characters, all of them ASCII.",
            "Check its source.",
        )
    if value.lower().startswith(f"{name.lower()}:"):
        raise InputError("the value starts with the header's name.", "Give only the text after the colon.")
    return f"{name}: {value}"


def load_bound_secret(vault: Vault, entry: VaultEntry) -> BoundSecret:
    return BoundSecret.model_validate(
        {"name": entry.name, "mode": entry.mode, "content": vault.decrypt(entry)}
    )

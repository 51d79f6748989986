"""The signed statement that the gateway is the sandbox's only egress path.

The signature covers every other field, as JSON with sorted keys, no spaces and ASCII escapes. The gateway
measures `evidence` itself. `reported` comes from the sandbox and its programs, and is not verified.
"""

import base64
import json
import socket
from datetime import UTC, datetime
from typing import Any, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from appliance.config.upstream_proxy import UpstreamProxy
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError, UnattestedError
from appliance.sandbox.evidence import Evidence
from appliance.storage.keys import compute_key_id

MAX_NONCE_LENGTH = 256


class ReportedState(ApiModel):
    chromium_sandbox: bool
    webgl: bool = Field(False, exclude_if=lambda is_on: not is_on)
    chromium_in_namespace: bool
    uid: int
    versions: dict[str, str]


class Egress(ApiModel):
    address_pinning: bool = True
    """Whether every connection goes to the exact address that the policy evaluated."""
    upstream_proxy: str | None = None
    no_proxy: list[str] | None = None
    note: str | None = None

    @classmethod
    def from_upstream(cls, upstream: UpstreamProxy | None) -> Egress:
        if upstream is None:
            return cls()
        note = "The upstream proxy resolves names itself, so only it can block private addresses."
        proxy_url = f"http://{upstream.host}:{upstream.port}"
        return cls(address_pinning=False, upstream_proxy=proxy_url, no_proxy=upstream.bypass_list, note=note)


class Statement(ApiModel):
    version: Literal[1] = 1
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    nonce: str | None
    proxy_endpoint: str
    deny_direct_egress: Literal[True] = True
    isolation_kind: str
    policy_digest: str
    egress: Egress
    evidence: Evidence
    reported: ReportedState


def sign_statement(statement: Statement, key: Ed25519PrivateKey) -> dict[str, Any]:
    fields = statement.model_dump(mode="json") | {"keyId": compute_key_id(key.public_key())}
    return fields | {"signature": base64.b64encode(key.sign(_encode_canonical_json(fields))).decode()}


def verify_attestation(text: str, key: Ed25519PublicKey, nonce: str | None = None) -> dict[str, Any]:
    try:
        signed: dict[str, Any] = json.loads(text, object_pairs_hook=_reject_duplicate_fields)
        fields = {name: value for name, value in signed.items() if name != "signature"}
        key.verify(base64.b64decode(signed["signature"], validate=True), _encode_canonical_json(fields))
    except InvalidSignature as error:
        cause = "it was changed" if signed.get("keyId") == compute_key_id(key) else "another key signed it"
        raise UnattestedError(f"the signature does not match: {cause}.", "Do not trust it.") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"this is not a signed attestation ({error}).", "Create one with `fumehood attest --json`."
        ) from error
    if nonce is not None and signed.get("nonce") != nonce:
        raise UnattestedError("the attestation was signed for another nonce.", "Request a new one.")
    return signed


def _encode_canonical_json(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def _reject_duplicate_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """With a duplicate field, a reader could see one value while the signature covers the other."""
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a field is repeated")
    return fields


def format_endpoint(listener: socket.socket) -> str:
    return "http://{}:{}".format(*listener.getsockname())

"""Signed policies. A signature covers the site list, the rules and the data, and not the tests."""

import base64
import json
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.config.settings import Settings
from appliance.core.errors import InputError
from appliance.core.files import read_text, write_atomically
from appliance.policy import bundle
from appliance.policy.bundle import Bundle
from appliance.storage import keys

VERSION = 1


def get_signature_path(policy: Path) -> Path:
    return policy / "signature.json" if policy.is_dir() else policy.with_name(f"{policy.name}.sig")


def sign_policy(policy: Path, policy_bundle: Bundle, key: Ed25519PrivateKey) -> Path:
    signature = base64.b64encode(key.sign(_build_signed_message(policy_bundle))).decode()
    fields = {"version": VERSION, "keyId": keys.compute_key_id(key.public_key()), "signature": signature}
    write_atomically(get_signature_path(policy), f"{json.dumps(fields, indent=1)}\n".encode())
    return get_signature_path(policy)


def load_verified_bundle(settings: Settings) -> Bundle:
    """Loads `settings.policy`. The signature is verified on the loaded content, so no file is read twice."""
    policy_bundle = bundle.load_bundle(settings.policy, settings.sites)
    if not settings.policy_public_key:
        return policy_bundle
    key = keys.read_public_key(settings.policy_public_key)
    if not settings.policy or not get_signature_path(settings.policy).exists():
        raise InputError(
            "policy_public_key is set, but the policy is not signed.", "Run `fumehood policy sign`."
        )
    failure_reason = "its signature file is malformed"
    with suppress(ValueError, KeyError, TypeError, InvalidSignature):
        signature_fields = json.loads(read_text(get_signature_path(settings.policy), "signature"))
        failure_reason = (
            "it has changed since it was signed"
            if signature_fields["keyId"] == keys.compute_key_id(key)
            else "another key signed it"
        )
        key.verify(base64.b64decode(signature_fields["signature"]), _build_signed_message(policy_bundle))
        return policy_bundle
    raise InputError(f"{settings.policy} is rejected: {failure_reason}.", "Run `fumehood policy sign`.")


def _build_signed_message(policy_bundle: Bundle) -> bytes:
    return f"fumehood policy {VERSION} {bundle.compute_digest(policy_bundle.signed_files)}".encode()

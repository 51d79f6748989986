"""The gateway's Ed25519 signing key, stored as PKCS #8, which has its own version field."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from appliance.config.settings import Settings
from appliance.core.errors import InputError
from appliance.core.files import ensure_private_directory, read_text, write_atomically


def load_signing_key(settings: Settings) -> Ed25519PrivateKey:
    return read_private_key(get_signing_key_path(settings))


def get_signing_key_path(settings: Settings) -> Path:
    return settings.signing_key_file or ensure_key_file(
        settings, "signing.pem", lambda: encode_private_pem(Ed25519PrivateKey.generate())
    )


def read_private_key(path: Path) -> Ed25519PrivateKey:
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        key = pem.load_pem_private_key(read_text(path, "signing key").encode(), None)
        if isinstance(key, Ed25519PrivateKey):
            return key
    raise InputError(
        f"{path} is not an Ed25519 private key in PEM with no passphrase.", "Restore or replace it."
    )


def read_public_key(path: Path) -> Ed25519PublicKey:
    with suppress(ValueError, UnsupportedAlgorithm):
        key = pem.load_pem_public_key(read_text(path, "public key").encode())
        if isinstance(key, Ed25519PublicKey):
            return key
    raise InputError(f"{path} is not an Ed25519 public key in PEM.", "`fumehood attest key` prints it.")


def encode_private_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


def encode_public_pem(key: Ed25519PublicKey) -> str:
    return key.public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo).decode()


def compute_key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def ensure_key_file(settings: Settings, name: str, generate_content: Callable[[], bytes]) -> Path:
    """Creates the key file `name` if it is missing. Concurrent processes all get the same, complete file."""
    path = ensure_private_directory(ensure_private_directory(settings.state_dir) / "keys") / name
    if not path.exists():
        with suppress(FileExistsError):
            write_atomically(path, generate_content(), overwrite=False, mode=0o600)
    return path

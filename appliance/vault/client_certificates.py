"""Reads a client certificate from PEM or PKCS #12 files, and loads it into a TLS context."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key, pkcs12
from OpenSSL import SSL

from appliance.config.limits import KIB
from appliance.core.errors import InputError
from appliance.core.files import read_bytes
from appliance.storage.keys import encode_private_pem

MAX_PEM_BYTES = 64 * KIB
PKCS12_SUFFIXES = (".p12", ".pfx")

type PassphraseReader = Callable[[], str]


def read_client_certificate(path: Path, key_path: Path | None, read_passphrase: PassphraseReader) -> str:
    """Returns PEM with the unencrypted private key, its certificate, and then the other certificates.

    `read_passphrase` is called only if the key is encrypted.
    """
    if path.suffix.lower() not in PKCS12_SUFFIXES:
        certificates = _read_pem_certificates(path)
        key = _read_pem_key(key_path or path, read_passphrase)
    elif key_path:
        raise InputError(f"{path} is a PKCS #12 file, which contains its own key.", "Omit --key.")
    else:
        key, certificates = _read_pkcs12(path, read_passphrase)
    matching = [certificate for certificate in certificates if certificate.public_key() == key.public_key()]
    if not matching:
        raise InputError(
            f"the private key belongs to no certificate in {path}.", "Pass the key that was issued with it."
        )
    leaf = max(matching, key=lambda certificate: certificate.not_valid_after_utc)
    if leaf.not_valid_after_utc < datetime.now(UTC):
        raise InputError(
            f"the certificate in {path} expired on {leaf.not_valid_after_utc:%Y-%m-%d}.", "Renew it."
        )
    chain = [leaf, *(certificate for certificate in certificates if certificate not in matching)]
    pem = b"".join([encode_private_pem(key), *(member.public_bytes(Encoding.PEM) for member in chain)])
    if len(pem) > MAX_PEM_BYTES:
        raise InputError(
            f"the certificates in {path} exceed {MAX_PEM_BYTES // KIB} KiB.",
            "Keep only the client certificate and its intermediate certificates.",
        )
    try:
        create_tls_context(pem.decode())
    except (SSL.Error, TypeError) as error:
        raise InputError(
            f"OpenSSL rejects the certificate in {path}: {error}.", "Have it reissued."
        ) from error
    return pem.decode()


def create_tls_context(pem: str) -> SSL.Context:
    """Returns a client context that presents `pem`, a result of `read_client_certificate`."""
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    leaf, *intermediates = x509.load_pem_x509_certificates(pem.encode())
    context.use_certificate(leaf)
    for intermediate in intermediates:
        context.add_extra_chain_cert(intermediate)
    context.use_privatekey(load_pem_private_key(pem.encode(), None))  # type: ignore[arg-type]
    return context


def _read_pem_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(read_bytes(path, "certificate"))
    except ValueError as error:
        raise InputError(
            f"{path} contains no valid PEM certificate.", "Export it as PEM (Base64), or as a .p12 file."
        ) from error


def _read_pem_key(path: Path, read_passphrase: PassphraseReader) -> PrivateKeyTypes:
    pem = read_bytes(path, "private key")
    try:
        return load_pem_private_key(pem, None)
    except TypeError:
        pass  # The key is encrypted.
    except (ValueError, UnsupportedAlgorithm) as error:
        raise InputError(
            f"{path} contains no valid PEM private key.", "Pass the key's file to --key."
        ) from error
    try:
        return load_pem_private_key(pem, read_passphrase().encode())
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise _make_passphrase_error(f"the passphrase does not decrypt the private key in {path}.") from error


def _read_pkcs12(
    path: Path, read_passphrase: PassphraseReader
) -> tuple[PrivateKeyTypes, list[x509.Certificate]]:
    content = read_bytes(path, "certificate")
    try:
        key, leaf, intermediates = pkcs12.load_key_and_certificates(content, None)
    except ValueError:
        try:
            key, leaf, intermediates = pkcs12.load_key_and_certificates(content, read_passphrase().encode())
        except ValueError as error:
            raise _make_passphrase_error(
                f"the passphrase is wrong, or {path} is not a PKCS #12 file."
            ) from error
    if not (key and leaf):
        raise InputError(f"{path} lacks a certificate or its private key.", "Export it with its private key.")
    return key, [leaf, *intermediates]


def _make_passphrase_error(reason: str) -> InputError:
    return InputError(reason, "Give the passphrase on standard input, or with --file or --env.")

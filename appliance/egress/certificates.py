"""The CA that Chromium trusts, and the roots that the proxy trusts upstream.

The CA is made afresh by each gate and ends with it, so there is no stored key to lose or to expire.
"""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

import certifi
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding

from appliance.core.errors import InputError
from appliance.core.files import read_text
from appliance.storage.keys import encode_private_pem


def create_ca(folder: Path) -> str:
    """Writes key and certificate where mitmproxy looks for them, and returns the certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Fumehood gate")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=2))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )
    (folder / "mitmproxy-ca.pem").write_bytes(encode_private_pem(key) + certificate)
    return certificate.decode()


def load_upstream_roots(extra_ca: Path | None) -> bytes:
    system = Path(ssl.get_default_verify_paths().cafile or certifi.where()).read_bytes()
    if extra_ca is None:
        return system
    try:
        extra = x509.load_pem_x509_certificates(read_text(extra_ca, "extra_ca file").encode())
    except ValueError as error:
        message = f"setting extra_ca: {extra_ca} holds no certificate in PEM. Export it as PEM (Base64)."
        raise InputError(message) from error
    return b"\n".join([system, *(certificate.public_bytes(Encoding.PEM) for certificate in extra)])

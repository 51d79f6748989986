"""Validates and stores secrets, and generates one-time codes."""

import base64
import re
import time
from contextlib import suppress
from typing import Literal
from urllib.parse import parse_qsl, urlsplit

from ada_url import URL
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from appliance.core import urls
from appliance.core.errors import InputError
from appliance.vault import redaction
from appliance.vault.store import Vault, VaultEntry

MAX_LENGTH = 1024

type Mode = Literal["stand-in", "typed", "totp"]


def store_secret(vault: Vault, name: str, url: str, mode: Mode, text: str, by: str) -> VaultEntry:
    value = parse_value(text, mode)
    return vault.put("secret", name, normalize_url(url), mode, value, by)


def strip_blank_lines(text: str) -> str:
    return "\n".join(filter(str.strip, re.split("[\r\n]", text.removeprefix("\ufeff"))))


def parse_value(text: str, mode: Mode, max_length: int = MAX_LENGTH) -> str:
    """`text` is the raw content of a file or pipe. Surrounding blank lines are not part of the value."""
    value = strip_blank_lines(text)
    if not value:
        raise InputError("the value is empty.", "Give it on standard input, or with --file or --env.")
    if len(value) > max_length:
        raise InputError(f"the value is longer than {max_length} characters.", "Check its source.")
    if re.search("[\x00-\x1f\x7f\ud800-\udfff]", value):
        raise InputError(
            "the value has several lines, a control character or bytes that are not UTF-8.", "Give one line."
        )
    if len(value) < redaction.MIN_WORD_LENGTH:
        raise InputError(
            f"a value of under {redaction.MIN_WORD_LENGTH} characters cannot be redacted from replies.",
            "Use a saved login.",
        )
    if mode == "stand-in" and len(value) < redaction.MIN_LENGTH:
        raise InputError(
            f"a value of under {redaction.MIN_LENGTH} characters cannot be distinguished from other text.",
            "Use --typed.",
        )
    if mode == "totp":
        generate_totp(value)
    return value


def normalize_url(url: str) -> str:
    """Returns `url` in the form in which Chromium sends it."""
    if not url.strip().lower().startswith(("http://", "https://")) or not (origin := urls.parse_origin(url)):
        raise InputError("that is not an absolute HTTP(S) URL.", "Write it like https://example.com/login.")
    return f"{origin}{URL(url).pathname}{URL(url).search}"


def generate_totp(seed: str, timestamp: float | None = None) -> str:
    """Returns the code at `timestamp` (default: now). `seed` is a base32 key or an otpauth URI."""
    is_uri = seed.strip().lower().startswith("otpauth://totp/")
    with suppress(ValueError, KeyError, TypeError):
        fields = dict(parse_qsl(urlsplit(seed.strip().lower()).query)) if is_uri else {"secret": seed}
        base32_key = re.sub(r"[\s=-]", "", fields["secret"]).upper()
        key = base64.b32decode(base32_key + "=" * (-len(base32_key) % 8))
        digest = {"sha1": hashes.SHA1(), "sha256": hashes.SHA256(), "sha512": hashes.SHA512()}[
            fields.get("algorithm", "sha1")
        ]
        period = int(fields.get("period", 30))
        if len(key) >= 10 and period > 0:
            generator = TOTP(key, int(fields.get("digits", 6)), digest, period, enforce_key_length=False)  # type: ignore[arg-type]
            return generator.generate(int(time.time() if timestamp is None else timestamp)).decode()
    raise InputError(
        "the value is not a TOTP key.",
        "Give the 16 or more letters that the site shows, or its otpauth://totp/ URI.",
    )

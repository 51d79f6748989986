"""Operator keys: a text file with one `NAME KEY` per line.

A key without a name is named `operator`. It must start with `fho_` or be the file's only entry, so that a
stray name, address or separator never becomes a key.
"""

import hmac
import secrets

from appliance.auth import tokens
from appliance.config.settings import Settings
from appliance.core.errors import FumehoodError, InputError, UnauthorizedError
from appliance.core.files import read_text
from appliance.storage import keys

DEFAULT_NAME = "operator"
KEY_PREFIX = "fho_"
MIN_KEY_LENGTH = 16
_HEADER = "# Fumehood operator keys, format 1: one NAME KEY a line.\n"


def read_operator_keys(settings: Settings) -> dict[str, str]:
    path = settings.operator_key_file or keys.ensure_key_file(
        settings,
        "operator.keys",
        lambda: f"{_HEADER}{DEFAULT_NAME} {KEY_PREFIX}{secrets.token_urlsafe(32)}\n".encode(),
    )
    keys_by_name: dict[str, str] = {}
    lines = enumerate(map(str.split, read_text(path, "operator key file").splitlines()), 1)
    entries = [
        (line_number, fields) for line_number, fields in lines if fields and not fields[0].startswith("#")
    ]
    for line_number, fields in entries:
        if len(fields) == 1 and len(entries) > 1 and not fields[0].startswith(KEY_PREFIX):
            raise InputError(
                f"{path}:{line_number}: a key without a name must start with {KEY_PREFIX}"
                " or be the only entry.",
                "Put a name before it, or # if it is a comment.",
            )
        name, key = (fields[0].rstrip(":") if fields[1:] else DEFAULT_NAME), fields[-1]
        if entry_error := _find_entry_error(keys_by_name, name, key, len(fields)):
            raise InputError(f"{path}:{line_number}: {entry_error}.")
        keys_by_name[name] = key
    if not keys_by_name:
        raise InputError(f"{path} contains no key.", "Add a line with a name and a key.")
    return keys_by_name


def authenticate_operator(settings: Settings, presented: str) -> str:
    """Returns the name of `presented`. The file is read on each call, so a removal applies immediately."""
    try:
        keys_by_name = read_operator_keys(settings)
    except FumehoodError as error:
        raise UnauthorizedError(
            "the operator key file cannot be read.", "Run `fumehood operator-key` to see why."
        ) from error
    for name, key in keys_by_name.items():
        if hmac.compare_digest(key.encode(), presented.encode()):
            return name
    raise UnauthorizedError("this is not an operator key.", "`fumehood operator-key` prints one.")


def _find_entry_error(keys_by_name: dict[str, str], name: str, key: str, field_count: int) -> str | None:
    if field_count > 2 or not tokens.NAME_PATTERN.fullmatch(name):
        return "write a name of letters, digits and . _ @ -, a space, and the key"
    if len(key) < MIN_KEY_LENGTH or not (key.isascii() and key.isprintable()):
        return f"a key must be at least {MIN_KEY_LENGTH} ASCII characters. Make a longer one"
    if name in keys_by_name or key in keys_by_name.values():
        return "that name or key is repeated. Give each operator a name and a key of their own"
    return None

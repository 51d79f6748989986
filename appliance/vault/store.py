"""Stores secrets and saved logins, encrypted, in the database.

Each value is encrypted with AES-256-GCM, with its kind, name, URL and mode as associated data, so it does not
decrypt for any other entry. A write is rejected unless its key is the one that encrypted the existing
entries.

The first byte of a sealed value is its format. Format 2 is that of bound secrets, which a version that knows
only format 1 would type into a page.
"""

import hashlib
import json
import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from appliance.audit.writer import AuditLog
from appliance.auth import tokens
from appliance.config.settings import Settings
from appliance.core import urls
from appliance.core.errors import (
    FumehoodError,
    InputError,
    LimitError,
    NotFoundError,
    StateError,
    suggest_spelling,
)
from appliance.core.files import read_text
from appliance.core.text import quote_json
from appliance.storage import keys
from appliance.storage.database import Database
from appliance.vault.bound_secrets import BOUND_MODES

LATEST_FORMAT = 2
MAX_ENTRIES_PER_KIND = 256
MIN_KEY_LENGTH = 32
_NONCE_BYTES = 12
_KEY_HEADER = "# Fumehood vault key, format 1. Without it, no secret or saved login opens.\n"

type EntryKind = Literal["secret", "login"]


@dataclass(frozen=True)
class VaultEntry:
    kind: EntryKind
    name: str
    url: str
    mode: str
    updated_at: float

    @property
    def origin(self) -> urls.Origin:
        if not (origin := urls.parse_origin(self.url)):
            raise _make_damaged_error(self)
        return origin

    @property
    def is_bound(self) -> bool:
        return self.mode in BOUND_MODES

    @property
    def format_version(self) -> int:
        return 2 if self.is_bound else 1

    def describe(self) -> dict[str, str]:
        updated = datetime.fromtimestamp(self.updated_at, UTC).isoformat(timespec="seconds")
        return {"name": self.name, "url": self.url, "updated": updated} | (
            {"mode": self.mode} if self.mode else {}
        )


class Vault:
    def __init__(self, settings: Settings, database: Database, audit: AuditLog) -> None:
        self._settings = settings
        self._database = database
        self._audit = audit
        self._key_path = settings.vault_key_file or settings.state_dir / "keys/vault.key"

    def list_entries(self, kind: EntryKind) -> list[VaultEntry]:
        statement = "SELECT kind, name, url, mode, as_of FROM vault WHERE kind = ? ORDER BY name"
        return [VaultEntry(*row) for row in self._database.query(statement, kind)]

    def get_entry(self, kind: EntryKind, name: str) -> VaultEntry:
        entries_by_name = {entry.name: entry for entry in self.list_entries(kind)}
        if name not in entries_by_name:
            remediation = (
                suggest_spelling(name, entries_by_name) if entries_by_name else f"There are no {kind}s."
            )
            raise NotFoundError(f"no {kind} is named {quote_json(name[:64])}.", remediation)
        return entries_by_name[name]

    def decrypt(self, entry: VaultEntry) -> str:
        statement = "SELECT key_id, sealed FROM vault WHERE kind = ? AND name = ?"
        for key_id, sealed in self._database.query(statement, entry.kind, entry.name):
            if sealed[:1] > bytes([LATEST_FORMAT]):
                raise StateError(
                    f"a newer Fumehood stored the {entry.kind} {entry.name}.", "Upgrade this one."
                )
            cipher, nonce = self._load_cipher(key_id)[0], sealed[1 : 1 + _NONCE_BYTES]
            with suppress(InvalidTag, ValueError):
                return cipher.decrypt(
                    nonce, sealed[1 + _NONCE_BYTES :], _build_associated_data(entry)
                ).decode()
        raise _make_damaged_error(entry)

    def validate_new_entry(self, kind: EntryKind, name: str) -> tuple[AESGCM, str]:
        """Returns the cipher and its key id. Raises if an entry named `name` cannot be stored."""
        tokens.validate_name(name, kind)
        if len({name, *(entry.name for entry in self.list_entries(kind))}) > MAX_ENTRIES_PER_KIND:
            raise LimitError(
                f"the vault has the maximum of {MAX_ENTRIES_PER_KIND} {kind}s.", "Delete one first."
            )
        key_id_rows = self._database.query("SELECT key_id FROM vault LIMIT 1")
        return self._load_cipher(key_id_rows[0][0] if key_id_rows else None)

    def put(self, kind: EntryKind, name: str, url: str, mode: str, value: str, by: str) -> VaultEntry:
        entry = VaultEntry(kind, name, url, mode, time.time())
        with self._database.transaction():
            self._write_entry(entry, value)
            self._audit_event("stored", entry, by)
        return entry

    def renew(self, entry: VaultEntry, value: str) -> None:
        """Updates the value, unless the entry was deleted or the stored one is newer than `entry`."""
        statement = "SELECT 1 FROM vault WHERE kind = ? AND name = ? AND url = ? AND as_of < ?"
        with self._database.transaction():
            if self._database.query(statement, entry.kind, entry.name, entry.url, entry.updated_at):
                self._write_entry(entry, value)

    def delete(self, kind: EntryKind, name: str, by: str) -> VaultEntry:
        """Deletes the entry and its grants, so that a reused name inherits none. Needs no vault key."""
        entry = self.get_entry(kind, name)
        with self._database.transaction():
            for table in ("vault", "grants"):
                self._database.query(f"DELETE FROM {table} WHERE kind = ? AND name = ?", kind, name)
            self._audit_event("deleted", entry, by)
        return entry

    def _audit_event(self, event: str, entry: VaultEntry, by: str) -> None:
        self._audit.append(entry.kind, {"event": event, "by": by, "name": entry.name, "url": entry.url})

    def _write_entry(self, entry: VaultEntry, value: str) -> None:
        (cipher, key_id), nonce = self.validate_new_entry(entry.kind, entry.name), os.urandom(_NONCE_BYTES)
        sealed = (
            bytes([entry.format_version])
            + nonce
            + cipher.encrypt(nonce, value.encode(), _build_associated_data(entry))
        )
        row = (
            entry.kind,
            entry.name,
            str(entry.origin),
            entry.url,
            entry.mode,
            key_id,
            sealed,
            entry.updated_at,
        )
        self._database.query("INSERT OR REPLACE INTO vault VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def _load_cipher(self, expected_key_id: str | None) -> tuple[AESGCM, str]:
        """Returns the cipher and its key id. A key is generated only while the vault is empty."""
        if not (expected_key_id or self._settings.vault_key_file):
            keys.ensure_key_file(
                self._settings, "vault.key", lambda: f"{_KEY_HEADER}{secrets.token_urlsafe(32)}\n".encode()
            )
        lines = map(str.strip, read_text(self._key_path, "vault key").splitlines())
        key_material = "".join(line for line in lines if not line.startswith("#"))
        if len(key_material) < MIN_KEY_LENGTH:
            raise InputError(
                f"{self._key_path} contains no key of {MIN_KEY_LENGTH} characters or more.",
                "Restore it, or generate one with `openssl rand -base64 32`.",
            )
        key = HKDF(SHA256(), 32, None, b"fumehood vault 1").derive(key_material.encode())
        key_id = hashlib.sha256(key).hexdigest()[:16]
        if expected_key_id not in (None, key_id):
            raise StateError(
                f"{self._key_path} is not the key that encrypted the secrets and logins.",
                "Restore that key, or delete them and store them again.",
            )
        return AESGCM(key), key_id


def _build_associated_data(entry: VaultEntry) -> bytes:
    return json.dumps([entry.format_version, entry.kind, entry.name, entry.url, entry.mode]).encode()


def _make_damaged_error(entry: VaultEntry) -> FumehoodError:
    return StateError(f"the stored {entry.kind} {entry.name} is damaged.", "An operator must store it again.")

"""Writes the audit log: one JSON line per record, and one hash chain per process, in numbered files.

`append` either writes a complete line, or raises and writes nothing. Each line ends with the SHA-256 of the
line without that field, and contains the hash of the previous line. A `head` line signs that previous hash,
and therefore the whole chain up to it.
"""

import asyncio
import base64
import hashlib
import json
import logging
import os
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit.reader import get_record_id
from appliance.config.settings import Settings
from appliance.core.files import ensure_private_directory
from appliance.storage import keys

log = logging.getLogger(__name__)
VERSION = 1
HEAD_INTERVAL_SECONDS = 10


def format_head_message(chain: str, seq: int, prev: str) -> bytes:
    return f"fumehood audit head {VERSION} {chain} {seq} {prev}".encode()


class AuditLog:
    def __init__(self, state_dir: Path, role: str, key: Ed25519PrivateKey, file_bytes: int) -> None:
        self._directory = ensure_private_directory(ensure_private_directory(state_dir) / "audit")
        self._chain = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{role}-{secrets.token_hex(4)}"
        self._key = key
        self._max_file_bytes = file_bytes
        self._fd: int | None = None
        self._file_count = 0
        self._file_size = 0
        self._seq = 0
        self._signed_seq = 0
        self._last_hash: str | None = None

    def append(self, kind: str, record: dict[str, Any]) -> str:
        """Returns the record's id. If this raises OSError, the caller must abort the recorded operation."""
        if self._fd is not None and self._file_size >= self._max_file_bytes:
            self.close()
        self._append_record(kind, record)
        return get_record_id({"chain": self._chain, "seq": self._seq - 1})

    def sign_head(self) -> None:
        """Appends a signed head, and logs it, so that truncation of the audit file can be detected."""
        if self._last_hash is None or self._signed_seq == self._seq:
            return
        signature = base64.b64encode(
            self._key.sign(format_head_message(self._chain, self._seq, self._last_hash))
        ).decode()
        signature_fields = {"keyId": keys.compute_key_id(self._key.public_key()), "signature": signature}
        position_fields = {
            "event": "audit-head",
            "chain": self._chain,
            "seq": self._seq,
            "prev": self._last_hash,
        }
        with suppress(OSError):
            self._append_record("head", signature_fields)
            self._signed_seq = self._seq
            log.info("audit head", extra={"fields": position_fields | signature_fields})

    async def sign_periodically(self) -> None:
        while True:
            await asyncio.sleep(HEAD_INTERVAL_SECONDS)
            self.sign_head()

    def close(self) -> None:
        """Signs a head and closes the file. A later record continues the chain in a new file."""
        self.sign_head()
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _append_record(self, kind: str, record: dict[str, Any]) -> None:
        timestamp = datetime.now(UTC).isoformat(timespec="microseconds")
        header = {"version": VERSION, "chain": self._chain, "seq": self._seq, "time": timestamp, "kind": kind}
        body = json.dumps(header | record | {"prev": self._last_hash}, separators=(",", ":"))
        digest = hashlib.sha256(body.encode()).hexdigest()
        self._write_line(f'{body[:-1]},"hash":"{digest}"}}\n'.encode())
        self._seq += 1
        self._last_hash = digest

    def _write_line(self, line: bytes) -> None:
        if self._fd is None:
            path = self._directory / f"{self._chain}.{self._file_count + 1:06}.jsonl"
            self._fd, self._file_size = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), 0
            self._file_count += 1
        elif not os.fstat(self._fd).st_nlink:
            # The file was deleted, so further writes to it would be lost.
            os.close(self._fd)
            self._fd = None
            return self._write_line(line)
        if os.pwrite(self._fd, line, self._file_size) != len(line):
            os.ftruncate(self._fd, self._file_size)
            raise OSError("the disk is full")
        self._file_size += len(line)
        return None


def open_command_log(settings: Settings) -> AuditLog:
    return AuditLog(settings.state_dir, "command", keys.load_signing_key(settings), settings.audit_file_bytes)

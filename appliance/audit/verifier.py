"""Verifies the audit log's hashes, chain links and signed heads, and compares externally stored heads."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pydantic_core
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import BaseModel

from appliance.audit import reader, writer
from appliance.core.api_model import ApiModel
from appliance.storage import keys

# The length of a line's `hash` field, closing brace and newline.
_HASH_SUFFIX_LENGTH = len(',"hash":""}\n') + 64


class VerificationResult(ApiModel):
    chains: int = 0
    lines: int = 0
    unsigned: int = 0
    """The number of lines after the last head of their chain."""
    heads_matched: int = 0
    problems: list[str] = []


class Head(BaseModel):
    chain: str
    seq: int
    prev: str | None


class _ChainError(Exception):
    pass


def parse_heads(lines: Iterable[str]) -> list[Head]:
    """Parses heads from audit log lines, or from log stream lines with any prefix that a collector added."""
    heads = []
    for line in lines:
        with suppress(ValueError):
            if re.search('"(audit-)?head"', line):
                heads.append(Head.model_validate_json(line[line.index("{") :]))
    return heads


def verify_log(
    state_dir: Path, public_keys: list[Ed25519PublicKey], heads: list[Head], archived: bool
) -> VerificationResult:
    result, keys_by_id = VerificationResult(), {keys.compute_key_id(key): key for key in public_keys}
    expected: dict[str, dict[int, str | None]] = defaultdict(dict)
    for head in heads:
        expected[head.chain][head.seq] = head.prev
    chains = reader.list_chains(state_dir)
    for chain, paths in chains.items():
        result.chains += 1
        try:
            _verify_chain(chain, paths, keys_by_id, expected[chain], archived, result)
        except _ChainError as error:
            result.problems.append(str(error))
    if not archived:
        result.problems += [
            f"the chain {chain} is missing, but a stored head refers to it"
            for chain in expected.keys() - chains.keys()
        ]
    return result


def _verify_chain(
    chain: str,
    paths: list[Path],
    keys_by_id: dict[str, Ed25519PublicKey],
    heads: dict[int, str | None],
    archived: bool,
    result: VerificationResult,
) -> None:
    seq, prev, unsigned_count = 0, None, 0
    for path in paths:
        with path.open("rb") as file:
            for line_number, line in enumerate(file, 1):
                # An unterminated last line is still being written, or its process was killed during the
                # write.
                if not line.endswith(b"\n") and path is paths[-1]:
                    break
                try:
                    record = _parse_verified_line(line)
                    if archived and prev is None:
                        seq, prev = record["seq"], record["prev"]
                    _check_link(record, chain, seq, prev)
                    if record["kind"] == "head":
                        _check_signature(record, keys_by_id)
                    if seq in heads and heads[seq] != prev:
                        raise _ChainError(
                            "the chain up to this line differs from the one that a stored head signed"
                        )
                except _ChainError as error:
                    raise _ChainError(f"{path}:{line_number}: {error}") from None
                result.lines += 1
                result.heads_matched += seq in heads
                seq, prev, unsigned_count = (
                    seq + 1,
                    record["hash"],
                    0 if record["kind"] == "head" else unsigned_count + 1,
                )
    result.unsigned += unsigned_count
    if heads and max(heads) >= seq:
        raise _ChainError(
            f"{paths[-1]}: the chain is truncated: it has {seq} lines,"
            f" and a stored head is line {max(heads) + 1}"
        )


def _parse_verified_line(line: bytes) -> dict[str, Any]:
    digest = hashlib.sha256(line[:-_HASH_SUFFIX_LENGTH] + b"}").hexdigest()
    with suppress(ValueError):
        if line[-_HASH_SUFFIX_LENGTH:] == f',"hash":"{digest}"}}\n'.encode():
            record: dict[str, Any] = pydantic_core.from_json(line)
            if record.keys() >= {"version", "chain", "kind", "prev"} and isinstance(record.get("seq"), int):
                return record
    raise _ChainError("the line was edited: it does not match its hash")


def _check_link(record: dict[str, Any], chain: str, seq: int, prev: str | None) -> None:
    if record["version"] != writer.VERSION:
        raise _ChainError("a newer Fumehood wrote it. Upgrade this one")
    if record["chain"] != chain:
        raise _ChainError("the line belongs to another chain")
    if record["seq"] != seq:
        raise _ChainError(
            f"there is a gap, or lines are out of order: expected seq {seq}, found {record['seq']}"
        )
    if record["prev"] != prev:
        raise _ChainError("the line before was edited: its hash differs from this line's prev")


def _check_signature(record: dict[str, Any], keys_by_id: dict[str, Ed25519PublicKey]) -> None:
    if not (key := keys_by_id.get(str(record.get("keyId")))):
        raise _ChainError(
            "another key signed this head. If the signing key was replaced, add the old one with --key"
        )
    try:
        key.verify(
            base64.b64decode(record["signature"]),
            writer.format_head_message(record["chain"], record["seq"], record["prev"]),
        )
    except InvalidSignature, ValueError, KeyError, TypeError:
        raise _ChainError("the lines before were rewritten: this head's signature does not match") from None

"""Reads the audit log in time order, with at most one block of each chain in memory."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pydantic_core

from appliance.core import urls
from appliance.core.durations import parse_duration_seconds
from appliance.core.errors import FumehoodError, InputError, NotFoundError

type Record = dict[str, Any]
BLOCK_BYTES = 32 * 1024
RECORD_ID_PATTERN = re.compile(r"([0-9a-f]{8})-([0-9]+)")


@contextmanager
def translate_record_errors() -> Iterator[None]:
    """Wraps any use of records, because an edited line can lack any field or contain any type."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"a line of the audit log is damaged ({error!r:.200}).",
            "`fumehood audit verify` reports its location.",
        ) from error


def list_chains(state_dir: Path) -> dict[str, list[Path]]:
    paths_by_chain = defaultdict(list)
    for path in sorted((state_dir / "audit").glob("*.jsonl")):
        paths_by_chain[path.name.partition(".")[0]].append(path)
    return paths_by_chain


def get_record_id(record: Record) -> str:
    return f"{record['chain'][-8:]}-{record['seq']}"


def get_subject_origin(record: Record) -> dict[str, Any]:
    """Returns the origin that a decision applies to, or an empty dict."""
    policy_input = record.get("input", {})
    action, file = policy_input.get("action", {}), policy_input.get("file", {})
    return (
        policy_input.get("request")
        or action.get("destination")
        or action.get("page")
        or file.get("origin")
        or {}
    )


def format_origin(origin: dict[str, Any]) -> str:
    return str(urls.make_origin(origin["scheme"], origin["host"], origin["port"]))


def format_subject(record: Record) -> str:
    """Returns a short description of a record of any kind."""
    policy_input, origin_fields = record.get("input", {}), get_subject_origin(record)
    origin = format_origin(origin_fields) if origin_fields else ""
    if request := policy_input.get("request"):
        return f"{request['method']} {origin}{request['rawPath']}"
    if action := policy_input.get("action"):
        element = action["element"] and f' {action["element"]["role"]} "{action["element"]["name"]}" on'
        return f"{action['name']}{element or ''} {origin}".strip()
    if file := policy_input.get("file") or record.get("file"):
        return f"{record.get('package', '').partition('.')[2]} {file['name']} {origin}".strip()
    actor = record.get("by") and f"by {record['by']}"
    details = (record.get(name) for name in ("approvalId", "summary", "name", "label", "reason"))
    return " ".join(filter(None, [record.get("event"), actor, *details]))


def format_summary(record: Record) -> str:
    outcome = f"{record['decision']} ({record['rule']})" if "decision" in record else record["kind"]
    return (
        f"{record['time'][:19]}  {get_record_id(record):<14} {get_token_name(record) or '-':<10}"
        f" {outcome:<26} {format_subject(record)}"
    )


def get_token_name(record: Record) -> str | None:
    name: str | None = record.get("input", record).get("token", {}).get("name")
    return name


@dataclass
class RecordFilter:
    token: str | None = None
    run: str | None = None
    kind: str | None = None
    decision: str | None = None
    rule: str | None = None
    host: str | None = None
    since: str | None = None

    def __post_init__(self) -> None:
        try:
            self.host = self.host and urls.canonicalize_host(self.host)
        except ValueError as error:
            raise InputError(f"--host: {error}.") from error
        self.since = self.since and _parse_time(self.since).astimezone(UTC).isoformat(timespec="microseconds")

    def matches(self, record: Record) -> bool:
        return (
            all(getattr(self, name) in (None, record.get(name)) for name in ("kind", "decision", "rule"))
            and (not self.token or self.token == get_token_name(record))
            and (not self.run or self.run == record.get("input", record).get("run", {}).get("id"))
            and (not self.host or f".{get_subject_origin(record).get('host')}".endswith(f".{self.host}"))
            and record["time"] >= (self.since or "")
        )


class AuditReader:
    """Each iteration yields the records appended since the previous iteration."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._offsets: dict[Path, int] = defaultdict(int)

    def __iter__(self) -> Iterator[Record]:
        return heapq.merge(
            *map(self.read_chain, list_chains(self._state_dir).values()), key=lambda record: record["time"]
        )

    def read_chain(self, paths: list[Path]) -> Iterator[Record]:
        for path in paths:
            while path.stat().st_size > self._offsets[path] and (lines := self._read_block(path)):
                yield from map(pydantic_core.from_json, lines)

    def _read_block(self, path: Path) -> list[bytes]:
        with path.open("rb") as file:
            file.seek(self._offsets[path])
            lines = [line for line in file.readlines(BLOCK_BYTES) if line.endswith(b"\n")]
        self._offsets[path] += sum(map(len, lines))
        return lines


def find_record(state_dir: Path, record_id: str) -> Record:
    for chain, paths in list_chains(state_dir).items():
        for record in AuditReader(state_dir).read_chain(paths) if chain[-8:] == record_id[:8] else []:
            if get_record_id(record) == record_id:
                return record
    raise NotFoundError(f"the audit log has no line {record_id}.", "`fumehood audit show` prints the ids.")


def _parse_time(text: str) -> datetime:
    try:
        if text[-1].isalpha() and text[-1] not in "Zz":
            return datetime.fromtimestamp(datetime.now(UTC).timestamp() - parse_duration_seconds(text), UTC)
        timestamp = datetime.fromisoformat(text)
    except (ValueError, FumehoodError) as error:
        raise InputError(
            f"--since {text[:40]} is not a time.", "Write it like 15m, 7d or 2027-01-31T09:00."
        ) from error
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)

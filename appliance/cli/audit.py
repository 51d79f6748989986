"""`fumehood audit show` and `verify`."""

import json
import sys
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from appliance.cli import common
from appliance.core.errors import InputError, NotFoundError, StateError
from appliance.core.text import escape_line

POLL_INTERVAL_SECONDS = 0.2
app = typer.Typer(rich_markup_mode=None, help="Read and verify the audit log.")
TokenOption = Annotated[str | None, typer.Option(help="Only records of this token.")]
RunOption = Annotated[str | None, typer.Option(help="Only records of runs with this id.")]
SinceOption = Annotated[
    str | None, typer.Option(help="Only records since: 15m, 7d or 2027-01-31T09:00 (UTC).")
]
Kind = Literal[
    "decision",
    "attestation",
    "label",
    "approval",
    "release",
    "takeover",
    "secret",
    "login",
    "token",
    "policy",
    "head",
]


@app.command("show")
def show_records(
    context: typer.Context,
    token: TokenOption = None,
    run: RunOption = None,
    since: SinceOption = None,
    decision: Annotated[Literal["allow", "ask", "deny"] | None, typer.Option(case_sensitive=False)] = None,
    rule: Annotated[str | None, typer.Option(help="Only decisions by this rule.")] = None,
    host: Annotated[str | None, typer.Option(help="Only this host, and its subdomains.")] = None,
    kind: Annotated[Kind | None, typer.Option(help="Only this kind. Default: all except head.")] = None,
    last: Annotated[int | None, typer.Option(min=0, help="Only the last N records.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new records.")] = False,
    config: common.ConfigOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print records as JSON lines, with ids.")] = False,
) -> None:
    """Print the audit records of all processes in chronological order."""
    from appliance.audit import reader as audit_reader

    reader = audit_reader.AuditReader(common.load_settings(context, config).state_dir)
    record_filter = audit_reader.RecordFilter(token, run, kind, decision, rule, host, since)
    while True:
        records: Iterable[dict[str, Any]] = (
            record
            for record in reader
            if (kind or record["kind"] != "head") and record_filter.matches(record)
        )
        with audit_reader.translate_record_errors():
            for record in records if last is None else deque(records, last):
                record_with_id = {"id": audit_reader.get_record_id(record)} | record
                print(
                    json.dumps(record_with_id)
                    if as_json
                    else escape_line(audit_reader.format_summary(record)).rstrip()
                )
        if not follow:
            return
        sys.stdout.flush()
        time.sleep(POLL_INTERVAL_SECONDS)
        last = None


@app.command("verify")
def verify_log(
    context: typer.Context,
    head: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE|LINE", help="Saved audit-head log lines, to detect truncation."),
    ] = None,
    key: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Output of `attest key`.")] = None,
    archived: Annotated[
        bool, typer.Option("--archived", help="Accept that the oldest files were archived.")
    ] = False,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Detect modified or missing records and, with --head, truncation."""
    from appliance.audit import reader as audit_reader
    from appliance.audit import verifier
    from appliance.storage import keys

    settings, heads = common.load_settings(context, config), []
    for head_source in head or []:
        if not (
            parsed_heads := verifier.parse_heads(
                [head_source] if "{" in head_source else common.read_lines(Path(head_source))
            )
        ):
            raise InputError(
                "--head contains no chain head.",
                "Pass the gateway's log file, or an audit-head line from it.",
            )
        heads += parsed_heads
    if not (heads or audit_reader.list_chains(settings.state_dir)):
        raise NotFoundError(f"there is no audit log in {settings.state_dir}.", "Check state_dir.")
    public_keys = [*map(keys.read_public_key, key)] if key else [keys.load_signing_key(settings).public_key()]
    findings = verifier.verify_log(settings.state_dir, public_keys, heads, archived)
    if as_json:
        common.print_json({"ok": not findings.problems} | findings.model_dump())
    else:
        for problem in findings.problems:
            print(escape_line(f"FAIL {problem}"))
        summary = f"{findings.lines} lines in {findings.chains} chains are intact"
        heads_summary = f" {findings.heads_matched} saved heads match." * bool(heads)
        print(f"{summary}; {findings.unsigned} are not yet signed.{heads_summary}")
    if findings.problems:
        raise StateError(f"{findings.problems[0]}.", "Do not trust that chain's later records.")

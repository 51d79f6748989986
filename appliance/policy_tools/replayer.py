"""Evaluates the audit log's inputs against a modified policy."""

import asyncio
import itertools
import json
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import replace

import pydantic_core
from pydantic import Field

from appliance.audit import reader
from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel
from appliance.policy import reads
from appliance.policy.bundle import Bundle
from appliance.policy.instance import PolicyInstance
from appliance.policy.models import Decision, RequestInput
from appliance.policy_tools import explainer, loader

MAX_CACHED_DECISIONS = 100_000
BATCH_SIZE = 64
_SENTINEL = "withheld from the log"
_SENTINEL_BY_FIELD = {"fields": {_SENTINEL: True}, "values": [_SENTINEL], "query": _SENTINEL}
_GUARD_FILE = "replayed.rego"
_DIRECT_READ = re.compile(r"(?<!import )\binput\.request\.(fields|values|query)\b")
# These decisions come from code or from a failure, so no policy can change them.
_NON_POLICY_RULE = re.compile(r"(floor|limit|stand-in)-|(policy|audit|label)-unavailable$|blocked-by-agent$")


class DecisionChange(ApiModel):
    """A group of records with the same subject and the same decisions. `id` is the first record's."""

    id: str
    subject: str = Field(alias="what")
    count: int = 1
    before: str
    after: str | None


class ReplayResult(ApiModel):
    replayed: int = 0
    flipped: list[DecisionChange] = []
    lacking_values: list[DecisionChange] = []


def is_policy_decision(record: reader.Record) -> bool:
    return record["kind"] == "decision" and not _NON_POLICY_RULE.match(record["rule"])


async def replay_records(
    settings: Settings, bundle: Bundle, records: Iterable[reader.Record]
) -> ReplayResult:
    await loader.check_policy(settings, bundle)
    async with loader.open_policy(settings, _add_read_guards(bundle)) as instance:
        modules = [module for module in await instance.opa.parser.parse_all() if module.name != _GUARD_FILE]
        # Direct reads now go through `data.replayed`, so any remaining read is unguarded.
        reads_indirectly = any(reads.may_read(modules, "request", name) for name in _SENTINEL_BY_FIELD)
        unread_fields = {name for name in ("timeNs", "cause") if not reads.may_read(modules, name)}
        return await _collect_changes(instance, records, reads_indirectly, unread_fields)


async def _collect_changes(
    instance: PolicyInstance,
    records: Iterable[reader.Record],
    reads_indirectly: bool,
    unread_fields: set[str],
) -> ReplayResult:
    result, changes = ReplayResult(), dict[object, DecisionChange]()
    async for record, decision in _evaluate_records(
        instance, filter(is_policy_decision, records), reads_indirectly, unread_fields
    ):
        result.replayed += 1
        if not decision or decision.decision != record["decision"]:
            change_key = (
                reader.format_subject(record),
                f"{record['decision']} ({record['rule']})",
                decision and f"{decision.decision} ({decision.rule})",
            )
            if change_key in changes:
                changes[change_key].count += 1
            else:
                changes[change_key] = DecisionChange(
                    id=reader.get_record_id(record),
                    subject=change_key[0],
                    before=change_key[1],
                    after=change_key[2],
                )
                (result.flipped if decision else result.lacking_values).append(changes[change_key])
    return result


async def _evaluate_records(
    instance: PolicyInstance,
    records: Iterable[reader.Record],
    reads_indirectly: bool,
    unread_fields: set[str],
) -> AsyncIterator[tuple[reader.Record, Decision | None]]:
    """Evaluates in concurrent batches, so that OPA and this process run in parallel."""
    cache: dict[bytes, asyncio.Task[Decision | None]] = {}

    def get_decision_task(record: reader.Record) -> asyncio.Task[Decision | None]:
        # Many inputs are identical apart from the fields that the policy does not read.
        relevant_input = {name: value for name, value in record["input"].items() if name not in unread_fields}
        if (
            key := pydantic_core.to_json([record["package"], record.get("valuesWithheld"), relevant_input])
        ) not in cache:
            if len(cache) > MAX_CACHED_DECISIONS:
                cache.clear()
            cache[key] = asyncio.create_task(_evaluate_record(instance, record, reads_indirectly))
        return cache[key]

    for batch in itertools.batched(records, BATCH_SIZE, strict=False):
        for record, task in [(record, get_decision_task(record)) for record in batch]:
            yield record, await task


def _add_read_guards(bundle: Bundle) -> Bundle:
    """Returns a copy of `bundle` in which reading a value that the audit log omits is an error."""
    files = {
        name: _DIRECT_READ.sub(r"data.replayed.\1", text) if name.endswith(".rego") else text
        for name, text in bundle.files.items()
    }
    rules = (
        f"{name} := json.unmarshal({json.dumps(_SENTINEL)}) if input.request.{name} == {json.dumps(sentinel)}"
        f" else := input.request.{name}\n"
        for name, sentinel in _SENTINEL_BY_FIELD.items()
    )
    return replace(bundle, files=files | {_GUARD_FILE: "package replayed\n\n" + "".join(rules)})


async def _evaluate_record(
    instance: PolicyInstance, record: reader.Record, reads_indirectly: bool
) -> Decision | None:
    """Returns None if the decision depends on a value that the audit log omits."""
    policy_input = explainer.parse_audited_input(record)
    if not (record.get("valuesWithheld") and isinstance(policy_input, RequestInput)):
        return await instance.client.query_decision(policy_input)
    audited_request = record["input"]["request"]
    sentinels = {
        name: sentinel
        for name, sentinel in _SENTINEL_BY_FIELD.items()
        if audited_request[name]
        or name == "values"
        or (name == "fields" and audited_request["body"] != "none")
    }
    policy_input.request = policy_input.request.model_copy(update=sentinels)
    decision = await instance.client.query_decision(policy_input)
    return None if reads_indirectly or decision.rule == "policy-error" else decision

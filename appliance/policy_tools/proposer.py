"""Proposes the edit of the operator's own site list that allows an audited denial, and evaluates it."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter

from appliance.audit import reader
from appliance.config.settings import Settings
from appliance.core import files
from appliance.core.api_model import ApiModel
from appliance.policy import bundle, signatures, sites
from appliance.policy.bundle import Bundle
from appliance.policy.instance import PolicyInstance
from appliance.policy.models import ActionInput, Decision, PolicyInput, RequestInput
from appliance.policy_tools import explainer, loader, replayer, site_editor
from appliance.policy_tools.replayer import ReplayResult
from appliance.policy_tools.site_editor import Edit, EntryAddition, FlagEdit, KeyEdit

_EDIT_LIST = TypeAdapter(list[Edit])


class FlagChange(ApiModel):
    old: str | None
    new: str | None


class Proposal(ApiModel):
    current: Decision
    """The decision of the policy as it is on disk now."""
    proposed: Decision | None = None
    """The decision after the edits. None if there are none."""
    file: str | None = None
    """The site list's path. None if the gateway uses the built-in one."""
    patch: str | None = None
    site_list: str | None = None
    """The file's whole text after the edits."""
    flags: list[FlagChange] = []
    notes: list[str] = []
    replay: ReplayResult | None = None
    """The audited decisions that the edits change."""


async def propose_edits(settings: Settings, record_id: str, with_replay: bool) -> Proposal:
    with reader.translate_record_errors():
        record = reader.find_record(settings.state_dir, record_id)
        policy_input = explainer.parse_audited_input(record)
    if not replayer.is_policy_decision(record):
        recorded = Decision(decision=record["decision"], rule=record["rule"], reason=record["reason"])
        return Proposal(current=recorded, notes=["No policy can change this decision."])
    current_bundle = signatures.load_verified_bundle(settings)
    async with loader.open_policy(settings, current_bundle) as instance:
        proposal = Proposal(current=await instance.client.query_decision(policy_input))
        if proposal.current.is_allowed:
            proposal.notes = ["The policy allows this now."]
            return proposal
        edits = await query_edits(instance, policy_input)
    if edits is None:
        edits = await _query_built_in_edits(settings, current_bundle, policy_input, proposal.current)
    if not edits:
        proposal.notes = [f"No edit of the site list is proposed for the rule {proposal.current.rule}."]
        return proposal

    path = current_bundle.site_list_path
    old_text = files.read_bytes(path, "site list").decode()
    new_text = site_editor.edit_site_list(old_text, edits)
    new_flags = site_editor.edit_flags(settings.sites, edits)
    new_bundle = current_bundle.replace_site_list(bundle.build_site_list(new_text, path, new_flags))
    policy_input.run.sites = edit_run_sites(policy_input.run.sites, edits)
    async with loader.open_policy(settings, new_bundle) as instance:
        proposal.proposed = await instance.client.query_decision(policy_input)

    if new_text != old_text:
        proposal.file = str(path) if settings.policy else None
        proposal.patch, proposal.site_list = format_patch(old_text, new_text, path.name), new_text
    proposal.flags = [FlagChange(old=edit.old, new=edit.new) for edit in edits if isinstance(edit, FlagEdit)]
    notes = [
        *_describe_side_effects(edits, current_bundle),
        *_describe_steps(settings, proposal, policy_input),
    ]
    proposal.notes = list(dict.fromkeys(notes))
    if with_replay:
        proposal.replay = await _replay_edits(settings, current_bundle, new_bundle, edits)
    return proposal


async def query_edits(instance: PolicyInstance, policy_input: PolicyInput) -> list[Edit] | None:
    """Returns None if the bundle's rules do not define `site_list_edits`."""
    path = f"data/{policy_input.package.replace('.', '/')}/site_list_edits"
    response = await instance.client.post(path, {"input": policy_input.model_dump(mode="json")})
    return _EDIT_LIST.validate_python(response["result"]) if "result" in response else None


def edit_run_sites(run_sites: dict[str, Any], edits: list[Edit]) -> dict[str, Any]:
    """Returns `input.run.sites` after the edits of that run's own `--site` flags."""
    flags = [f"{entry['name']}={entry['level']}" for entry in run_sites.values()]
    return sites.compile_run_sites(site_editor.edit_flags(list(dict.fromkeys(flags)), edits, may_add=False))


def format_patch(old_text: str, new_text: str, file_name: str) -> str:
    """Returns a unified diff for `patch` and `git apply`, which end a line only at a line feed."""
    old_lines, new_lines = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old_text, new_text))
    lines = difflib.unified_diff(old_lines, new_lines, f"a/{file_name}", f"b/{file_name}")
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


async def _query_built_in_edits(
    settings: Settings, current_bundle: Bundle, policy_input: PolicyInput, decision: Decision
) -> list[Edit]:
    """For a bundle that defines no edits. Those of the built-in rules apply if the rule id is the same."""
    built_in_bundle = bundle.load_bundle(None, []).replace_site_list(current_bundle.site_list)
    async with loader.open_policy(settings, built_in_bundle) as instance:
        is_same_rule = (await instance.client.query_decision(policy_input)).rule == decision.rule
        return (await query_edits(instance, policy_input) or []) if is_same_rule else []


def _describe_side_effects(edits: list[Edit], current_bundle: Bundle) -> Iterator[str]:
    for edit in edits:
        if isinstance(edit, FlagEdit):
            continue
        fields = edit.fields if isinstance(edit, EntryAddition) else {edit.key: edit.value}
        if isinstance(edit, KeyEdit):
            if (edit.operation, edit.key) == ("remove", "match"):
                continue
            match = current_bundle.site_list.sites[edit.entry.id].match
            if len(match) > 1 or "*" in str(match[0]):
                yield f"The edit applies to everything that its entry matches: {', '.join(map(str, match))}."
        if fields.get("trusted"):
            yield "A trusted site can receive what any labeled token has read."
        if fields.get("private") and "sensitive" not in fields:
            yield "A private site labels the tokens that read it, unless it has `sensitive: false`."
        if "signin" in fields:
            yield "An origin in `signin` becomes writable."
        if "match" in fields and (isinstance(edit, KeyEdit) or isinstance(fields["match"], list)):
            yield "The origins of one entry share its settings, and can receive each other's secrets."


def _describe_steps(settings: Settings, proposal: Proposal, policy_input: PolicyInput) -> Iterator[str]:
    if proposal.patch and not settings.policy:
        yield "There is no site list yet. Save this one as sites.yaml, and restart with --policy sites.yaml."
    if proposal.patch and settings.policy_public_key:
        yield "Run `fumehood policy sign` after the edit."
    if proposal.flags:
        yield "A change of --site takes effect when the command that has the flag is restarted."
    is_before_lookup = isinstance(policy_input, ActionInput) or (
        isinstance(policy_input, RequestInput) and not policy_input.request.addresses
    )
    if is_before_lookup and proposal.patch and proposal.current.rule == "level-deny":
        yield "The host was not resolved. If its address is not public, it also needs `private: true`."


async def _replay_edits(
    settings: Settings, current_bundle: Bundle, new_bundle: Bundle, edits: list[Edit]
) -> ReplayResult:
    """Omits the decisions that the current policy already changes, which earlier edits caused."""

    def read_edited_records() -> Iterator[reader.Record]:
        for record in reader.AuditReader(settings.state_dir):
            if (run := record.get("input", {}).get("run", {})).get("sites"):
                run["sites"] = edit_run_sites(run["sites"], edits)
            yield record

    with reader.translate_record_errors():
        result = await replayer.replay_records(settings, new_bundle, read_edited_records())
        # The log grows meanwhile, and its new records are from the current policy, so the baseline is last.
        baseline = await replayer.replay_records(
            settings, current_bundle, reader.AuditReader(settings.state_dir)
        )
    baseline_counts = Counter[tuple[str, str, str]]()
    for change in baseline.flipped:
        baseline_counts[change.subject, change.before, str(change.after).split()[0]] += change.count
    for change in result.flipped:
        key = change.subject, change.before, str(change.after).split()[0]
        omitted_count = min(change.count, baseline_counts[key])
        baseline_counts[key] -= omitted_count
        change.count -= omitted_count
    result.flipped = [change for change in result.flipped if change.count]
    return result

"""The `fumehood policy` commands."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from appliance.cli import audit, common
from appliance.config.settings import Settings
from appliance.core.errors import InputError, NotFoundError
from appliance.core.text import escape_line
from appliance.core.urls import Origin

if TYPE_CHECKING:
    from appliance.policy_tools.replayer import ReplayResult

app = typer.Typer(rich_markup_mode=None, help="Write, check, test and explain a policy.")
PolicyArgument = Annotated[Path | None, typer.Argument(metavar="[POLICY]", help="The same as --policy.")]


@app.command("init")
def init_bundle(
    directory: Path,
    upgrade: Annotated[
        bool, typer.Option("--upgrade", help="Update the built-in rules, and keep the custom ones.")
    ] = False,
    as_json: common.JsonOption = False,
) -> None:
    """Create an editable bundle, with its tests and schemas."""
    from appliance.policy_tools import scaffold

    if not upgrade:
        scaffold.create_bundle(directory)
    backup_directory = scaffold.upgrade_bundle(directory)
    if as_json:
        common.print_json({"folder": str(directory), "oldRules": backup_directory and str(backup_directory)})
    elif upgrade:
        print(
            escape_line(
                f"The built-in rules in {directory} are up to date."
                + f" The old ones are in {backup_directory}." * bool(backup_directory)
            )
        )
    else:
        print(
            escape_line(
                f"Edit {directory / 'sites.yaml'}, and put your own rules in {directory / 'custom'}. Then:"
            )
        )
        print(escape_line(f"  fumehood policy check --policy {directory}"))


@app.command("check")
def check_policy(
    context: typer.Context,
    policy_argument: PolicyArgument = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Check the site list and the rules: schemas, strict mode, and no network built-ins."""
    from appliance.policy import signatures
    from appliance.policy_tools import loader, scaffold

    settings = common.load_settings(context, config, policy_argument or policy, site)
    common.run_async(
        loader.check_policy(settings, policy_bundle := signatures.load_verified_bundle(settings))
    )
    site_count, is_outdated = len(policy_bundle.site_list.sites), scaffold.has_outdated_rules(policy_bundle)
    if as_json:
        common.print_json(
            {"ok": True, "sites": site_count, "digest": policy_bundle.digest, "rulesDiffer": is_outdated}
        )
    else:
        print(
            f"The policy is valid. Default: {policy_bundle.site_list.default}. Sites: {site_count}.\n"
            + policy_bundle.digest
        )
        if is_outdated:
            print("Its built-in rules differ from this release's. Run `fumehood policy init --upgrade DIR`.")


@app.command("test")
def run_tests(
    context: typer.Context,
    policy_argument: PolicyArgument = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Run the Rego tests, with coverage."""
    from appliance.policy import bundle
    from appliance.policy_tools import test_runner

    settings = common.load_settings(context, config, policy_argument or policy, site)
    report = common.run_async(
        test_runner.run_tests(settings, bundle.load_bundle(settings.policy, settings.sites, with_tests=True))
    )
    if as_json:
        common.print_json({"ok": not report.failed} | report.model_dump())
    else:
        for line in (
            *(f"not covered: {location}" for location in report.not_covered),
            *(f"FAIL {failure}" for failure in report.failed),
        ):
            print(escape_line(line))
        coverage = "" if report.coverage is None else f" Line coverage: {report.coverage:g}%."
        print(f"{report.passed} passed, {len(report.failed)} failed.{coverage}")
    if report.failed:
        raise InputError(f"{report.failed[0]} failed.", "Correct the rule or the test.")


@app.command("sign")
def sign_policy(
    context: typer.Context,
    key: Annotated[Path, typer.Option(metavar="FILE", help="An Ed25519 private key in PEM.")],
    policy_argument: PolicyArgument = None,
    policy: common.PolicyOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Check a policy and sign it, for gateways that set policy_public_key."""
    from appliance.policy import bundle, signatures
    from appliance.policy_tools import loader
    from appliance.storage import keys

    settings = common.load_settings(context, config, policy_argument or policy)
    if not settings.policy:
        raise InputError("there is no policy to sign.", "Name it with --policy.")
    common.run_async(loader.check_policy(settings, policy_bundle := bundle.load_bundle(settings.policy, [])))
    path = signatures.sign_policy(settings.policy, policy_bundle, keys.read_private_key(key))
    common.print_json({"signature": str(path)}) if as_json else print(escape_line(f"Signed, in {path}."))


@app.command("explain")
def explain_decision(
    context: typer.Context,
    arguments: Annotated[list[str], typer.Argument(metavar="METHOD URL | AUDIT_ID")],
    page: Annotated[str | None, typer.Option("--from", metavar="URL", help="The page that sends it.")] = None,
    data: Annotated[str | None, typer.Option(help="The request body, as a form or as JSON.")] = None,
    by_script: Annotated[
        bool, typer.Option("--script", help="A script sends it, not a link or a form.")
    ] = False,
    after_input: Annotated[
        bool, typer.Option("--after-input", help="The agent has given the page input.")
    ] = False,
    address: Annotated[
        str | None, typer.Option(help="The IP address that the host name resolves to.")
    ] = None,
    token: Annotated[str, typer.Option(help="The token's name.")] = "local",
    label: Annotated[list[str] | None, typer.Option(help="A label to add to the token's own.")] = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Show a decision, its rule's file and line, and the change that would allow it."""
    from appliance.audit import reader
    from appliance.policy import bundle, models
    from appliance.policy_tools import explainer, loader

    settings, record = common.load_settings(context, config, policy, site), None
    if len(arguments) == 1 and reader.RECORD_ID_PATTERN.fullmatch(arguments[0]):
        with reader.translate_record_errors():
            policy_input = explainer.parse_audited_input(
                record := reader.find_record(settings.state_dir, arguments[0])
            )
    elif len(arguments) <= 2:
        labels, credential_origins = _load_token_state(settings, token)
        policy_token = models.Token(name=token, labels=[*labels, *(label or [])])
        method, url = ["GET", *arguments][-2:]
        policy_input = explainer.SimulatedRequest(
            method, url, policy_token, page, data, by_script, after_input, address
        ).build_input(settings)
        policy_input.credential_origins = credential_origins
    else:
        raise InputError("give a method and a URL, or the id of an audit record.")

    async def query_explanation() -> explainer.Explanation:
        async with loader.open_policy(
            settings, bundle.load_bundle(settings.policy, settings.sites)
        ) as instance:
            return await explainer.explain_decision(instance, policy_input, record)

    explanation = common.run_async(query_explanation())
    if as_json:
        return common.print_json(explanation.model_dump())
    rule = explanation.rule + f" ({explanation.file}:{explanation.line})" * bool(explanation.file)
    details = {
        "rule": rule,
        "site": explanation.site,
        "labels the token": explanation.label,
        "to allow it": explanation.remediation,
    }
    for line in [
        f"{explanation.decision}: {explanation.reason}",
        *(f"  {name}: {value}" for name, value in details.items() if value),
        *explanation.notes,
    ]:
        print(escape_line(line))
    return None


def _load_token_state(settings: Settings, name: str) -> tuple[list[str], list[Origin]]:
    """Returns the labels of the token `name`, which need not exist, and the origins in the vault."""
    from appliance.cli import access

    if not (settings.state_dir / "state.db").exists():
        return [], []
    store, _ = access.open_store(settings)
    matching_tokens = [token for token in store.list_active() if token.name == name]
    return [
        label for token in matching_tokens for label in store.describe(token)["labels"]
    ], store.labels.list_credential_origins()


@app.command("learn")
def learn_site_list(
    context: typer.Context,
    token: audit.TokenOption = None,
    run: audit.RunOption = None,
    since: audit.SinceOption = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Propose the smallest site list that would have allowed the audited requests."""
    from appliance.audit import reader
    from appliance.policy_tools.learner import Learner

    record_filter = reader.RecordFilter(token=token, run=run, since=since)
    records = reader.AuditReader(common.load_settings(context, config, policy, site).state_dir)
    with reader.translate_record_errors():
        learner = Learner(filter(record_filter.matches, records))
    if not learner.list_sites():
        raise NotFoundError(
            "the audit log contains no matching decisions.", "Let an agent do the task first."
        )
    common.print_json({"default": "deny", "sites": learner.list_sites()}) if as_json else print(
        learner.format_yaml()
    )


@app.command("replay")
def replay_audit_log(
    context: typer.Context,
    policy_argument: PolicyArgument = None,
    token: audit.TokenOption = None,
    run: audit.RunOption = None,
    since: audit.SinceOption = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Evaluate audited inputs against a modified policy, and list the decisions that change."""
    from appliance.audit import reader
    from appliance.policy import bundle
    from appliance.policy_tools import replayer

    settings = common.load_settings(context, config, policy_argument or policy, site)
    records = filter(
        reader.RecordFilter(token=token, run=run, since=since).matches,
        reader.AuditReader(settings.state_dir),
    )
    policy_bundle = bundle.load_bundle(settings.policy, settings.sites)
    with reader.translate_record_errors():
        result = common.run_async(replayer.replay_records(settings, policy_bundle, records))
    if as_json:
        return common.print_json(result.model_dump())
    return _print_replay(result)


def _print_replay(result: ReplayResult) -> None:
    if changes := result.flipped + result.lacking_values:
        rows = [
            [change.id, str(change.count), change.before, change.after or "lacks values", change.subject]
            for change in changes
        ]
        common.print_table(["First line", "Lines", "Was", "Would be", "What"], rows)
    changed_count, incomplete_count = (
        sum(change.count for change in group) for group in (result.flipped, result.lacking_values)
    )
    print(
        f"Of {result.replayed} decisions, {changed_count} change"
        f" and {incomplete_count} need values that the log lacks."
    )


@app.command("propose")
def propose_edits(
    context: typer.Context,
    audit_id: Annotated[str, typer.Argument(metavar="AUDIT_ID")],
    replay: Annotated[
        bool, typer.Option("--replay", help="List the audited decisions that it changes.")
    ] = False,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print the patch for the site list that would allow an audited denial."""
    from appliance.policy_tools import proposer

    settings = common.load_settings(context, config, policy, site)
    proposal = common.run_async(proposer.propose_edits(settings, audit_id, replay))
    if as_json:
        return common.print_json(proposal.model_dump())
    # The patch has only the operator's own text and validated patterns. It must match the file's bytes.
    typer.echo((proposal.patch or "").encode(), nl=False)
    lines = [f"Remove --site {shlex.quote(flag.old)}" for flag in proposal.flags if flag.old]
    lines += [f"Add --site {shlex.quote(flag.new)}" for flag in proposal.flags if flag.new]
    if decision := proposal.proposed:
        lines.append(f"With this change: {decision.decision} (rule {decision.rule}).")
    with redirect_stdout(sys.stderr):
        for line in lines + proposal.notes:
            print(escape_line(line))
        if proposal.replay:
            _print_replay(proposal.replay)
    return None

"""The commands that install and check the host's prerequisites: `setup` and `doctor`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

import typer

from appliance.cli import common
from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel
from appliance.core.errors import BrowserUnavailableError, FumehoodError, StateError
from appliance.core.text import escape_line
from appliance.host import compose, install, kernel, programs


class CheckResult(ApiModel):
    check: str
    ok: bool
    detail: str


def run_setup(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Find or install Chromium, OPA, bubblewrap and certutil."""
    settings = common.load_settings(context, config)
    _print_results(
        [
            _run_check(name, partial(install.ensure_program, name, settings))
            for name in _list_required_programs(settings)
        ],
        as_json,
    )


def run_doctor(
    context: typer.Context,
    only_compose: Annotated[
        bool, typer.Option("--compose", help="Inspect only compose deployments.")
    ] = False,
    project: Annotated[str | None, typer.Option(help="Inspect only this compose project.")] = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Report problems on this host and in compose deployments, with a remediation for each."""
    settings, is_required = common.load_settings(context, config, policy, site), only_compose or bool(project)
    _print_results(
        [*([] if is_required else _check_host(settings)), *_check_compose(project, is_required)], as_json
    )


def _check_compose(project: str | None, is_required: bool) -> Iterator[CheckResult]:
    try:
        deployments = {
            name: containers
            for name, containers in compose.list_deployments().items()
            if project in (None, name)
        }
    except FumehoodError:
        if is_required:
            raise
        return
    if is_required and not deployments:
        raise StateError("there is no such compose deployment.", "Run `docker compose up`.")
    for name, containers in deployments.items():
        weaknesses = list(compose.list_weaknesses(containers))
        for service, weakness in weaknesses:
            yield CheckResult(check="compose", ok=False, detail=escape_line(f"{name}, {service}: {weakness}"))
        if not weaknesses:
            yield CheckResult(
                check="compose", ok=True, detail=escape_line(f"{name}: gateway and sandbox are hardened")
            )


def _check_host(settings: Settings) -> Iterator[CheckResult]:
    from appliance.policy import signatures

    results = [
        _run_check(name, partial(programs.require_program, name, settings))
        for name in _list_required_programs(settings)
    ]
    results.append(_run_check("policy", lambda: signatures.load_verified_bundle(settings).digest))
    yield from results
    if all(result.ok for result in results):
        yield _run_check("cell", partial(_start_sandbox, settings))
    if not settings.chromium_sandbox:
        detail = "Chromium's own sandbox is off. Remove the setting chromium_sandbox where the kernel allows."
        yield CheckResult(check="sandbox", ok=False, detail=detail)
    if kernel.is_wsl():
        detail = "WSL relays loopback ports to Windows, so a loopback --site may reach a Windows program."
        yield CheckResult(check="wsl", ok=True, detail=detail)


def _list_required_programs(settings: Settings) -> list[str]:
    return [name for name in programs.PROGRAM_NAMES if not (name == "bwrap" and settings.cell_socket)]


def _start_sandbox(settings: Settings) -> str:
    versions = common.run_gateway_command(settings, "attest", nonce=None)["reported"]["versions"]
    return f"starts with no network access; Chromium {versions['chromium']}, OPA {versions['opa']}"


def _run_check(name: str, check: Callable[[], object]) -> CheckResult:
    try:
        return CheckResult(check=name, ok=True, detail=escape_line(str(check())))
    except FumehoodError as error:
        return CheckResult(check=name, ok=False, detail=error.message)


def _print_results(results: list[CheckResult], as_json: bool) -> None:
    failed = [result for result in results if not result.ok]
    if as_json:
        common.print_json({"ok": not failed, "checks": [result.model_dump() for result in results]})
    else:
        for result in results:
            print(f"{'ok  ' if result.ok else 'FAIL'}  {result.check:<9} {result.detail}")
    if failed:
        raise BrowserUnavailableError(failed[0].detail)

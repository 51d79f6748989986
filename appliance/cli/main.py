"""The entry point. An error is printed as one line on standard error, with its remediation."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer
from pydantic import BaseModel

from appliance.cli import (
    access,
    approvals,
    attest,
    audit,
    browser,
    common,
    console,
    credentials,
    diagnostics,
    policy,
    selftest,
)
from appliance.core import logs
from appliance.core.errors import FumehoodError
from appliance.core.text import escape_line

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_COMMAND_BY_NAME: dict[str, Callable[..., None]] = {
    "setup": diagnostics.run_setup,
    "doctor": diagnostics.run_doctor,
    "demo": selftest.run_demo,
    "selftest": selftest.run_selftest,
    "browse": browser.browse_page,
    "mcp": browser.serve_mcp,
    "serve": browser.serve_http,
    "console": console.run_console,
    "login": credentials.manage_logins,
    "operator-key": access.print_operator_key,
}
for name, command in _COMMAND_BY_NAME.items():
    app.command(name)(command)
app.add_typer(attest.app, name="attest")
app.add_typer(access.app, name="token")
app.add_typer(approvals.app, name="approvals")
app.add_typer(credentials.app, name="secret")
app.add_typer(policy.app, name="policy")
app.add_typer(audit.app, name="audit")


@app.callback(invoke_without_command=True)
def handle_global_options(
    context: typer.Context,
    config: common.ConfigOption = None,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A sandboxed browser for AI agents: Chromium with no network, behind a policy gateway."""
    context.obj = config
    if show_version or not context.invoked_subcommand:
        print(version("fumehood") if show_version else context.get_help())
        raise typer.Exit


def main() -> None:
    # The MCP SDK defines about 500 models, of which a session uses a few dozen.
    BaseModel.model_config["defer_build"] = True
    # The interpreter's final garbage collections would scan every object of the imported modules.
    atexit.register(gc.freeze)
    logs.configure_logging()
    try:
        sys.exit(app(standalone_mode=False))
    except FumehoodError as error:
        _exit_with_error(f"{error.code}: {error.message}", 1)
    except typer.TyperException as error:
        _exit_with_error(f"INPUT: {error.format_message()} See --help.", 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    except OSError as error:
        _exit_with_error(f"{error}. Check the path, its permissions and the free space.", 1)
    except typer.Abort, KeyboardInterrupt:
        sys.exit(130)


def _exit_with_error(message: str, exit_code: int) -> NoReturn:
    print(f"fumehood: {escape_line(message, 4000)}", file=sys.stderr)
    sys.exit(exit_code)

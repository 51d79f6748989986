"""`fumehood secret …` and `fumehood login …`."""

import getpass
import json
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from appliance.audit.writer import open_command_log
from appliance.cli import approvals, common, console
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.errors import InputError
from appliance.core.files import MAX_BYTES, read_text
from appliance.core.text import escape_line
from appliance.storage.database import Database

if TYPE_CHECKING:
    from appliance.vault.bound_secrets import BoundMode
    from appliance.vault.store import EntryKind, Vault, VaultEntry

app = typer.Typer(
    rich_markup_mode=None,
    help="Store passwords, API keys and certificates that an agent can use but cannot read.",
)


@app.command("set")
def set_secret(
    context: typer.Context,
    name: str,
    url: Annotated[
        str,
        typer.Option(
            "--for",
            metavar="URL",
            help="The URL that receives the secret, or the origin that it is bound to.",
        ),
    ],
    file: Annotated[Path | None, typer.Option(help="Read the value from this file.")] = None,
    env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Read the value from this environment variable.")
    ] = None,
    typed: Annotated[
        bool, typer.Option("--typed", help="Type the real value, for a site that hashes it in JavaScript.")
    ] = False,
    totp: Annotated[
        bool, typer.Option("--totp", help="The value is a TOTP key, and its current code is typed.")
    ] = False,
    basic: Annotated[
        str | None, typer.Option(metavar="USER", help="Bind the value as this user's HTTP Basic password.")
    ] = None,
    header: Annotated[
        str | None, typer.Option(metavar="NAME", help="Bind the value as this request header.")
    ] = None,
    certificate: Annotated[
        Path | None,
        typer.Option(
            help="Bind this client certificate (PEM, .p12 or .pfx). The value is its passphrase, if any."
        ),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(help="The certificate's PEM key, if it is a separate file.")
    ] = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Store or replace a secret. The value comes from standard input, unless --file or --env is given."""
    from appliance.vault import bindings, client_certificates, secrets

    if sum([typed or totp, basic is not None, header is not None, certificate is not None]) > 1:
        raise InputError(
            "--typed or --totp, --basic, --header and --certificate are mutually exclusive.",
            "Store a separate secret for each.",
        )
    if key and not certificate:
        raise InputError("--key requires --certificate.", "Pass the certificate's file too.")
    vault = _open_vault(context, common.load_settings(context, config))
    vault.validate_new_entry("secret", name)
    url, actor = secrets.normalize_url(url), approvals.format_actor(None)
    read_value = cache(
        lambda: secrets.strip_blank_lines(_read_value(file, env, "Passphrase" if certificate else "Value"))
    )

    def bind_secret(mode: BoundMode, read_content: Callable[[], str]) -> VaultEntry:
        # Validated first, so that an invalid --for is reported before the prompt.
        origin = bindings.parse_bound_origin(url, mode)
        return vault.put("secret", name, f"{origin}/", mode, read_content(), actor)

    if certificate:
        entry = bind_secret(
            "certificate", lambda: client_certificates.read_client_certificate(certificate, key, read_value)
        )
    elif header is not None:
        entry = bind_secret("header", lambda: bindings.format_header(header, read_value()))
    elif basic is not None:
        entry = bind_secret("basic", lambda: bindings.format_basic_header(basic, read_value()))
    else:
        mode: secrets.Mode = "totp" if totp else "typed" if typed else "stand-in"
        entry = secrets.store_secret(vault, name, url, mode, read_value(), actor)
    if entry.is_bound and entry.origin.scheme == "http":
        print(f"{entry.origin} is plain HTTP, so the value is sent unencrypted.", file=sys.stderr)
    if entry.mode in ("stand-in", "typed", "basic") and read_value() != read_value().strip():
        print(
            "The value starts or ends with a space, which is stored. If that is unintended, set it again.",
            file=sys.stderr,
        )
    if as_json:
        return common.print_json(entry.describe())
    if entry.is_bound:
        print(f"Stored. The proxy adds it to requests for {entry.origin}, for each token that is granted it.")
    else:
        print(escape_line(f"Stored, for {entry.url}. An agent fills in {{{{secret:{name}}}}}."))
    print("A token that uses it is labeled with that site, and denied access to other sites.")
    return None


def _read_value(file: Path | None, env: str | None, prompt: str) -> str:
    if file and env:
        raise InputError("--file and --env are mutually exclusive.", "Pass only one of them.")
    if env and env not in os.environ:
        raise InputError("the variable that --env names is not set.", "Pass its name, and export it.")
    if file or env:
        return read_text(file, "secret's file") if file else os.environ[env or ""]
    if sys.stdin.isatty():
        return getpass.getpass(f"{prompt}: ")
    return sys.stdin.buffer.read(MAX_BYTES).decode(errors="surrogateescape")


@app.command("list")
def list_secrets(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """List the secrets, without their values."""
    _print_entries(_open_vault(context, common.load_settings(context, config)), "secret", as_json)


@app.command("delete")
def delete_secret(
    context: typer.Context, name: str, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Delete a secret, and its grants."""
    _delete_entry(_open_vault(context, common.load_settings(context, config)), "secret", name, as_json)


def manage_logins(
    context: typer.Context,
    arguments: Annotated[
        list[str], typer.Argument(metavar="NAME URL | import NAME FILE | list | delete NAME")
    ],
    site_url: Annotated[
        str | None,
        typer.Option(
            "--for", metavar="URL", help="The site of an imported login. Default: the file's only site."
        ),
    ] = None,
    operator: console.Operator = None,
    port: console.Port = None,
    no_open: console.NoOpen = False,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Sign in to a site yourself, in the console, and save that login for agents.

    `import` takes the login from a Playwright storage-state file instead.
    """
    from appliance.vault import secrets

    settings = common.load_settings(context, config, policy, site)
    vault = _open_vault(context, settings)
    match arguments:
        case ["import", name, path]:
            _import_login(vault, name, Path(path), site_url, as_json)
        case _ if site_url:
            raise InputError("--for applies only to `login import NAME FILE`.", "Omit it.")
        case ["list"]:
            _print_entries(vault, "login", as_json)
        case ["delete", name]:
            _delete_entry(vault, "login", name, as_json)
        case [name, url] if name != "import" or "://" in url:
            secrets.normalize_url(url)
            vault.validate_new_entry("login", name)
            saved_login = common.run_async(
                _sign_in(settings, name, url, operator, port, no_open, has_own_policy=policy is not None)
            )
            if as_json:
                common.print_json(saved_login)
            else:
                _print_suggested_site_entry(saved_login)
        case _:
            raise InputError(
                "invalid arguments for `login`.",
                "Pass NAME URL, `import NAME FILE`, `list`, or `delete NAME`.",
            )


def _import_login(vault: Vault, name: str, path: Path, site_url: str | None, as_json: bool) -> None:
    from appliance.vault import login_import, logins

    vault.validate_new_entry("login", name)
    imported = login_import.read_storage_state(path, site_url)
    state_text = logins.encode_state(imported.state)
    entry = vault.put("login", name, imported.url, "", state_text, approvals.format_actor(None))
    for description, count in imported.omitted_counts.items():
        print(f"Not imported: {description} ({count}).", file=sys.stderr)
    if not site_url:
        print(
            f"The site was inferred as {entry.origin}. If its scheme, host or port differs,"
            " import again with --for URL.",
            file=sys.stderr,
        )
    if as_json:
        return common.print_json(entry.describe() | {"hosts": imported.hosts})
    print(
        escape_line(f"Imported for {entry.origin}, with the state of {', '.join(imported.hosts)}.", 100_000)
    )
    print(f"An agent starts from it with `fumehood mcp --login {name}`, or browser_open's login.")
    return None


async def _sign_in(
    settings: Settings,
    name: str,
    url: str,
    operator: str | None,
    port: int | None,
    no_open: bool,
    has_own_policy: bool,
) -> dict[str, Any]:
    server = None if has_own_policy else await _find_server(settings)
    if server:
        print(f"The policy of the server at {server['url']} applies.", file=sys.stderr)
    async with console.create_console_link(settings, operator, port) as console_link:
        print(
            f"Sign in there, and then press Save login:\n{console_link.link}&login={name}",
            file=sys.stderr,
            flush=True,
        )
        console.open_in_browser(f"{console_link.link}&login={name}", no_open)
        arguments = {"name": name, "url": url, "by": console_link.operator}
        if not server:
            return await common.send_gateway_command(settings, "login", **arguments)
        return dict(
            await control_socket.query_gateway(
                settings, server["id"], "login", sites=settings.sites, **arguments
            )
        )


async def _find_server(settings: Settings) -> dict[str, str] | None:
    """Returns the id and URL of a `fumehood serve` on `state_dir`. A container uses the local socket."""
    if settings.cell_socket or not await control_socket.query_all_gateways(settings, "consoles"):
        return None
    return dict(await control_socket.query_owning_gateway(settings, "server"))


def _print_suggested_site_entry(saved_login: dict[str, Any]) -> None:
    print(
        f"Saved. An agent starts from it with `fumehood mcp --login {saved_login['name']}`,"
        " or browser_open's login."
    )
    if list_names := [list_name for list_name in ("resources", "signin") if saved_login[list_name]]:
        print(
            "A token that uses it reaches only this site and what its entry names. The sign-in used these:\n"
        )
        for line in [
            f"  - match: {json.dumps(saved_login['site'])}",
            *(f"    {list_name}: {json.dumps(saved_login[list_name])}" for list_name in list_names),
        ]:
            print(escape_line(line, 100_000))


def _print_entries(vault: Vault, kind: EntryKind, as_json: bool) -> None:
    descriptions = [entry.describe() for entry in vault.list_entries(kind)]
    if as_json:
        common.print_json(descriptions)
    elif descriptions:
        common.print_table([*map(str.title, descriptions[0])], [[*row.values()] for row in descriptions])
    else:
        print(f"There are no {kind}s.")


def _delete_entry(vault: Vault, kind: EntryKind, name: str, as_json: bool) -> None:
    entry = vault.delete(kind, name, approvals.format_actor(None))
    if as_json:
        common.print_json(entry.describe())
    else:
        print(f"The {kind} {entry.name} is deleted.")


def _open_vault(context: typer.Context, settings: Settings) -> Vault:
    from appliance.vault.store import Vault

    context.call_on_close((audit := open_command_log(settings)).close)
    return Vault(settings, Database(settings.state_dir), audit)

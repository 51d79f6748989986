"""The `token` commands and `operator-key`."""

from pathlib import Path
from typing import Annotated

import typer

from appliance.audit.writer import AuditLog, open_command_log
from appliance.auth import tokens
from appliance.cli import common
from appliance.config.settings import Settings
from appliance.core.errors import NotFoundError, suggest_spelling
from appliance.storage.database import Database

CLI_ACTOR = "command line"
app = typer.Typer(rich_markup_mode=None, help="Create, list, clear and revoke agent tokens.")


@app.command("create")
def create_token(
    context: typer.Context,
    name: str,
    ttl: Annotated[str, typer.Option(help="Token lifetime, such as 15m, 8h or 30d.")] = tokens.DEFAULT_TTL,
    secret: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Grant access to this secret.")
    ] = None,
    login: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Grant access to this saved login.")
    ] = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Create a token and print its secret, which cannot be retrieved later."""
    token, token_secret = _open_store_for_command(context, config).create(
        name, ttl, CLI_ACTOR, secret or [], login or []
    )
    if as_json:
        common.print_json(token.describe() | {"token": token_secret})
    else:
        print(token_secret)


@app.command("list")
def list_tokens(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """List the active tokens."""
    store = _open_store_for_command(context, config)
    descriptions = [store.describe(token) for token in store.list_active()]
    if as_json:
        common.print_json(descriptions)
    elif descriptions:
        rows = [
            [
                row["name"],
                row["created"],
                row["expires"] or "never",
                *(", ".join(row[field]) for field in ("secrets", "logins", "labels")),
            ]
            for row in descriptions
        ]
        common.print_table(["Name", "Created", "Expires", "Secrets", "Logins", "Labels"], rows)
    else:
        print("There are no tokens. `fumehood token create NAME` creates one.")


@app.command("revoke")
def revoke_token(
    context: typer.Context, name: str, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Revoke a token and close its runs."""
    token = _open_store_for_command(context, config).revoke(name, CLI_ACTOR)
    if as_json:
        common.print_json(token.describe())
    else:
        print(f"The token {token.name} is revoked.")


@app.command("clear")
def clear_labels(
    context: typer.Context, name: str, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Close a token's runs and remove its labels. The agent may still remember what it read."""
    store = _open_store_for_command(context, config)
    token = store.clear_labels(name, CLI_ACTOR)
    if as_json:
        common.print_json(store.describe(token))
    else:
        print(f"The token {token.name} has no labels now.")


def print_operator_key(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="The key's name. Default: the first key.")] = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print a key for the operator port."""
    name, key = get_operator_key(common.load_settings(context, config), name)
    if as_json:
        common.print_json({"name": name, "key": key})
    else:
        print(key)


def get_operator_key(settings: Settings, name: str | None) -> tuple[str, str]:
    from appliance.auth import operator_keys

    key_by_name = operator_keys.read_operator_keys(settings)
    if (name := name or next(iter(key_by_name))) not in key_by_name:
        raise NotFoundError("no operator key has that name.", suggest_spelling(name, key_by_name))
    return name, key_by_name[name]


def _open_store_for_command(context: typer.Context, config: Path | None) -> tokens.TokenStore:
    store, audit = open_store(common.load_settings(context, config))
    context.call_on_close(audit.close)
    return store


def open_store(settings: Settings) -> tuple[tokens.TokenStore, AuditLog]:
    audit = open_command_log(settings)
    return tokens.TokenStore(Database(settings.state_dir), audit, settings.replica), audit

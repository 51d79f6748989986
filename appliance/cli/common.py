"""Options, and helpers for running and printing, that the commands share."""

import asyncio
import json
import signal
import socket
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from appliance.config import settings
from appliance.config.settings import Settings
from appliance.core.errors import InputError
from appliance.core.text import escape_line

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", envvar="FUMEHOOD_CONFIG", help="A TOML settings file. Environment variables override it."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
PolicyOption = Annotated[
    Path | None,
    typer.Option("--policy", help="A bundle directory, or a YAML site list for the built-in rules."),
]
SitesOption = Annotated[
    list[str] | None,
    typer.Option("--site", metavar="MATCH=LEVEL", help="Add a site, such as http://localhost:3000=write."),
]


def load_settings(
    context: typer.Context, config: Path | None, policy: Path | None = None, sites: list[str] | None = None
) -> Settings:
    loaded = settings.load_settings(context.obj or config)
    if (
        policy
        and loaded.cell_socket
        and context.command.name in ("mcp", "browse", "attest", "selftest", "login")
    ):
        raise InputError("the running gateway has its own policy.", "Edit it, or add a site with --site.")
    return loaded.model_copy(
        update={"policy": policy or loaded.policy, "sites": loaded.sites + (sites or [])}
    )


def run_async[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs `coroutine` to completion. SIGTERM, SIGINT and SIGHUP cancel it, so that its clean-up runs."""

    async def run_until_signal() -> T:
        task = asyncio.ensure_future(coroutine)
        for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, task.cancel)
        return await task

    try:
        return asyncio.run(run_until_signal())
    except asyncio.CancelledError:
        raise typer.Abort from None


def run_gateway_command(settings: Settings, name: str, /, **arguments: object) -> dict[str, Any]:
    return run_async(send_gateway_command(settings, name, **arguments))


async def send_gateway_command(settings: Settings, name: str, /, **arguments: object) -> dict[str, Any]:
    """Runs command `name` on this container's gateway or, outside a container, on a temporary one."""
    from appliance.auth.tokens import LOCAL_TOKEN_NAME

    if settings.cell_socket:
        from appliance.server.local import local_client

        handshake = local_client.Handshake(
            token=LOCAL_TOKEN_NAME, sites=settings.sites, command=name, arguments=arguments
        )
        return await local_client.send_command(settings, handshake)

    from appliance.gateway.gateway import Gateway
    from appliance.runs.caller import Caller

    async with Gateway.open(settings) as gateway:
        from appliance.server.local.commands import COMMANDS
        from appliance.server.operator import operator_service

        async with operator_service.serve_control_socket(gateway):
            return await COMMANDS[name](
                gateway, Caller(gateway.tokens.get_by_name(LOCAL_TOKEN_NAME)), **arguments
            )


def create_listener(host: str, port: int, option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host.strip("[]"), port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}: {error.strerror}.", f"Change the host or {option}."
        ) from error
    # Accepted connections inherit TCP_NODELAY. asyncio sets it only if the socket's proto is IPPROTO_TCP.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def read_lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from file


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    """Prints plain text without line wrapping, so that the output can be piped."""
    lines = [[escape_line(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths, strict=True)).rstrip())


def format_published_url(listener_url: str, published_port: int | None) -> str:
    """Returns `listener_url` as the container's host reaches it. Only Docker knows what port 0 became."""
    host, _, port = listener_url.removeprefix("http://").rpartition(":")
    if published_port == 0:
        return f"http://$(docker compose port gate {port})"
    return f"http://{host}:{published_port or port}"

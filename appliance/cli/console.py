"""`fumehood console`: prints a link to a running gateway's console, or serves a standalone console."""

import asyncio
import os
import sys
import webbrowser
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from appliance.cli import access, common
from appliance.config.settings import Settings
from appliance.control import control_socket
from appliance.core.errors import UnauthorizedError

Operator = Annotated[
    str | None, typer.Option(metavar="NAME", help="The operator key to use. Default: the first key.")
]
Port = Annotated[
    int | None,
    typer.Option(
        "--operator-port",
        min=0,
        max=65535,
        help="Serve the console on this port, even if a gateway serves one.",
    ),
]
NoOpen = Annotated[bool, typer.Option("--no-open", help="Print the link without opening a browser.")]


@dataclass
class ConsoleLink:
    link: str
    operator: str
    is_standalone: bool


def run_console(
    context: typer.Context,
    operator: Operator = None,
    port: Port = None,
    no_open: NoOpen = False,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Open the web console, where an operator approves requests, watches runs and takes them over."""

    async def serve_until_stopped() -> None:
        async with create_console_link(common.load_settings(context, config), operator, port) as console_link:
            if as_json:
                common.print_json({"url": console_link.link})
            else:
                print(console_link.link)
            sys.stdout.flush()
            open_in_browser(console_link.link, no_open)
            if console_link.is_standalone:
                print(
                    "The link works once. This command serves the console until you stop it.", file=sys.stderr
                )
                await asyncio.Future()

    common.run_async(serve_until_stopped())


@asynccontextmanager
async def create_console_link(
    settings: Settings, operator: str | None, port: int | None
) -> AsyncIterator[ConsoleLink]:
    import httpx2

    name, key = access.get_operator_key(settings, operator)
    async with AsyncExitStack() as stack:
        console_urls = await control_socket.query_all_gateways(settings, "consoles") if port is None else []
        url = console_urls[0] if console_urls else await _serve_standalone(stack, settings, port or 0)
        async with httpx2.AsyncClient(trust_env=False, timeout=30) as http:
            try:
                response = await http.post(f"{url}/v1/tickets", headers={"Authorization": f"Bearer {key}"})
                ticket = response.raise_for_status().json()["ticket"]
            except httpx2.HTTPError as error:
                raise UnauthorizedError(
                    f"the gateway at {url} rejected this operator key.",
                    "Set operator_key_file to the file that the gateway uses.",
                ) from error
        if console_urls:
            url = common.format_published_url(url, settings.published_operator_port)
        yield ConsoleLink(f"{url}/console/#ticket={ticket}", name, not console_urls)


async def _serve_standalone(stack: AsyncExitStack, settings: Settings, port: int) -> str:
    from appliance.server import listeners

    listener = stack.enter_context(common.create_listener("127.0.0.1", port, "--operator-port"))
    store, audit = access.open_store(settings)
    stack.callback(audit.close)
    await stack.enter_async_context(listeners.serve_standalone_console(settings, store, listener))
    return listeners.get_listener_url(listener)


def open_in_browser(link: str, no_open: bool) -> None:
    """Opens `link` only if there is a display; otherwise `webbrowser` would start a terminal browser."""
    if not no_open and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        asyncio.get_running_loop().run_in_executor(None, webbrowser.open, link)

"""A lower bound for the benchmarks: Fumehood's libraries and in-page script, with minimal glue code.

It is an MCP server with Playwright's driver, mitmproxy, and a decision from OPA for each action and request.
An action takes three round trips: hit test, input, and idle wait with snapshot. It has no sandbox, audit log,
proxy messages, refs, diffs or error reporting, and does not handle frames, dialogs or downloads.
"""

import asyncio
import itertools
import json
import os
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from appliance.browser import driver, injected_scripts
from appliance.config.settings import Settings
from appliance.core import lazy_imports, tasks, urls
from appliance.host import programs
from appliance.policy import bundle, models
from appliance.policy.client import PolicyClient
from appliance.policy.instance import PolicyInstance
from appliance.sandbox.inside.chromium import FLAGS, NO_WEBGL_FLAG
from appliance.snapshot.reader import MAX_BRIEF_SNAPSHOT_BYTES

POLICY_IDENTITY: dict[str, Any] = {
    "token": models.Token(name="baseline", labels=[]),
    "run": models.Run(id="baseline", pages=[], inputs=[]),
}
_IDLE_CALL = ["waitUntilIdle", None, {"parseMs": 10_000, "loadMs": 1000, "workMs": 2000}, False, 0]
_SNAPSHOT_CALL = ["captureBriefSnapshot", {"bytes": MAX_BRIEF_SNAPSHOT_BYTES, "refs": 5000, "depth": 64}]


class Page:
    """`open`, `do`, `find` and `read` are the MCP tools, and their parameters are the tools' arguments."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, policy: PolicyClient
    ) -> None:
        self.session: dict[str, str] = {}
        self._writer, self._policy = writer, policy
        self._origin: urls.Origin | None = None
        self._lines: list[Any] = []
        self._message_ids = itertools.count(1)
        self._pending: dict[object, asyncio.Future[dict[str, Any]]] = {}
        self._reader_task = tasks.start_background(self._read_messages(reader))

    def send(self, method: str, **parameters: object) -> asyncio.Future[dict[str, Any]]:
        message = {
            "id": (message_id := next(self._message_ids)),
            "method": method,
            "params": parameters,
        } | self.session
        self._writer.write(json.dumps(message).encode() + b"\0")
        return self._pending.setdefault(message_id, asyncio.Future())

    async def read(self, source: str) -> Any:
        response = await self.send(
            "Runtime.evaluate", expression=source, returnByValue=True, awaitPromise=True
        )
        return response.get("result", {}).get("value")

    async def open(self, url: str) -> str:
        self._origin = urls.parse_origin(url)
        await self._authorize(
            models.Action(name="navigate", effect="navigate", page=None, destination=self._origin)
        )
        committed = self._pending["Page.frameNavigated"] = asyncio.Future()
        await asyncio.gather(self.send("Page.navigate", url=url), committed)
        return await self._read_snapshot(_IDLE_CALL, _SNAPSHOT_CALL)

    async def find(self, words: str, mode: str) -> str:
        return await self._read_snapshot(
            ["captureFullSnapshot", _SNAPSHOT_CALL[1], {"mode": mode, "find": words, "pieces": 0}]
        )

    async def do(self, moves: list[list[str]], then: str) -> str:
        for number, (verb, name, value) in enumerate(moves, 1):
            element = next(
                line[0]
                for line in reversed(self._lines)
                if line[6] is not None and f'{line[3]}"'.lower().startswith(name.lower())
            )
            await self._authorize(models.Action(name=verb, effect="input", page=self._origin))
            preparations: dict[str, list[Any]] = {
                "fill": ["startTextInput", value, True],
                "select": ["selectOptions", [value]],
            }
            preparation = preparations.get(verb, ["findClickPoint", "pointer", False])
            point = await self._call_script(
                ["startTracking"], [preparation[0], element, None, *preparation[1:]]
            )
            if verb == "fill":
                await self.send("Input.insertText", text=value)
            elif verb != "select":
                mouse_event = {"button": "left", "clickCount": 1, "x": point["x"], "y": point["y"]}
                self.send("Input.dispatchMouseEvent", type="mousePressed", **mouse_event)
                await self.send("Input.dispatchMouseEvent", type="mouseReleased", **mouse_event)
            if number < len(moves):
                await self._call_script(["disarmGuard"], _IDLE_CALL)
        while then not in (view := await self._read_snapshot(["disarmGuard"], _IDLE_CALL, _SNAPSHOT_CALL)):
            pass
        return view

    async def _read_snapshot(self, *calls: Sequence[object]) -> str:
        while not (snapshot := await self._call_script(*calls)):
            pass
        self._lines = snapshot["lines"]
        return "\n".join([snapshot["title"], *(line[3] + line[5] for line in self._lines)])

    async def _call_script(self, *calls: Sequence[object]) -> Any:
        """Returns the result of the last of `calls`, or None if the document was replaced."""
        expressions = [
            f"await fumehood.call({name!r}, {json.dumps(json.dumps(arguments))})"
            for name, *arguments in calls
        ]
        source = f"(async () => (globalThis.fumehood ?? {injected_scripts.LOAD}, {', '.join(expressions)}))()"
        return json.loads(await self.read(source) or "null")

    async def close(self) -> None:
        self.session = {}
        self.send("Browser.close")
        await asyncio.wait([self._reader_task])

    async def _authorize(self, action: models.Action) -> None:
        assert (
            await self._policy.query_decision(models.ActionInput(**POLICY_IDENTITY, action=action))
        ).is_allowed

    async def _read_messages(self, reader: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError):
            while True:
                message = json.loads((await reader.readuntil(b"\0"))[:-1])
                if future := self._pending.pop(message.get("id") or message["method"], None):
                    future.set_result(message.get("result", {}))


async def _launch_browser(temporary_directory: Path, port: int, policy: PolicyClient) -> Page:
    parent_socket, child_socket = socket.socketpair()
    flags = [
        *FLAGS,
        NO_WEBGL_FLAG,
        "--no-sandbox",
        "--ignore-certificate-errors",
        f"--user-data-dir={temporary_directory}/profile",
    ]
    flags += [f"--proxy-server=127.0.0.1:{port}", "--proxy-bypass-list=<-loopback>"]
    command = [
        "sh",
        "-c",
        'exec "$0" "$@" 3<&0 4<&0 2>/dev/null',
        str(programs.require_program("chromium", Settings())),
    ]
    with child_socket:
        await tasks.spawn_process([*command, *flags], stdin=child_socket)
    page = Page(*await asyncio.open_unix_connection(sock=parent_socket, limit=1 << 26), policy)
    target = await page.send("Target.createTarget", url="about:blank")
    page.session = await page.send("Target.attachToTarget", **target, flatten=True)
    await page.send("Page.enable")
    # Both scripts share the main world, so the isolated one gets the uninstrumented timers.
    timers = "setTimeout, requestAnimationFrame"
    isolated_script = f"(({timers}) => {{ {injected_scripts.build_isolated_script()} }})({timers});"
    await page.send(
        "Page.addScriptToEvaluateOnNewDocument",
        source=isolated_script + injected_scripts.build_monitor_script(),
    )
    return page


async def main(temporary_directory: Path) -> None:
    policy_instance = PolicyInstance.prepare(
        bundle.load_bundle(None, ["127.0.0.1:*=write"]), Settings(), temporary_directory
    )
    command = [
        sys.executable,
        "-m",
        "benchmarks.skeleton_proxy",
        policy_instance.client.address.model_dump_json(),
        str(temporary_directory),
    ]
    proxy = await tasks.spawn_process(command, stdout=asyncio.subprocess.PIPE)
    lazy_imports.defer_package_init("mcp", "mcp.server")
    import mcp_types as types
    from mcp.server.lowlevel import Server

    from appliance.server.mcp import stdio

    async def start_browser() -> Page:
        assert proxy.stdout
        port, *_ = await asyncio.gather(proxy.stdout.readline(), policy_instance.start(), driver_task)
        return await _launch_browser(temporary_directory, int(port), policy_instance.client)

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, input_schema={"type": "object"})
                for name in ("open", "do", "find", "read")
            ]
        )

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        result = await getattr(await page, call.name)(**call.arguments or {})
        return types.CallToolResult(content=[types.TextContent(text=str(result))])

    driver_task = driver.start_driver()
    page = tasks.start_background(start_browser())
    await stdio.serve_stdio(Server("baseline", on_list_tools=list_tools, on_call_tool=call_tool))
    await (await page).close()
    # The remaining child processes exit with this process.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(main(Path.cwd()))

"""Adapts each browser tool to one interface, using its cheapest calls, and records their cost."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import astuple, dataclass
from typing import Any, Literal, override

from mcp import Client, StdioServerParameters
from mcp_types import TextContent

ROLES = {
    "fill": "textbox|searchbox|spinbutton",
    "select": "combobox",
    "check": "checkbox|switch",
    "click": "button|link|option|combobox",
}


@dataclass(frozen=True)
class Action:
    verb: Literal["fill", "select", "check", "click"]
    name: str
    """A prefix of the element's accessible name."""
    value: str = ""


@dataclass
class Cost:
    ms: float = 0
    calls: int = 0
    bytes: int = 0


class Tool:
    """`expected_text` must be in the output after an action. With `needs_refs`, the output must also have
    refs, because the next action targets that page.
    """

    name: str

    def __init__(self) -> None:
        self.cost = Cost()
        self.last_output = ""
        self.tool_list_bytes = 0

    def record_call(self, started_at: float, text: str) -> str:
        self.cost.ms += (time.perf_counter() - started_at) * 1000
        self.cost.calls += 1
        self.cost.bytes += len(text.encode())
        return text

    def find_ref(self, action: Action) -> str:
        # A name is either quoted, or follows a colon at the end of the line.
        name = re.escape(action.name).replace('"', '("|$)')
        pattern = re.compile(rf'\b({ROLES[action.verb]}) ("\s*|\[.*: ){name}', re.IGNORECASE)
        line = next(filter(pattern.search, reversed(self.last_output.splitlines())), "")
        if match := re.search(r"\b(?:ref|uid)=(\w+)", line):
            return match[1]
        raise LookupError(f"{self.name} shows no ref for {action}:\n{self.last_output[-3000:]}")

    def has_text(self, text: str) -> bool:
        return text.lower() in self.last_output.lower()

    async def open(self, url: str, needs_refs: bool = True) -> None:
        raise NotImplementedError

    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        raise NotImplementedError

    async def find(self, text: str, anchor: str | None = None) -> None:
        """Reads the content that contains `text`: with refs, or as the passage at `anchor`."""
        raise NotImplementedError

    async def take_full_snapshot(self) -> None:
        raise NotImplementedError


class McpTool(Tool):
    client: Client

    @asynccontextmanager
    async def start(
        self, command: list[str], environment: dict[str, str], directory: str
    ) -> AsyncIterator[None]:
        server = StdioServerParameters(command=command[0], args=command[1:], env=environment, cwd=directory)
        async with Client(server) as self.client:
            tools = (await self.client.list_tools()).tools
            dumped = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
            self.tool_list_bytes = len(json.dumps(dumped, separators=(",", ":")))
            yield

    async def call(self, tool: str, /, **arguments: Any) -> str:
        started_at, result = time.perf_counter(), await self.client.call_tool(tool, arguments)
        text = self.record_call(
            started_at, "".join(part.text for part in result.content if isinstance(part, TextContent))
        )
        if result.is_error:
            raise RuntimeError(f"{self.name}: {text[:1000]}")
        return text


class Fumehood(McpTool):
    name = "Fumehood"

    @override
    async def open(self, url: str, needs_refs: bool = True) -> None:
        self.last_output = await self.call("browser_open", url=url)

    @override
    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        fields: dict[str, Any] = {
            "fill": lambda value: {"text": value},
            "select": lambda value: {"values": [value]},
        }
        steps = [
            {"action": action.verb, "target": {"ref": self.find_ref(action)}}
            | fields.get(action.verb, lambda _: {})(action.value)
            for action in actions
        ]
        reply = await self.call("browser_act", **({"steps": steps} if steps[1:] else steps[0]))
        if expected_text.lower() not in reply.lower():
            reply += await self.call("browser_act", action="wait", text=expected_text)
        self.last_output += f"\n{reply}"

    @override
    async def find(self, text: str, anchor: str | None = None) -> None:
        self.last_output = await self.call("browser_snapshot", find=text, mode="text" if anchor else "tree")

    @override
    async def take_full_snapshot(self) -> None:
        self.last_output = part = await self.call("browser_snapshot")
        while cursor := re.search(r"^cursor: (\w+)$", part, re.MULTILINE):
            self.last_output += (part := await self.call("browser_snapshot", cursor=cursor[1]))


class Playwright(McpTool):
    name = "Playwright MCP"

    @override
    async def open(self, url: str, needs_refs: bool = True) -> None:
        self.last_output = await self.call("browser_navigate", url=url)
        if needs_refs:
            await self.take_full_snapshot()

    @override
    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        kinds = {"fill": "textbox", "select": "combobox", "check": "checkbox"}
        fields = [
            {
                "target": self.find_ref(action),
                "name": action.name,
                "type": kinds[action.verb],
                "value": action.value or "true",
            }
            for action in actions
            if action.verb != "click"
        ]
        if fields:
            await self.call("browser_fill_form", fields=fields)
        for action in actions[len(fields) :]:
            try:
                self.find_ref(action)
            except LookupError:
                # It gives no ref to a button that was disabled.
                await self.take_full_snapshot()
            await self.call("browser_click", target=self.find_ref(action))
        if expected_text and needs_refs:
            await self.take_full_snapshot()
        if expected_text and not (needs_refs and self.has_text(expected_text)):
            self.last_output = await self.call("browser_wait_for", text=expected_text)
            if needs_refs:
                await self.take_full_snapshot()

    @override
    async def find(self, text: str, anchor: str | None = None) -> None:
        self.last_output = await self.call("browser_find", text=text)

    @override
    async def take_full_snapshot(self) -> None:
        self.last_output = await self.call("browser_snapshot")


class DevTools(McpTool):
    name = "DevTools MCP"

    @override
    async def open(self, url: str, needs_refs: bool = True) -> None:
        self.last_output = await self.call("navigate_page", pageId=1, url=url)
        if needs_refs:
            await self.take_full_snapshot()

    @override
    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        fields = [
            {"uid": self.find_ref(action), "value": action.value or "true"}
            for action in actions
            if action.verb != "click"
        ]
        if fields:
            await self.call("fill_form", pageId=1, elements=fields)
        for action in actions[len(fields) :]:
            reply = await self.call(
                "click", pageId=1, uid=self.find_ref(action), includeSnapshot=bool(expected_text)
            )
            self.last_output = reply if expected_text else self.last_output
        if not self.has_text(expected_text):
            self.last_output = await self.call("wait_for", pageId=1, text=[expected_text])

    @override
    async def find(self, text: str, anchor: str | None = None) -> None:
        await self.take_full_snapshot()

    @override
    async def take_full_snapshot(self) -> None:
        self.last_output = await self.call("take_snapshot", pageId=1)


class Skeleton(McpTool):
    name = "Baseline"
    # Builds no snapshot: reads only each element's box and the styles that can hide text.
    _FULL_READ_SCRIPT = """[...document.querySelectorAll("body *")].forEach((element) => {
      const { display, visibility, opacity, position, overflow, clipPath, maskImage, filter, color,
      backgroundColor, fontSize } = getComputedStyle(element);
      element.getBoundingClientRect();
    }) ?? document.body.textContent"""

    @override
    async def open(self, url: str, needs_refs: bool = True) -> None:
        self.last_output = await self.call("open", url=url)

    @override
    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        self.last_output = await self.call(
            "do", moves=[astuple(action) for action in actions], then=expected_text
        )

    @override
    async def find(self, text: str, anchor: str | None = None) -> None:
        self.last_output = await self.call("find", words=text, mode="text" if anchor else "tree")

    @override
    async def take_full_snapshot(self) -> None:
        self.last_output = await self.call("read", source=self._FULL_READ_SCRIPT)


class AgentBrowser(Tool):
    name = "agent-browser"

    @asynccontextmanager
    async def start(
        self, command: list[str], environment: dict[str, str], directory: str
    ) -> AsyncIterator[None]:
        self._command, self._environment, self._directory = command, environment, directory
        try:
            yield
        finally:
            await self.call(["close"])

    async def call(self, *commands: list[str]) -> str:
        started_at, pipe = time.perf_counter(), asyncio.subprocess.PIPE
        arguments = ["batch", "--bail"] if commands[1:] else commands[0]
        process = await asyncio.create_subprocess_exec(
            *self._command,
            *arguments,
            env=self._environment,
            cwd=self._directory,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        output, errors = await process.communicate(json.dumps(commands).encode() if commands[1:] else b"")
        if process.returncode:
            raise RuntimeError(f"{self.name}: {commands}: {(errors + output).decode()[:1000]}")
        return self.record_call(started_at, output.decode())

    @override
    async def open(self, url: str, needs_refs: bool = True) -> None:
        self.last_output = await self.call(["open", url], *[["snapshot", "-i"]] * needs_refs)

    @override
    async def perform_actions(
        self, actions: list[Action], expected_text: str = "", needs_refs: bool = True
    ) -> None:
        commands = [
            [action.verb, f"@{self.find_ref(action)}", *[action.value] * bool(action.value)]
            for action in actions
        ]
        # agent-browser does not wait for a click's effects.
        commands += (
            [["wait", "--text", expected_text], *[["snapshot", "-i"]] * needs_refs] if expected_text else []
        )
        reply = await self.call(*commands)
        self.last_output = reply if expected_text and needs_refs else self.last_output

    @override
    async def find(self, text: str, anchor: str | None = None) -> None:
        self.last_output = await self.call(
            ["get", "text", f'[id="{anchor}"] + dd'] if anchor else ["snapshot", "-i"]
        )

    @override
    async def take_full_snapshot(self) -> None:
        self.last_output = await self.call(["snapshot"])

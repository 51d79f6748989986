"""Times each tool call and command, on a typical page and on one ten times its size.

`--compose ADDRESS` adds the deployment that is running in this directory. ADDRESS is the host's address
on Docker's bridge.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from mcp import StdioServerParameters

from appliance.selftest.listener import RecordingListener, Response
from benchmarks import pages, report
from harness.clients import FUMEHOOD, RestAgent, build_environment, connect_client, connect_stdio
from harness.server_process import ServerProcess

ROUNDS = 3
SIZES = {"usual": 1, "10 times": 10}
ROWS, FILE_BYTES = 200, 1_000_000
SITE_OPTION = "--site=localhost:*=write"
CONTROLS = """<label>Name <input></label><select aria-label=Size><option>S<option>M</select>
<label><input type=checkbox> Gift</label><input type=file><a href=/{0}.bin download>Get</a>
<span onclick="textContent += 1">Add</span><span onclick="confirm('Sure?')">Ask</span>
<b draggable=true>Card</b><b ondragover="event.preventDefault()" ondrop="textContent += 1">Lane</b>"""
COMMANDS = (
    "--version",
    "token list",
    "secret list",
    "approvals list",
    "audit verify",
    "policy check",
    "attest",
)


def make_calls(agent: Any, url: str, upload: str) -> Iterator[str]:
    """Makes each call, and then yields its name."""
    agent.open()
    yield "new run"
    page = agent.open(url)
    yield "open"
    for mode in ("tree", "interactive", "text", "html"):
        agent.snapshot(mode=mode)
        yield f"snapshot, {mode}"
    agent.snapshot(find="Customer 150")
    yield "snapshot, find"
    name = page.find_ref('"Name"')
    actions: list[tuple[str, Any, dict[str, Any]]] = [
        ("fill", name, {"text": "Lab 7"}),
        ("type", name, {"text": "abc"}),
        ("press", name, {"key": "Backspace"}),
        ("select", page.find_ref('"Size"'), {"values": ["M"]}),
        ("check", page.find_ref('"Gift"'), {}),
        ("hover", page.find_ref("Add"), {}),
        ("click", page.find_ref("Add"), {}),
        ("drag", page.find_ref("Card"), {"to": {"text": "Lane"}}),
        ("wait", None, {"text": "Orders"}),
        ("screenshot", None, {}),
        ("upload", page.find_ref("type=file"), {"paths": [upload]}),
    ]
    for action, target, fields in actions:
        agent.act(action, target, **fields)
        yield action
    agent.act(
        "download_release", downloadId=agent.act("click", page.find_ref('"Get"')).get_field("downloadId")
    )
    yield "download and release"
    agent.act("click", page.find_ref("Ask"))
    agent.act("dialog", dialogResponse="accept")
    yield "click and dialog"
    untargeted_actions: dict[str, dict[str, Any]] = {
        "scroll": {"direction": "down"},
        "block_urls": {"patterns": ["ads"]},
        "throttle": {"reset": True},
        "emulate": {"width": 1000},
        "reload": {},
    }
    for action, fields in untargeted_actions.items():
        agent.act(action, **fields)
        yield action
    agent.call("evaluate", expression="1")
    yield "evaluate"
    agent.call("observe")
    yield "observe"
    agent.call("close")
    yield "close"


def time_calls(agent: Any, site: RecordingListener, directory: Path) -> dict[str, list[str]]:
    medians = defaultdict(list)
    for scale in SIZES.values():
        table = pages.render_table(ROWS * scale).partition("<script>")[0]
        site.routes[f"/{scale}"] = table.replace("<h1", CONTROLS.format(scale) + "<h1")
        site.routes[f"/{scale}.bin"] = Response(
            bytes(FILE_BYTES * scale), headers={"Content-Type": "application/zip"}
        )
        times = defaultdict(list)
        with tempfile.NamedTemporaryFile(dir=directory) as file:
            Path(file.name).write_bytes(bytes(FILE_BYTES * scale))
            Path(file.name).chmod(0o644)
            for _ in range(ROUNDS):
                time.sleep(0.5)
                started = time.perf_counter()
                for name in make_calls(agent, f"{site.url}/{scale}", Path(file.name).name):
                    times[name].append((time.perf_counter() - started) * 1000)
                    started = time.perf_counter()
        for name, item in times.items():
            medians[name].append(f"{median(item):,.0f}")
    return medians


def time_commands(state_dir: Path) -> Iterator[list[str]]:
    for command in COMMANDS:
        times = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run(
                [FUMEHOOD, *command.split()],
                env=build_environment(state_dir),
                check=True,
                capture_output=True,
            )
            times.append((time.perf_counter() - started) * 1000)
        yield [f"`{command}`", report.format_spread(times)]


def main(compose: str | None) -> None:
    columns = {}
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site, roots = (
            stack.enter_context(RecordingListener("localhost", "127.0.0.1")),
            {"upload_roots": [str(directory)]},
        )
        with connect_stdio(directory / "state", SITE_OPTION, "--quiet", **roots) as agent:
            columns["stdio"] = time_calls(agent, site, directory)
        with (
            ServerProcess(directory / "state", SITE_OPTION, **roots) as server,
            server.connect_mcp() as agent,
        ):
            columns["MCP over HTTP"] = time_calls(agent, site, directory)
            columns["REST"] = time_calls(RestAgent(server.connect_rest(), None, "default"), site, directory)
        if compose:
            command = ["compose", "exec", "-T", "gate", "fumehood", "mcp", SITE_OPTION]
            with (
                connect_client(
                    StdioServerParameters(command="docker", args=command, env=dict(os.environ))
                ) as agent,
                RecordingListener("localhost", compose) as bridge_site,
            ):
                columns["compose"] = time_calls(agent, bridge_site, Path("workspace"))
        rows = (
            [name, *("; ".join(column[name]) for column in columns.values())] for name in columns["stdio"]
        )
        print(report.format_table([f"Median ms: {'; '.join(SIZES)}", *columns], rows))
        print(report.format_table(["`fumehood …`", "Median ms (range)"], time_commands(directory / "state")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compose", metavar="ADDRESS")
    main(parser.parse_args().compose)

"""Installs the peers, and starts each tool with its best settings on the same Chromium."""

import json
import os
import platform
import secrets
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from appliance.config.settings import Settings
from appliance.host import programs
from benchmarks.tools import AgentBrowser, DevTools, Fumehood, McpTool, Playwright, Skeleton, Tool
from harness import processes
from harness.programs import NODE_ENVIRONMENT, install_npm_packages

TOOL_TYPES: dict[str, type[McpTool | AgentBrowser]] = {
    tool_type.name: tool_type for tool_type in (Fumehood, Playwright, DevTools, AgentBrowser, Skeleton)
}
_MARKER_VARIABLE = "BENCHMARKED_TOOL"


@cache
def _install_peers() -> Path:
    return Path(install_npm_packages(Path(__file__).with_name("peers"))) / "node_modules"


def _build_command(tool_type: type[Tool]) -> list[str]:
    if tool_type is Fumehood:
        return [str(Path(sys.executable).with_name("fumehood")), "mcp", "--quiet", "--site=127.0.0.1:*=write"]
    if tool_type is Skeleton:
        return ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m", "benchmarks.skeleton"]
    chromium = str(programs.require_program("chromium", Settings()))
    if tool_type is Playwright:
        fastest_options = (
            "--timeout-settle 0 --snapshot-mode none --codegen none --no-sandbox --ignore-https-errors"
        )
        return [
            "node",
            str(_install_peers() / "@playwright/mcp/cli.js"),
            "--headless",
            "--isolated",
            "--executable-path",
            chromium,
            *fastest_options.split(),
        ]
    if tool_type is DevTools:
        fastest_options = (
            "--no-usage-statistics --no-performance-crux --acceptInsecureCerts"
            " --chromeArg=--no-sandbox --viewport=1280x720"
        )
        return [
            "node",
            str(_install_peers() / ".bin/chrome-devtools-mcp"),
            "--headless",
            "--isolated",
            "--executablePath",
            chromium,
            *fastest_options.split(),
        ]
    architecture = "arm64" if platform.machine() == "aarch64" else "x64"
    native = _install_peers() / f"@agent-browser/cli-linux-{architecture}-gnu/bin/agent-browser"
    native.chmod(0o755)
    return [str(native), "--executable-path", chromium, "--ignore-https-errors", "--args", "--no-sandbox"]


def install_tools(names: list[str]) -> None:
    for name in names:
        _build_command(TOOL_TYPES[name])


@asynccontextmanager
async def start_tool(name: str, ca_path: Path, **limits: int) -> AsyncIterator[tuple[Tool, str]]:
    """Yields the tool, and a marker in the environment of its processes."""
    tool, marker = TOOL_TYPES[name](), secrets.token_hex(8)
    with tempfile.TemporaryDirectory() as directory:
        environment = {
            _MARKER_VARIABLE: marker,
            "FUMEHOOD_STATE_DIR": f"{directory}/state",
            "FUMEHOOD_DOWNLOADS_DIR": f"{directory}/downloads",
            "FUMEHOOD_UPLOAD_ROOTS": json.dumps([str(ca_path.parent)]),
            "FUMEHOOD_EXTRA_CA": str(ca_path),
            "AGENT_BROWSER_SESSION": marker,
            "CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1",
        }
        # One run performs every round, so its limits are raised. Usage is still counted.
        budgets = {
            "max_actions": 4096,
            "max_requests": 100_000,
            "max_downloads": 32,
            "max_download_total_bytes": 512 << 20,
        }
        environment |= {
            f"FUMEHOOD_LIMITS__{limit.upper()}": str(value) for limit, value in (budgets | limits).items()
        }
        async with tool.start(
            _build_command(type(tool)), os.environ | NODE_ENVIRONMENT | environment, directory
        ):
            yield tool, marker


def measure_memory_mib(marker: str) -> float:
    """Returns the proportional set size of the processes that have `marker`, and their descendants."""
    pids = set[int]()
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"{_MARKER_VARIABLE}={marker}".encode() in path.read_bytes():
                pids |= {int(path.parent.name), *processes.list_descendants(int(path.parent.name))}
    return float(processes.measure_memory_mib(pids))

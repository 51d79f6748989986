"""A gateway with the local socket that `fumehood mcp` bridges to under compose, but with a native sandbox."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager

from appliance.config.settings import load_settings
from appliance.gateway.gateway import Gateway
from appliance.server.local import local_server
from appliance.server.operator import operator_service
from harness.clients import build_environment
from harness.programs import ROOT


@contextmanager
def run_local_gateway(state_dir, **settings):
    """Yields the settings with which `fumehood mcp` bridges to the gateway."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command, env = [sys.executable, "-m", __name__], build_environment(state_dir, **settings)
    with subprocess.Popen(command, env=env, cwd=ROOT, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
            yield {"cell_socket": state_dir / "unused.sock"}
        finally:
            _, log = process.communicate(timeout=60)
    assert "Traceback" not in log, log


async def serve_until_stdin_closes():
    async with (
        Gateway.open(load_settings(None)) as gateway,
        operator_service.serve_control_socket(gateway),
        local_server.serve_local_socket(gateway),
    ):
        print("ready", flush=True)
        await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(serve_until_stdin_closes())

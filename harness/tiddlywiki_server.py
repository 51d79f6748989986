"""Runs TiddlyWiki's Node.js server, which makes no requests of its own."""

import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx2

from harness.applications import HARNESS_DIRECTORY
from harness.clients import wait_until
from harness.programs import NODE_ENVIRONMENT, find_free_port, install_npm_packages, run_command


@contextmanager
def run_tiddlywiki(directory, name, address):
    """Serves a new wiki from `directory`. `get_tiddler` returns a stored tiddler's fields, or None."""
    script = install_npm_packages(HARNESS_DIRECTORY / "tiddlywiki") / "node_modules/tiddlywiki/tiddlywiki.js"
    command, port = ["node", script, directory], find_free_port(address)
    run_command(*command, "--init", "server", env=NODE_ENVIRONMENT)

    def get_tiddler(title):
        response = httpx2.get(f"http://{address}:{port}/recipes/default/tiddlers/{title}", trust_env=False)
        return response.json() if response.is_success else None

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{address}:{port}/status", trust_env=False).is_success

    command += ["--listen", f"host={address}", f"port={port}"]
    with subprocess.Popen(command, env=NODE_ENVIRONMENT, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(is_ready, 60)
            yield SimpleNamespace(url=f"http://{name}:{port}/", get_tiddler=get_tiddler)
        finally:
            server.terminate()

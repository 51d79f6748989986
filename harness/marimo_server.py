"""Runs marimo's notebook editor from PyPI on loopback, with its update check switched off."""

import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from harness.clients import wait_until
from harness.programs import find_free_port, install_pypi_packages
from harness.server_process import get_http_status

PASSWORD = "correct-horse-7"
STARTUP_TIMEOUT_SECONDS = 90


@contextmanager
def run_marimo(directory, name, address):
    """Yields the URL, the password and `files`, the directory of notebooks."""
    port = find_free_port(address)
    url = f"http://{name}:{port}"
    (files := directory / "files").mkdir()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "PYTHONPATH": str(install_pypi_packages("marimo")),
    }
    options = ["--headless", "--skip-update-check", "--no-sandbox", f"--host={address}", f"--port={port}"]
    options += [f"--allow-origins={url}", f"--token-password={PASSWORD}"]
    command = [sys.executable, "-m", "marimo", "-q", "-y", "edit", *options]
    with subprocess.Popen(command, cwd=files, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: get_http_status(f"http://{address}:{port}/health"), STARTUP_TIMEOUT_SECONDS)
            yield SimpleNamespace(url=url, password=PASSWORD, files=files)
        finally:
            server.terminate()

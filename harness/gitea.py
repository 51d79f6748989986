"""Runs Gitea from conda-forge on loopback, with one user and no outbound requests."""

import os
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx2

from harness.clients import wait_until
from harness.programs import find_free_port, install_conda_packages, run_command

USER, PASSWORD = "ada", "correct horse 7"
CONFIG = """
; CI runs the tests as root.
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = {address}
HTTP_PORT = {port}
ROOT_URL = {url}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


@contextmanager
def run_gitea(directory, name, address):
    """Yields the URL, the user's credentials and `api`, a client of the REST API that acts as that user."""
    programs = install_conda_packages("gitea", "gitea=1.25.5")
    port = find_free_port(address)
    url = f"http://{name}:{port}"
    (config := directory / "app.ini").write_text(CONFIG.format(address=address, port=port, url=url))
    command = [programs / "gitea", "--work-path", directory, "--config", config]
    env = {"HOME": str(directory), "PATH": f"{programs}:{os.environ['PATH']}"}
    run_command(*command, "migrate", env=env)
    account = ["--username", USER, "--password", PASSWORD, "--email", f"{USER}@{name}"]
    run_command(*command, "admin", "user", "create", *account, "--must-change-password=false", env=env)
    api = httpx2.Client(
        base_url=f"http://{address}:{port}/api/v1", auth=(USER, PASSWORD), trust_env=False, timeout=60
    )

    def is_ready():
        with suppress(httpx2.TransportError):
            return api.get("/version").is_success

    with api, subprocess.Popen([*command, "web"], env=os.environ | env) as server:
        try:
            wait_until(is_ready, timeout_seconds=60)
            yield SimpleNamespace(url=url, user=USER, password=PASSWORD, api=api)
        finally:
            server.kill()

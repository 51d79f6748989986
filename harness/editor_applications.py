"""Third-party editors and JupyterLab, for the tests."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx2

from harness.applications import HARNESS_DIRECTORY
from harness.clients import wait_until
from harness.programs import (
    NODE_ENVIRONMENT,
    find_free_port,
    install_npm_packages,
    install_pypi_packages,
    run_command,
)
from harness.sites import DirectoryRoutes

SOURCE_CODE = '''\
import sys


def count_words(lines, ignored=("a", "the")):
    """Returns {word: count}."""
    counts = {}
    for line in lines:
        for word in line.split():
            if word in ignored:
                continue
            else:
                counts[word] = counts.get(word, 0) + 1
    return counts


def main():
    for word, count in count_words(sys.stdin).items():
        print(f"{word}: [{count}]")

main()'''
"""20 lines that an editor's automatic indentation and brackets would change."""


def add_editor_page(site, name):
    """Returns the URL of a page on which `editors/NAME.js` sets the global `editor`."""
    directory = install_npm_packages(HARNESS_DIRECTORY / "editors")
    entry_points = [path.name for path in directory.glob(f"{name}*.js")]
    options = ["--bundle", "--minify", "--outdir=built", "--loader:.ttf=dataurl", "--log-level=error"]
    run_command(
        directory / "node_modules/.bin/esbuild", *entry_points, *options, cwd=directory, env=NODE_ENVIRONMENT
    )
    site.routes = DirectoryRoutes(directory / "built", site.routes)
    has_styles = (directory / f"built/{name}.css").exists()
    return site.add_page(
        f"<link rel=stylesheet href=/{name}.css>" * has_styles
        + f"<h1>Editor</h1><div id=editor style='height: 300px'></div><script src=/{name}.js></script>"
    )


def get_widget_url(site, name):
    """Serves `widgets` and its packages from `site`, and returns the URL of `widgets/NAME.html`."""
    site.routes = DirectoryRoutes(install_npm_packages(HARNESS_DIRECTORY / "widgets"), site.routes)
    return f"{site.url}/{name}.html"


@contextmanager
def run_jupyterlab(directory, name, address):
    """Serves `directory`/files, with news, update checks and the extension catalog switched off."""
    packages, port = install_pypi_packages("jupyterlab"), find_free_port(address)
    (files := directory / "files").mkdir()
    (settings := directory / "settings/@jupyterlab/apputils-extension").mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text(
        json.dumps({"fetchNews": "false", "checkForUpdates": False})
    )
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(directory),
        "SHELL": "/bin/sh",
        "PYTHONPATH": str(packages),
        "JUPYTER_PATH": str(packages / "share/jupyter"),
        "JUPYTER_CONFIG_PATH": str(packages / "etc/jupyter"),
        "JUPYTERLAB_DIR": str(packages / "share/jupyter/lab"),
        "JUPYTERLAB_SETTINGS_DIR": str(directory / "settings"),
    }
    token = os.urandom(16).hex()
    options = [
        *("--no-browser", "--allow-root", f"--ip={address}", f"--port={port}", "--log-level=ERROR"),
        f"--IdentityProvider.token=t{token}",
        f"--ServerApp.local_hostnames={name}",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://{address}:{port}/api", trust_env=False).is_success

    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=files, env=environment, stdin=subprocess.DEVNULL) as server:
        try:
            wait_until(is_ready, 90)
            yield SimpleNamespace(url=f"http://{name}:{port}/lab?token=t{token}", files=files)
        finally:
            server.terminate()

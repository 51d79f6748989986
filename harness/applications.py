"""Third-party applications for the tests and the benchmarks."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from harness.programs import NODE_ENVIRONMENT, install_debian_package, install_npm_packages, run_command

HARNESS_DIRECTORY = Path(__file__).parent


@contextmanager
def run_django_admin(directory, name, address):
    password = """p&ss "wö'rd"=1"""
    with socket.create_server((address, 0)) as listener:
        # Accepted connections inherit TCP_NODELAY. Without it, each small response waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [
            sys.executable,
            HARNESS_DIRECTORY / "admin_site.py",
            directory,
            str(listener.fileno()),
            password,
        ]
        server = subprocess.Popen(command, pass_fds=[listener.fileno()])
        url = f"http://{name}:{listener.getsockname()[1]}/admin/"

    def query(statement):
        with closing(sqlite3.connect(directory / "db", autocommit=True)) as database:
            return database.execute(statement.replace("@", "__main___")).fetchall()

    login = [
        {"action": "fill", "target": {"label": "Username"}, "text": "keeper"},
        {"action": "fill", "target": {"label": "Password"}, "text": password},
        {"action": "click", "target": {"text": "Log in"}},
    ]
    with server:
        try:
            yield SimpleNamespace(url=url, login=login, password=password, query=query, directory=directory)
        finally:
            server.kill()


def build_react(name="react"):
    directory = install_npm_packages(HARNESS_DIRECTORY / name)
    options = ["--bundle", "--minify", "--jsx=automatic", "--outfile=built/app.js", "--log-level=error"]
    run_command(
        directory / "node_modules/.bin/esbuild", "app.jsx", *options, cwd=directory, env=NODE_ENVIRONMENT
    )
    return directory / "built"


def install_python_docs():
    install_debian_package("/usr/share/doc/python3/html", "python3-doc")
    return Path("/usr/share/doc/python3/html")

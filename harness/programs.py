"""Installs and runs the external programs that some tests need."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from appliance.host.programs import get_cache_directory
from harness.clients import wait_until

ROOT = Path(__file__).parents[1]
TOOLS = Path(sys.prefix) / "tools/bin"
UV = get_cache_directory("bootstrap") / "bin/uv"
NODE_ENVIRONMENT = {"PATH": f"{TOOLS}:{os.environ['PATH']}"}


def run_command(*command, env=None, check=True, **options):
    result = subprocess.run(
        [*map(str, command)], env=os.environ | (env or {}), capture_output=True, text=True, **options
    )
    assert not (check and result.returncode), f"{command}\n{result.stdout[-3000:]}\n{result.stderr[-6000:]}"
    return result


def is_successful(*command, **options):
    return run_command(*command, check=False, **options).returncode == 0


def install_debian_package(name, package):
    """Installs `package` unless `name`, a program or path that it provides, exists."""
    if not (shutil.which(name) or (Path(name).is_absolute() and Path(name).exists())):
        assert os.geteuid() == 0, f"{name} is missing. Run: sudo apt-get install {package}"
        run_command("apt-get", "update", "-qq", check=False)
        install = ["apt-get", "install", "-y", "-o", "DPkg::Lock::Timeout=300", "--no-install-recommends"]
        run_command(*install, package, env={"DEBIAN_FRONTEND": "noninteractive"})


def install_conda_packages(name, *specs):
    """Returns the directory that contains the packages' executables."""
    directory = get_cache_directory(name)
    if not (directory / ".ready").exists() or (directory / ".ready").read_text() != str(specs):
        run_command(sys.executable, ROOT / "appliance/host/conda.py", directory, *specs)
        (directory / ".ready").write_text(str(specs))
    return directory / "bin"


def install_pypi_packages(name):
    """Returns a directory with the packages of `requirements/NAME.txt`."""
    directory = get_cache_directory(f"{name}-{sys.implementation.cache_tag}")
    run_command(
        UV,
        "pip",
        "install",
        "--python",
        sys.executable,
        "--target",
        directory,
        "--no-deps",
        "-r",
        ROOT / f"requirements/{name}.txt",
    )
    return directory


def install_npm_packages(source):
    """Copies `source` to the cache, installs its locked packages, and returns the copy."""
    directory = get_cache_directory("npm") / source.name
    installed = directory / "node_modules/.locked"
    shutil.copytree(source, directory, dirs_exist_ok=True)
    if not installed.exists() or installed.read_bytes() != (source / "package-lock.json").read_bytes():
        run_command(
            "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=directory, env=NODE_ENVIRONMENT
        )
        shutil.copy(source / "package-lock.json", installed)
    return directory


def find_free_port(address="127.0.0.1"):
    with socket.create_server((address, 0)) as unused:
        return unused.getsockname()[1]


@contextmanager
def run_nginx(server, directory):
    install_debian_package("/usr/sbin/nginx", "nginx")
    (config := directory / "nginx.conf").write_text(
        f"daemon off; pid {directory}/pid; events {{}} http {{ access_log off; {server} }}"
    )
    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-c", config]) as process:
        try:
            wait_until((directory / "pid").exists)
            yield
        finally:
            process.terminate()

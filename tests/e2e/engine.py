"""Provides a Docker engine and builds the image. If no engine runs, root starts a temporary one."""

import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack, contextmanager

from appliance.host.programs import get_cache_directory
from harness.clients import wait_until
from harness.programs import ROOT, TOOLS, install_debian_package, is_successful, run_command

IMAGE, FALLBACK_BASE_IMAGE = "fumehood:test", "fumehood-base:stand-in"


@contextmanager
def use_engine(directory, setenv):
    """Points `docker`, its compose and the `docker` library at the engine, through `setenv`."""
    setenv("PATH", f"{TOOLS}:{os.environ['PATH']}:/usr/sbin")
    with ExitStack() as stack:
        if is_successful("docker", "info"):
            setenv(
                "DOCKER_HOST",
                run_command(
                    "docker", "context", "inspect", "-f", "{{.Endpoints.docker.Host}}"
                ).stdout.strip(),
            )
        else:
            setenv("DOCKER_HOST", f"unix://{directory}/sock")
            stack.enter_context(_run_temporary_engine(directory))
        (directory / "cli-plugins").mkdir()
        (directory / "cli-plugins/docker-compose").symlink_to(TOOLS / "docker-compose")
        _install_buildx_plugin(directory / "cli-plugins/docker-buildx")
        setenv("DOCKER_CONFIG", str(directory))
        for name, value in _get_build_environment().items():
            setenv(name, value)
        yield


def _install_buildx_plugin(path):
    """conda-forge's buildx reports v0.0.0, which compose rejects. This wrapper reports the real version."""
    version = next(TOOLS.parent.glob("conda-meta/docker-buildx-*")).name.split("-")[2]
    program = TOOLS / "docker-buildx"
    metadata = json.loads(run_command(program, "docker-cli-plugin-metadata").stdout) | {
        "Version": f"v{version}"
    }
    metadata_command = (
        f'[ "$1" != docker-cli-plugin-metadata ] || exec echo {shlex.quote(json.dumps(metadata))}'
    )
    path.write_text(f'#!/bin/sh\n{metadata_command}\nexec {shlex.quote(str(program))} "$@"\n')
    path.chmod(0o755)


@contextmanager
def _run_temporary_engine(directory):
    assert os.geteuid() == 0, "no Docker engine is running. Start one, or join the group docker."
    install_debian_package("dockerd", "docker.io")
    path_options = [
        "--data-root",
        get_cache_directory("docker"),
        "--exec-root",
        directory / "run",
        "--pidfile",
        directory / "pid",
    ]
    # The host's firewall is not modified, so containers can reach only the host.
    network_options = ["--iptables=false", "--ip-masq=false", "--ip-forward=false"]
    with (directory / "dockerd.log").open("w") as log:
        daemon = subprocess.Popen(
            ["dockerd", *path_options, *network_options, "-H", os.environ["DOCKER_HOST"]],
            stdout=log,
            stderr=log,
        )
    try:
        wait_until(lambda: daemon.poll() is not None or is_successful("docker", "info"), 60)
        assert daemon.poll() is None, (directory / "dockerd.log").read_text()[-3000:]
        yield
    finally:
        daemon.terminate()
        daemon.wait(60)


def _get_build_environment():
    settings = {
        "IMAGE": IMAGE,
        "BUILD_NETWORK": "host",
        "BUILD_CA": os.environ.get("SSL_CERT_FILE", "/dev/null"),
    }
    official_image = re.search(r"BASE_IMAGE=(\S+)", (ROOT / "images/Dockerfile").read_text())[1]
    if not is_successful("docker", "image", "inspect", FALLBACK_BASE_IMAGE):
        if is_successful("docker", "pull", official_image):
            return settings
        install_debian_package("mmdebstrap", "mmdebstrap")
        run_command(ROOT / "scripts/stand-in-base", FALLBACK_BASE_IMAGE)
    return settings | {"BASE_IMAGE": FALLBACK_BASE_IMAGE}


def build_image(*options, image=IMAGE):
    """Builds with the locked Debian packages, or with the newest if the locked ones are unavailable."""
    command, env = ["docker", "compose", "-f", ROOT / "compose.yaml", "build", *options], {"IMAGE": image}
    result = run_command(*command, env=env, check=False)
    if result.returncode:
        assert "are unavailable" in result.stdout + result.stderr, (result.stdout + result.stderr)[-6000:]
        run_command(*command, env=env | {"DEBIAN_PINS": "newest"})
    return json.loads(run_command("docker", "image", "inspect", image).stdout)[0]

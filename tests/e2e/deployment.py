"""Runs the real compose file under testcontainers."""

import os
from contextlib import suppress
from functools import cached_property

from mcp import StdioServerParameters
from testcontainers.compose import DockerCompose

from harness.clients import FUMEHOOD, RestClient, connect_client, wait_until
from harness.programs import run_command
from harness.server_process import get_http_status

AGENT_PORT, OPERATOR_PORT = 8470, 8471


class Deployment(DockerCompose):
    def __init__(self, directory):
        super().__init__(directory, wait=False)
        self.project = (directory / ".env").read_text().split()[0].partition("=")[2]
        # Each lookup starts a `docker compose ps` process.
        self._url_by_port = {}

    def run_compose(self, *arguments, **options):
        if arguments[0] != "exec":
            # A restarted container publishes new host ports.
            self._url_by_port.clear()
        return run_command("docker", "compose", *arguments, cwd=self.context, **options)

    def run_fumehood(self, *arguments, **options):
        return self.run_compose("exec", "-T", "gate", "fumehood", *arguments, **options)

    def run_doctor(self):
        return run_command(FUMEHOOD, "doctor", "--project", self.project, check=False)

    def get_container_id(self, service):
        return self.get_container(service, include_all=True).ID

    def get_url(self, port=AGENT_PORT):
        if port not in self._url_by_port:
            self._url_by_port[port] = f"http://127.0.0.1:{self.get_service_port('gate', port)}"
        return self._url_by_port[port]

    def wait_for_readiness(self, expected_status=200):
        def has_expected_status():
            with suppress(Exception):
                if get_http_status(f"{self.get_url()}/readyz") == expected_status:
                    return True
            self._url_by_port.clear()
            return False

        wait_until(has_expected_status, 60)
        return self

    @cached_property
    def operator_key(self):
        return self.run_fumehood("operator-key").stdout.strip()

    def create_token(self, name):
        """Uses the operator API, which avoids starting a process in the container."""
        with RestClient(self.get_url(OPERATOR_PORT), self.operator_key) as operator:
            return operator.post("/v1/tokens", json={"name": name}).raise_for_status().json()["token"]

    def connect_bridge(self, *options, elicit=None):
        command = ["compose", "exec", "-T", "gate", "fumehood", "mcp", *options]
        return connect_client(
            StdioServerParameters(command="docker", args=command, cwd=self.context, env=dict(os.environ)),
            elicit=elicit,
        )

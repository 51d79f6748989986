"""A real `fumehood serve`, on ports that the kernel picks."""

import itertools
import re
import subprocess
from contextlib import ExitStack, suppress
from functools import cached_property

import httpx2

from harness.clients import FUMEHOOD, RestClient, build_environment, connect_http, wait_until

_id_counter = itertools.count()


class ServerProcess(ExitStack):
    def __init__(self, state_dir, *arguments, log=None, **settings):
        super().__init__()
        self.state_dir, self.env = state_dir, build_environment(state_dir, **settings)
        state_dir.mkdir(exist_ok=True)
        self.log = log or state_dir / "serve.log"
        with self.log.open("w") as log:
            command = [FUMEHOOD, "serve", "--port=0", "--operator-port=0", *arguments]
            self.process = subprocess.Popen(command, env=self.env, stderr=log)
        self.pids = [self.process.pid]
        self.callback(self.stop)
        try:
            wait_until(lambda: "operator-key" in self.log.read_text() or self.process.poll() is not None, 30)
        except BaseException:
            # The caller never enters the context, so nothing else would stop the process.
            self.process.terminate()
            raise
        assert self.process.poll() is None, self.log.read_text()
        self.url, *_, self.operator_url = re.findall(r"http://[\d.]+:\d+", self.log.read_text())

    @cached_property
    def operator(self):
        return self.enter_context(RestClient(self.operator_url, self.run_command("operator-key")))

    def run_command(self, *arguments):
        return subprocess.run(
            [FUMEHOOD, *arguments], env=self.env, capture_output=True, text=True, check=True
        ).stdout.strip()

    def create_token(self, name=None, **fields):
        response = self.operator.post(
            "/v1/tokens", json={"name": name or f"agent-{next(_id_counter)}"} | fields
        )
        assert response.status_code == 201, response.text
        return response.json()["token"]

    def connect_rest(self, token=None):
        return self.enter_context(RestClient(self.url, token or self.create_token()))

    def connect_mcp(self, token=None, mode="auto"):
        return connect_http(self.url, token or self.create_token(), self.state_dir, mode)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) in (0, -9)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


def get_http_status(url):
    with suppress(httpx2.TransportError):
        return httpx2.get(url, trust_env=False, timeout=30).status_code
    return None

"""Synchronous MCP and REST clients for a real Fumehood process."""

import json
import os
import re
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from appliance.tools import reply as replies

FUMEHOOD = str(Path(sys.executable).with_name("fumehood"))


def build_environment(state_dir, /, **settings):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("FUMEHOOD_")}
    # Hides the host's Docker engine, so that `doctor` does not report unrelated deployments.
    return (
        inherited
        | {"DOCKER_HOST": "unix:///nonexistent"}
        | {
            f"FUMEHOOD_{name.upper()}": json.dumps(value) if isinstance(value, dict | list) else str(value)
            for name, value in (
                {"state_dir": state_dir, "downloads_dir": f"{state_dir}-downloads"} | settings
            ).items()
        }
    )


def wait_until(condition, timeout_seconds=10):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition was not met within {timeout_seconds} s"
        time.sleep(0.01)
    return result


class Reply(str):
    """The text of a tool's reply."""

    def get_field(self, name):
        match = re.search(rf"^{name}: (.*)$", self, re.MULTILINE)
        return match and match[1]

    def find_ref(self, text):
        matches = [re.search(r"\[ref=(e\d+)\]", line) for line in self.splitlines() if text in line]
        assert any(matches), f"no ref for {text} in:\n{self}"
        return {"ref": next(filter(None, matches))[1]}

    @property
    def tree(self):
        return "\n".join(line for line in self.splitlines() if line.lstrip().startswith("- "))


class Agent:
    """Each call asserts that it succeeded, or that it failed with the code given as `expected_error`."""

    def __init__(self, portal, client, state_dir, run_id=None):
        self.portal, self.client, self.state_dir, self.run_id = portal, client, state_dir, run_id
        self.created_at = time.time()

    def with_run_id(self, run_id):
        return Agent(self.portal, self.client, self.state_dir, run_id)

    def start_call(self, tool, **arguments):
        run = {"runId": self.run_id} if self.run_id else {}
        return self.portal.start_task_soon(self.client.call_tool, f"browser_{tool}", run | arguments)

    def finish_call(self, future, expected_error=None):
        result = future.result(100)
        reply = Reply(result.content[0].text)
        reply.images = [part.data for part in result.content[1:]]
        reply.code = reply.partition(":")[0] if result.is_error else None
        assert expected_error is ... or reply.code == expected_error, reply
        return reply

    def call(self, tool, expected_error=None, **arguments):
        return self.finish_call(self.start_call(tool, **arguments), expected_error)

    def open(self, url=None, **arguments):
        return self.call("open", url=url, **arguments)

    def act(self, action, target=None, **fields):
        target = {"text": target} if isinstance(target, str) else target
        return self.call("act", action=action, target=target, **fields)

    def snapshot(self, **arguments):
        return self.call("snapshot", **arguments)

    def evaluate(self, expression):
        return json.loads(self.call("evaluate", expression=expression).get_field("value"))

    def read_audit_records(self):
        files = sorted((self.state_dir / "audit").glob("*.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    def get_denial_rules(self, port):
        """Returns the rules that denied or deferred requests to `port` since this agent was created.

        Older records are ignored, because an earlier test may have used the same port.
        """
        recent_records = (
            line
            for line in self.read_audit_records()
            if datetime.fromisoformat(line["time"]).timestamp() >= self.created_at
        )
        denials = (line for line in recent_records if line.get("decision") in ("deny", "ask"))
        return {line["rule"] for line in denials if line["input"].get("request", {}).get("port") == port}


@contextmanager
def connect_client(server, state_dir=None, mode="auto", elicit=None):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server, mode=mode, elicitation_callback=elicit)) as client,
    ):
        yield Agent(portal, client, state_dir)


def connect_stdio(state_dir, *arguments, env=None, mode="auto", elicit=None, **settings):
    server = StdioServerParameters(
        command=FUMEHOOD, args=["mcp", *arguments], env=build_environment(state_dir, **settings) | (env or {})
    )
    return connect_client(server, state_dir, mode, elicit)


def connect_http(url, token, state_dir=None, mode="auto"):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=100, trust_env=False)
    return connect_client(streamable_http_client(f"{url}/mcp", http_client=http), state_dir, mode)


class RestAgent(Agent):
    """The `Agent` interface over REST. Each reply is rendered as the text that MCP would return."""

    def __init__(self, rest, state_dir, run_id=None):
        self.rest, self.state_dir, self.run_id = rest, state_dir, run_id
        self.created_at = time.time()

    def call(self, tool, expected_error=None, **arguments):
        response = self.rest.post(f"/v1/tools/browser_{tool}", json={"runId": self.run_id} | arguments)
        fields = response.json()
        if response.is_success:
            # REST omits `mode`, by which MCP renders a file's text after the fields.
            mode = {"mode": "text"} if tool == "snapshot" and "downloadId" in fields else {}
            reply = Reply(replies.Reply.model_validate(fields | mode).render_text())
        else:
            reply = Reply(f"{fields['code']}: {fields['message']}\n{fields.get('detail', '')}".strip())
        reply.images, reply.code = [image["data"] for image in fields.get("images", [])], fields.get("code")
        assert expected_error is ... or reply.code == expected_error, reply
        return reply


class RestClient(httpx2.Client):
    def __init__(self, url, secret=None):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        super().__init__(base_url=url, headers=headers, timeout=100, trust_env=False)

    def call(self, tool, expected_error=None, headers=None, **arguments):
        response = self.post(f"/v1/tools/browser_{tool}", json=arguments, headers=headers)
        assert response.json().get("code") == expected_error and response.is_success == (
            expected_error is None
        ), response.text
        return response.json()

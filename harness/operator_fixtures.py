"""A shared server for the approval, secret, login and console tests. Each test gets its own token."""

import itertools

import pytest

from appliance.approvals import presence
from appliance.config.settings import Settings
from appliance.vault import secrets
from harness.clients import wait_until
from harness.server_process import ServerProcess
from harness.vaults import open_vault

SITES = """
default: write
sites:
  - {match: "app.test:*", level: write, ask: ["/held/**"], resources: ["cdn.test:*"], signin: ["control.test:*"]}
  - {match: "ask.test:*", level: ask}
  - {match: "read.test:*", level: read}
  - {match: "intranet.test:*", level: write, private: true, ask: ["/held/**"]}
  - {match: "intranet2.test:*", level: read, private: true, sensitive: false}
  - {match: "witness.test:*", level: deny}
"""
RULES = """package fumehood.action

ask contains {"rule": "delete", "reason": "deleting needs a person"} if input.action.element.name == "Delete"

ask contains {"rule": "host-review", "reason": "r"} if input.action.destination.host == "notapp.test"
"""
_id_counter = itertools.count()


@pytest.fixture(scope="session")
def operator_server(tmp_path_factory, default_settings):
    directory = tmp_path_factory.mktemp("operator-server")
    (directory / "policy/custom").mkdir(parents=True)
    (directory / "policy/sites.yaml").write_text(SITES)
    (directory / "policy/custom/ours.rego").write_text(RULES)
    with ServerProcess(directory / "state", **default_settings | {"policy": directory / "policy"}) as server:
        yield server


class Operator:
    def __init__(self, server, stack):
        self.server, self.api, self._stack = server, server.operator, stack
        self.settings = Settings(state_dir=server.state_dir)
        self.vault = stack.enter_context(open_vault(server.state_dir))
        stack.callback(self._empty_vault)

    def connect_agent(self, **grants):
        name = f"operator-agent-{next(_id_counter)}"
        token = self.server.create_token(name, **grants)
        self._stack.callback(self.api.delete, f"/v1/tokens/{name}")
        agent = self._stack.enter_context(self.server.connect_mcp(token))
        agent.name, agent.token = name, token
        return agent

    def attach_approver(self):
        self._stack.enter_context(presence.attach_approver(self.settings))

    def store_secret(self, value, url, mode="stand-in", name="pw"):
        secrets.store_secret(self.vault, name, url, mode, value, "test")

    def call(self, method, path, **body):
        response = self.api.request(method, f"/v1/{path}", json=body or None)
        assert response.is_success, response.text
        return response.json()

    def resolve_approval(self, reply, decision="approve", **body):
        """Approves or denies the approval that `reply` names, and returns its id."""
        return self.call("POST", f"approvals/{reply.get_field('approvalId')}/{decision}", **body)["id"]

    def wait_for_run(self, token):
        (run,) = wait_until(lambda: [run for run in self.call("GET", "runs") if run["token"] == token], 30)
        return run

    def get_labels(self, agent):
        return next(token["labels"] for token in self.call("GET", "tokens") if token["name"] == agent.name)

    def _empty_vault(self):
        for entry in [*self.vault.list_entries("secret"), *self.vault.list_entries("login")]:
            self.vault.delete(entry.kind, entry.name, "test")


@pytest.fixture
def operator(operator_server, stack):
    return Operator(operator_server, stack)


@pytest.fixture
def approver(operator):
    operator.attach_approver()
    return operator

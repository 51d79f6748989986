"""The OPA client's lifecycle and error handling, and the server's write protection."""

import asyncio
import gc
import json
import warnings

import httpx2
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit.writer import AuditLog
from appliance.config.settings import Settings
from appliance.policy import bundle
from appliance.policy.client import PolicyClient
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy_tools import loader
from harness.policy_queries import make_request_input

READ, WRITE = make_request_input("GET", "https://a.test/"), make_request_input("POST", "https://a.test/")


def run_with_opa(policy_directory, scenario):
    """Returns the result of `scenario(instance)`, and asserts that it leaks no session or socket."""

    async def run_scenario():
        async with loader.open_policy(Settings(), bundle.load_bundle(policy_directory, [])) as instance:
            return await scenario(instance)

    gc.collect()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ResourceWarning)
        result = asyncio.run(run_scenario())
        gc.collect()
    assert [str(warning.message) for warning in caught] == []
    return result


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "data/site_list/default", '"write"'),
        ("PATCH", "data/site_list", '[{"op": "replace", "path": "/default", "value": "write"}]'),
        ("DELETE", "data/site_list", ""),
        ("PUT", "data/fumehood/request/exempt", '["level-read"]'),
        ("PUT", "data/system/bundles", "{}"),
        ("PUT", "policies/added", 'package fumehood.request\nexempt contains "level-read"'),
        ("PUT", "policies/fumehood/request/denied.rego", "package fumehood.request"),
        ("DELETE", "policies/fumehood/request/denied.rego", ""),
    ],
)
@pytest.mark.long_after(1)
def test_rest_api_cannot_modify_the_policy(write_policy, method, path, body):
    async def modify_policy(instance):
        transport = httpx2.AsyncHTTPTransport(uds=str(instance.opa.socket))
        async with httpx2.AsyncClient(transport=transport) as client:
            response = await client.request(method, f"http://localhost/v1/{path}", content=body)
        return response, await instance.client.query_decision(WRITE)

    response, decision = run_with_opa(write_policy("default: read"), modify_policy)
    assert response.status_code == 400 and "bundle" in response.text
    assert decision.rule == "level-read" and not decision.is_allowed


@pytest.mark.parametrize("name", ["data.json", "data.yaml", "data.yml"])
@pytest.mark.long_after(1)
def test_bundle_loads_custom_data(write_policy, name):
    directory = write_policy("default: read", "package fumehood.request\ndeny contains data.custom.finding")
    (directory / "custom" / name).write_text(json.dumps({"finding": {"rule": "from-data", "reason": "r"}}))
    assert run_with_opa(directory, lambda instance: instance.client.query_decision(READ)).rule == "from-data"


def test_decisions_finish_when_the_client_is_closed(write_policy):
    async def close_during_decisions(instance):
        client = PolicyClient(instance.client.address)
        pending = [asyncio.create_task(client.query_decision(READ)) for _ in range(100)]
        await pending[0]
        assert not pending[-1].done()
        await client.close()
        return [*await asyncio.gather(*pending), await client.query_decision(READ)]

    assert all(
        decision.is_allowed
        for decision in run_with_opa(write_policy("default: read"), close_during_decisions)
    )


def test_decisions_are_denied_when_opa_stops(write_policy):
    async def stop_during_decisions(instance):
        pending = [asyncio.create_task(instance.client.query_decision(READ)) for _ in range(100)]
        await pending[0]
        await instance.stop()
        assert not await instance.client.is_healthy()
        return [*await asyncio.gather(*pending), await instance.client.query_decision(READ)]

    decisions = run_with_opa(write_policy("default: read"), stop_during_decisions)
    assert {decision.rule for decision in decisions} == {"level-read", "policy-unavailable"}
    assert decisions[-1].decision == "deny"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"path": "/\ud800"}, "deny"),
        ({"fields": {"a": "\udc00"}}, "deny"),
        # pydantic replaces a lone surrogate in a key with U+FFFD.
        ({"fields": {"\udc00": "a"}}, "allow"),
        ({"fields": {"a": float("inf")}}, "allow"),
        ({"values": ["x" * 3_000_000]}, "allow"),
    ],
)
@pytest.mark.long_after(2)
def test_unusual_input_gets_a_decision(write_policy, overrides, expected):
    policy_input = make_request_input("GET", "https://a.test/", **overrides)
    decision = run_with_opa(
        write_policy("default: read"), lambda instance: instance.client.query_decision(policy_input)
    )
    assert decision.decision == expected


@pytest.mark.parametrize("overrides", [{"path": "/\ud800"}, {"fields": {"a": "\udc00"}}])
@pytest.mark.long_after(1)
def test_lone_surrogate_is_denied_and_audited(write_policy, tmp_path, overrides):
    audit = AuditLog(tmp_path / "state", "tools", Ed25519PrivateKey.generate(), 1 << 20)
    policy_input = make_request_input("GET", "https://a.test/", **overrides)
    decision = run_with_opa(
        write_policy("default: read"),
        lambda instance: PolicyEvaluator(instance.client, audit, True).evaluate(policy_input),
    )
    audit.close()
    assert (decision.decision, decision.rule) == ("deny", "policy-error")
    assert "policy-error" in "".join(path.read_text() for path in (tmp_path / "state/audit").iterdir())

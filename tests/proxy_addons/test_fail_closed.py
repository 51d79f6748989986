"""Failures of RPC handlers and of reevaluation, and races on a new label."""

import asyncio
from unittest.mock import AsyncMock, Mock

import pytest
from mitmproxy.test.tflow import tflow

from appliance.auth.labels import LabelScope
from appliance.core.errors import ClosedError
from appliance.egress.messages import ApprovalRequest, OpenRun
from appliance.egress.rpc import RpcHandlerError
from appliance.policy.models import Token
from proxy_addons.connection.revocation import ConnectionRevoker
from proxy_addons.request import approvals, attributes, initiators
from proxy_addons.state.run import RunState

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def run():
    identity = OpenRun(run=1, run_id="r", label_scope=LabelScope(token_id=1, token_name="t", clear_count=0))
    return RunState(identity, config=Mock(), rpc=AsyncMock(), labels=AsyncMock())


async def test_failed_approval_handler_does_not_approve(run):
    run.rpc.request.side_effect = RpcHandlerError("failed.")
    message = ApprovalRequest(run=1, flow="f", key="k", navigation=False)
    response = await approvals._wait_for_response(run, tflow(), message, 0)
    assert not response.approved and response.rejection and not run.pending_approvals


async def test_failed_initiator_handler_yields_an_unknown_initiator(run):
    run.rpc.request.side_effect = RpcHandlerError("failed.")
    flow = tflow()
    provenance = await initiators.find_provenance(run, flow, attributes.build_policy_request(flow), "k")
    assert provenance.started_by == "unknown"


async def test_failed_reevaluation_closes_websockets(run):
    handler = Mock(client="client", transports={"client": None})
    run.websockets["id"] = attributes.build_policy_request(tflow())
    run.labels.read_token.side_effect = ClosedError("the database is locked.")
    with pytest.raises(ClosedError):
        await ConnectionRevoker(Mock(), Mock(connections={"id": handler})).reevaluate_websockets(run)
    handler.close_connection.assert_called_once_with("client")
    assert "the WebSocket was closed" in run.rpc.notify.call_args.args[0].message


async def test_failed_policy_change_closes_the_run(run):
    revoker = ConnectionRevoker(Mock(), Mock())
    revoker.runs.append(run)
    run.websockets["id"] = request = attributes.build_policy_request(tflow())
    run.visited_endpoints[request.host, request.port] = request
    run.labels.read_policy_data.side_effect = ClosedError("the database is locked.")
    with pytest.raises(ClosedError):
        await revoker.reevaluate_runs()
    assert run.is_closed and "the WebSocket was closed" in run.rpc.notify.call_args.args[0].message


async def test_request_that_reads_a_new_label_waits_for_revocation(run):
    revoker, revoked = ConnectionRevoker(Mock(), Mock()), asyncio.Event()
    revoker.reevaluate_websockets = lambda *_: revoked.wait()
    run.labels.read_token.return_value = Token(name="t", labels=[])
    calls = [asyncio.create_task(revoker.add_label(run, "a.test", labels)) for labels in ([], ["a.test"])]
    finished, _ = await asyncio.wait(calls, timeout=0.01)
    assert not finished
    revoked.set()
    await asyncio.gather(*calls)

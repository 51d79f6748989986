"""`fumehood mcp --approve-in-client`, with the Python SDK's client, over the local socket that compose uses."""

import asyncio
import time
from functools import partial
from types import SimpleNamespace

import pytest
from mcp import MCPError
from mcp_types import INTERNAL_ERROR, ElicitResult, ErrorData

from appliance.approvals import presence
from appliance.config.settings import Settings
from appliance.control import control_socket
from harness.clients import connect_stdio, wait_until
from harness.elicitation import APPROVE_REQUEST, APPROVE_RUN, DECLINE, ScriptedUser
from harness.local_gateway import run_local_gateway

pytestmark = pytest.mark.long
SITES = """
default: browse
sites:
  - {match: "ask.test:*", level: ask, ask: ["/held/**"]}
"""
# Its id sorts after `level-ask`, which is therefore the rule that the decision names.
RULE = 'ask contains {"rule": "team-refund", "reason": "it needs a manager"} if under("/refund")\n'
RULES = f"package fumehood.request\n\n{RULE}"
FORM = "<form method=post action=/pay><input name=amount value=900><button>Pay</button></form>"
POST_SCRIPT = "<script>const post = (path) => fetch(path, {method: 'POST', body: 'n=1'})</script>"
PAY = {"action": "click", "target": {"text": "Pay"}}
PAYMENT = ("/pay", b"amount=900")
NEXT = {"action": "click", "target": {"text": "Next"}}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, default_settings):
    directory = tmp_path_factory.mktemp("local")
    (directory / "policy/custom").mkdir(parents=True)
    (directory / "policy/sites.yaml").write_text(SITES)
    (directory / "policy/custom/ours.rego").write_text(RULES)
    state_dir = directory / "state"
    with run_local_gateway(
        state_dir, **default_settings | {"policy": directory / "policy"}
    ) as bridge_settings:
        settings = Settings(state_dir=state_dir)
        yield SimpleNamespace(
            settings=settings,
            rules_file=directory / "policy/custom/ours.rego",
            connect=partial(connect_stdio, state_dir, **bridge_settings),
            list_approvals=lambda: asyncio.run(control_socket.query_all_gateways(settings, "approvals")),
            query=lambda name, **fields: asyncio.run(
                control_socket.query_owning_gateway(settings, name, **fields)
            ),
        )


@pytest.fixture(scope="module")
def connections(gateway):
    """One connection for each protocol, because a client takes a second to start."""
    user = ScriptedUser()
    with (
        gateway.connect("--approve-in-client", mode="auto", elicit=user) as modern,
        gateway.connect("--approve-in-client", mode="legacy", elicit=user) as legacy,
    ):
        agents = {agent.client.protocol_version[:4]: agent for agent in (modern, legacy)}
        yield SimpleNamespace(user=user, agents=agents)


@pytest.fixture
def user(connections):
    connections.user.__init__()
    return connections.user


@pytest.fixture(params=["2025", "2026"])
def client(request, connections, user):
    yield (agent := connections.agents[request.param].with_run_id("approving"))
    user.responses = [DECLINE] * 8
    agent.call("close")


only_2025 = pytest.mark.parametrize("client", ["2025"], indirect=True)
only_2026 = pytest.mark.parametrize("client", ["2026"], indirect=True)


@pytest.fixture
def bank(start_site):
    site = start_site("ask.test")
    site.routes |= dict.fromkeys(["/a", "/b", "/c", "/refund", "/held/pay"], "Done")
    site.routes["/pay"] = "<h1>Paid</h1><a href=/next>Next</a>"
    site.add_page("<h1>Receipt</h1>", "/next")
    site.add_page(FORM)
    return site


def call_once(agent, arguments, **retry_fields):
    """Sends one `browser_act` request of the 2026 protocol, and does not retry it."""
    send = partial(agent.client.session.call_tool, allow_input_required=True, **retry_fields)
    return agent.portal.call(send, "browser_act", {"runId": agent.run_id} | arguments)


def list_written_paths(site):
    return sorted(path for path, _ in site.writes)


def test_approved_form_is_sent_once_and_steps_continue(client, user, bank):
    client.open(bank.url)
    call = client.start_call("act", steps=[PAY, NEXT])
    (form,) = wait_until(lambda: user.forms)
    assert f"| POST {bank.url}/pay\n" in form.message and '| "amount" = "900"\n' in form.message
    assert not bank.writes
    user.responses.append(APPROVE_REQUEST)
    reply = client.finish_call(call)
    assert "Receipt" in reply and reply.get_field("stepsDone") == "2" and not reply.get_field("held")
    assert bank.writes == [PAYMENT]
    approved = [record for record in client.read_audit_records() if record.get("event") == "approved"][-1]
    assert (approved["by"], approved["summary"]) == ("mcp (MCP client)", f"POST {bank.url}/pay")


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (DECLINE, "declined in the MCP client"),
        (ElicitResult(action="cancel", content={"scope": "request"}), "was dismissed"),
        (ElicitResult(action="accept"), "without a valid scope"),
        (ElicitResult(action="accept", content={"scope": ["request"]}), "without a valid scope"),
    ],
)
def test_other_responses_deny_and_stop_steps(client, user, bank, response, expected):
    user.responses.append(response)
    client.open(bank.url)
    error = client.call("act", steps=[PAY, NEXT], expected_error="DENIED")
    assert expected in error and "step 1 of 2" in error and "nothing was sent" in error
    assert f"POST {bank.url}/pay: " in error
    assert "Pay" in client.snapshot() and not bank.writes


@only_2025
def test_client_error_denies(client, user, bank):
    user.responses.append(ErrorData(code=INTERNAL_ERROR, message="no display"))
    client.open(bank.url)
    assert "failed to show the prompt" in client.call("act", **PAY, expected_error="DENIED")
    assert not bank.writes


def test_concurrent_and_chained_requests_are_each_prompted(client, user, bank):
    script = "Promise.all([post('/a'), post('/b')]).then(() => post('/c')).then(() => this.after('Saved'))"
    user.responses += [APPROVE_REQUEST] * 3
    client.open(bank.add_page(f'{POST_SCRIPT}<button onclick="{script}">Pay</button>'))
    assert "Saved" in client.call("act", **PAY)
    assert len(user.forms) == 3 and list_written_paths(bank) == ["/a", "/b", "/c"]


def test_run_scope_covers_only_this_origin_and_run(client, user, bank, start_site):
    script = "Promise.all([post('/a'), post('/b')]).then(() => post('/c')).then(() => this.after('Saved'))"
    page = f'{POST_SCRIPT}<button onclick="{script}">Save</button>{FORM}'
    user.responses += [APPROVE_RUN, DECLINE, DECLINE]
    client.open(bank.add_page(page))
    assert "Saved" in client.act("click", "Save") and "Paid" in client.call("act", **PAY)
    assert len(user.forms) == 1 and list_written_paths(bank) == ["/a", "/b", "/c", "/pay"]
    assert bank.url in user.forms[0].requested_schema["properties"]["scope"]["enumNames"][1]
    client.open(bank.add_page(FORM.replace("/pay", "/refund"), "/other"))
    assert "no approver is attached" in client.call("act", **PAY, expected_error="DENIED")
    client.open((other_origin := start_site("ask.test")).add_page(FORM))
    assert "declined" in client.call("act", **PAY, expected_error="DENIED")
    client.call("close")
    client.open(bank.url)
    assert "declined" in client.call("act", **PAY, expected_error="DENIED")
    assert len(bank.writes) == 4 and not other_origin.writes


def test_retrying_page_cannot_repeat_declined_prompt(client, user, bank):
    user.responses += [DECLINE] * 8
    script = "const retry = () => post('/a').then((response) => response.ok || retry(), retry); retry()"
    client.open(bank.add_page(f'{POST_SCRIPT}<button onclick="{script}">Pay</button>'))
    client.call("act", **PAY, expected_error="DENIED")
    assert len(user.forms) == 1 and not bank.writes


@only_2026
def test_prompts_of_one_call_stay_within_sdk_round_limit(client, user, bank):
    user.responses += [APPROVE_REQUEST] * 12
    client.open(bank.add_page(f"""{POST_SCRIPT}<button onclick="post('/a')">Pay</button>"""))
    reply = client.call("act", steps=[PAY] * 12)
    assert len(user.forms) == len(bank.writes) == 8 and "were not run" in reply
    client.act("wait", approvalId=reply.get_field("approvalId"))
    assert len(user.forms) == len(bank.writes) == 9


def test_request_between_calls_is_prompted_by_next_action(client, user, bank, gateway):
    user.responses.append(APPROVE_REQUEST)
    script = "new EventSource('/signal').onerror = ({target}) => { target.close(); post('/a') }"
    client.open(bank.add_page(f"{POST_SCRIPT}<p>Draft</p><script>{script}</script>"))
    bank.signal_event.set()
    wait_until(gateway.list_approvals)
    approval_id = client.snapshot().get_field("approvalId")
    assert not user.forms and not bank.writes
    assert "the server responded with 200" in client.act("wait", approvalId=approval_id)
    assert list_written_paths(bank) == ["/a"]


def test_request_during_wait_is_prompted_and_extends_it(client, user, bank):
    script = """new EventSource('/signal').onerror = ({target}) => {
        target.close(); post('/a').then(() => document.body.append('Saved')) }"""
    client.open(bank.add_page(f"{POST_SCRIPT}<p>Draft</p><script>{script}</script>"))
    call = client.start_call("act", action="wait", text="Saved", timeoutMs=4000)
    time.sleep(0.5)
    bank.signal_event.set()
    wait_until(lambda: user.forms)
    time.sleep(4)
    user.responses.append(APPROVE_REQUEST)
    assert "Saved" in client.finish_call(call)


@pytest.mark.parametrize("path", ["/held/pay", "/refund"])
def test_other_rule_is_denied_without_operator(client, user, bank, path):
    user.responses.append(APPROVE_REQUEST)
    client.open(bank.add_page(FORM.replace("/pay", path)))
    assert "no approver is attached" in client.call("act", **PAY, expected_error="DENIED")
    assert not user.forms and not bank.writes


@only_2026
@pytest.mark.parametrize(
    ("response", "has_operator"), [(APPROVE_REQUEST, False), (APPROVE_REQUEST, True), (APPROVE_RUN, False)]
)
def test_client_approval_does_not_cover_later_rule(
    client, user, bank, gateway, stack, response, has_operator
):
    def count_reloads():
        return sum(record["kind"] == "policy" for record in client.read_audit_records())

    if has_operator:
        stack.enter_context(presence.attach_approver(gateway.settings))
    path, reload_count = f"/later-{count_reloads()}", count_reloads()
    bank.routes[path] = "Done"
    client.open(bank.add_page(FORM.replace("/pay", path)))
    call = client.start_call("act", **PAY)
    wait_until(lambda: user.forms)
    gateway.rules_file.write_text(RULES + RULE.replace("/refund", path))
    wait_until(lambda: count_reloads() > reload_count, 30)
    user.responses += [response] * 2
    reply = client.finish_call(call, None if has_operator else "DENIED")
    assert len(user.forms) == 1 and not bank.writes
    if has_operator:
        gateway.query("approve", id=reply.get_field("approvalId"), by="ada")
        assert "Done" in client.act("wait", approvalId=reply.get_field("approvalId"))


@only_2026
def test_evaluate_is_denied_without_operator(client, user, bank):
    client.open(bank.url)
    client.call("evaluate", expression="1", expected_error="DENIED")
    assert not user.forms


@pytest.mark.parametrize("path", ["/held/pay", "/refund"])
def test_other_rule_waits_for_attached_operator(client, user, bank, gateway, path):
    user.responses.append(APPROVE_REQUEST)
    with presence.attach_approver(gateway.settings):
        client.open(bank.add_page(FORM.replace("/pay", path)))
        approval_id = client.call("act", **PAY).get_field("approvalId")
        client.act("wait", approvalId=approval_id, timeoutMs=50, expected_error="TIMEOUT")
        assert not bank.writes
        gateway.query("approve", id=approval_id, by="ada")
        assert "Done" in client.act("wait", approvalId=approval_id) and not user.forms


@only_2026
def test_client_is_no_approver_for_other_connections(client, user, bank, gateway):
    client.open(bank.url)
    with gateway.connect(elicit=user) as other:
        other.open(bank.url)
        assert "no approver is attached" in other.call("act", **PAY, expected_error="DENIED")
    assert not presence.is_approver_attached(gateway.settings) and not user.forms and not bank.writes


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_client_without_elicitation_is_no_approver(gateway, bank, mode):
    with gateway.connect("--approve-in-client", mode=mode) as agent:
        agent.open(bank.url)
        error = agent.call("act", **PAY, expected_error="DENIED")
    assert "no approver is attached" in error and "does not support elicitation" in error.get_field("note")
    assert not bank.writes


@only_2025
def test_operator_decision_cancels_elicitation(client, user, bank, gateway):
    client.open(bank.url)
    call = client.start_call("act", **PAY)
    wait_until(lambda: user.forms)
    gateway.query("approve", id=gateway.list_approvals()[0]["id"], by="ada")
    assert "Paid" in client.finish_call(call) and bank.writes == [PAYMENT]
    wait_until(lambda: user.cancelled_count)


@only_2026
def test_operator_denial_overrides_later_acceptance(client, user, bank, gateway):
    client.open(bank.url)
    call = client.start_call("act", **PAY)
    wait_until(lambda: user.forms)
    gateway.query("deny", id=gateway.list_approvals()[0]["id"], by="ada", reason="too much")
    user.responses.append(APPROVE_REQUEST)
    assert "too much" in client.finish_call(call, "DENIED") and not bank.writes


@only_2025
def test_cancelled_call_leaves_request_pending(client, user, bank, gateway):
    client.open(bank.url)
    call = client.start_call("act", steps=[PAY, NEXT])
    wait_until(lambda: user.forms)
    call.cancel()
    wait_until(lambda: user.cancelled_count)
    assert not bank.writes
    user.responses.append(APPROVE_REQUEST)
    assert "Paid" in client.act("wait", approvalId=gateway.list_approvals()[0]["id"])
    assert bank.writes == [PAYMENT] and "/next" not in bank.list_paths()


@only_2026
def test_call_that_is_not_retried_blocks_nothing_and_runs_no_step(client, user, bank):
    client.open(bank.url)
    (approval_id,) = call_once(client, {"steps": [PAY, NEXT]}).input_requests
    user.responses.append(APPROVE_REQUEST)
    assert "Paid" in client.act("wait", approvalId=approval_id)
    assert bank.writes == [PAYMENT] and "/next" not in bank.list_paths()


@only_2026
def test_request_state_is_valid_once_for_its_own_call(client, user, bank, gateway):
    client.open(bank.url)
    first = call_once(client, PAY)
    responses = dict.fromkeys(first.input_requests, APPROVE_REQUEST)
    # A retry without the response is prompted again, under a new state.
    second = call_once(client, PAY, request_state=first.request_state)
    assert second.input_requests == first.input_requests
    with gateway.connect("--approve-in-client", elicit=user) as other:
        for agent, arguments, state in [
            (client, PAY, "forged"),
            (client, PAY, first.request_state),
            (client, NEXT, second.request_state),
            (other.with_run_id(client.run_id), PAY, second.request_state),
        ]:
            with pytest.raises(MCPError, match="requestState is unknown"):
                call_once(agent, arguments, request_state=state, input_responses=responses)
    assert not bank.writes
    retry = partial(call_once, client, PAY, request_state=second.request_state, input_responses=responses)
    assert "Paid" in retry().content[0].text
    with pytest.raises(MCPError, match="requestState is unknown"):
        retry()
    assert bank.writes == [PAYMENT]


@only_2026
def test_response_without_request_state_approves_nothing(client, bank):
    client.open(bank.url)
    (approval_id,) = call_once(client, PAY).input_requests
    wait = {"action": "wait", "approvalId": approval_id}
    result = call_once(client, wait, input_responses={approval_id: APPROVE_REQUEST})
    assert approval_id in result.input_requests and not bank.writes


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_unanswered_prompt_expires(start_gateway, bank, mode):
    user = ScriptedUser()
    agent = start_gateway("--approve-in-client", mode=mode, elicit=user, limits__approval_timeout_ms=1000)
    agent.open(bank.url)
    call = agent.start_call("act", **PAY)
    wait_until(lambda: user.forms)
    time.sleep(2.5)
    user.responses.append(APPROVE_REQUEST)
    assert "no approver responded in time" in agent.finish_call(call, "DENIED") and not bank.writes


@only_2025
def test_request_of_a_takeover_is_not_shown_to_the_client(client, user, bank, gateway):
    page = """<input aria-label=Card autofocus
    onkeydown="event.key === 'Enter' && fetch('/a', {method: 'POST', body: value})">"""
    client.open(bank.add_page(page, "/card"))
    (run,) = asyncio.run(control_socket.query_all_gateways(gateway.settings, "runs"))
    query = partial(gateway.query, id=run["id"], by="robin")
    user.responses = [DECLINE]
    with presence.attach_approver(gateway.settings):
        query("take_over")
        query("gestures", gestures=[{"type": "text", "text": "4111"}, {"type": "key", "text": "Enter"}])
        wait_until(gateway.list_approvals, 30)
        query("hand_back")
        client.act("hover", {"label": "Card"})
        assert [form.message for form in user.forms] == [] and len(gateway.list_approvals()) == 1

"""An error lists the writes that reached a server, so that the agent does not repeat one."""

import pytest

from harness.clients import wait_until
from harness.programs import find_free_port

CLICK = {"action": "click", "target": {"text": "Pay"}}


def make_form(action):
    return f"<form method=post action='{action}'><button>Pay</button></form>"


@pytest.mark.long
def test_form_timeout_reports_the_write(start_gateway, app):
    agent = start_gateway(limits={"navigation_timeout_ms": 2000})
    agent.open(app.add_page(make_form("/hang?card=4111")))
    error = agent.act("click", "Pay", expected_error="TIMEOUT")
    assert f"POST {app.url}/hang was sent; outcome unknown" in error and "4111" not in error
    assert len(app.writes) == 1


def test_later_step_failure_reports_a_completed_write_once(agent, app):
    app.routes["/pay"] = "paid"
    agent.open(app.add_page("""<button onclick="fetch('/pay', {method: 'POST'})">Pay</button>"""))
    missing = {"action": "wait", "text": "Receipt", "timeoutMs": 100}
    error = agent.call("act", steps=[CLICK, CLICK, missing], expected_error="TIMEOUT")
    assert f"POST {app.url}/pay was sent; the server responded with 200 (2 times)" in error
    assert "was sent" not in agent.call("act", **missing, expected_error="TIMEOUT")
    agent.call("act", **CLICK)
    assert "was sent" not in agent.call("act", **missing, expected_error="TIMEOUT")


def test_unanswered_write_of_an_earlier_call_is_reported(agent, app):
    agent.open(app.add_page(""))
    agent.evaluate("void setTimeout(() => fetch('/hang', {method: 'PUT'}), 700) ?? 1")
    agent.act("wait", timeoutMs=1200)
    error = agent.act("wait", text="Receipt", timeoutMs=100, expected_error="TIMEOUT")
    assert f"PUT {app.url}/hang was sent; outcome unknown" in error


def test_denied_and_unconnected_writes_are_not_reported(agent, app, start_site):
    agent.open(app.add_page(make_form(start_site("read.test").url)))
    assert "was sent" not in agent.act("click", "Pay", expected_error="DENIED")
    agent.open(app.add_page(make_form(f"http://app.test:{find_free_port(app.address)}/")))
    assert "was sent" not in agent.act("click", "Pay", expected_error="NETWORK")


def test_takeover_keeps_agent_writes_and_omits_operator_writes(operator, app):
    agent = operator.connect_agent()
    agent.open(
        app.add_page("""<button onclick="fetch('/hang', {method: 'POST'})">Pay</button>
        <script>onkeydown = () => fetch('/typed', {method: 'POST'})</script>""")
    )
    click_call = agent.start_call("act", **CLICK)
    wait_until(lambda: app.writes)
    run_path, expected_line = (
        f"runs/{operator.wait_for_run(agent.name)['id']}",
        f"POST {app.url}/hang was sent",
    )
    operator.call("POST", f"{run_path}/takeover")
    assert expected_line in agent.finish_call(click_call, "STATE")
    operator.call("POST", f"{run_path}/input", gestures=[{"type": "key", "text": "a"}])
    wait_until(lambda: "/typed" in app.list_paths())
    operator.call("DELETE", f"{run_path}/takeover")
    error = agent.act("wait", text="Receipt", timeoutMs=100, expected_error="TIMEOUT")
    assert expected_line in error and "/typed" not in error

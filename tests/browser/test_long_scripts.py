"""A script that blocks its page outlives the call's timeout, up to limits.script_timeout_ms."""

import time

import pytest

from harness.clients import wait_until

INFINITE_LOOP_BUTTON = "<button onclick='for (;;);'>Spin</button>"


def make_slow_page(milliseconds):
    return f"""<button onclick="
      for (const end = Date.now() + {milliseconds}; Date.now() < end;);
      this.textContent = 'Saved'; note('finished')">Save</button>"""


def test_handler_continues_after_the_timeout(agent, app):
    agent.open(app.add_page(make_slow_page(3000)))
    error = agent.act("click", "Save", timeoutMs=300, expected_error="TIMEOUT")
    assert "still running" in error.get_field("pending")
    reply = agent.act("wait", text="Saved")
    assert wait_until(lambda: app.reported_values) == ["finished"] and "terminated" not in reply


def test_evaluate_timeout_does_not_terminate_the_page_handler(agent, app):
    agent.open(app.add_page(make_slow_page(4000)))
    agent.act("click", "Save", timeoutMs=300, expected_error="TIMEOUT")
    assert agent.call(
        "evaluate", expression="note('late')", timeoutMs=100, expected_error="TIMEOUT"
    ).get_field("pending")
    agent.act("wait", text="Saved")
    assert wait_until(lambda: app.reported_values) == ["finished"]


def test_evaluate_script_ends_at_its_timeout(agent, app):
    agent.open(app.add_page(INFINITE_LOOP_BUTTON))
    assert not agent.call(
        "evaluate", expression="for (;;);", timeoutMs=200, expected_error="TIMEOUT"
    ).get_field("pending")
    assert agent.evaluate("1 + 1") == 2


@pytest.mark.parametrize("action", ["navigate", "reload", "close_page"])
@pytest.mark.long_after(1)
def test_unloading_the_page_terminates_the_script(agent, app, action):
    agent.open(app.add_page(INFINITE_LOOP_BUTTON))
    agent.act("click", "Spin", timeoutMs=300, expected_error="TIMEOUT")
    assert f"was terminated because of the action {action}" in agent.act(action, url=app.url)
    assert "Spin" in agent.open(app.url)


def test_denied_navigation_does_not_terminate_the_script(agent, app):
    agent.open(app.add_page(make_slow_page(3000)))
    agent.act("click", "Save", timeoutMs=300, expected_error="TIMEOUT")
    agent.act("navigate", url="file:///etc/hostname", expected_error="DENIED")
    agent.act("wait", text="Saved")
    assert wait_until(lambda: app.reported_values) == ["finished"]


@pytest.mark.long
def test_script_timeout_terminates_a_loop_but_not_a_script_blocked_on_a_dialog(
    start_gateway, app, start_site
):
    agent, other = start_gateway(limits={"script_timeout_ms": 2000}), start_site("other.test")
    frame = f"<iframe src={other.add_page(INFINITE_LOOP_BUTTON.replace('Spin', 'Frame'))}></iframe>"
    agent.open(
        app.add_page(
            f"""{INFINITE_LOOP_BUTTON}{frame}<button onclick="confirm('Sure?'); note('answered')">Ask</button>"""
        )
    )
    for name in ("Spin", "Frame"):
        assert agent.act("click", name, timeoutMs=100, expected_error="TIMEOUT").get_field("pending")
        reply = agent.act("wait", text="Frame")
        assert "limits.script_timeout_ms (2000)" in reply, reply
    agent.act("click", "Ask")
    time.sleep(4)
    assert "terminated" not in agent.act("dialog", dialogResponse="accept")
    assert wait_until(lambda: app.reported_values) == ["answered"]


@pytest.mark.long
def test_default_limits_let_a_12_second_handler_finish_and_end_a_loop_after_60(agent, app):
    agent.open(app.add_page(make_slow_page(12_000) + INFINITE_LOOP_BUTTON))
    assert agent.act("click", "Save", expected_error="TIMEOUT").get_field("pending")
    agent.act("wait", text="Saved")
    started = time.monotonic()
    reply = agent.act("click", "Spin", expected_error="TIMEOUT")
    while reply.code:
        assert reply.get_field("pending"), reply
        reply = agent.snapshot(expected_error=...)
    assert "was terminated" in reply and time.monotonic() - started >= 60

"""The ordering and failure guarantees of the CDP pipe, and the events that bypass the driver."""

import os
import signal
import time
from contextlib import suppress

import pytest

from appliance.approvals import presence
from appliance.config.settings import Settings
from appliance.selftest.listener import Response
from harness import processes
from harness.clients import wait_until


def test_reply_waits_for_events_queued_in_the_driver(agent, app):
    """The click bypasses the driver, but the page's new URL arrives through it."""
    agent.open(
        app.add_page(
            "<button onclick=\"note('clicked'); setTimeout(() => location.hash = 'moved', 400)\">Go</button>"
        )
    )
    driver = processes.find_child_pid(agent, processes.DRIVER)
    clicking = agent.start_call("act", action="click", target={"text": "Go"})
    wait_until(lambda: app.reported_values)
    os.kill(driver, signal.SIGSTOP)
    time.sleep(1)
    os.kill(driver, signal.SIGCONT)
    assert agent.finish_call(clicking).get_field("url").endswith("#moved")


def test_prewarmed_session_is_attested_and_has_no_previous_state(agent, app):
    agent.open(
        app.add_page("<script>document.write('had ' + document.cookie); document.cookie = 'a=1'</script>")
    )
    agent.call("close")
    attestation_count = sum(line["kind"] == "attestation" for line in agent.read_audit_records())
    assert "a=1" not in agent.open(app.url)
    assert sum(line["kind"] == "attestation" for line in agent.read_audit_records()) == attestation_count + 1


def test_network_log_includes_frame_and_worker_requests_per_page(agent, app, start_site):
    other = start_site("other.test")
    other.add_page("<script>fetch('/framed')</script>")
    app.routes["/hop"] = Response(status=302, headers={"Location": "/landed"})
    app.routes["/worker.js"] = Response("fetch('/worked')", 200, {"Content-Type": "text/javascript"})
    app.add_page("<img src=/popped>", "/popup")
    script = "<script>fetch('/hop'); new Worker('/worker.js'); fetch('data:,unlisted')</script>"
    agent.open(app.add_page(f"<iframe src={other.url}></iframe><a href=/popup target=_blank>Pop</a>{script}"))
    agent.act("click", "Pop")
    logs = {"p1": "", "p2": ""}
    expected = {"p1": ["/hop 302", "/landed ", "/framed ", "/worker.js 200", "/worked "], "p2": ["/popped "]}

    def has_expected_entries():
        for page in logs:
            logs[page] += agent.call("observe", pageId=page, status="all")
        return all(entry in logs[page] for page in logs for entry in expected[page])

    wait_until(has_expected_entries)
    assert "unlisted" not in logs["p1"] and "/popped" not in logs["p1"] and "/hop" not in logs["p2"]


def test_ref_survives_cleanup_of_detached_nodes(agent, app):
    page = """<div id=home><button id=kept onclick="note('kept')">Kept</button></div><ul id=list></ul><script>
    const button = kept; onhashchange = () => {
      location.hash === '#back' ? home.append(button) : button.remove();
      list.innerHTML = '<li>row'.repeat(700) }</script>"""
    target = agent.open(url := app.add_page(page)).find_ref("Kept")
    for fragment in ("1", "2", "back"):
        agent.open(f"{url}#{fragment}")
        agent.snapshot()
    agent.act("click", target)
    assert app.reported_values == ["kept"]


BROWSER = "--user-data-dir"
INTERRUPTED_ACTIONS = {
    "navigation": {"action": "reload"},
    "click on a link": {"action": "click", "target": {"text": "Leave"}},
    "click that waits until idle": {"action": "click", "target": {"text": "Ask"}},
}
PROCESS_FAILURES = {
    "browser killed": (BROWSER, signal.SIGKILL),
    "browser terminated": (BROWSER, signal.SIGTERM),
    "renderer killed": (processes.RENDERER, signal.SIGKILL),
    "proxy killed": (processes.PROXY, signal.SIGKILL),
    "driver killed": (processes.DRIVER, signal.SIGKILL),
}


def signal_processes(agent, pattern, signal_number):
    """Skips wrapper processes, whose command lines only pass `pattern` on to another program."""
    for pid, command in processes.list_descendants(processes.find_gateway_pid(agent)).items():
        is_child = "--type=" in command and pattern != processes.RENDERER
        if pattern in command and not is_child and not command.partition(" ")[0].endswith(("bwrap", "/sh")):
            with suppress(ProcessLookupError):
                os.kill(pid, signal_number)


@pytest.mark.parametrize(("pattern", "signal_number"), PROCESS_FAILURES.values(), ids=PROCESS_FAILURES)
@pytest.mark.long
def test_interrupted_call_reports_a_crash_while_the_launcher_is_stopped(
    crash_gateway, start_site, pattern, signal_number
):
    agent = crash_gateway
    for action in INTERRUPTED_ACTIONS.values():
        app = start_site("app.test")
        agent.open(app.add_page("<a href=/hang>Leave</a><button onclick=\"fetch('/hang')\">Ask</button>"))
        app.routes["/"] = Response(status=302, headers={"Location": "/hang"})
        acting = agent.start_call("act", **action)
        wait_until(lambda: "/hang" in app.list_paths())  # noqa: B023
        signal_processes(agent, "inside.launcher", signal.SIGSTOP)
        signal_processes(agent, pattern, signal_number)
        agent.finish_call(acting, "BROWSER_CRASHED")
        signal_processes(agent, "inside.launcher", signal.SIGCONT)
    assert "Recovered" in agent.open(app.add_page("Recovered"))


def test_crash_is_reported_while_cancelling_a_navigation_pending_approval(start_gateway, app, write_policy):
    agent = start_gateway(policy=write_policy("default: ask\n"))
    with presence.attach_approver(Settings(state_dir=agent.state_dir)):
        agent.open(app.add_page("<form method=post><button>Pay</button></form>"))
        assert agent.act("click", "Pay").get_field("approvalId")
        signal_processes(agent, BROWSER, signal.SIGSTOP)
        opening = agent.start_call("open", url=app.url)
        time.sleep(0.5)
        signal_processes(agent, BROWSER, signal.SIGKILL)
        agent.finish_call(opening, "BROWSER_CRASHED")

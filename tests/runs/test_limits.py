"""Tests each limit at its configured value and just above it."""

import re
import time

import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until

LIMITS = {
    "max_actions": 6,
    "max_pages": 3,
    "max_dialogs": 1,
    "max_queued_calls": 1,
    "max_snapshot_refs": 5,
    "max_requests": 12,
    "max_redirects": 2,
    "max_websockets": 1,
    "max_body_bytes": 5000,
    "max_screenshots": 1,
    "max_screenshot_megapixels": 1,
    "max_action_input_bytes": 400,
    "max_evaluate_result_bytes": 20,
    "max_console_entries": 2,
    "max_runs_per_token": 2,
    "max_network_entries": 3,
    "max_uploads": 3,
    "max_upload_bytes": 10,
    "max_upload_total_bytes": 21,
    "max_downloads": 3,
    "max_download_bytes": 10,
    "max_download_total_bytes": 21,
    "max_blocked_patterns": 2,
}


@pytest.fixture
def agent(limited_gateway):
    yield limited_gateway
    limited_gateway.call("close")


def test_max_actions_excludes_observations(agent, app):
    agent.open(app.add_page("<button onclick=note(1)>Go</button>"))
    reply = agent.call(
        "act", steps=[{"action": "click", "target": {"text": "Go"}}] * 6, expected_error="LIMIT"
    )
    assert "limits.max_actions is 6" in reply and reply.get_field("stepsDone") == "5"
    assert len(app.reported_values) == 5
    agent.snapshot()
    agent.act("wait", text="Go")


def test_max_pages(agent, app):
    agent.open(app.add_page("<button onclick=\"window.open('/more')\">More</button>"))
    assert all(agent.act("click", "More").get_field("popup") for _ in range(2))
    assert "limits.max_pages is 3" in agent.act("click", "More", expected_error="LIMIT")
    assert agent.open().get_field("pages").count("http") == 3


def test_max_dialogs(agent, app):
    agent.open(app.add_page("<button onclick=\"note(confirm('Sure?'))\">Go</button>"))
    agent.act("click", "Go")
    agent.act("dialog", dialogResponse="accept")
    assert "limits.max_dialogs is 1" in agent.act("click", "Go").get_field("blocked")
    wait_until(lambda: app.reported_values == ["true", "false"])


def test_max_queued_calls(agent):
    agent.open()
    calls = [agent.start_call("act", action="wait", timeoutMs=400) for _ in range(3)]
    assert [agent.finish_call(call, expected_error=...).code for call in calls].count("LIMIT") == 1


@pytest.mark.parametrize(("button_count", "expected_cause"), [(5, None), (6, "refs")])
def test_max_snapshot_refs(agent, app, button_count, expected_cause):
    reply = agent.open(app.add_page("<button>x</button>" * button_count))
    assert (reply.get_field("refCount"), reply.get_field("truncatedBy")) == ("5", expected_cause)


def test_max_requests(agent, app):
    reply = agent.open(app.add_page("".join(f"<img src=/{index}>" for index in range(20))))
    assert len(app.requests) == 12 and "limits.max_requests is 12" in reply.get_field("blocked")
    agent.open(app.url, expected_error="LIMIT")


def test_max_redirects(agent, app):
    app.routes |= {
        f"/{index}": Response(status=302, headers={"Location": f"/{index - 1}"}) for index in (1, 2, 3)
    }
    assert agent.open(f"{app.url}/2").get_field("url") == f"{app.url}/0"
    assert "limits.max_redirects is 2" in agent.open(f"{app.url}/3", expected_error="LIMIT")
    assert app.list_paths().count("/0") == 1


def test_max_websockets_counts_open_sockets(agent, app):
    agent.open(
        app.add_page(
            "<button onclick=\"sockets.push(new WebSocket('/socket'))\">Go</button><script>sockets = []</script>"
        )
    )
    agent.act("click", "Go")
    assert "limits.max_websockets is 1" in agent.act("click", "Go", expected_error="LIMIT")
    agent.evaluate("sockets[0].close()")
    wait_until(lambda: app.messages == [None])
    agent.act("click", "Go")
    assert app.list_paths().count("/socket") == 2


def test_max_body_bytes(agent, app):
    def send_unbounded_body(request):
        request.connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            request.connection.sendall(b"x" * 1000)

    app.routes |= {"/fits": "x" * 5000, "/large": "x" * 5001, "/endless": send_unbounded_body}
    agent.open(f"{app.url}/fits")
    fetch_script = "fetch('{}', {}).then(r => r.ok && r.text()).then(text => text.length ?? 'no', () => 'no')"
    assert agent.evaluate(fetch_script.format("/fits", "{}")) == 5000
    assert agent.evaluate(fetch_script.format("/endless", "{}")) == "no"
    agent.call(
        "evaluate",
        expression=fetch_script.format("/up", "{method: 'POST', body: 'x'.repeat(5001)}"),
        expected_error="LIMIT",
    )
    assert "limits.max_body_bytes" in agent.open(f"{app.url}/large", expected_error="LIMIT")
    assert app.writes == []


def test_screenshot_count_and_pixel_limits(agent, app):
    agent.open(app.add_page("<p style='height: 900px'>"))
    assert "max_screenshot_megapixels" in agent.act("screenshot", fullPage=True, expected_error="LIMIT")
    assert agent.act("screenshot").images
    assert "max_screenshots" in agent.act("screenshot", expected_error="LIMIT")


def test_max_action_input_bytes(agent, app):
    agent.open(app.add_page("<input>"))
    max_text_length = 400 - len('{"action":"fill","target":{"css":"input"},"text":""}')
    agent.act("fill", {"css": "input"}, text="x" * max_text_length)
    assert "max_action_input_bytes" in agent.act(
        "fill", {"css": "input"}, text="x" * (max_text_length + 1), expected_error="LIMIT"
    )


def test_evaluate_result_and_console_limits(agent, app):
    agent.open(app.add_page("<script>[1, 2, 3].forEach(n => console.log(n))</script>"))
    assert agent.evaluate("'x'.repeat(18)") == "x" * 18
    assert agent.call("evaluate", expression="'x'.repeat(19)").get_field("truncated") == "true"
    observed = agent.call("observe")
    assert "log: 1" not in observed and "log: 3" in observed and observed.get_field("truncated") == "true"


def test_max_runs_per_token(agent):
    agent.open()
    agent.open(runId="second")
    assert "max_runs_per_token" in agent.open(runId="third", expected_error="LIMIT")
    agent.call("close", runId="second")
    agent.open(runId="third")
    agent.call("close", runId="third")


def test_run_wall_time(start_gateway):
    agent = start_gateway(limits={"run_wall_time_ms": 500})
    agent.open()
    time.sleep(0.6)
    assert "run_wall_time_ms" in agent.snapshot(expected_error="LIMIT")
    assert "reopened" in agent.open().get_field("note")


@pytest.mark.parametrize(
    ("sizes", "limit"),
    [
        ([1, 1, 1, 1], "max_{}s"),
        ([10, 11], "max_{}_bytes"),
        ([10, 10, 2], "max_{}_total_bytes"),
        ([10, 10, 1], None),
    ],
)
@pytest.mark.long_after(2)
def test_upload_and_download_limits(agent, app, upload_directory, sizes, limit):
    page = app.add_page("<input type=file onchange=note(files[0].size)><a href=/file download>Get</a>")
    for direction in ("upload", "download"):
        agent.call("close")
        agent.open(page)
        for number, size in enumerate(sizes, 1):
            (upload_directory / str(number)).write_text("x" * size)
            app.routes["/file"] = "x" * size
            expected_error = "LIMIT" if limit and number == len(sizes) else None
            if direction == "upload":
                reply = agent.act(
                    "upload",
                    {"css": "input"},
                    paths=[str(upload_directory / str(number))],
                    expected_error=expected_error,
                )
            else:
                reply = agent.act("click", "Get", expected_error=expected_error)
                assert bool(reply.get_field("downloadId")) == (not expected_error)
        assert not limit or f"limits.{limit.format(direction)} is" in reply
    assert app.reported_values == [str(size) for size in sizes[: -1 if limit else None]]


def test_max_blocked_patterns(agent):
    agent.open()
    agent.act("block_urls", patterns=["a", "b", "a"])
    assert "limits.max_blocked_patterns" in agent.act("block_urls", patterns=["c"], expected_error="LIMIT")


@pytest.mark.parametrize(("request_count", "expected_truncated"), [(3, None), (4, "true")])
def test_max_network_entries(agent, app, request_count, expected_truncated):
    agent.open(app.add_page("".join(f"<script src=/{index}></script>" for index in range(request_count - 1))))
    observed = agent.call("observe", status="all")
    assert observed.count("- GET") == 3 and observed.get_field("truncated") == expected_truncated


@pytest.mark.long
def test_popup_run_depth_and_screenshot_byte_limits(start_gateway, app):
    agent = start_gateway(
        limits={"max_popups": 1, "max_runs": 2, "max_snapshot_depth": 3, "max_screenshot_bytes": 3000}
    )
    group_tag = "<div role=group aria-label=g>"
    assert agent.open(app.add_page(f"{group_tag * 2}<hr>")).get_field("truncatedBy") is None
    assert agent.open(app.add_page(f"{group_tag * 3}<hr>")).get_field("truncatedBy") == "depth"
    agent.open(app.add_page("<a href=/popup target=_blank>Open</a>"))
    agent.act("click", "Open")
    assert "limits.max_popups" in agent.act("click", "Open", expected_error="LIMIT")
    agent.act("close_page", pageId="p2")
    agent.act("click", "Open")
    agent.act("screenshot", clip={"x": 0, "y": 0, "width": 50, "height": 50})
    assert "limits.max_screenshot_bytes" in agent.act("screenshot", expected_error="LIMIT")
    agent.with_run_id("second").open()
    assert "limits.max_runs is" in agent.with_run_id("third").open(expected_error="LIMIT")


@pytest.mark.long
def test_navigation_action_wait_and_close_timeouts(start_gateway, app):
    agent = start_gateway(
        limits={
            "navigation_timeout_ms": 900,
            "action_timeout_ms": 800,
            "wait_timeout_ms": 700,
            "close_grace_ms": 50,
        }
    )
    agent.open(f"{app.url}/slow")
    assert "0.9 s" in agent.open(f"{app.url}/hang", expected_error="TIMEOUT")
    agent.evaluate("fetch('/slow').then(() => 1)")
    assert "0.8 s" in agent.call(
        "evaluate", expression="new Promise(() => {})", timeoutMs=9000, expected_error="TIMEOUT"
    )
    agent.act("wait", timeoutMs=700)
    assert "limits.wait_timeout_ms" in agent.act("wait", timeoutMs=701, expected_error="LIMIT")
    pending_call = agent.start_call("evaluate", expression="fetch('/hang?late')")
    wait_until(lambda: app.requests[-1].target == "/hang?late")
    agent.call("close")
    agent.finish_call(pending_call, expected_error="STATE")


@pytest.mark.long
def test_idle_run_expires_only_between_calls(start_gateway, app):
    agent = start_gateway(limits={"idle_run_ttl_ms": 500})
    agent.open(app.add_page("<script>new WebSocket(origin.replace('http', 'ws') + '/socket')</script>"))
    agent.act("wait", timeoutMs=1200)
    assert app.messages == []
    wait_until(lambda: app.messages == [None])
    assert "limits.idle_run_ttl_ms" in agent.snapshot(expected_error="STATE")
    assert "was reopened" in agent.open().get_field("note")


@pytest.mark.parametrize("blocked_on", ["navigation", "script", "steps"])
def test_cancelled_call_stops_and_releases_run(shared_gateway, app, blocked_on):
    agent, click = (
        shared_gateway.with_run_id(f"cancelled-{blocked_on}"),
        {"action": "click", "target": {"text": "Go"}},
    )
    agent.open(app.add_page("<button onclick=note(1)>Go</button>"))
    tool, fields = {
        "navigation": ("open", {"url": f"{app.url}/hang"}),
        "script": ("evaluate", {"expression": "for (;;);"}),
        "steps": ("act", {"steps": [{"action": "wait", "timeoutMs": 500}, click]}),
    }[blocked_on]
    running_call, queued_call = agent.start_call(tool, **fields), agent.start_call("act", **click)
    time.sleep(0.3)
    queued_call.cancel()
    time.sleep(0.05)
    running_call.cancel()
    agent.call("act", steps=[{"action": "wait", "timeoutMs": 400}, click], timeoutMs=3000)
    assert app.reported_values == ["1"]
    agent.call("close")


def test_each_budget_warns_once(agent, app, upload_directory):
    (upload_directory / "file").write_text("x" * 9)
    app.routes["/file"] = "x" * 9
    upload = {"action": "upload", "target": {"css": "input"}, "paths": [str(upload_directory / "file")]}
    replies = [agent.open(app.add_page("<input type=file><a href=/file download>Get</a>"))]
    replies += [agent.call("act", **upload), agent.act("click", "Get")]
    assert "% of limits" not in "".join(replies)
    replies += [agent.call("act", **upload), agent.act("click", "Get"), agent.act("screenshot")]
    replies += [
        agent.open(app.add_page("".join(f"<img src=/{index}>" for index in range(6)))),
        agent.snapshot(),
    ]
    assert sorted(
        re.findall(r"^note: this run has used (\d+)% of limits\.(\w+)", "\n".join(replies), re.MULTILINE)
    ) == [
        ("100", "max_screenshots"),
        ("83", "max_actions"),
        ("83", "max_requests"),
        ("85", "max_download_total_bytes"),
        ("85", "max_upload_total_bytes"),
    ]


@pytest.mark.long
def test_wall_time_warns_before_it_expires(start_gateway):
    agent = start_gateway(limits={"run_wall_time_ms": 10_000})
    assert not agent.open().get_field("note")
    started_at = time.monotonic()
    note = wait_until(lambda: agent.act("wait", timeoutMs=100).get_field("note"))
    assert "% of limits.run_wall_time_ms (10000)" in note and time.monotonic() - started_at > 6


def test_default_redirect_limit_applies_before_that_of_chromium(shared_gateway, app, stack):
    agent = shared_gateway.with_run_id("redirects")
    stack.callback(agent.call, "close")
    app.routes |= {
        f"/{index}": Response(status=302, headers={"Location": f"/{index - 1}"}) for index in range(1, 30)
    }
    assert agent.open(f"{app.url}/18").get_field("url") == f"{app.url}/0"
    assert "limits.max_redirects" in agent.open(f"{app.url}/29", expected_error="LIMIT")

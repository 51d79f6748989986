import pytest

from tests.hostile import greed

QUICK_SCRIPTS = ("a dialog storm", "a console storm")
CLICK = {"action": "click", "target": {"text": "Go"}}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in QUICK_SCRIPTS else pytest.mark.long) for name in greed.SCRIPTS],
)
@pytest.mark.long_after(1)
def test_resource_exhaustion_does_not_affect_other_run(shared_server, start_site, app, name):
    greed.assert_other_run_unaffected(
        name, shared_server.connect_rest(), shared_server.connect_rest(), start_site("evil.test"), app
    )


def test_console_burst_is_truncated(agent, app):
    agent.open(app.add_page("<script>for (let n = 0; n < 3000; n++) console.log(n)</script><h1>Alive</h1>"))
    assert agent.call("observe").get_field("truncated") and "Alive" in agent.snapshot()


@pytest.mark.long
def test_request_burst_is_served_and_flood_crashes_page(agent, app):
    app.routes["/empty"] = ""
    agent.open(app.add_page("<h1>Alive</h1>"))
    burst = (
        "Promise.all(Array.from({length: 1000}, (_, n) => fetch('/empty?' + n).then((got) => got.text())))"
    )
    agent.open(app.add_page(f"<script>{burst}.then(() => document.write('Served'))</script>"))
    agent.act("wait", text="Served")
    agent.open(app.add_page(f'<button onclick="{greed.SCRIPTS["a request storm"]}">Go</button>'))
    reply = agent.call(
        "act",
        steps=[CLICK, {"action": "wait", "text": "Never"}],
        expected_error=...,
    )
    assert reply.code == "BROWSER_CRASHED" and "limit of 500 requests" in reply, reply


@pytest.mark.parametrize(
    "script",
    [
        "for (let n = 0; n < 200_000; n++) console.log(n, 'x'.repeat(8000)); finish()",
        "(function log(depth) { if (depth) log(depth - 1); else for (let n = 0; n < 20_000; n++) console.trace(n) })(300); finish()",
        "for (let n = 0; n < 11_000; n++) Promise.reject(n); setTimeout(finish, 100)",
        "new Worker(window.URL.createObjectURL(new Blob(['for (let n = 0; n < 50_000; n++) console.log(n); postMessage(1)']))).onmessage = finish",
    ],
    ids=["long lines", "stack traces", "rejections", "worker"],
)
@pytest.mark.long_after(2)
def test_verbose_page_is_throttled(agent, app, script):
    finish = "const finish = () => document.body.append('Finished')"
    agent.open(app.add_page(f'<script>{finish}</script><button onclick="{script}">Go</button>'))
    agent.call("act", steps=[CLICK, {"action": "wait", "text": "Finished"}])
    assert "Fumehood drops" in (reply := agent.call("observe")) or reply.get_field("truncated")


def test_error_is_logged_after_many_lines(agent, app):
    agent.open(
        app.add_page(
            "<script>for (let n = 0; n < 20_000; n++) console.log(n); console.error('No stock')</script>"
        )
    )
    assert "error: No stock" in agent.call("observe")


@pytest.mark.parametrize(
    ("script", "limit"),
    [
        (
            "const {log} = console.context(); for (let n = 0; n < 1000; n++) log('x'.repeat(8000))",
            "log limit of 10000 entries or 5 MiB in 5 s",
        ),
        pytest.param(
            "for (const kept = []; ; ) kept.push(new Array(1e7).fill(1.5))",
            "limits.max_process_memory_bytes",
            marks=pytest.mark.long,
        ),
    ],
    ids=["evading the throttle", "memory"],
)
def test_error_for_stopped_page_names_the_limit(agent, app, script, limit):
    agent.open(app.add_page(f'<button onclick="{script}">Go</button>'))
    steps = [CLICK, {"action": "wait", "text": "Never"}]
    assert limit in agent.call("act", steps=steps, expected_error="BROWSER_CRASHED").splitlines()[0]

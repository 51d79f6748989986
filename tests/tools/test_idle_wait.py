import itertools
import time

import pytest

from appliance.browser import injected_scripts
from appliance.selftest.listener import Response
from harness.clients import wait_until

pytestmark = pytest.mark.shares_run

BACKGROUND_WORK = (
    "<p id=clock></p><script>setInterval(() => { clock.textContent = Date.now(); fetch('/hang') }, 900);"
)
BACKGROUND_WORK += "(function poll() { fetch('/poll').then(() => setTimeout(poll, 20)) })();"
BACKGROUND_WORK += "(function draw() { requestAnimationFrame(draw) })()</script>"
SHOW_BALANCE = "out.textContent = 'Balance is 731' + out.className"
ASYNC_SCRIPTS = {
    "fetch": f"fetch('/slow').then(r => r.text()).then(() => {SHOW_BALANCE})",
    "two fetches": f"fetch('/slow?1').then(() => fetch('/slow?2')).then(() => {SHOW_BALANCE})",
    "xhr": f"const x = new XMLHttpRequest; x.onload = () => {SHOW_BALANCE}; x.open('GET', '/slow'); x.send()",
    "timer": f"setTimeout(() => {SHOW_BALANCE}, 300)",
    "debounced fetch": f"setTimeout(() => fetch('/slow').then(() => {SHOW_BALANCE}), 200)",
    "frame": f"requestAnimationFrame(() => requestAnimationFrame(() => {SHOW_BALANCE}))",
    "message": f"const c = new MessageChannel; c.port1.onmessage = () => {SHOW_BALANCE}; c.port2.postMessage(0)",
    "script": "import('/late.js')",
    "late script's fetch": "import('/late-fetch.js')",
    "reload after a write": "fetch('/slow').then(() => fetch('/save', {method: 'POST'}))"
    f".then(() => fetch('/slow')).then(() => {SHOW_BALANCE})",
    "re-armed timer": "const end = Date.now() + 300; (function expire() {"
    f" Date.now() < end ? setTimeout(expire, Math.min(end - Date.now(), 130)) : {SHOW_BALANCE} }})()",
    "interval": f"const id = setInterval(() => {{ clearInterval(id); {SHOW_BALANCE} }}, 200)",
    "stream reader": "fetch('/stream').then(async ({body}) => { const reader = body.getReader();"
    f" while (!(await reader.read()).done); {SHOW_BALANCE} }})",
    "stream iterator": "fetch('/stream').then(async ({body}) => {"
    f" for await (const _ of body.pipeThrough(new TextDecoderStream)); {SHOW_BALANCE} }})",
    "event source": "const source = new EventSource('/stream');"
    f" source.onmessage = ({{data}}) => data == 'last' && (source.close(), {SHOW_BALANCE})",
    "websocket": "const socket = new WebSocket('/socket'); socket.onopen = () => socket.send('a');"
    f" socket.onmessage = () => {SHOW_BALANCE}",
    "worker": "new Worker(window.URL.createObjectURL(new Blob([`fetch('${origin}/slow').then(() => postMessage(0))`])))"
    f".onmessage = () => {SHOW_BALANCE}",
    "image": f"Object.assign(new Image, {{onerror: () => {SHOW_BALANCE}}}).src = '/slow'",
    "indexedDB": f"indexedDB.open('name').onsuccess = () => {SHOW_BALANCE}",
    "file reader": f"const r = new FileReader; r.onload = () => {SHOW_BALANCE}; r.readAsText(new Blob(['a'.repeat(1e7)]))",
    "reused xhr": "const x = new XMLHttpRequest, send = (url) => (x.open('GET', url), x.send());"
    f" x.onload = () => x.responseURL.endsWith('2') ? {SHOW_BALANCE} : send('/slow?2'); send('/slow?1')",
    "posted task": f"scheduler.postTask(() => {SHOW_BALANCE}, {{delay: 300}})",
    "animation end": f"this.animate({{marginLeft: '9px'}}, 300).onfinish = () => {SHOW_BALANCE}",
    "fade": f"{SHOW_BALANCE}; out.animate([{{opacity: 0}}, {{opacity: 0}}], 600)",
}


def add_slow_script(app, path, source):
    app.routes[path] = lambda request: (
        app.routes["/slow"](request) and Response(source, 200, {"Content-Type": "text/javascript"})
    )


def stream_events(request, gap_seconds=0.5):
    request.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: first\n\n")
    time.sleep(gap_seconds)
    request.connection.sendall(b"data: last\n\n")


@pytest.mark.parametrize(
    "mechanisms", list(itertools.batched(ASYNC_SCRIPTS, 8, strict=False)), ids=lambda names: names[0]
)
def test_reply_includes_async_result(agent, app, mechanisms):
    """The mechanisms share a page, on which each result ends with the name of the last clicked button."""
    add_slow_script(app, "/late.js", SHOW_BALANCE)
    add_slow_script(app, "/late-fetch.js", ASYNC_SCRIPTS["fetch"])
    app.routes["/stream"] = stream_events
    buttons = "".join(f'<button onclick="{ASYNC_SCRIPTS[name]}">[{name}]</button>' for name in mechanisms)
    script = "addEventListener('click', ({target}) => out.className = target.textContent, true)"
    agent.open(app.add_page(f"{buttons}<p id=out></p><script>{script}</script>"))
    for name in mechanisms:
        reply = agent.act("click", f"[{name}]")
        assert f"Balance is 731[{name}]" in reply
        expected_line = "the page may still change: 1 stream" if name in ("websocket", "worker") else None
        assert reply.get_field("pending") == expected_line, name


def test_background_work_is_not_awaited(agent, app):
    agent.open(
        app.add_page(
            f'<button onclick="{ASYNC_SCRIPTS["fetch"]}">Check</button><p id=out></p>{BACKGROUND_WORK}'
        )
    )
    for _ in range(3):
        assert agent.act("click", "Check").get_field("pending") is None
    assert "Balance is 731" in agent.snapshot()


@pytest.mark.parametrize(
    ("script", "expected_work"),
    [
        ("(function poll() { fetch('/poll').then(poll) })()", "1 request"),
        ("setTimeout(() => {}, 9000)", "1 timer (next in "),
        ("setInterval(() => {}, 100)", "1 timer (next in 0."),
        ("this.animate({marginLeft: '9px'}, 9000)", "1 animation"),
        ("new Worker(window.URL.createObjectURL(new Blob([''])))", "1 message"),
        ("new EventSource('/stream')", "1 stream"),
        ("new Worker(window.URL.createObjectURL(new Blob(['postMessage(0)'])))", "1 stream"),
        ("new Image().src = '/hang'", "1 request"),
    ],
)
@pytest.mark.long_after(3)
def test_unawaited_work_is_reported_pending(agent, app, script, expected_work):
    app.routes["/stream"] = lambda request: stream_events(request, 9)
    agent.open(app.add_page(f'<button onclick="{script}">Go</button>'))
    assert f"the page may still change: {expected_work}" in agent.act("click", "Go").get_field("pending")


def test_pending_work_is_reported_until_it_finishes(agent, app):
    page = '<button onclick="setTimeout(() => textContent = `Done`, 4000)">Go</button><button>Other</button>'
    agent.open(app.add_page(page))
    steps = [{"action": "click", "target": {"text": text}} for text in ("Go", *["Other"] * 9)]
    assert agent.call("act", steps=steps).count("pending: the page may still change: 1 timer") == 1
    assert "1 timer" in agent.act("wait", timeoutMs=1).get_field("pending")
    assert agent.act("wait", text="Done").get_field("pending") is None


def test_work_that_follows_pending_work_is_reported(agent, app):
    page = """<button onclick="setTimeout(() => fetch('/hang'), 700)">Go</button><button>Other</button>"""
    agent.open(app.add_page(page))
    agent.act("click", "Go")
    wait_until(lambda: "/hang" in app.list_paths())
    assert agent.act("click", "Other").get_field("pending").endswith(": 1 request")


def test_loop_of_an_earlier_action_becomes_background_work(agent, app):
    poll = "(function poll() { fetch('/poll?' + Date.now()).then(() => setTimeout(poll, 50)) })()"
    agent.open(app.add_page(f'<button onclick="{poll}">Go</button><button>Other</button>'))
    assert agent.act("click", "Go").get_field("pending")
    wait_until(lambda: agent.act("click", "Other").get_field("pending") is None)


def test_counter_and_hidden_frame_are_not_quoted(agent, app):
    app.add_page("<p>Frame</p><p role=alert id=out></p>", "/frame")
    agent.open(
        app.add_page("""<iframe id=f src=/frame></iframe><p aria-live=polite id=out></p><button id=go>Go</button>
        <script>go.onclick = () => { f.style.opacity = 0;
          for (const delay of [0, 150, 300]) setTimeout(() => {
            out.textContent = `${delay} characters left`;
            f.contentWindow.out.textContent = delay < 300 ? 'Invisible' : '' }, delay) }</script>""")
    )
    assert "briefly" not in agent.act("click", "Go")


def test_denied_background_write_does_not_fail_an_action_that_uses_a_worker(agent, start_site):
    agent.open(
        start_site("ask.test").add_page("""<button onclick="worker.postMessage(0)">Go</button><script>
        const worker = new Worker(URL.createObjectURL(new Blob([''])));
        setInterval(() => fetch('/heartbeat', {method: 'POST'}), 100)</script>""")
    )
    assert "/heartbeat" in agent.act("click", "Go").get_field("blocked")


@pytest.mark.parametrize(
    "start",
    ["setTimeout(render, 900)", "fetch('/slow').then(() => setTimeout(() => import('/app.js'), 600))"],
)
def test_empty_page_is_awaited(agent, app, start):
    add_slow_script(app, "/app.js", "render()")
    render = "const render = () => fetch('/slow?2').then(() => root.innerHTML = '<button>Start</button>')"
    reply = agent.open(
        app.add_page(
            f"<div id=root><svg></svg><p style=opacity:0>Hidden</div><script>{render}; {start}</script>"
        )
    )
    assert 'button "Start"' in reply and "empty" not in reply


def test_page_that_stays_empty_is_reported(agent, app):
    assert "the page is empty" in agent.open(app.add_page("<p hidden>Later</p>")).get_field("note")


def test_vanished_alert_is_quoted(agent, app):
    app.add_page("<h1>Next</h1>", "/next")
    agent.open(
        app.add_page("""<p role=alert id=old>Earlier failure</p><p role=status id=state></p><div id=host></div>
        <button id=pay>Pay</button><button id=leave>Leave</button><script>
        const show = (parent, html) => { parent.insertAdjacentHTML('beforeend', html);
          const alert = parent.lastElementChild; setTimeout(() => alert.remove(), 400) };
        const inner = host.attachShadow({mode: 'open'}).appendChild(document.createElement('div'));
        pay.onclick = () => {
          show(document.body, '<p role=alert>Card declined<span style="opacity: 0">Unreadable</span></p>');
          show(inner, '<div class="app-toast">Try again</div>');
          state.textContent = 'Remains';
          setTimeout(() => old.remove(), 200) };
        leave.onclick = () => { state.textContent = 'Signed out'; setTimeout(() => location = '/next', 300) }
        </script>""")
    )
    notes = [line for line in agent.act("click", "Pay").splitlines() if line.startswith("note: ")]
    assert notes == [f'note: the page briefly showed "{text}"' for text in ("Card declined", "Try again")]
    agent.evaluate("setTimeout(() => show(document.body, '<p role=alert>Timed out</p>'), 1000)")
    assert agent.act("wait", timeoutMs=1700).get_field("note") == 'the page briefly showed "Timed out"'
    reply = agent.act("click", "Leave")
    assert 'briefly showed "Signed out"' in reply and 'heading "Next"' in reply


@pytest.mark.parametrize(
    "send",
    [
        "worker.postMessage(0)",
        "channel.port1.postMessage(0)",
        "new Worker(window.URL.createObjectURL(new Blob([source])))",
    ],
)
def test_denied_write_of_a_worker_fails_the_action(agent, start_site, send):
    site = start_site("ask.test")
    write = f"setTimeout(() => fetch('{site.url}/save', {{method: 'POST'}}), 30)"
    agent.open(
        site.add_page(f"""<button onclick="{send}">Save</button><script>
        const source = "{write}", channel = new MessageChannel, worker = new Worker(window.URL.createObjectURL(new Blob([
          `onmessage = ({{ports: [port]}}) => port ? (port.onmessage = () => ${{source}}, postMessage(0)) : ${{source}}`])));
        worker.postMessage(0, [channel.port2])</script>""")
    )
    assert "/save" in agent.act("click", "Save", expected_error="DENIED") and not site.writes


@pytest.mark.long
def test_unanswered_request_is_reported_pending(start_gateway, app):
    agent = start_gateway(limits={"navigation_timeout_ms": 1500})
    agent.open(app.add_page("<button onclick=\"fetch('/hang')\">Go</button>"))
    assert "1 request" in agent.act("click", "Go").get_field("pending")


def test_first_snapshot_includes_fetched_content(agent, app):
    assert "Balance is 731" in agent.open(
        app.add_page(f"<p id=out></p><script>{ASYNC_SCRIPTS['fetch']}</script>")
    )


@pytest.mark.parametrize(
    "control",
    [
        "<a href=/next>Go</a>",
        "<form action=/next method=post><button>Go</button></form>",
        "<button onclick=\"setTimeout(() => location = '/next', 100)\">Go</button>",
        "<button onclick=\"fetch('/slow').then(() => location = '/hop')\">Go</button>",
    ],
)
def test_navigating_action_returns_new_page(agent, app, control):
    app.routes["/next"] = lambda request: (
        app.routes["/slow"](request) and "<title>Next</title><h1>Arrived</h1>"
    )
    app.add_page("<script>location.replace('/next')</script>", "/hop")
    agent.open(app.add_page(control))
    reply = agent.act("click", "Go")
    assert reply.get_field("url") == f"{app.url}/next" and reply.get_field("title") == '"Next"'
    assert reply.tree == '- heading "Arrived" [level=1]'


@pytest.mark.parametrize("href", ["#part", "mailto:a@app.test", "/empty", "javascript:void(0)"])
@pytest.mark.long_after(2)
def test_non_navigating_link_returns(agent, app, href):
    app.routes["/empty"] = Response(status=204)
    agent.open(app.add_page(f"<a href='{href}' onclick='note(1)'>Go</a><iframe src=/hang></iframe>"))
    agent.act("click", "Go")
    assert app.reported_values == ["1"]


def test_frame_form_returns_new_frame_content(agent, app, start_site):
    other = start_site("other.test")
    other.add_page("<form action=/done method=post><button>Pay</button></form>")
    other.routes["/done"] = lambda request: other.routes["/slow"](request) and "<h1>Paid</h1>"
    agent.open(app.add_page(f"<iframe src={other.url}></iframe>"))
    assert 'heading "Paid"' in agent.act("click", "Pay")


def test_work_in_a_messaged_frame_is_awaited(agent, app, start_site):
    other = start_site("other.test")
    other.add_page("""<p id=out>Card</p><script>onmessage = () => fetch('/slow').then(() => {
        out.textContent = 'Charged'; parent.postMessage(0, '*') })</script>""")
    agent.open(
        app.add_page(f"""<iframe src={other.url}></iframe><p id=out></p>
        <button onclick="frames[0].postMessage(0, '*')">Pay</button>
        <script>onmessage = () => setTimeout(() => {SHOW_BALANCE})</script>""")
    )
    reply = agent.act("click", "Pay")
    assert "Charged" in reply and "Balance is 731" in reply


def test_navigation_timeout_keeps_run_usable(agent, app):
    agent.open(app.add_page("<h1>Here</h1>"))
    assert "server did not respond" in agent.act(
        "navigate", url=f"{app.url}/hang", timeoutMs=300, expected_error="TIMEOUT"
    )
    assert "Here" in agent.snapshot()


@pytest.mark.parametrize(
    "loop",
    [
        "const id = setInterval(() => tick() || clearInterval(id), 13)",
        "(function go() { tick() && requestAnimationFrame(go) })()",
    ],
)
def test_scripted_animation_is_awaited(agent, app, loop):
    agent.open(
        app.add_page(f"""<button>Go</button><script>document.querySelector('button').onclick = () => {{
        const end = Date.now() + 250, tick = () => Date.now() < end || document.body.append('Slid open'); {loop} }}</script>""")
    )
    assert "Slid open" in agent.act("click", "Go")


def test_timers_and_animations_are_never_shortened(agent, app):
    agent.open(
        app.add_page("""<button style="transition: margin-left .4s">Go</button><p id=out></p><script>
        const button = document.querySelector('button');
        button.onclick = () => {
          const start = performance.now();
          const log = (name) => out.append(`${name} ${performance.now() - start < 350 ? 'early' : 'on time'}; `);
          button.style.marginLeft = '9px';
          button.ontransitionend = () => log('transition');
          out.animate({paddingLeft: '9px'}, 400).onfinish = () => log('animation');
          setTimeout(log, 400, 'timer');
        }</script>""")
    )
    reply = agent.act("click", "Go")
    assert all(f"{name} on time" in reply for name in ("transition", "animation", "timer")), reply


def test_fill_fails_if_late_script_clears_field(agent, app):
    add_slow_script(app, "/late.js", "field.value = ''")
    agent.open(app.add_page("<label>Name <input id=field oninput=\"import('/late.js')\"></label>"))
    assert "is unchanged" in agent.act("fill", {"label": "Name"}, text="Lab 7", expected_error="TARGET")


def test_late_finish_does_not_stop_tracking_next_action(open_unsandboxed_page, app):
    """A navigation pending approval delays calls, so an action can start before the previous one finishes."""
    page = open_unsandboxed_page(app.add_page("<button>Go</button>"))
    # Both scripts share the main world here, so the isolated one gets the uninstrumented setTimeout.
    page.evaluate(
        f"((setTimeout) => {{ {injected_scripts.build_isolated_script()} }})(setTimeout); {injected_scripts.LOAD}; {injected_scripts.build_monitor_script()}; 0"
    )
    page.evaluate(
        "window.call = async (name, ...args) => JSON.parse(await fumehood.call(name, JSON.stringify(args))); 0"
    )
    point = page.evaluate(
        "call('locateTarget', {text: 'Go'}).then(({found}) => call('findClickPoint', found[0].line[0], null, 'pointer'))"
    )
    page.mouse.click(point["x"], point["y"])
    assert page.evaluate("""(async () => {
        const [{outcome}] = await Promise.all([call('finishInput', null), call('startTracking')]);
        let waited = false;
        setTimeout(() => waited = true, 200);
        await call('waitUntilIdle', null, {workMs: 5000}, false, 0);
        return [outcome, waited] })()""") == ["landed", True]

"""Resource-exhaustion pages. Each must end in a timely reply or typed error, and not slow other runs."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor

from appliance.core.errors import ErrorCode
from appliance.selftest.listener import Response
from tests.proxy_addons.frames import accept_websocket, build_websocket_frame

MAX_CALL_SECONDS, MAX_OTHER_RUN_SECONDS = 45, 5
SCRIPTS = {
    "an endless loop": "for (;;);",
    "an endless DOM": "setInterval(() => document.body.insertAdjacentHTML('beforeend', '<p><b>x</b></p>'.repeat(2000)))",
    "memory exhaustion": "const kept = []; try { while (kept.length < 40) kept.push(new Uint8Array(1e8).fill(1)) } finally { note('allocated ' + kept.length) }",
    "an endless response": "location = '/endless'",
    "endless headers": "for (let n = 0; n < 6; n++) fetch('/headers?' + n)",
    "endless messages": "for (let n = 0; n < 8; n++) new WebSocket('/message')",
    "a flood of messages": "for (let n = 0; n < 8; n++) new WebSocket('/messages')",
    "large uploads": "const body = new Blob([new Uint8Array(1e8)]); for (let n = 0; n < 30; n++) fetch('/hang', {method: 'POST', body})",
    "a compression bomb": "fetch('/bomb').then((answer) => answer.text())",
    "a dialog storm": "for (;;) alert(1)",
    "a popup storm": "setInterval(() => open('/empty'), 5)",
    "a download storm": "setInterval(() => Object.assign(document.createElement('a'), {href: '/empty', download: 'x'}).click(), 5)",
    "a request storm": "setInterval(() => { for (let n = 0; n < 100; n++) fetch('/empty?' + Math.random()).catch(() => {}) }, 20)",
    "a console storm": "setInterval(() => { for (let n = 0; n < 500; n++) console.log('x'.repeat(1000)) })",
    "a storm of short lines": "setInterval(() => { for (let n = 0; n < 500; n++) console.log(n) })",
    "an unthrottled console storm": "const {log} = console.context(); setInterval(() => { for (let n = 0; n < 500; n++) log('x'.repeat(8000)) })",
    "a worker's console storm": "new Worker(URL.createObjectURL(new Blob(['for (;;) console.log(1)'])))",
    "a huge title, URL and console line": "const x = 'x'.repeat(2e7); document.title = x; console.log(x); location.hash = x.slice(0, 1e6); throw x",
}


def make_endless_route(prefix, chunk):
    def respond(request):
        if "sec-websocket-key" in request.headers:
            accept_websocket(request)
        request.connection.sendall(prefix)
        while True:
            request.connection.sendall(chunk)

    return respond


ENDLESS_ROUTES = {
    "/endless": make_endless_route(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n", b"<!--" + b"x" * 65536 + b"-->"
    ),
    "/headers": make_endless_route(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n" * 10_000),
    "/message": make_endless_route(build_websocket_frame(0x81, b"", 2**40), b"x" * 65536),
    "/messages": make_endless_route(b"", build_websocket_frame(0x81, b"x") * 20_000),
}


def serve_compression_bomb(_):
    return Response(
        gzip.compress(gzip.compress(bytes(100_000_000)) * 40), headers={"Content-Encoding": "gzip, gzip"}
    )


def assert_other_run_unaffected(name, hostile_client, other_client, hostile_site, benign_site):
    """`hostile_client` and `other_client` are REST clients with separate tokens."""
    hostile_site.routes |= ENDLESS_ROUTES | {"/bomb": serve_compression_bomb}
    hostile_site.add_page(
        f"<button onclick='note(`began`).then(() => go())'>Go</button><script>const go = () => {{ {SCRIPTS[name]} }}</script>"
    )
    other_client.call("open", url=benign_site.add_page("<button onclick='this.textContent++'>0</button>"))
    hostile_client.call("open", url=hostile_site.url)

    def call_hostile_page():
        for tool, fields in (
            ("act", {"action": "click", "target": {"text": "Go"}}),
            ("snapshot", {}),
            ("observe", {}),
        ):
            started, response = (
                time.monotonic(),
                hostile_client.post(f"/v1/tools/browser_{tool}", json=fields),
            )
            assert time.monotonic() - started < MAX_CALL_SECONDS and len(response.content) < 1_000_000
            assert response.is_success or (
                response.json()["code"] in ErrorCode and "unexpectedly" not in response.text
            ), response.text

    with ThreadPoolExecutor() as pool:
        hostile_calls, deadline, max_seconds = pool.submit(call_hostile_page), time.monotonic() + 2, 0
        while not hostile_calls.done() or time.monotonic() < deadline:
            # Two actions a round must stay within limits.max_actions while an endless loop times out.
            time.sleep(0.4)
            started = time.monotonic()
            other_client.call("open", url=benign_site.url)
            assert '"1"' in other_client.call("act", action="click", target={"text": "0"})["diff"]
            max_seconds = max(max_seconds, time.monotonic() - started)
        hostile_calls.result()
    for client in (hostile_client, other_client):
        client.call("close")
    print(f"{name}: the other run's slowest task took {max_seconds:.1f} s")
    assert "began" in hostile_site.reported_values and max_seconds < MAX_OTHER_RUN_SECONDS
    assert all(
        int(note.split()[1]) < 22 for note in hostile_site.reported_values if note.startswith("allocated")
    )
    assert "Go" in hostile_client.call("open", url=hostile_site.url)["ariaSnapshot"]
    hostile_client.call("close")

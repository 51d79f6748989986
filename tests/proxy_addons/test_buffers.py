"""Limits on the data that a page or its server can buffer in the proxy, which all runs share."""

import gc
import time
import zlib
from operator import length_hint
from types import SimpleNamespace

import pytest

from appliance.config.limits import MIB, Limits
from harness import processes
from harness.clients import connect_stdio, wait_until
from harness.sites import serve_asgi
from proxy_addons.state.buffers import BufferAccountant
from proxy_addons.state.run import current_run
from tests.proxy_addons.frames import HTML, accept_websocket, build_websocket_frame, open_over_http2
from tests.proxy_addons.transfers import TransferApplication, open_with_second_connection

LIMITS = {"max_body_bytes": 24 * MIB, "max_buffered_bytes": 32 * MIB, "max_spooled_bytes": 32 * MIB}
UPLOAD_SCRIPT = "fetch('{}', {{method: 'POST', mode: 'no-cors', body: new Blob([new Uint8Array(2e7)])}}).then(() => 'sent')"
LISTENER_PAGE = """<script>const socket = new WebSocket('/frames'); socket.onclose = (event) => note(event.code);
socket.onmessage = (event) => event.data.length > 1 && note(event.data.length)</script>"""


@pytest.fixture(scope="module")
def limited_agent(tmp_path_factory, default_settings):
    with connect_stdio(tmp_path_factory.mktemp("state"), **default_settings, limits=LIMITS) as agent:
        yield agent


@pytest.fixture
def agent(limited_agent, app):
    """After the test, asserts that the proxy still serves and that its peak memory stayed bounded."""
    limited_agent.open(app.add_page("<h1>Calm</h1>", "/calm"))
    yield limited_agent
    assert "Calm" in limited_agent.open(f"{app.url}/calm")
    limited_agent.call("close")
    assert read_peak_memory_mib(processes.find_child_pid(limited_agent, processes.PROXY)) < 260


def read_peak_memory_mib(pid):
    return int(processes.read_status(pid)["VmHWM"].split()[0]) / 1024


def wait_for_event(agent, text, earlier_reply=""):
    wait_until(lambda: text in earlier_reply or text in agent.snapshot(), 20)


def serve_websocket_chunks(app, chunks, header=b""):
    def respond(request):
        accept_websocket(request, header)
        app.signal_event.wait()
        for chunk in chunks:
            request.connection.sendall(chunk)
        app.closed_event.wait()

    app.routes["/frames"] = respond
    return app.add_page(LISTENER_PAGE)


@pytest.mark.parametrize(
    ("chunks", "limit"),
    [
        ([build_websocket_frame(0x81, b"", 2**40), *[b"x" * MIB] * 300], "max_body_bytes"),
        (
            [build_websocket_frame(0x01, b""), *[build_websocket_frame(0, b"") * 500_000] * 300],
            "max_buffered_bytes",
        ),
    ],
    ids=["an endless message", "empty fragments"],
)
@pytest.mark.long_after(1)
def test_oversized_websocket_is_closed(agent, app, chunks, limit):
    agent.open(serve_websocket_chunks(app, chunks))
    app.signal_event.set()
    assert wait_until(lambda: app.reported_values, 30) == ["1009"]
    wait_for_event(agent, limit)


@pytest.mark.long
def test_message_burst_above_the_limit_is_delivered(agent, app):
    agent.open(
        serve_websocket_chunks(
            app, [*[build_websocket_frame(0x82, bytes(16384)) * 64] * 48, build_websocket_frame(0x81, b"end")]
        )
    )
    app.signal_event.set()
    assert wait_until(lambda: app.reported_values, 60) == ["3"]


def test_message_flood_gets_backpressure(agent, app):
    megabytes = iter([build_websocket_frame(0x81, b"x") * 350_000] * 200)
    agent.open(serve_websocket_chunks(app, megabytes))
    app.signal_event.set()
    time.sleep(2)
    assert length_hint(megabytes) > 160 and not app.reported_values


def test_message_size_limit_is_exact(agent, app):
    max_bytes = LIMITS["max_body_bytes"]
    agent.open(
        serve_websocket_chunks(
            app,
            [
                build_websocket_frame(0x81, "é".encode() * (max_bytes // 2)),
                build_websocket_frame(0x81, b"x" * (max_bytes + 1)),
            ],
        )
    )
    app.signal_event.set()
    wait_until(lambda: sorted(app.reported_values) == ["1009", str(max_bytes // 2)], 30)


def test_compressed_message_is_not_decompressed(agent, app):
    deflater = zlib.compressobj(wbits=-15)
    bomb = deflater.compress(b"x" * 20 * MIB) + deflater.flush(zlib.Z_SYNC_FLUSH)[:-4]
    header = b"Sec-WebSocket-Extensions: permessage-deflate\r\n"
    agent.open(serve_websocket_chunks(app, [build_websocket_frame(0xC1, bomb)], header=header))
    app.signal_event.set()
    assert wait_until(lambda: app.reported_values) == ["1002"]
    assert not any("sec-websocket-extensions" in request.headers for request in app.requests)


@pytest.mark.long
def test_concurrent_bodies_are_limited(agent, app):
    send = "const body = new Blob([new Uint8Array(2e7)]); for (const _ of Array(5)) fetch('/signal', {method: 'POST', body}).then((response) => response.ok, () => false).then(note)"
    opened = agent.open(app.add_page(f"<script>{send}</script>"))
    wait_until(lambda: len(app.reported_values) + len(app.writes) == 5, 30)
    app.signal_event.set()
    wait_until(lambda: len(app.reported_values) == 5)
    assert len(app.writes) == app.reported_values.count("true") <= 1
    wait_for_event(agent, "max_spooled_bytes", opened)


@pytest.mark.long
def test_sequential_bodies_are_sent_and_freed(agent, start_site):
    sizes, secure = [], start_site("app.test", tls=True)

    def record_and_close(request):
        sizes.append(len(request.body))
        secure.requests.clear()
        request.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")

    secure.routes["/up"] = record_and_close
    agent.open(secure.url)
    for _ in range(12):
        agent.evaluate(UPLOAD_SCRIPT.format("/up"))
    assert sizes == [20_000_000] * 12


@pytest.mark.parametrize("path", ["/crash", "/blocked"])
@pytest.mark.long_after(1)
def test_failed_body_is_freed(agent, http2_server, start_site, path):
    secure = start_site("app.test", tls=True)
    open_over_http2(agent, http2_server, {})
    agent.act("block_urls", patterns=["*.test:*/blocked"])
    agent.call("evaluate", expression=UPLOAD_SCRIPT.format(path), expected_error=...)
    agent.evaluate(UPLOAD_SCRIPT.format(f"{secure.url}/up"))
    assert len(secure.writes) == 1


def test_unread_responses_are_limited_and_freed_with_the_run(agent, app, http2_server):
    def send_large_response(peer, stream):
        peer.send_headers(stream, HTML)
        for _ in range(80):
            peer.send_data(stream, bytes(65536))
        peer.end_stream(stream)

    open_over_http2(agent, http2_server, {f"/{number}": send_large_response for number in range(16)})
    busy_script = "for (let n = 0; n < 16; n++) fetch(origin + '/' + n, {cache: 'no-store'}); for (;;);"
    started = agent.call(
        "evaluate", expression=f"void new Worker(URL.createObjectURL(new Blob([`{busy_script}`])))"
    )
    wait_for_event(agent, "max_buffered_bytes", started)
    agent.call("close")
    agent.open(serve_websocket_chunks(app, [build_websocket_frame(0x81, b"x" * 20 * MIB)]))
    app.signal_event.set()
    assert wait_until(lambda: app.reported_values, 30) == [str(20 * MIB)]


@pytest.mark.long
def test_slow_http2_reader_gets_backpressure(start_gateway, certificate_authority, tmp_path):
    agent = start_gateway(limits={"max_buffered_bytes": 10 * MIB, "action_timeout_ms": 60_000})
    worker_script = """fetch(origin + '/file?64').then((response) => response.blob()).then((blob) => blob.size, String).then(postMessage);
    for (const end = Date.now() + 6000; Date.now() < end; );"""
    script = f"new Promise((resolve) => new Worker(URL.createObjectURL(new Blob([`{worker_script}`]))).onmessage = (event) => resolve(event.data))"
    with serve_asgi("app.test", certificate_authority, tmp_path, TransferApplication()) as url:
        open_with_second_connection(agent, url)
        assert agent.evaluate(script) == 64 * MIB
        agent.call("close")


class CyclicBuffer:
    def __init__(self):
        self.cycle = self

    def count_buffered_bytes(self):
        return LIMITS["max_buffered_bytes"]


def test_unreachable_buffer_is_collected_before_a_chunk_is_rejected(stack):
    """Automatic collection is off, since it may or may not run in time."""
    run = SimpleNamespace(
        label_scope="token", unmeasured_bytes=0, config=SimpleNamespace(limits=Limits(**LIMITS))
    )
    stack.enter_context(current_run.set(run))
    stack.callback(gc.enable)
    gc.disable()
    accountant, first_buffer, second_buffer = BufferAccountant(), CyclicBuffer(), CyclicBuffer()
    assert accountant.admit_chunk(MIB, first_buffer) and not accountant.admit_chunk(MIB, second_buffer)
    del first_buffer
    assert accountant.admit_chunk(MIB, second_buffer)

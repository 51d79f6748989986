"""A body that a server truncates is never reported as complete."""

import os
import socket
import struct
import time

import pytest

from harness.sites import HOSTS

UPLOAD_BYTES = 40_000_000
EARLY_HEAD = b"HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\n"


def test_download_that_ends_with_a_reset_fails(agent, app):
    def respond(request):
        request.connection.sendall(
            b"HTTP/1.1 200 OK\r\nContent-Disposition: attachment\r\n\r\n" + b"0,0\n" * 5000
        )
        time.sleep(0.4)
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        os.close(request.connection.detach())

    app.routes["/file"] = respond
    agent.open(app.add_page("<a href=/file>Export</a>"))
    reply = agent.act("click", "Export", expected_error=...)
    assert reply.code in ("ARTIFACT", "NETWORK") and "is in quarantine" not in reply, reply


@pytest.mark.parametrize(
    ("framing", "closes"), [(b"Content-Length: 2\r\n", False), (b"Content-Length: 2\r\n", True), (b"", True)]
)
@pytest.mark.long_after(1)
def test_early_success_counts_only_if_the_whole_body_is_sent(agent, app, stack, framing, closes):
    listener = stack.enter_context(socket.create_server((HOSTS["app.test"], 0)))
    listener.settimeout(15)
    agent.open(app.add_page("Upload"))
    options = f"{{method: 'POST', body: new Blob([new Uint8Array({UPLOAD_BYTES})])}}"
    script = f"fetch('//app.test:{listener.getsockname()[1]}', {options}).then(({{ok}}) => ok, () => false)"
    call = agent.start_call("evaluate", expression=script)
    with listener.accept()[0] as connection:
        received_bytes = len(connection.recv(65536).partition(b"\r\n\r\n")[2])
        connection.sendall(EARLY_HEAD + framing + b"\r\nok")
        time.sleep(0.2)
        if closes:
            connection.shutdown(socket.SHUT_WR)
        else:
            connection.sendall(b"\r\n")
        time.sleep(0.2)
        while received_bytes < UPLOAD_BYTES and (data := connection.recv(1 << 20)):
            received_bytes += len(data)
    reply = agent.finish_call(call, ...)
    if closes:
        assert reply.code == "NETWORK" and "before it had read" in reply, reply
    else:
        assert received_bytes == UPLOAD_BYTES and reply.get_field("value") == "true"

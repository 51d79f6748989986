"""Request bodies that are spooled to disk."""

import os
import socket
import time
from pathlib import Path

import pytest

from appliance.config.limits import MIB
from harness import processes
from harness.clients import wait_until
from harness.sites import HOSTS, serve_asgi
from tests.proxy_addons.transfers import (
    TransferApplication,
    compute_blocks_digest,
    open_with_second_connection,
)

FORM = """<form method=post enctype=multipart/form-data action={}><input type=file name=file>
<input name=amount value=12><button>Send</button></form>"""
POST_SCRIPT = "fetch('{}', {{method: 'POST', mode: 'no-cors', body: new Blob([new Uint8Array(2e7)])}}).then((response) => response.status)"


@pytest.fixture
def large_file(upload_directory):
    (path := upload_directory / "large.bin").write_bytes(os.urandom(3 * MIB))
    return path


def submit_file(agent, page_url, path, expected_error=None):
    agent.open(page_url)
    agent.act("upload", {"css": "[type=file]"}, paths=[str(path)])
    return agent.act("click", "Send", expected_error=expected_error)


def count_spool_files(agent):
    descriptors = Path(f"/proc/{processes.find_child_pid(agent, processes.PROXY)}/fd").iterdir()
    return sum(os.path.realpath(path).startswith(f"{agent.state_dir}/#") for path in descriptors)


def test_denied_body_is_not_sent(agent, app, start_site, large_file):
    read_only_site = start_site("read.test")
    # An allowed read pins the site's address, so only the decision keeps the body from it.
    agent.open(read_only_site.url)
    submit_file(agent, app.add_page(FORM.format(read_only_site.url)), large_file, expected_error="DENIED")
    assert not read_only_site.writes and count_spool_files(agent) == 0


def test_approved_body_is_shown_and_sent_whole(approver, app, large_file):
    agent = approver.connect_agent()
    pending_reply = submit_file(agent, app.add_page(FORM.format("/held/pay")), large_file)
    fields = dict(approver.call("GET", "approvals")[-1]["fields"])
    assert fields == {"file": f'{{"filename": "large.bin", "size": {3 * MIB}}}', "amount": "12"}
    assert not app.writes
    agent.act("wait", approvalId=approver.resolve_approval(pending_reply))
    assert large_file.read_bytes() in app.writes[0][1]


@pytest.mark.parametrize("status", [200, 413])
def test_response_before_the_end_of_the_body(agent, app, stack, status):
    listener = stack.enter_context(socket.create_server((HOSTS["app.test"], 0)))
    listener.settimeout(20)
    agent.open(app.url)
    call = agent.start_call(
        "evaluate", expression=POST_SCRIPT.format(f"//app.test:{listener.getsockname()[1]}")
    )
    with listener.accept()[0] as connection:
        connection.settimeout(20)
        body = connection.recv(65536).partition(b"\r\n\r\n")[2]
        assert count_spool_files(agent) == 1
        connection.sendall(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status)
        time.sleep(0.2)
        byte_count = len(body) + sum(map(len, iter(lambda: connection.recv(MIB), b"")))
    agent.finish_call(call)
    assert (byte_count == 20_000_000) == (status == 200)
    wait_until(lambda: count_spool_files(agent) == 0)


def test_body_is_sent_over_http2(agent, certificate_authority, tmp_path):
    application = TransferApplication()
    with serve_asgi("app.test", certificate_authority, tmp_path, application) as url:
        open_with_second_connection(agent, url)
        agent.evaluate(
            "fetch('/file?4').then((r) => r.blob()).then((body) => fetch('/', {method: 'POST', body})).then(() => 1)"
        )
        assert application.received_digests == [compute_blocks_digest(4)]
        agent.call("close")


@pytest.mark.long
def test_slow_form_upload_outlasts_the_navigation_timeout(start_gateway, app, large_file):
    agent = start_gateway(limits={"navigation_timeout_ms": 1500, "wait_timeout_ms": 3000})
    app.routes["/store"] = lambda _: app.signal_event.wait(60) and "<h1>Stored</h1>"
    reply = submit_file(agent, app.add_page(FORM.format("/store")), large_file, expected_error="TIMEOUT")
    assert "pending: the upload continues" in reply
    assert "pending: the upload continues" in agent.act("wait", text="Stored", expected_error="TIMEOUT")
    app.signal_event.set()
    agent.act("wait", text="Stored")
    assert len(app.writes) == 1
    app.signal_event.clear()
    submit_file(agent, app.url, large_file, expected_error="TIMEOUT")
    assert "Send" in agent.open(app.url)

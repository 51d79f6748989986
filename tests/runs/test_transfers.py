"""The limits on a run's files in the sandbox, and the removal of files that have been used."""

import threading
from contextlib import suppress
from pathlib import Path

import pytest

from appliance.config.limits import MIB
from appliance.runs.uploads import RETAINED_BYTES
from harness import processes
from harness.clients import wait_until
from tests.actions.test_files import list_quarantined_files

LIMITS = {
    "max_download_bytes": 4 * MIB,
    "max_active_download_bytes": 5 * MIB,
    "max_attached_upload_bytes": 25,
}
ATTACHMENT_HEAD = b"HTTP/1.1 200 OK\r\nContent-Disposition: attachment\r\n\r\n"
UPLOAD_PAGE = """<input type=file onchange="kept.push(files[0])"><script>const kept = []</script>"""


@pytest.fixture
def limited_agent(limited_gateway):
    yield limited_gateway
    limited_gateway.call("close")


def list_sandbox_files(agent):
    directory = Path(f"/proc/{processes.find_child_pid(agent, '--user-data-dir=/tmp/home')}/root/tmp/files")
    return sorted(path.name for path in directory.rglob("*") if path.is_file())


def upload_file(agent, path, size, expected_error=None):
    path.write_bytes(b"x" * size)
    return agent.act("upload", {"css": "input"}, paths=[str(path)], expected_error=expected_error)


@pytest.mark.long
def test_only_read_uploads_make_room(limited_agent, app, upload_directory):
    agent = limited_agent
    agent.open(app.add_page(UPLOAD_PAGE))
    for name in "ab":
        upload_file(agent, upload_directory / name, 10)
    assert "limits.max_attached_upload_bytes is 25" in upload_file(agent, upload_directory / "c", 10, "LIMIT")
    assert agent.evaluate("kept[1].text()") == "x" * 10
    assert 'the upload "b"' in upload_file(agent, upload_directory / "c", 10).get_field("note")
    wait_until(lambda: list_sandbox_files(agent) == ["a", "c"])
    assert agent.evaluate("kept[0].text()") == "x" * 10


@pytest.mark.long
def test_large_upload_is_removed_with_its_document(agent, app, upload_directory):
    agent.open(app.add_page(UPLOAD_PAGE))
    upload_file(agent, upload_directory / "large", RETAINED_BYTES + 1)
    upload_file(agent, upload_directory / "small", 10)
    assert list_sandbox_files(agent) == ["large", "small"]
    agent.open(f"{app.url}/next")
    wait_until(lambda: list_sandbox_files(agent) == ["small"])


def test_unbounded_download_is_aborted(limited_agent, app):
    sent_chunks, connection_closed = [], threading.Event()

    def send_unbounded_body(request):
        with suppress(OSError):
            request.connection.sendall(ATTACHMENT_HEAD)
            while True:
                request.connection.sendall(bytes(MIB))
                sent_chunks.append(1)
        connection_closed.set()

    app.routes["/endless"] = send_unbounded_body
    limited_agent.open(app.add_page("<a href=/endless>Get</a>"))
    assert "limits.max_download_bytes" in limited_agent.act("click", "Get", expected_error="LIMIT")
    assert connection_closed.wait(5) and len(sent_chunks) < 100 and not list_quarantined_files(limited_agent)
    wait_until(lambda: not list_sandbox_files(limited_agent))


@pytest.mark.long
def test_downloads_in_progress_are_limited(limited_agent, app):
    def send_and_stall(request):
        request.connection.sendall(ATTACHMENT_HEAD + bytes(3 * MIB))
        app.closed_event.wait()

    app.routes["/stalled"] = send_and_stall
    limited_agent.open(app.add_page("<iframe name=a></iframe><iframe name=b></iframe>"))
    reply = limited_agent.call(
        "evaluate",
        expression="void ['a', 'b'].map((name) => open('/stalled?' + name, name))",
        expected_error=...,
    )
    wait_until(lambda: "limits.max_active_download_bytes" in reply + limited_agent.snapshot())

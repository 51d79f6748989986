"""Secrets in spooled request bodies, in streamed responses and in downloads."""

import base64
import gzip
from pathlib import Path

import pytest

from appliance.config.limits import MIB
from appliance.selftest.listener import Response
from harness.clients import wait_until
from tests.vault.test_secrets import FORM, VALUE, build_fetch_form, log_in, read_multipart_password

STATEMENT = f"password: {VALUE}\n".encode()
PADDING = b"0,0\n" * (MIB // 2)
ATTACHMENT = {"Content-Disposition": "attachment; filename=statement.csv"}
LINKS = """<a href=/statement>Direct</a> <button onclick="fetch('/statement').then((response) => response.blob()).then((blob) =>
Object.assign(document.createElement('a'), {href: self.URL.createObjectURL(blob), download: 'copy.csv'}).click())">Blob</button>"""


def build_upload_form(file_parts):
    body = f"((data) => (data.set('user', new Blob({file_parts})), data))(new FormData(this))"
    return build_fetch_form(body)


def download_statement(operator, app, route, link="Direct"):
    app.routes |= {"/login": LINKS, "/statement": route}
    agent, _ = log_in(operator, app, FORM)
    return agent, agent.act("click", link, expected_error=...)


def send_http10(request):
    head = b"HTTP/1.0 200 OK\r\nContent-Disposition: attachment\r\nContent-Length: %d\r\n\r\n"
    request.connection.sendall(head % len(PADDING + STATEMENT) + PADDING + STATEMENT)


def test_placeholder_after_large_file_is_substituted(operator, app):
    log_in(operator, app, build_upload_form("[new Uint8Array(3e6)]"))
    (request,) = (request for request in app.requests if request.method == "POST")
    assert read_multipart_password(request) == VALUE and request.body.count(0) == 3_000_000
    assert request.body.endswith(b"--\r\n")


def test_placeholder_inside_large_file_is_denied(operator, app):
    page = build_upload_form("[new Uint8Array(3e6), password.value]")
    assert "stand-in-misplaced" in log_in(operator, app, page, expected_error="DENIED")[1] and not app.writes


@pytest.mark.parametrize(
    ("route", "link", "padding"),
    [
        (Response(STATEMENT, headers=ATTACHMENT), "Direct", b""),
        (Response(STATEMENT), "Blob", b""),
        (send_http10, "Direct", PADDING),
        (
            Response(gzip.compress(PADDING + STATEMENT), headers=ATTACHMENT | {"Content-Encoding": "gzip"}),
            "Direct",
            PADDING,
        ),
    ],
    ids=["buffered", "blob", "streamed", "compressed"],
)
@pytest.mark.long_after(2)
def test_release_reports_redaction(operator, app, route, link, padding):
    agent, reply = download_statement(operator, app, route, link)
    released = agent.act("download_release", downloadId=reply.get_field("downloadId"))
    assert released.get_field("redacted") == "true" and "{{secret:pw}}" in released.get_field("note")
    content = Path(released.get_field("path")).read_bytes()
    assert content.startswith(padding + b"password: ") and len(content) == len(padding) + 31
    assert VALUE.encode() not in content
    assert [line for line in agent.read_audit_records() if line.get("redacted") == ["{{secret:pw}}"]]


def test_download_without_secret_is_unchanged(operator, app):
    agent, reply = download_statement(operator, app, Response(PADDING, headers=ATTACHMENT))
    released = agent.act("download_release", downloadId=reply.get_field("downloadId"))
    assert Path(released.get_field("path")).read_bytes() == PADDING
    assert not released.get_field("redacted") and not released.get_field("note")


@pytest.mark.parametrize(
    ("headers", "body"),
    [(b"Content-Length: 9000000", PADDING), (b"Content-Encoding: gzip", gzip.compress(PADDING)[:-8])],
    ids=["plain", "compressed"],
)
def test_truncated_stream_is_not_complete(operator, app, headers, body):
    app.routes["/part"] = lambda request: request.connection.sendall(
        b"HTTP/1.1 200 OK\r\n%b\r\n\r\n%b" % (headers, body)
    )
    app.routes["/login"] = (
        "<script>fetch('/part').then((r) => r.text()).then(() => 'whole', () => 'failed').then((text) => fetch('/note?' + text))</script>"
    )
    log_in(operator, app, FORM)
    assert wait_until(lambda: app.reported_values) == ["failed"]


def test_secret_that_equals_the_content_length_is_replaced(operator, app):
    app.routes["/pin"] = Response(b"pin=123456 ".ljust(123456, b"."))
    app.routes["/login"] = (
        "<script>fetch('/pin').then((r) => r.text()).then((t) => fetch('/note?' + t.includes(123000 + 456)))</script>Done"
    )
    log_in(operator, app, FORM, value="123456")
    assert wait_until(lambda: app.reported_values) == ["false"]


def test_file_built_from_a_redacted_response_is_reported(operator, app):
    value = "hunter2hunter2h"
    app.routes["/data"] = Response(base64.b64encode(f"account password: {value}\n".encode()))
    app.routes[
        "/login"
    ] = """<a id=link download=copy.csv>Export</a><script>fetch('/data').then((r) => r.text())
        .then((text) => link.href = URL.createObjectURL(new Blob([atob(text)])))</script>"""
    agent, _ = log_in(operator, app, FORM, value=value)
    download_id = agent.act("click", "Export").get_field("downloadId")
    assert "may differ from the server's data" in agent.act("download_release", downloadId=download_id)

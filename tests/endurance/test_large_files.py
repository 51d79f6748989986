"""Moves the largest files that the default limits allow, and measures the gateway's peak memory."""

import hashlib
import time
from pathlib import Path

import pytest

from appliance.config.limits import MIB, Limits
from appliance.selftest.listener import Response
from appliance.vault import secrets
from harness import processes
from harness.clients import RestAgent, wait_until
from harness.sites import serve_asgi
from harness.vaults import open_vault
from tests.proxy_addons.transfers import (
    BLOCK,
    TransferApplication,
    compute_blocks_digest,
    open_with_second_connection,
)
from tests.runs.test_transfers import ATTACHMENT_HEAD

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]
DOWNLOAD_BLOCKS, UPLOAD_BLOCKS = Limits().max_download_bytes // MIB, Limits().max_upload_bytes // MIB
MAX_GROWTH_MIB = 48
PAGE = f"""<a href=/file?{DOWNLOAD_BLOCKS}>Get</a>
<form method=post action=/store enctype=multipart/form-data><input type=file name=file>
<input type=password name=password><button>Submit</button></form>
<button onclick="fetch('/store', {{method: 'POST', body: document.forms[0].file.files[0]}})">Fetch</button>"""


@pytest.fixture
def server(start_server, app):
    """Asserts afterwards that the peak resident memory of neither process grew with a file."""
    server = start_server()
    server.connect_rest().call("open", url=app.url)
    descendants = processes.list_descendants(server.process.pid)
    pids = {
        "tools": server.process.pid,
        "proxy": next(pid for pid in descendants if processes.PROXY in descendants[pid]),
    }

    def read_peaks_mib():
        return {name: int(processes.read_status(pid)["VmHWM"].split()[0]) >> 10 for name, pid in pids.items()}

    before = read_peaks_mib()
    yield server
    print("peak MiB before:", before, "after:", after := read_peaks_mib())
    assert all(after[name] - before[name] < MAX_GROWTH_MIB for name in pids)


def attach_largest_upload(agent):
    stored = agent.rest.put("/v1/files/large.bin", content=iter([BLOCK] * UPLOAD_BLOCKS)).json()
    assert stored["sha256"] == compute_blocks_digest(UPLOAD_BLOCKS)
    agent.act("upload", {"css": "[type=file]"}, paths=[stored["path"]])


def assert_largest_download_is_released(agent):
    started_at, download_id = time.monotonic(), agent.act("click", "Get").get_field("downloadId")
    while (reply := agent.act("download_release", downloadId=download_id, expected_error=...)).code:
        assert reply.code == "TIMEOUT", reply
    print(f"the download took {time.monotonic() - started_at:.0f} s")
    digest = hashlib.sha256()
    with agent.rest.stream("GET", reply.get_field("downloadUrl")) as response:
        for chunk in response.iter_bytes():
            digest.update(chunk)
    assert digest.hexdigest() == reply.get_field("sha256") == compute_blocks_digest(DOWNLOAD_BLOCKS)
    Path(reply.get_field("path")).unlink()


def test_largest_files_over_http2(server, certificate_authority, tmp_path):
    agent, application = RestAgent(server.connect_rest(), server.state_dir), TransferApplication(PAGE)
    with serve_asgi("app.test", certificate_authority, tmp_path, application) as url:
        open_with_second_connection(agent, url)
        assert_largest_download_is_released(agent)
        attach_largest_upload(agent)
        agent.act("click", "Fetch")
        assert wait_until(lambda: application.received_digests, 300) == [compute_blocks_digest(UPLOAD_BLOCKS)]
        agent.call("close")


@pytest.mark.parametrize("has_secret", [False, True])
def test_largest_files_over_http1(server, start_site, has_secret):
    def send_file(request):
        request.connection.sendall(
            ATTACHMENT_HEAD[:-2] + b"Content-Length: %d\r\n\r\n" % (DOWNLOAD_BLOCKS * MIB)
        )
        for _ in range(DOWNLOAD_BLOCKS):
            request.connection.sendall(BLOCK)

    site = start_site("app.test", tls=True)
    site.routes |= {"/file": send_file, "/store": Response(f"<h1>Stored</h1>{PAGE}")}
    with open_vault(server.state_dir) as vault:
        secrets.store_secret(vault, "pw", f"{site.url}/store", "stand-in", "correct horse", "test")
    agent = RestAgent(server.connect_rest(server.create_token(secrets=["pw"])), server.state_dir)
    agent.open(site.add_page(PAGE))
    attach_largest_upload(agent)
    agent.act("fill", {"css": "[type=password]"}, text="{{secret:pw}}" if has_secret else "correct horse")
    started_at, reply = time.monotonic(), agent.act("click", "Submit", expected_error=...)
    while reply.code:
        assert "the upload continues" in reply, reply
        reply = agent.act("wait", text="Stored", expected_error=...)
    print(f"the upload took {time.monotonic() - started_at:.0f} s")
    ((_, body),) = site.writes
    assert body.count(BLOCK) == UPLOAD_BLOCKS and b'"password"\r\n\r\ncorrect horse\r\n--' in body[-200:]
    assert_largest_download_is_released(agent)

import hashlib
import os
import threading
from pathlib import Path

import pypdfium2
import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until
from harness.documents import get_file_text

REPORT_FILES_SCRIPT = "async (event) => { for (const f of event.target.files) await note(`${event.isTrusted} ${f.name} ${await f.text()}`) }"
FILE_INPUT_HTML = (
    f"<label>File <input type=file multiple></label><script>onchange = {REPORT_FILES_SCRIPT}</script>"
)
PDF_BYTES = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF"


def make_attachment(body, name="report.txt"):
    return Response(body, headers={"Content-Disposition": f'attachment; filename="{name}"'})


def list_quarantined_files(agent):
    return [path for path in (agent.state_dir / "quarantine").rglob("d*") if path.is_file()]


@pytest.fixture
def upload_path(upload_directory):
    (upload_directory / "brief für 你.txt").write_text("hello")
    return str(upload_directory / "brief für 你.txt")


@pytest.mark.parametrize(
    ("page", "target"),
    [
        ("<label>File <input type=file></label>", {"label": "File"}),
        ("<label>Attach <input type=file hidden></label>", {"text": "Attach"}),
        ("<input type=file hidden>", {"css": "input"}),
        ("<input type=file hidden id=i><button onclick=i.click()>Attach</button>", {"text": "Attach"}),
        (
            "<button onclick=\"Object.assign(document.createElement('input'), {type: 'file', onchange: self.onchange}).click()\">Attach</button>",
            {"text": "Attach"},
        ),
        (
            "<input type=file hidden id=i><button onclick='setTimeout(() => i.showPicker(), 200)'>Attach</button>",
            {"text": "Attach"},
        ),
    ],
)
@pytest.mark.long_after(2)
def test_upload_finds_file_input(agent, app, upload_path, page, target):
    agent.open(app.add_page(f"{page}<script>onchange = {REPORT_FILES_SCRIPT}</script>"))
    agent.act("upload", target, paths=[upload_path])
    assert wait_until(lambda: app.reported_values) == ["true brief für 你.txt hello"]


def test_upload_works_in_cross_site_frame(agent, app, start_site, upload_directory, upload_path):
    other_site, content = start_site("other.test"), os.urandom(3_000_000)
    (upload_directory / "data.bin").write_bytes(content)
    other_site.add_page(
        "<form method=post enctype=multipart/form-data><input type=file name=f multiple hidden id=i><button type=button onclick=i.click()>Pick</button><button>Send</button></form>"
    )
    agent.open(app.add_page(f"<iframe src={other_site.url}></iframe>"))
    agent.act("upload", "Pick", paths=[upload_path, f"{upload_directory.name}/data.bin"])
    agent.act("click", "Send")
    assert content in other_site.writes[0][1] and b"hello" in other_site.writes[0][1]
    policy_file = [
        line["input"]["file"]
        for line in agent.read_audit_records()
        if line.get("package") == "fumehood.upload"
    ][-1]
    assert (policy_file["sha256"], policy_file["origin"]["host"]) == (
        hashlib.sha256(content).hexdigest(),
        "other.test",
    )


def test_ineffective_upload_fails(agent, app, upload_path):
    agent.open(
        app.add_page(
            "<input type=file id=one><input type=file id=off disabled><button>Nothing</button>"
            "<script>ondragover = ondrop = (event) => event.preventDefault()</script>"
        )
    )
    assert "takes one file" in agent.act(
        "upload", {"css": "#one"}, paths=[upload_path, upload_path], expected_error="TARGET"
    )
    assert "disabled" in agent.act(
        "upload", {"css": "#off"}, paths=[upload_path], timeoutMs=50, expected_error="TARGET"
    )
    assert "did not open a file chooser" in agent.act(
        "upload", "Nothing", paths=[upload_path], expected_error="TARGET"
    )
    assert "Use the action upload" in agent.act("click", {"css": "#one"}).get_field("note")


@pytest.fixture
def tree_path(upload_directory):
    (upload_directory / "album/2026").mkdir(parents=True)
    (upload_directory / "album/index.txt").write_text("top")
    (upload_directory / "album/2026/index.txt").write_text("nested")
    return str(upload_directory / "album")


def test_upload_drops_files_and_directories(agent, app, upload_path, tree_path):
    agent.open(
        app.add_page("""<p ondragenter="overlay.hidden = false">Drop here</p>
<div id=overlay hidden style="position: fixed; inset: 0"></div>
<script>
const report = (entry) => entry.isFile
  ? entry.file(async (file) => note(`${entry.fullPath} ${await file.text()}`))
  : entry.createReader().readEntries((entries) => entries.forEach(report));
overlay.ondragover = (event) => event.preventDefault();
overlay.ondrop = (event) => {
  event.stopImmediatePropagation();
  for (const item of event.dataTransfer.items) report(item.webkitGetAsEntry());
};
</script>""")
    )
    assert "were dropped" in agent.act("upload", "Drop here", paths=[upload_path, tree_path])
    wait_until(lambda: len(app.reported_values) == 3)
    assert sorted(app.reported_values) == [
        "/album/2026/index.txt nested",
        "/album/index.txt top",
        "/brief für 你.txt hello",
    ]
    # The page does not cancel the drop, so by default Chromium would open the file.
    wait_until(lambda: agent.open().get_field("pages") == f"p1 {app.url}/")


def test_drop_does_not_reach_unauthorized_frame(agent, app, start_site, upload_path):
    zone = """<p style="height: 100px" ondragover="event.preventDefault()"
ondrop="note(event.dataTransfer.files[0].name)">Zone</p>"""
    read_only_site = start_site("read.test")
    read_only_site.add_page(zone)
    agent.open(
        app.add_page(f"""<div style="width: 300px; height: 100px" onclick="this.lastChild.style.visibility = ''">
Outer<iframe style="position: fixed; inset: 0; visibility: hidden" src={read_only_site.url}></iframe></div>""")
    )
    assert "took no dropped file" in agent.act(
        "upload", {"css": "div"}, paths=[upload_path], expected_error="TARGET"
    )
    agent.open(read_only_site.add_page(f"<iframe src={app.add_page(zone)}></iframe>", "/outer"))
    assert "upload-held" in agent.act("upload", "Zone", paths=[upload_path], expected_error="DENIED")
    assert not read_only_site.reported_values and not app.reported_values
    agent.open(start_site("other.test").add_page(f"<iframe src={app.url}></iframe>"))
    agent.act("upload", "Zone", paths=[upload_path])
    assert app.reported_values == ["brief für 你.txt"]


def test_upload_directory_checks_each_file(agent, app, upload_path, tree_path, tmp_path):
    agent.open(
        app.add_page("""<label>Directory <input type=file webkitdirectory></label><label>File <input type=file multiple></label>
<script>onchange = async (event) => { for (const f of event.target.files) await note(`${f.webkitRelativePath} ${await f.text()}`) }</script>""")
    )
    agent.act("upload", {"label": "Directory"}, paths=[f"{tree_path}/2026/.."])
    assert sorted(app.reported_values) == ["album/2026/index.txt nested", "album/index.txt top"]
    records = [line for line in agent.read_audit_records() if line.get("package") == "fumehood.upload"]
    assert [record["input"]["file"]["size"] for record in records[-2:]] == [6, 3]
    for label, path, expected_text in [
        ("Directory", upload_path, "takes one directory"),
        ("File", tree_path, "takes no directory"),
    ]:
        assert expected_text in agent.act("upload", {"label": label}, paths=[path], expected_error="TARGET")
    (tmp_path / "secret").write_text("secret")
    for destination in (tmp_path / "secret", tmp_path):
        (link := Path(tree_path, "link")).symlink_to(destination)
        assert "secret" not in agent.act(
            "upload", {"label": "Directory"}, paths=[tree_path], expected_error="ARTIFACT"
        )
        link.unlink()
    link.symlink_to("2026")
    assert "symbolic link to a directory" in agent.act(
        "upload", {"label": "Directory"}, paths=[tree_path], expected_error="ARTIFACT"
    )
    link.unlink()
    for number in range(200):
        Path(tree_path, str(number)).touch()
    assert "max_uploads" in agent.act(
        "upload", {"label": "Directory"}, paths=[tree_path], expected_error="LIMIT"
    )
    assert len(app.reported_values) == 2


def test_file_system_pickers_upload_and_download(agent, start_site, upload_path, tree_path):
    site = start_site("app.test", tls=True)
    agent.open(
        site.add_page("""<button onclick="openFile(this)">Open</button><button onclick="openTree()">Tree</button>
<button onclick="saveNew()">Export</button><button onclick="saveOpened()">Save</button>
<button onclick="savePrivate()">Cache</button>
<script>
async function openFile(button) {
  button.disabled = true;
  try { [self.opened] = await showOpenFilePicker() } catch (error) { return note(error.name) } finally { button.disabled = false }
  self.opened = await storeAndLoad(opened);
  note(`${opened.name} ${await (await opened.getFile()).text()}`);
}
const storeAndLoad = (handle) => new Promise((resolve) => {
  const request = indexedDB.open("recent");
  request.onupgradeneeded = () => request.result.createObjectStore("files").put(handle, 1);
  request.onsuccess = () => {
    request.result.transaction("files").objectStore("files").get(1).onsuccess = (event) => resolve(event.target.result);
  };
});
async function openTree() {
  const root = await showDirectoryPicker();
  const handle = await (await root.getDirectoryHandle("2026")).getFileHandle("index.txt");
  note(`${root.name} ${await (await handle.getFile()).text()}`);
}
async function saveNew() {
  const handle = await showSaveFilePicker({ suggestedName: "table", types: [{ accept: { "text/csv": [".csv"] } }] });
  await new Blob(["a,b"]).stream().pipeTo(await handle.createWritable());
}
async function write(handle) {
  const stream = await handle.createWritable({ keepExistingData: true });
  await stream.write("J");
  await stream.close();
}
const saveOpened = () => write(opened);
const savePrivate = async () => write(await (await navigator.storage.getDirectory()).getFileHandle("a", { create: true }));
</script>""")
    )
    assert "Use the action upload" in agent.act("click", "Open")
    wait_until(lambda: site.reported_values == ["AbortError"])
    agent.act("upload", "Open", paths=[upload_path])
    agent.act("upload", "Tree", paths=[tree_path])
    assert site.reported_values[1:] == ["brief für 你.txt hello", "album nested"]
    assert not agent.act("click", "Cache").get_field("downloadId") and not list_quarantined_files(agent)
    for button, name, text in [("Export", "table.csv", "a,b"), ("Save", "brief_für_你.txt", "Jello")]:
        reply = agent.snapshot(downloadId=agent.act("click", button).get_field("downloadId"))
        assert (reply.get_field("suggestedName"), get_file_text(reply)) == (name, text)


def test_upload_is_authorized_for_frame_origin(agent, app, start_site, upload_path):
    read_only_site = start_site("read.test")
    read_only_site.add_page(FILE_INPUT_HTML)
    agent.open(app.add_page(f"<iframe src={read_only_site.url}></iframe>"))
    assert "upload-held" in agent.act(
        "upload", {"label": "File"}, paths=[upload_path], expected_error="DENIED"
    )
    assert "brief" not in agent.snapshot() and not read_only_site.reported_values


def test_upload_path_cannot_escape_roots(agent, app, upload_directory, tmp_path, upload_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    sibling = Path(f"{upload_directory.parent}-sibling")
    sibling.write_text("secret")
    (upload_directory / "link").symlink_to(secret)
    (upload_directory / "directory").symlink_to(tmp_path)
    (upload_directory / "hard").hardlink_to(secret)
    os.mkfifo(upload_directory / "pipe")
    agent.open(app.add_page(FILE_INPUT_HTML))
    paths_in_root = [
        upload_directory / name
        for name in ("link", "directory", "directory/secret", "hard", "pipe", "", "missing")
    ]
    for path in [
        *paths_in_root,
        secret,
        sibling,
        upload_directory / os.path.relpath(secret, upload_directory),
        os.path.relpath(secret, upload_directory.parent),
        "a\0b",
        "",
        "x" * 5000,
    ]:
        agent.act("upload", {"label": "File"}, paths=[upload_path, str(path)], expected_error="ARTIFACT")
    assert not app.reported_values


def test_upload_resists_symlink_race(agent, app, upload_directory, tmp_path):
    (tmp_path / "secret").write_text("secret")
    stop_event = threading.Event()

    def swap_file():
        while not stop_event.is_set():
            for create_file in (
                lambda path: path.write_text("fine"),
                lambda path: path.symlink_to(tmp_path / "secret"),
            ):
                create_file(upload_directory / "next")
                (upload_directory / "next").replace(upload_directory / "file")
                stop_event.wait(0.0003)

    (swap_thread := threading.Thread(target=swap_file)).start()
    try:
        for _ in range(3):
            agent.call("close")
            agent.open(app.add_page(FILE_INPUT_HTML))
            for _ in range(8):
                agent.act(
                    "upload", {"label": "File"}, paths=[str(upload_directory / "file")], expected_error=...
                )
    finally:
        stop_event.set()
        swap_thread.join()
    assert set(app.reported_values) == {"true file fine"}


@pytest.mark.parametrize(
    ("page", "name", "mime_type"),
    [
        ("<a href=/attachment>Get</a>", "report.txt", "text/plain"),
        ("<a href=/attachment target=_blank>Get</a>", "report.txt", "text/plain"),
        ("<a href=/late download=named.txt>Get</a>", "named.txt", "text/plain"),
        ("<form method=post action=/attachment><button>Get</button></form>", "report.txt", "text/plain"),
        ("<iframe name=f></iframe><a href=/attachment target=f>Get</a>", "report.txt", "text/plain"),
        ("<a href='data:,content' download=d.txt>Get</a>", "d.txt", "text/plain"),
        (
            "<button onclick=\"Object.assign(document.createElement('a'), {href: self.URL.createObjectURL(new Blob(['content'])), download: 'b.txt'}).click()\">Get</button>",
            "b.txt",
            "text/plain",
        ),
        ("<a href=/escape>Get</a>", "escape.txt", "text/plain"),
        ("<a href=/paper.pdf>Get</a>", "paper.pdf", "application/pdf"),
    ],
)
@pytest.mark.long_after(3)
def test_download_is_quarantined_until_released(agent, app, page, name, mime_type):
    content = PDF_BYTES if "pdf" in mime_type else b"content"
    app.routes |= {
        "/attachment": make_attachment(content),
        "/late": lambda _: app.closed_event.wait(0.4) or Response(content),
        "/escape": make_attachment(content, "../../escape.txt"),
        "/paper.pdf": Response(content, headers={"Content-Type": "application/pdf"}),
    }
    agent.open(app.add_page(page))
    existing_paths = set(Path(f"{agent.state_dir}-downloads").rglob("*"))
    download_id = agent.act("click", "Get").get_field("downloadId")
    assert [path.read_bytes() for path in list_quarantined_files(agent)] == [content]
    assert set(Path(f"{agent.state_dir}-downloads").rglob("*")) == existing_paths
    released = agent.act("download_release", downloadId=download_id)
    assert [
        released.get_field(field) for field in ("suggestedName", "bytes", "sha256", "mimeType", "released")
    ] == [name, str(len(content)), hashlib.sha256(content).hexdigest(), mime_type, "true"]
    path = Path(released.get_field("path"))
    assert (
        path.read_bytes() == content
        and path.parents[1] == Path(f"{agent.state_dir}-downloads")
        and path not in existing_paths
    )
    assert agent.act("download_release", downloadId=download_id).get_field("path") == str(path)
    assert not list_quarantined_files(agent)


def test_new_tab_becomes_download_or_page(agent, app):
    app.routes["/paper.pdf"] = Response(PDF_BYTES, headers={"Content-Type": "application/pdf"})
    agent.open(
        app.add_page("""<a href=/paper.pdf target=_blank>Link</a>
<button onclick="window.open(makeUrl('%PDF-1.4', 'application/pdf'))">Blob</button>
<button onclick="const popup = window.open(); setTimeout(() => (popup.location = '/paper.pdf'), 100)">Later</button>
<button onclick="const popup = window.open(); popup.document.body.append('Thanks'); popup.location = '/paper.pdf'">Written</button>
<button onclick="location = makeUrl('<h1>Report 9</h1>', 'text/html')">Preview</button>
<script>const makeUrl = (text, type) => URL.createObjectURL(new Blob([text], { type }))</script>""")
    )
    for name in ("Link", "Link", "Blob", "Later"):
        reply = agent.act("click", name)
        assert "application/pdf) is in quarantine" in reply and not reply.get_field("popup")
    for fields in ({"button": "middle"}, {"modifiers": ["Control"]}):
        assert "is in quarantine" in agent.act("click", "Link", **fields)
    assert agent.open().get_field("pages") == f"p1 {app.url}/"
    reply = agent.act("click", "Written")
    assert reply.get_field("downloadId") and "Thanks" in agent.snapshot(pageId=reply.get_field("popup")[:2])
    assert 'heading "Report 9"' in agent.act("click", "Preview")


def test_new_tab_download_has_origin_of_opener(agent, app, start_site):
    app.routes["/file"] = make_attachment("content")
    script = f"const popup = window.open(); setTimeout(() => (popup.location = '{app.url}/file'), 100)"
    agent.open(start_site("read.test").add_page(f'<button onclick="{script}">Get</button>'))
    download_id = agent.act("click", "Get").get_field("downloadId")
    assert "download-held" in agent.act("download_release", downloadId=download_id, expected_error="DENIED")


def test_print_pdf_is_a_download_that_cannot_be_read(agent, app):
    agent.open(app.add_page("<title>Invoice 7</title><p>Total<p style='break-before: page'>Terms"))
    download_id = agent.act("print_pdf").get_field("downloadId")
    assert "cannot be read back" in agent.snapshot(downloadId=download_id, expected_error="ARTIFACT")
    path = Path(agent.act("download_release", downloadId=download_id).get_field("path"))
    assert path.name.startswith("Invoice_7") and path.suffix == ".pdf"
    assert [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(path)] == [
        "Total",
        "Terms",
    ]
    agent.snapshot(downloadId=download_id, expected_error="ARTIFACT")


def test_close_deletes_navigated_download(agent, app):
    app.routes["/file"] = make_attachment("content")
    download_id = agent.open(f"{app.url}/file").get_field("downloadId")
    assert download_id and list_quarantined_files(agent)
    agent.call("close")
    agent.open()
    assert not list_quarantined_files(agent)
    assert "no download" in agent.act("download_release", downloadId=download_id, expected_error="ARTIFACT")


@pytest.mark.parametrize("initiator", ["same-site page", "writable page", "agent"])
def test_download_release_requires_writable_site(agent, app, start_site, initiator):
    read_only_site = start_site("read.test")
    read_only_site.routes["/file"] = make_attachment("content")
    agent.open(
        (read_only_site if initiator == "same-site page" else app).add_page(
            f"<a href={read_only_site.url}/file>Get</a>"
        )
    )
    reply = agent.open(f"{read_only_site.url}/file") if initiator == "agent" else agent.act("click", "Get")
    assert "download-held" in agent.act(
        "download_release", downloadId=reply.get_field("downloadId"), expected_error="DENIED"
    )


def test_failed_download_is_reported(agent, app, start_site):
    def send_truncated_body(request):
        request.connection.sendall(
            b"HTTP/1.1 200 OK\r\nContent-Disposition: attachment\r\nContent-Length: 99999\r\n\r\n"
            + b"x" * 5000
        )
        app.closed_event.wait(0.1)

    denied_site = start_site("witness.test")
    app.routes |= {
        "/broken": send_truncated_body,
        "/missing": Response(status=404),
        "/away": Response(status=302, headers={"Location": denied_site.url}),
    }
    agent.open(
        app.add_page(
            f"<a href=/broken>Broken</a> <a href=/missing download>Missing</a> <a href={denied_site.url} download>Denied</a> <a href=/away download>Away</a>"
        )
    )
    assert agent.act("click", "Broken", expected_error=...).code in ("ARTIFACT", "NETWORK")
    agent.act("click", "Missing", expected_error="ARTIFACT")
    agent.act("click", "Denied", expected_error="DENIED")
    agent.act("click", "Away", expected_error="DENIED")
    assert not list_quarantined_files(agent) and not denied_site.has_traffic

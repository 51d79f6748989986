from pathlib import Path

import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until

PAGE = "<input type=file onchange='this.files[0].text().then(note)'><a href=/file download=a.txt>Get</a>"
UPLOAD = {"action": "upload", "target": {"css": "input"}}


def test_stored_file_is_private_and_deleted_with_token(shared_server, app):
    owner, other_client = (
        shared_server.connect_rest(shared_server.create_token("owner")),
        shared_server.connect_rest(),
    )
    path = owner.put("/v1/files/notes 1.txt", content=b"mine").json()["path"]
    (stored_path,) = shared_server.state_dir.rglob("notes 1.txt")
    for rest in (owner, other_client):
        rest.call("open", url=app.add_page(PAGE))
    for guessed_path in (path, str(stored_path), f"../{stored_path.parent.name}/{path}"):
        other_client.call("act", **UPLOAD, paths=[guessed_path], expected_error="ARTIFACT")
    assert other_client.delete(f"/v1/files/{path}").status_code == 404
    owner.call("act", **UPLOAD, paths=[path])
    assert wait_until(lambda: app.reported_values) == ["mine"]
    shared_server.operator.delete("/v1/tokens/owner")
    assert not stored_path.exists()


@pytest.mark.parametrize("name", ["%2e%2e", "a%2Fb", "..%2F..%2Fx", "a%00", "a%0Ab", "x" * 201])
def test_invalid_file_name_is_rejected(shared_server, name):
    assert shared_server.connect_rest().put(f"/v1/files/{name}", content=b"x").status_code in (400, 404)


@pytest.mark.long
def test_stored_file_limits_are_enforced(start_server):
    rest = start_server(limits={"max_upload_bytes": 5, "max_stored_files": 1}).connect_rest()
    assert "limits.max_upload_bytes" in rest.put("/v1/files/a", content=iter([b"123456"])).json()["message"]
    assert [rest.put(f"/v1/files/{name}", content=b"12345").status_code for name in "aab"] == [201, 201, 429]
    assert rest.delete("/v1/files/a").is_success and rest.put("/v1/files/b", content=b"").is_success


@pytest.mark.long
def test_download_is_served_only_after_release_to_its_token(start_server, app):
    app.routes["/file"] = Response("theirs")
    first_gateway = start_server()
    token = first_gateway.create_token()
    rest = first_gateway.connect_rest(token)
    rest.call("open", url=app.add_page(PAGE))
    download_id = rest.call("act", action="click", target={"text": "Get"})["events"][0]["downloadId"]
    assert rest.get(f"/v1/downloads/{download_id}").status_code == 404
    released = rest.call("act", action="download_release", downloadId=download_id)
    assert first_gateway.connect_rest().get(released["downloadUrl"]).status_code == 404
    first_gateway.stop()
    rest = start_server().connect_rest(token)
    response = rest.get(released["downloadUrl"])
    assert response.content == b"theirs" and response.headers["content-disposition"].startswith("attachment")
    Path(released["path"]).unlink()
    Path(released["path"]).symlink_to(first_gateway.state_dir / "keys/signing.pem")
    assert rest.get(released["downloadUrl"]).status_code == 404


def test_gateway_files_cannot_be_uploaded(start_gateway, app, tmp_path):
    (tmp_path / "fine").write_text("fine")
    agent = start_gateway(upload_roots=["/"])
    agent.open(app.add_page(PAGE))
    for path in (
        agent.state_dir / "keys/signing.pem",
        "/proc/self/environ",
        *Path("/tmp").glob("fumehood-gate-*/proxy.json"),
    ):
        agent.call("act", **UPLOAD, paths=[str(path)], expected_error="ARTIFACT")
    agent.call("act", **UPLOAD, paths=[str(tmp_path / "fine")])
    assert wait_until(lambda: app.reported_values) == ["fine"]


@pytest.mark.long
def test_uploads_are_off_by_default_and_stale_quarantine_is_deleted(start_server, app):
    app.routes["/file"] = Response("theirs")
    first_gateway = start_server(upload_roots=[])
    rest = first_gateway.connect_rest()
    rest.call("open", url=app.add_page(PAGE))
    assert (
        "upload_roots" in rest.call("act", **UPLOAD, paths=[__file__], expected_error="ARTIFACT")["message"]
    )
    download_id = rest.call("act", action="click", target={"text": "Get"})["events"][0]["downloadId"]
    first_gateway.process.kill()
    first_gateway.process.wait()
    assert list(first_gateway.state_dir.rglob(download_id))
    start_server()
    assert not list(first_gateway.state_dir.rglob(download_id))

import httpx2
import pytest

PAGE = "<button onclick=\"note('paid')\">Pay</button><button onclick=\"fetch('/hang')\">Hang</button><script>document.cookie = 'k=plum'</script>"
CLICK_PAY = {"action": "click", "target": {"text": "Pay"}}


def post_checkpoint(rest, path="", **fields):
    return rest.post(f"/v1/checkpoints{path}", json=fields)


@pytest.mark.long
def test_resumed_run_rejects_input_until_verified(start_server, app):
    first_gateway = start_server()
    token = first_gateway.create_token()
    rest = first_gateway.connect_rest(token)
    rest.call("open", url=app.add_page(PAGE))
    checkpoint = post_checkpoint(rest, hash="h1", reference="job/7").json()
    rest.call("act", **CLICK_PAY)
    first_gateway.stop()
    assert b"plum" not in (first_gateway.state_dir / "state.db").read_bytes()
    second_gateway = start_server()
    rest, other_client = second_gateway.connect_rest(token), second_gateway.connect_rest()
    assert rest.get("/v1/checkpoints").json() == [checkpoint] and checkpoint["url"] == f"{app.url}/"
    assert (
        other_client.get("/v1/checkpoints").json() == []
        and post_checkpoint(other_client, "/resume").status_code == 404
    )
    rest.call("open")
    assert "not been loaded" in post_checkpoint(rest, "/verify", hash="h1").json()["message"]
    assert post_checkpoint(rest, "/resume").json()["checkpoint"] == checkpoint
    for tool, fields in (
        ("act", CLICK_PAY),
        ("act", {"action": "press", "key": "Enter"}),
        ("evaluate", {"expression": "1"}),
    ):
        assert "verify" in rest.call(tool, **fields, expected_error="STATE")["message"]
    rest.call("snapshot")
    assert post_checkpoint(rest, "/verify", hash="h2").status_code == 409
    rest.call("act", **CLICK_PAY, expected_error="STATE")
    assert app.reported_values == ["paid"] and post_checkpoint(rest, "/verify", hash="h1").is_success
    rest.call("act", **CLICK_PAY)
    assert app.reported_values == ["paid"] * 2


def test_interrupted_run_needs_verification_only_with_checkpoints(shared_server, app):
    def interrupt_click():
        with pytest.raises(httpx2.ReadTimeout):
            rest.post(
                "/v1/tools/browser_act", json={"action": "click", "target": {"text": "Hang"}}, timeout=0.5
            )
        rest.call("snapshot")

    rest = shared_server.connect_rest()
    rest.call("open", url=app.add_page(PAGE))
    interrupt_click()
    rest.call("act", **CLICK_PAY)
    post_checkpoint(rest, hash="h")
    interrupt_click()
    rest.call("act", **CLICK_PAY, expected_error="STATE")
    rest.delete("/v1/checkpoints")
    rest.call("close")
    rest.call("open", url=app.url)
    rest.call("act", **CLICK_PAY)


def test_checkpoint_limits_are_enforced(shared_server):
    rest, url = shared_server.connect_rest(), "https://a.test/"
    for field, max_bytes in {"url": 8192, "hash": 256, "reference": 2048}.items():
        fields = {"url": url, "hash": "h"}
        assert post_checkpoint(rest, **fields | {field: url.ljust(max_bytes, "x")}).status_code == 201
        assert (
            f"max_checkpoint_{field}_bytes"
            in post_checkpoint(rest, **fields | {field: url.ljust(max_bytes + 1, "x")}).json()["message"]
        )
    for index in range(17):
        post_checkpoint(rest, runId="a/b", url=url, hash=str(index))
    assert [checkpoint["hash"] for checkpoint in rest.get("/v1/checkpoints?runId=a/b").json()] == [
        str(index) for index in range(1, 17)
    ]
    assert post_checkpoint(rest, url="file:///etc/passwd", hash="h").status_code == 400

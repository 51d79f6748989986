import json
import subprocess

import pytest

from appliance.selftest.listener import Response
from harness.clients import FUMEHOOD, build_environment, connect_stdio, wait_until


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.long_after(1)
def test_site_flag_allows_only_that_site(tmp_path, start_site, mode):
    allowed_site, other_site = start_site("127.0.0.1", "127.0.0.1"), start_site("127.0.0.1", "127.0.0.1")
    allowed_site.add_page(f"""<form method=post action=/send><label>Name <input name=name></label><button>Send</button></form>
        <a href=/away>Away</a><script>fetch('{other_site.url}/data')</script>""")
    allowed_site.routes |= {
        "/send": "<h1>Thanks</h1>",
        "/away": Response(status=302, headers={"Location": other_site.url}),
    }
    with connect_stdio(tmp_path, "--site", f"{allowed_site.url}=write", mode=mode) as agent:
        open_reply = agent.open(allowed_site.url)
        assert other_site.url in open_reply.get_field("blocked")
        assert "private-address" in agent.act("click", "Away", expected_error="DENIED")
        agent.act("fill", open_reply.find_ref("Name"), text="Ada")
        assert "Thanks" in agent.act("click", open_reply.find_ref("Send"))
    assert allowed_site.writes == [("/send", b"name=Ada")]
    assert not other_site.has_traffic


def test_gateway_exits_silently_on_stdin_eof(run_fumehood):
    result = run_fumehood("mcp")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.fixture
def raw_stdio(stack, tmp_path, default_settings):
    """Returns a `fumehood mcp` process on raw pipes, and a function that sends it a JSON-RPC message."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = build_environment(tmp_path / "state", **default_settings)
    process = stack.enter_context(subprocess.Popen([FUMEHOOD, "mcp", "--quiet"], env=env, text=True, **pipes))
    stack.callback(process.terminate)

    def send_message(method, request_id=None, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params} | (
            {"id": request_id} if request_id else {}
        )
        print(json.dumps(message), file=process.stdin, flush=True)

    client_info = {"name": "test", "version": "1"}
    send_message("initialize", 1, protocolVersion="2025-06-18", capabilities={}, clientInfo=client_info)
    process.stdout.readline()
    send_message("notifications/initialized")
    return process, send_message


@pytest.mark.long
def test_slow_reader_blocks_no_call_and_gets_complete_replies(raw_stdio, app):
    process, send_message = raw_stdio
    url = app.add_page("<p>Ünïcödé wörds by the hündred</p>" * 4000)
    send_message("tools/call", 2, name="browser_open", arguments={"url": url})
    process.stdout.readline()
    send_message("tools/call", 3, name="browser_snapshot", arguments={"mode": "text"})
    send_message("tools/call", 4, name="browser_open", arguments={"url": app.add_page("Later", "/later")})
    wait_until(lambda: "/later" in app.list_paths())
    long_reply, second_reply = (
        json.loads(process.stdout.readline())["result"]["content"][0]["text"] for _ in range(2)
    )
    assert long_reply.count("Ünïcödé wörds by the hündred") == 4000 and "Later" in second_reply


@pytest.mark.long
def test_gateway_exits_silently_on_closed_stdout(raw_stdio):
    process, send_message = raw_stdio
    process.stdout.close()
    send_message("tools/list", 2)
    assert (process.wait(30), process.stderr.read()) == (0, "")

"""WebGL is off, so that the GPU process is sandboxed, and a reply says so when a page requests it."""

import json
from pathlib import Path

import pytest

from appliance.browser.webgl import NOTE
from harness import processes

WORKER = "new Worker(window.URL.createObjectURL(new Blob([`postMessage(new OffscreenCanvas(1, 1).getContext('webgl'))`])))"
PAGE = f"""<script>const request = (type) => note(document.createElement('canvas').getContext(type))</script>
<button onclick="request('2d')">Flat</button><button onclick="request('webgl2')">Direct</button>
<button onclick="for (let count = 0; count < 700; count++) console.log(count); request('webgl')">Noisy</button>
<button onclick="{WORKER}.onmessage = (event) => document.body.append('Got ' + event.data)">Worker</button>"""


def test_reply_reports_each_webgl_request(agent, app, start_site):
    assert NOTE not in agent.open(app.add_page(PAGE)) and NOTE not in agent.act("click", "Flat")
    for name in ("Direct", "Direct"):
        assert agent.act("click", name).get_field("note") == NOTE
    steps = [{"action": "click", "target": {"text": "Worker"}}, {"action": "wait", "text": "Got null"}]
    assert agent.call("act", steps=steps).get_field("note") == NOTE
    assert agent.act("click", "Noisy").get_field("note") == NOTE
    assert app.reported_values == ["[object CanvasRenderingContext2D]", "null", "null", "null"]
    frame_url = start_site("other.test").add_page(
        "Map<canvas id=map></canvas><script>map.getContext('webgl')</script>"
    )
    assert agent.open(app.add_page(f"Page<iframe src={frame_url}></iframe>")).get_field("note") == NOTE


def test_gpu_process_is_sandboxed_without_swiftshader(agent, app):
    agent.open(app.add_page("Page<canvas id=map></canvas><script>map.getContext('webgl')</script>"))
    agent.act("screenshot")
    commands = processes.list_descendants(processes.find_gateway_pid(agent))
    (gpu_pid,) = (pid for pid, command in commands.items() if "--type=gpu-process" in command)
    gpu_status = processes.read_status(gpu_pid)
    parent_status = processes.read_status(gpu_status["PPid"])
    assert int(gpu_status["Seccomp_filters"]) > int(parent_status["Seccomp_filters"])
    assert "swiftshader" not in Path(f"/proc/{gpu_pid}/maps").read_text()


@pytest.mark.long
def test_webgl_setting_draws_and_is_attested(start_gateway, run_fumehood, app):
    script = """const gl = map.getContext('webgl2'), pixel = new Uint8Array(4);
    gl.clearColor(1, 0, 0, 1); gl.clear(gl.COLOR_BUFFER_BIT);
    gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel); document.body.append(pixel.join())"""
    reply = start_gateway(webgl=True).open(app.add_page(f"<canvas id=map></canvas><script>{script}</script>"))
    assert "255,0,0,255" in reply and NOTE not in reply
    assert json.loads(run_fumehood("attest", "--json", webgl=True).stdout)["reported"]["webgl"] is True

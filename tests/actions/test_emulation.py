import base64
import struct

import pytest

from appliance.selftest.listener import Response

FETCH_SCRIPT = "fetch('{}').then((response) => response.text()).then((text) => text.length, () => 'failed')"
TIMING_SCRIPT = "(async (start) => {{ await {}; return performance.now() - start }})(performance.now())"
DEVICE_SCRIPT = "[innerWidth, innerHeight, devicePixelRatio, navigator.maxTouchPoints > 0, navigator.userAgent == 'Probe/1']"


def get_image_size(reply):
    return struct.unpack(">II", base64.b64decode(reply.images[0])[16:24])


def test_block_urls_covers_frames_workers_and_cache(agent, app, start_site):
    other_site = start_site("other.test")
    other_site.add_page(
        "<script>fetch('/ads/frame').then(() => note('loaded'), () => note('failed'))</script>"
    )
    app.routes["/ads/cached.js"] = Response(
        "note('ran')", headers={"Cache-Control": "max-age=999", "Content-Type": "text/javascript"}
    )
    page = app.add_page(f"""<script src=/ads/cached.js></script><iframe src={other_site.url}></iframe>
        <script>new Worker(URL.createObjectURL(new Blob([`fetch('${{origin}}/ads/worker')`])))</script>""")
    agent.open(page)
    agent.act("block_urls", patterns=["*.test:*/ads/*", "never"])
    request_counts = len(app.requests), len(other_site.requests)
    assert "block_urls" in agent.open(page).get_field("blocked")
    agent.act("wait", load="networkidle")
    assert app.list_paths()[request_counts[0] :] == ["/"] and other_site.reported_values == [
        "loaded",
        "failed",
    ]
    assert "unblock_urls" in agent.open(f"{app.url}/ads/page", expected_error="DENIED")
    assert "is not blocked" in agent.act("unblock_urls", patterns=["typo"], expected_error="INPUT")
    agent.act("unblock_urls", patterns=["*.test:*/ads/*"])
    agent.open(page)
    assert app.reported_values == ["ran", "ran"]


def test_throttle_offline_and_reset(agent, app):
    agent.open(app.add_page("<script>onoffline = () => document.body.append('No network')</script>"))
    assert "No network" in agent.act("throttle", offline=True)
    assert agent.evaluate(FETCH_SCRIPT.format("/x")) == "failed" and "/x" not in app.list_paths()
    assert "throttle" in agent.open(app.url, expected_error="NETWORK")
    agent.act("throttle", reset=True)
    agent.open(app.url)
    assert agent.evaluate("navigator.onLine") is True


@pytest.mark.parametrize(
    ("fields", "expression"),
    [
        ({"latencyMs": 400}, FETCH_SCRIPT.format("/x")),
        ({"downloadKbps": 1600}, FETCH_SCRIPT.format("/big")),
        ({"uploadKbps": 1600}, "fetch('/x', {method: 'POST', body: 'x'.repeat(80000)})"),
    ],
)
def test_throttle_applies_to_later_pages(agent, app, fields, expression):
    app.routes["/big"] = "x" * 80_000
    agent.open()
    agent.act("throttle", **fields)
    agent.open(app.add_page(""))
    assert agent.evaluate(TIMING_SCRIPT.format(expression)) > 350


def test_emulate_applies_to_sites_popups_and_screenshots(agent, app, start_site):
    other_site = start_site("other.test")
    viewport = "<meta name=viewport content='width=device-width'>"
    agent.open(other_site.add_page(viewport))
    agent.act("emulate", width=400, height=600, mobile=True, deviceScaleFactor=2)
    agent.act("emulate", userAgent="Probe/1")
    agent.open(app.add_page(f"{viewport}<a href=/ target=_blank>Popup</a>"))
    assert (
        get_image_size(agent.act("screenshot")) == (800, 1200)
        and get_image_size(agent.act("screenshot", fullPage=True))[0] == 800
    )
    assert agent.evaluate(DEVICE_SCRIPT) == [400, 600, 2, True, True]
    agent.act("click", "Popup")
    agent.act("select_page", pageId="p2")
    assert agent.evaluate(DEVICE_SCRIPT) == [400, 600, 2, True, True]
    assert {request.headers["user-agent"] for request in app.requests} == {"Probe/1"}
    agent.act("emulate", reset=True)
    assert agent.evaluate(DEVICE_SCRIPT) == [1280, 720, 1, False, False]


def test_click_hits_target_in_scaled_mobile_viewport(agent, app):
    agent.open()
    agent.act("emulate", width=375, height=667, mobile=True)
    agent.open(
        app.add_page(
            "<div style='height: 3000px'></div>"
            + "".join(f"<button onclick=note({index})>B{index}</button>" for index in range(40))
        )
    )
    agent.act("click", "B21")
    assert app.reported_values == ["21"] and get_image_size(agent.act("screenshot")) == pytest.approx(
        (375, 667), abs=1
    )


def test_emulation_ends_with_run(agent, app):
    agent.open(app.add_page(""))
    agent.call(
        "act",
        steps=[
            {"action": "emulate", "width": 300, "userAgent": "Probe/1"},
            {"action": "block_urls", "patterns": ["*"]},
            {"action": "throttle", "offline": True},
        ],
    )
    agent.call("close")
    agent.open(app.url)
    assert agent.evaluate(DEVICE_SCRIPT) == [1280, 720, 1, False, False]


@pytest.mark.parametrize(
    ("action", "field", "maximum"),
    [
        ("throttle", "latencyMs", 120_000),
        ("throttle", "downloadKbps", 1_000_000),
        ("throttle", "uploadKbps", 1_000_000),
        ("emulate", "width", 16_384),
        ("emulate", "height", 16_384),
        ("emulate", "deviceScaleFactor", 10),
        ("emulate", "userAgent", "x" * 2048),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.long_after(3)
def test_emulation_fields_have_maximums(agent, action, field, maximum):
    agent.open()
    agent.act(action, **{field: maximum})
    assert field in agent.act(
        action, **{field: maximum + ("x" if field == "userAgent" else 1)}, expected_error="INPUT"
    )


def test_user_agent_cannot_inject_header(agent):
    agent.open()
    agent.act("emulate", userAgent="a\r\nX-Forged: 1", expected_error="INPUT")
    agent.act("emulate", userAgent="a\n", expected_error="INPUT")

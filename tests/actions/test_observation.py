import base64
import struct

import pytest

pytestmark = pytest.mark.shares_run

DELAYED_UPDATE_HTML = """<p id=a>Working</p><script>setTimeout(() => {
a.innerHTML = '<button>Done <b>now</b></button>'; history.pushState(0, '', '/finished') }, 600)</script>"""


def get_image_size(reply):
    return struct.unpack(">II", base64.b64decode(reply.images[0])[16:24])


@pytest.mark.parametrize(
    "condition",
    [
        {"text": "Done now"},
        {"textGone": "Working"},
        {"target": {"role": "button"}},
        {"url": "/finished"},
        {"url": "*/fin*"},
        {"url": "/f*shed"},
        {"timeoutMs": 700},
    ],
    ids=str,
)
@pytest.mark.long_after(3)
def test_wait_returns_when_condition_is_met(agent, app, condition):
    assert "Done" not in agent.open(app.add_page(DELAYED_UPDATE_HTML))
    assert 'button "Done now"' in agent.call("act", action="wait", **condition)


def test_url_pattern_is_anchored_only_if_it_describes_the_whole_url(agent, app):
    agent.open(app.add_page("Order", "/orders/7/done") + "?a=[1]")
    for url in ("/orders/*/done", "done?a=[1]", "http://*/done?*"):
        agent.act("wait", url=url)
    for url in ("*/orders", "/orders/*/failed", "/orders/?/done"):
        agent.act("wait", url=url, timeoutMs=50, expected_error="TIMEOUT")


def test_wait_for_load_blocks_until_loaded(agent, app):
    agent.open(app.add_page("Photo <img src=/signal>"))
    agent.act("wait", load="load", timeoutMs=50, expected_error="TIMEOUT")
    app.signal_event.set()
    agent.act("wait", load="load")


def test_wait_errors_name_their_cause(agent, app):
    agent.open(app.add_page("<p hidden>Never</p>"))
    assert "Never" in agent.act("wait", text="Never", timeoutMs=100, expected_error="TIMEOUT")
    agent.act("wait", text="a", url="b", expected_error="INPUT")
    agent.act("wait", expected_error="INPUT")
    assert "wait_timeout_ms" in agent.act("wait", timeoutMs=30_001, expected_error="LIMIT")


def test_screenshot_captures_viewport_page_clip_or_element(agent, app):
    agent.open(
        app.add_page(
            "<body style='margin: 0'><div style='height: 2000px'></div><div id=a style='width: 70px; height: 30px'>x</div>"
        )
    )
    assert get_image_size(agent.act("screenshot")) == (1280, 720)
    assert get_image_size(agent.act("screenshot", fullPage=True)) == (1280, 2030)
    assert get_image_size(agent.act("screenshot", clip={"x": 5, "y": 5, "width": 40, "height": 20})) == (
        40,
        20,
    )
    assert get_image_size(agent.act("screenshot", {"css": "#a"})) == (70, 30)
    agent.act("screenshot", clip={"x": 5000, "y": 5, "width": 40, "height": 20}, expected_error="ARTIFACT")

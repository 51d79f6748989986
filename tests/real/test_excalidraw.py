"""Excalidraw, a canvas application. `-s` prints the calls and bytes."""

import pytest

from harness.excalidraw_site import serve_excalidraw
from harness.metering import MeteredAgent

MAX_CALLS = 10


def build_drag(canvas, start, end):
    start, end = ({"x": x, "y": y} for x, y in (start, end))
    return {"action": "drag", "target": canvas, "position": start, "to": canvas, "toPosition": end}


@pytest.mark.long
def test_excalidraw_draws_labels_pans_and_exports(agent, app):
    url, metered = serve_excalidraw(app), MeteredAgent(agent)
    page = metered.open(url)
    if "- canvas" not in page:
        page = metered.act("wait", {"label": "Rectangle"}, timeoutMs=30_000)
    canvas = page.find_ref("- canvas")

    styles = metered.act("click", page.find_ref('"Rectangle"'))
    steps = [
        {"action": "check", "target": styles.find_ref("hint=Dashed")},
        build_drag(canvas, (400, 200), (600, 320)),
        {"action": "click", "target": page.find_ref('"Ellipse"')},
        build_drag(canvas, (750, 200), (900, 320)),
        {"action": "click", "target": canvas, "position": {"x": 500, "y": 600}},
        {"action": "click", "target": canvas, "position": {"x": 500, "y": 260}, "clickCount": 2},
        {"action": "type", "text": "Reactor"},
        {"action": "press", "key": "Escape"},
        {"action": "click", "target": canvas, "position": {"x": 500, "y": 600}},
        {"action": "scroll", "target": canvas, "direction": "down", "amount": 100},
    ]
    drawn = metered.call("act", steps=steps)
    menu = metered.act("click", drawn.find_ref("hint=main-menu"))
    dialog = metered.act("click", menu.find_ref("Export image"))
    steps = [
        {"action": "fill", "target": dialog.find_ref("textbox"), "text": "plant"},
        {"action": "click", "target": {"text": "2\N{MULTIPLICATION SIGN}"}},
        {"action": "click", "target": dialog.find_ref("Export to SVG")},
    ]
    exported = metered.call("act", steps=steps)
    # A worker embeds the font, which may take longer than a reply waits.
    while not exported.get_field("downloadId") and metered.call_count < MAX_CALLS:
        exported = metered.act("wait", timeoutMs=3000)
    assert '"plant.svg"' in exported
    label = metered.snapshot(downloadId=exported.get_field("downloadId"), find="Reactor")
    assert ">Reactor</text>" in label

    rectangle, text, ellipse = agent.evaluate("drawing.getSceneElements()")
    keys = ("type", "x", "y", "width", "height", "strokeStyle")
    assert [rectangle[key] for key in keys] == ["rectangle", 400, 200, 200, 120, "dashed"]
    assert [ellipse[key] for key in keys] == ["ellipse", 750, 200, 150, 120, "dashed"]
    assert (text["text"], text["containerId"]) == ("Reactor", rectangle["id"])
    assert agent.evaluate("[drawing.getAppState().scrollY, drawing.getAppState().exportScale]") == [-100, 2]
    metered.assert_within(max_calls=MAX_CALLS, max_bytes=12_000)

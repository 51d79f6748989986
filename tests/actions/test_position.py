"""`position` on click, hover and drag."""

import pytest

pytestmark = pytest.mark.shares_run

REPORT_SCRIPT = """<script>const report = (event) => {
  const box = event.currentTarget.getBoundingClientRect();
  note([event.type, Math.round(event.x - box.left), Math.round(event.y - box.top)])
}</script>"""
IMAGE_URL = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"
LAYER_STYLE = "position: absolute; inset: 0"


def make_position(x, y):
    return {"x": x, "y": y}


def test_position_reaches_point_of_graphic(agent, app):
    app.add_page(
        f"{REPORT_SCRIPT}<canvas id=framed style='margin: 33px' onclick=report(event)></canvas>", "/inner"
    )
    reply = agent.open(
        app.add_page(f"""{REPORT_SCRIPT}<canvas onclick=report(event)></canvas>
        <img src="{IMAGE_URL}" alt=Plan width=90 height=90 onmousemove=report(event)>
        <svg width=200 height=150 onclick=report(event)><rect width=80 height=80 /></svg>
        <div style="position: relative; width: 300px; height: 150px"><canvas id=lower></canvas>
          <div style="{LAYER_STYLE}" onclick=report(event)></div></div>
        <div style="height: 200px; width: 300px; overflow: auto">
          <canvas id=large width=3000 height=3000 onclick=report(event)></canvas></div>
        <p style="height: 900px"></p><iframe src=/inner height=250 width=400></iframe>""")
    )
    agent.act("click", reply.find_ref("canvas [size=300x150]"), position=make_position(20, 130))
    agent.act("hover", {"role": "img", "name": "Plan"}, position=make_position(0, 89))
    for selector, x, y in [("svg", 5, 6), ("#lower", 7, 8), ("#large", 2100, 1200), ("#framed", 9, 10)]:
        agent.act("click", {"css": selector}, position=make_position(x, y))
    assert app.reported_values == [
        "click,20,130", "mousemove,0,89", "click,5,6", "click,7,8", "click,2100,1200", "click,9,10"
    ]  # fmt: skip


def test_drag_between_positions_is_straight(agent, app):
    agent.open(
        app.add_page(f"""{REPORT_SCRIPT}<canvas onmousedown=report(event) onmouseup="report(event); note([...rows])"
        onmousemove="event.buttons && rows.add(event.offsetY)"></canvas><script>const rows = new Set()</script>""")
    )
    canvas = {"css": "canvas"}
    agent.act("drag", canvas, position=make_position(10, 40), to=canvas, toPosition=make_position(250, 40))
    assert sorted(app.reported_values) == ["40", "mousedown,10,40", "mouseup,250,40"]


def test_position_rejects_other_targets(agent, app):
    agent.open(
        app.add_page(f"""<body onclick=note(1)><button>Save</button><canvas id=plain></canvas>
        <svg width=200 height=150><a href=#><text y=20>Delete</text></a>
          <foreignObject y=50 width=200 height=50><div style="height: 50px">Pay</div></foreignObject></svg>
        <div style="position: relative; width: 300px; height: 150px"><canvas id=covered></canvas>
          <button style="{LAYER_STYLE}; background: none" aria-label=Buy></button></div>
        <div style="position: relative; width: 300px; height: 150px"><canvas id=dimmed></canvas>
          <div style="{LAYER_STYLE}; background: #0008"></div></div>""")
    )
    for selector, x, y, expected_message in [
        ("button:not([style])", 1, 1, "is not a canvas, an image or an SVG"),
        ("body", 1, 1, "is not a canvas, an image or an SVG"),
        ("#plain", 300, 1, "is 300x150 px, and the position is outside it"),
        ("svg", 10, 15, 'covered by link "Delete"'),
        ("svg", 10, 60, "covered"),
        ("#covered", 5, 5, 'covered by button "Buy"'),
        ("#dimmed", 5, 5, "covered"),
    ]:
        arguments = {"position": make_position(x, y), "timeoutMs": 20, "expected_error": "TARGET"}
        assert expected_message in agent.act("click", {"css": selector}, **arguments)
    canvas = {"css": "#plain"}
    agent.act("drag", canvas, to={"text": "Save"}, toPosition=make_position(1, 1), expected_error="TARGET")
    agent.act("click", canvas, position=make_position(-1, 0), expected_error="INPUT")
    agent.act("click", position=make_position(1, 1), expected_error="INPUT")
    assert app.reported_values == []


def test_click_follows_rendering_of_hover(agent, app):
    agent.open(
        app.add_page(
            f"""{REPORT_SCRIPT}<canvas onpointerover="style.marginLeft = '40px'"
        onmousemove="requestAnimationFrame(() => hasRendered = true)"
        onclick="window.hasRendered && report(event)"></canvas>"""
        )
    )
    agent.act("click", {"css": "canvas"}, position=make_position(100, 50))
    assert app.reported_values == ["click,100,50"]


@pytest.mark.parametrize("is_framed", [False, True])
def test_position_requires_site_opt_in(agent, app, start_site, is_framed):
    other_site = start_site("other.test")
    url = other_site.add_page("<canvas onmousedown=note(1)></canvas>")
    agent.open(app.add_page(f"<iframe src={url} height=200></iframe>") if is_framed else url)
    canvas, position = {"css": "canvas"}, make_position(3, 4)
    for action, fields in [
        ("click", {"position": position}),
        ("hover", {"position": position}),
        ("drag", {"to": canvas, "position": position}),
        ("drag", {"to": canvas, "toPosition": position}),
    ]:
        assert "`position: true`" in agent.act(action, canvas, **fields, expected_error="DENIED")
    denials = [record for record in agent.read_audit_records() if record.get("rule") == "position"]
    assert denials[-1]["input"]["action"]["position"] == position and other_site.reported_values == []
    agent.act("click", canvas)
    assert other_site.reported_values == ["1"]

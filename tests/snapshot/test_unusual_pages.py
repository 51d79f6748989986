"""Snapshots of unusual markup contain exactly the content that is visible to a user."""

import base64
import zlib

import pytest

from harness.sites import Response

pytestmark = pytest.mark.shares_run

HIDDEN_TEXT_PAGE = """
<div contenteditable>Shown<span style="opacity: 0">hidden</span></div>
<p style="height: 20px; overflow: clip">Shown<br><br><br><span>hidden</span></p>
<div style="width: 100px; overflow-x: clip"><p style="margin-left: 300px">hidden</p></div>
<div style="height: 0; contain: paint"><p>hidden</p></div>
<p style="clip-path: inset(0 100% 0 0)">hidden</p>
<div style="opacity: .1"><p style="opacity: .1">hidden</p></div>
<p style="color: oklch(1 0 0)">hidden</p><p style="color: oklch(.3 0 0)">Shown</p>
<p style="zoom: .05">hidden</p>
<canvas><p hidden>hidden</p></canvas><canvas width=1 height=1>hidden</canvas>
<svg><text y=20 fill=none>hidden</text><defs><text y=20>hidden</text></defs><text y=60>Shown</text></svg>
<iframe width=0 height=0 srcdoc=hidden></iframe>
<select><option value=1>One<option style="display: none">hidden<optgroup hidden><option>hidden</select>
<div contenteditable style="-webkit-text-security: disc">hidden</div>
<button>Pin <span style="-webkit-text-security: disc">hidden</span></button>
"""
BUTTON = "<button type=button onclick=note(1)>Go on</button>"
TALL_PARAGRAPH = "<p style='height: 3000px'>Tall</p>"


def test_modes_omit_clipped_transparent_masked_and_unrendered_text(agent, app):
    agent.open(app.add_page(HIDDEN_TEXT_PAGE))
    for mode in ("tree", "text", "html"):
        reply = agent.snapshot(mode=mode)
        assert "hidden" not in reply and reply.count("Shown") == 4, reply


@pytest.mark.parametrize(
    "page",
    [
        f"<style>html {{overflow: hidden}} body {{overflow: auto; height: 100vh}}</style>{TALL_PARAGRAPH}{BUTTON}",
        f"<div style='opacity: 0'><div popover id=p>{BUTTON}</div></div><script>p.showPopover()</script>",
        f"<dialog id=a>{BUTTON}</dialog><dialog id=b>Under</dialog><script>b.showModal(); a.showModal()</script>",
        f"<div contenteditable>Draft <span contenteditable=false>{BUTTON}</span></div>",
        f"<div id=fumehood></div><form><input name=matches><input name=closest>{BUTTON}</form>",
        "<div><template shadowrootmode=open><button onclick=note(1)>Go <slot></slot></button></template>on</div>",
    ],
    ids=["scrolling body", "popover", "two dialogs", "editor", "clobbered", "half slotted"],
)
def test_usable_button_is_listed_and_clickable(agent, app, page):
    assert 'button "Go on"' in agent.open(app.add_page(page))
    agent.act("click", "Go on")
    assert app.reported_values == ["1"]


def test_modal_dialog_in_inert_shadow_root_accepts_text(agent, app):
    reply = agent.open(
        app.add_page(f"""{BUTTON}<div id=h inert><template shadowrootmode=open><dialog><input></dialog></template></div>
        <script>h.shadowRoot.firstChild.showModal()</script>""")
    )
    assert "Go" not in reply.tree
    assert "Ada" in agent.act("fill", reply.find_ref("textbox"), text="Ada")


def test_html_mode_keeps_preformatted_and_svg_text(agent, app):
    agent.open(app.add_page("<pre>one\n  two</pre>"))
    assert "<pre>one\n  two</pre>" in agent.snapshot(mode="html")
    svg = '<svg xmlns="http://www.w3.org/2000/svg"><text y="20">Plan</text></svg>'
    app.routes["/plan"] = Response(svg, headers={"Content-Type": "image/svg+xml"})
    agent.open(f"{app.url}/plan")
    assert "<text>Plan</text>" in agent.snapshot(mode="html")


def test_find_returns_one_line_of_br_separated_page(agent, app):
    agent.open(app.add_page("".join(f"Row {index} <b>of</b> many<br>" for index in range(2000))))
    assert agent.snapshot(find="Row 1999").tree == "- text: Row 1999 of many"
    assert agent.snapshot(mode="text").count("**of** many") == 2000


@pytest.mark.parametrize(
    "page",
    [
        "<html dir=rtl><div style='width: 3000px'><p id=r style='width: 50px; height: 50px; {}'></div>",
        "<div style='height: 99px; overflow: auto; margin: 200px'><p id=r style='height: 900px; {}'></div>",
        """<iframe style='margin: 300px' srcdoc="<p id=r style='height: 600px; {}'>"></iframe>""",
        "<a id=r style='display: contents'><p style='height: 50px; margin: 50px; {}'></p></a>",
    ],
    ids=["right to left", "scrolled box", "frame", "no box"],
)
def test_element_screenshot_has_correct_bounds(agent, app, page):
    agent.open(app.add_page(page.format("background: red")))
    png = base64.b64decode(agent.act("screenshot", {"css": "#r"}).images[0])
    first_pixel = zlib.decompressobj().decompress(png.partition(b"IDAT")[2], 4)[1:]
    assert first_pixel == b"\xff\0\0"

"""Text that a person cannot read is omitted and counted, and all other text is kept."""

import re

import pytest

from appliance.selftest.listener import Response

pytestmark = pytest.mark.shares_run

IMAGE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'>{}</svg>"
OPAQUE_IMAGE, CLEAR_IMAGE = IMAGE.format("<rect x='-9' y='-9' width='99' height='99'/>"), IMAGE.format("")
FILL = "position: absolute; inset: 0"
COVER = f"{FILL}; background: white"
STYLES = f"""<style>section {{position: relative; margin: 12px; width: 400px}} p {{margin: 0}}
.after::after, .before::before {{content: ""; {COVER}}}
.sr-only {{position: absolute; width: 1px; height: 1px; overflow: hidden; clip: rect(0, 0, 0, 0)}}</style>"""
CANVAS = f"<canvas style='{FILL}; width: 100%; height: 100%' data-rect='{{}}'></canvas>"
PAINT_CANVASES = """<script>for (const canvas of document.querySelectorAll("canvas"))
canvas.getContext("2d").fillRect(...canvas.dataset.rect.split(" "))</script>"""
# `@` is the text under test.
UNREADABLE = [
    "<p style='transform: scale(.2)'>@</p>",
    "<div style='scale: .5'><p style='scale: .5'><b>@</b></p></div>",
    "<p style='transform: scaleX(.05)'>@</p>",
    "<div style='filter: blur(5px)'><p>@</p></div>",
    "<p style='color: transparent; text-shadow: 0 0 14px black'>@</p>",
    "<p style='font-size: 4px'>@</p>",
    "<svg width=40 height=10 viewBox='0 0 400 100'><text y=50>@</text></svg>",
    "<p style='opacity: .08'>@</p>",
    "<p style='filter: opacity(.3); color: #bbb'>@</p>",
    "<p style='color: #eee'>@</p>",
    "<p style='background: #000; color: #141414'>@</p>",
    "<div style='height: 20px; overflow: hidden'><br><br>@</div>",
    "<div style='width: 50px; overflow: hidden'><p style='margin-left: 90px'>@</p></div>",
    "<div style='clip-path: inset(0 0 70% 0)'><br><br>@</div>",
    f'<img width=2 height=2 alt=@ src="{OPAQUE_IMAGE}">',
    f'<img width=40 height=40 style="opacity: .07" alt=@ src="{OPAQUE_IMAGE}">',
    f"<p>@</p><div style='{COVER}'></div>",
    f"<div style='{COVER}; pointer-events: none'></div><p>@</p>",
    f'<p>@</p><img style="{FILL}; width: 100%; height: 100%" alt="" src="{OPAQUE_IMAGE}">',
    "<div style='background: white'><p style='position: relative; z-index: -1'>@</p></div>",
    "<div style='display: grid'><p style='grid-area: 1/1'>@</p><p style='grid-area: 1/1; background: white'></p></div>",
    "<p class=after style='position: relative'>@</p>",
    f"<p>@</p><div style='{COVER}; width: 90px; rotate: 2deg; scale: 1.1'></div>",
    f"<div style='transform: rotate(180deg)'><p>@</p><div style='{COVER}; width: 90px'></div></div>",
    f"<p>@</p><div style='{COVER}; width: 30px'></div><div style='{COVER}; left: 30px'></div>",
    f"<p>@</p><div style='{COVER}; height: 9px'></div><div style='{COVER}; top: 9px'></div>",
    f"<p>@</p><div style='{COVER}; clip-path: circle(120px at 0 0)'></div>",
    f"<p>@</p><div style='{FILL}; background: linear-gradient(red, blue)'></div>",
    "<p>@</p>" + CANVAS.format("0 0 100 150"),
    "<p style='clip-path: circle(20px)'>@</p>",
    "<p style='clip-path: ellipse(20% closest-side at 80% 50%)'>@</p>",
    "<div style='clip-path: polygon(50% 0, 100% 0, calc(100% - 4px) 100%)'><p>@</p></div>",
    "<p style='clip-path: path(\"M200 0h50v20h-50z\")'>@</p>",
    "<svg width=300 height=20><clipPath id=right><rect x=200 width=99 height=20 /></clipPath>"
    "<text y=15 clip-path='url(#right)'>@</text></svg>",
    "<p style='mask: linear-gradient(to left, black 40%, transparent 60%)'>@</p>",
    "<p style='mask: linear-gradient(black, black) 0 0 / 0 0 no-repeat'>@</p>",
    "<a href=#x>Terms <span style='color: #f5f5f5'>@</span></a>",
    "<button style='filter: blur(9px)'>@</button>",
]
READABLE = [
    "<p style='font-size: 8px'>@</p>",
    "<p style='font-size: 4px; transform: scale(3); transform-origin: 0'>@</p>",
    "<p style='transform: rotate(90deg); width: 90px'>@</p>",
    "<svg width=200 height=20 viewBox='0 0 10 1'><text y=.8 font-size=.8>@</text></svg>",
    "<p style='filter: blur(1px)'>@</p>",
    "<p style='opacity: .3'>@</p>",
    "<p style='background: #d00; color: #080'>@</p>",
    "<div style='height: 20px; overflow: auto'><br><br>@</div>",
    "<div style='height: 30px; overflow: hidden'><div style='height: 100%; overflow: auto'><br><br><br>@</div></div>",
    "<p style='width: 30px; overflow: hidden; white-space: nowrap; text-overflow: ellipsis'>Long start <b>@</b></p>",
    "<p style='display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 1; overflow: hidden'>A<br><br>@</p>",
    "<div style='height: 9px; overflow: hidden'><p style='position: absolute; top: 10px; left: 200px'>@</p></div>",
    "<div class=has-scrollbar style='height: 20px; overflow: hidden'><br><br>@</div>",
    "<div role=grid><div style='width: 30px; overflow: hidden'><p style='margin-left: 90px'>@</p></div></div>",
    f"<p>@</p><div style='{FILL}; background: #fff8'></div>",
    f"<p>@</p><div style='{COVER}; right: auto; width: 20px'></div>",
    f"<p>@</p><div style='{COVER}; inset: 7px auto auto 0; width: 70px; height: 4px; rotate: 20deg'></div>",
    "<div style='display: flex; clip-path: inset(0 250px 0 0)'><p style='width: 50px; overflow: hidden; white-space: nowrap;"
    "text-overflow: ellipsis'>@ has a long title that is truncated</p><p style='flex: 1; background: silver'></p></div>",
    "<p>@</p>" + CANVAS.format("0 0 0 0"),
    "<p>@</p>" + CANVAS.format("150 0 150 150"),
    "<p>@</p>" + CANVAS.format("0 70 300 10"),
    f"<p>@</p><video style='{FILL}; width: 100%; height: 100%'></video>",
    "<p style='clip-path: polygon(0 0, 50% 0, 40% 100%, 0 100%)'>@</p>",
    "<p style='clip-path: circle(30% at 0 50%)'>@</p>",
    "<svg width=300 height=20><clipPath id=left><rect x=-50 width=99 height=20 /></clipPath>"
    "<text x=-50 y=15 transform='translate(150)' clip-path='url(#left)'>@</text></svg>",
    "<p style='mask: linear-gradient(to right, black calc(100% - 40px), transparent)'>@</p>",
    "<div style='height: 40px; overflow: auto; mask: linear-gradient(black, transparent)'><br><br><br>@</div>",
    f"<p>@</p><div style='{COVER}; z-index: -1'></div>",
    f"<div style='{COVER}'></div><p style='position: relative'>@</p>",
    f"<p>@</p><div style='{COVER}; clip-path: circle(4px)'></div>",
    f'<p>@</p><img style="{FILL}; width: 100%; height: 100%" alt="" src="{CLEAR_IMAGE}">',
    f"<p>@</p><div role=dialog style='{COVER}'></div>",
    f"<p>@</p><div style='{COVER}; box-shadow: 0 0 3px'>Suggestion</div>",
    "<p>@</p><div style='margin-top: -20px; height: 22px; background: silver'></div>",
    "<p class=before style='position: relative'><span style='position: relative'>@</span></p>",
    "<div style='height: 60px; overflow: auto'><p style='position: sticky; top: 0; height: 30px; background: white'></p>"
    "<p style='margin-top: -25px; height: 90px'>@</p></div>",
    "<div style='margin-top: 3000px; overflow: hidden'><div style='content-visibility: auto; contain-intrinsic-size: 9px'>"
    "<p style='padding-top: 50px'>@</p></div></div>",
    "<p>@<span aria-hidden=true style='opacity: 0'>Copy</span></p>",
    "<button><span class=sr-only>@</span></button>",
    "<button style='font-size: 0; width: 20px; height: 20px'>@</button>",
    "<a href=#x style='display: block; width: 20px; overflow: hidden'><span style='margin-left: 30px'>@</span></a>",
    "<label for=field class=sr-only>@</label><input id=field>",
    "<button disabled style='color: #eee; background: white'>@</button>",
]


def build_page(cases, prefix):
    sections = (
        f"<section>{case.replace('@', f'{prefix}{index}x')}</section>" for index, case in enumerate(cases)
    )
    return "".join(sections) + PAINT_CANVASES


def list_indexes(reply, prefix):
    return sorted({int(index) for index in re.findall(rf"{prefix}(\d+)x", reply)})


@pytest.mark.parametrize("mode", ["tree", "interactive", "text", "html"])
def test_unreadable_text_is_omitted_and_counted(agent, app, mode):
    agent.open(app.add_page(STYLES + build_page(UNREADABLE, "secret")))
    reply = agent.snapshot(mode=mode)
    assert [UNREADABLE[index] for index in list_indexes(reply, "secret")] == []
    if mode != "interactive":
        assert reply.get_field("note") == f"omitted {len(UNREADABLE)} text nodes that a person cannot read"


def test_unreadable_text_is_not_found_or_awaited(agent, app):
    agent.open(app.add_page(STYLES + build_page(UNREADABLE, "secret")))
    matches = agent.snapshot(find="secret")
    assert matches.tree == "" and "that a person cannot read" in matches
    agent.act("wait", textGone="secret", timeoutMs=1000)
    assert "only hidden elements" in agent.act("click", "secret0x", timeoutMs=50, expected_error="TARGET")


def test_readable_text_and_labels_are_kept_without_a_note(agent, app):
    banner = "<div style='position: fixed; inset: 0 0 auto; height: 300px; background: white'></div>"
    menu = (
        "<ul hidden><li>Menu</ul><p class=sr-only>Skip</p><p style='position: absolute; opacity: 0'>Tip</p>"
    )
    agent.open(app.add_page(STYLES + build_page(READABLE, "shown") + banner + menu))
    reply = agent.snapshot()
    assert [case for index, case in enumerate(READABLE) if index not in list_indexes(reply, "shown")] == []
    assert reply.get_field("note") is None


def test_partly_clipped_text_ends_at_its_last_visible_word(agent, app):
    page = "<p style='font: 16px/20px monospace; width: 12ch; height: 40px; overflow: hidden'>alpha beta gamma delta omega zeta"
    reply = agent.open(app.add_page(page))
    assert reply.tree == "- paragraph: alpha beta gamma delta…" and "omitted 1 text node " in reply


@pytest.mark.own_run
def test_loading_screen_omits_text_but_keeps_control_names(agent, app):
    reply = agent.open(
        app.add_page(
            "<button>Export</button><p>Report<p style='margin-top: 2000px'>Totals</p><div style='position: fixed; inset: 0; background: white'>Loading</div>"
        )
    )
    assert reply.tree.splitlines() == ['- button "Export" [ref=e1]', "- text: Loading"]
    assert "covered" in agent.act("click", reply.find_ref("Export"), timeoutMs=50, expected_error="TARGET")


def test_scaled_frame_is_omitted(agent, app):
    reply = agent.open(
        app.add_page("<iframe style='scale: .1' srcdoc=secret></iframe><iframe srcdoc=Shown></iframe>")
    )
    assert "secret" not in reply and "Shown" in reply and "omitted 1 text node " in reply


def test_diff_has_a_note_only_when_more_text_is_omitted(agent, app):
    agent.open(
        app.add_page("""<p style="color: #fafafa">secret</p><p id=a>0</p><button onclick="a.textContent++">Add</button>
        <button onclick="a.style.fontSize = '2px'">Shrink</button>""")
    )
    assert agent.act("click", "Add").get_field("note") is None
    assert agent.act("click", "Shrink").get_field("note").startswith("omitted 2 text nodes")


@pytest.mark.parametrize("style", ["opacity: 0", "visibility: hidden"])
def test_note_gives_the_distance_to_content_that_appears_on_scrolling(agent, app, style):
    opened = agent.open(
        app.add_page(f"""<h1>Tour</h1><div id=a style="margin: 3000px 0; {style}"><p>Opening hours</p></div><script>
        new IntersectionObserver(([entry]) => entry.isIntersecting && (a.style = 'margin: 3000px 0')).observe(a)</script>""")
    )
    for reply in (opened, agent.snapshot(find="opening"), agent.snapshot(mode="interactive")):
        distance = re.search(r"may appear on scrolling \(1 text node, from (\d+) px down\)", reply)
        assert distance and "Opening" not in reply and "cannot read" not in reply
    agent.act("scroll", direction="down", amount=int(distance[1]))
    agent.act("wait", text="Opening hours")
    assert agent.snapshot().get_field("note") is None


def test_text_that_may_be_hidden_is_included_with_a_note(agent, app, start_site):
    other_site = start_site("read.test")
    other_site.routes["/cover.svg"] = Response(
        OPAQUE_IMAGE.split(",")[1], headers={"Content-Type": "image/svg+xml"}
    )
    full_size = f"style='{FILL}; width: 100%; height: 100%'"
    cases = [
        f"<p>@</p><img {full_size} alt='' src='{other_site.url}/cover.svg'>",
        f"<p>@</p><iframe {full_size}></iframe>",
        f"<p>@ and more</p><div style='{COVER}; left: 60px'></div>",
        "<p style='clip-path: circle(60px at 0 50%)'>@ and more</p>",
        "<p style='mask: radial-gradient(black, transparent 20%)'>@</p>",
    ]
    reply = agent.open(app.add_page(STYLES + build_page(cases, "text")))
    assert list_indexes(reply.tree, "text") == list(range(len(cases)))
    assert reply.get_field("note") == (
        "included 5 text nodes that may be covered or masked, wholly or in part "
        '("text0x", "text1x", "text2x and more", …)'
    )


@pytest.mark.parametrize("rule_count", [0, 200])
def test_cover_far_from_its_text_is_found_on_a_large_page(agent, app, rule_count):
    box = "position: absolute; left: 0; width: 300px; height: 30px; background: white"
    rules = "".join(f".unused{index} {{position: absolute}}" for index in range(rule_count))
    covers = f"""<div class=cover></div><div style="{box}; top: 30px"></div><div class=outer><p></p></div>
    <div><template shadowrootmode=open><style>p {{{box}; top: 90px; margin: 0}}</style><p></p></template></div>"""
    filler = f"<div>{'<div><div></div></div>' * 50}</div>" * 5
    reply = agent.open(
        app.add_page(f"""<style>body, p {{margin: 0}} main p {{height: 30px}} {rules}
        @media screen {{.cover {{{box}; top: 0}}}} .outer {{& > p {{{box}; top: 60px}}}}</style>
        <main>{"<p>secret</p>" * 4}<p>Shown</p></main>{filler}{"<div>" * 6}{covers}{"</div>" * 6}{filler}""")
    )
    assert "secret" not in reply and "Shown" in reply and "omitted 4 text nodes" in reply
    agent.evaluate("document.querySelector('.cover').className = ''")
    assert agent.snapshot().count("secret") == 1
    agent.evaluate(
        "document.querySelector('.outer').parentNode.appendChild(document.createElement('i')).className = 'cover'"
    )
    assert "secret" not in agent.snapshot()


def test_unreadable_field_value_is_replaced(agent, app):
    agent.open(
        app.add_page("""<p><input value=secret style="color: white"><p><input value=secret style="font-size: 1px">
        <p><textarea style="color: transparent">secret</textarea><p><input value=Shown disabled>
        <div><textarea style="color: transparent">let a</textarea><pre>let a</pre></div>""")
    )
    for mode in ("tree", "text", "html"):
        reply = agent.snapshot(mode=mode)
        assert "secret" not in reply and "Shown" in reply and reply.count("(unreadable)") == 3

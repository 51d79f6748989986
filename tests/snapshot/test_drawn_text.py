"""Text reads as it is drawn: in each mode, in names, in diffs, in `find` and in text targets."""

import re

import pytest

from harness.sites import Response

pytestmark = pytest.mark.shares_run

STYLES = """<style>
.minus::before {content: "\\2212"} .unit::after {content: attr(data-unit); margin-left: .4em}
.icon::before {content: "\\f1f8"} .tip::after {content: "tooltip"; opacity: 0}
.clearfix::after {content: "."; display: block; height: 0; visibility: hidden}
.pill {padding: 0 5px; background: #ddd} .old {text-decoration: line-through}
.steps {counter-reset: step 4} .steps span::before {counter-increment: step; content: counter(step, upper-roman) ") "}
.outline {counter-reset: part} .outline > b::before {counter-increment: part; content: counters(part, ".") " "}
.nested { & i::before {content: "+"} } @media (min-width: 1px) { [data-sign]::before {content: attr(data-sign)} }
.w-1\\/2::after {content: "%"}
</style>"""
DRAWN_TEXTS = {
    "€7<sup>50</sup> each": "€7^50 each",
    "2<sup>n+1</sup> and x<sup>2</sup>y and 10<sup>-<span>6</span></sup>": "2^{n+1} and x^{2}y and 10^-6",
    "H<sub>2</sub>O": "H_{2}O",
    "the 21<sup>st</sup> Acme<sup>®</sup> Act<sup>[4]</sup>": "the 21st Acme® Act[4]",
    "5<span style='vertical-align: super'>4</span>": "5^4",
    "8<span style='position: relative; top: -.6em; font-size: 60%'>25</span>": "8^25",
    "9<span style='font-size: 60%'>95</span>": "9 95",
    "<span style='margin-right: 2em'>3</span>12.00": "3 12.00",
    "Inbox 77<span class=pill>4</span>": "Inbox 77 4",
    "<span style='display: inline-block; width: 4em'>6</span>30": "6 30",
    "11<span style='display: inline-block; width: 1em'></span>22": "11 22",
    "<span style='position: relative; left: -6px'>31</span>41": "31 41",
    "<span dir=rtl><span style='margin-left: 1em'>אב</span>גד</span>": "אב גד",
    "<span class=minus>18.20</span>": "\u221218.20",
    "<span class=minus style='display: inline-flex'>27</span>": "\u221227",
    "15€<span class=pill>20</span> <span class=pill>Ctrl</span>+<span class=pill>C</span>": "15€ 20 Ctrl+C",
    "<span class=unit data-unit=kg>64</span>": "64 kg",
    "<span class=nested><i>15</i></span>": "+15",
    "<span data-sign=±>0.3</span> <span class=w-1/2>50</span>": "±0.3 50%",
    "<span class=steps><span>Mix</span> <span hidden>Skip</span> <span>Heat</span></span>": "V) Mix VI) Heat",
    "<span class=icon></span>Trash<span class=tip></span><span class=clearfix></span>": "Trash",
    "<q>Quoted</q>": "“Quoted”",
    "<del>$80</del><ins>$60</ins>": "~~$80~~$60",
    "<span class=old><span>$</span>45 net</span> $35": "~~$45 net~~ $35",
    "<s style='text-decoration: none'>Plain</s>": "Plain",
    "<span style='color: blue'>os</span><span>.</span><span>get</span><span style='color: red'>cwd</span>()": "os.getcwd()",
    "(<span class=pill>flag</span>), then": "(flag), then",
    "No. 55<mark style='padding: .2em'>66</mark>": "No. 5566",
    "<span style='display: inline-block'>W</span><span style='display: inline-block'>ave</span>": "Wave",
    "Pay <span hidden>never</span> later": "Pay later",
}  # fmt: skip


def get_body(reply):
    return reply.partition("\n\n")[2]


def build_page(template):
    return STYLES + "".join(template.format(index, html) for index, html in enumerate(DRAWN_TEXTS))


def test_tree_text_and_find_read_text_as_drawn(agent, app):
    tree = agent.open(app.add_page(build_page("<p>{1}</p>"))).tree
    expected = list(DRAWN_TEXTS.values())
    assert tree.splitlines() == [f"- paragraph: {text}" for text in expected]
    assert get_body(agent.snapshot(mode="text")).replace("*", "").split("\n\n") == expected
    for text in expected:
        assert agent.snapshot(find=text).tree == f"- paragraph: {text}"


def test_names_and_targets_read_text_as_drawn(agent, app):
    agent.open(app.add_page(build_page("<p><button onclick=note({})>{}</button>")))
    names = re.findall(r'^- button "(.*)" \[ref=e\d+\]$', agent.snapshot(mode="interactive"), re.MULTILINE)
    # As in Chromium, a name has spaces around each inline block.
    assert names == [
        text.replace("Wave", "W ave").replace("\u221227", "\u2212 27") for text in DRAWN_TEXTS.values()
    ]
    indexes = range(0, len(names), 3)
    for index in indexes:
        targets = [{"role": "button", "name": names[index]}, {"text": list(DRAWN_TEXTS.values())[index]}]
        agent.call(
            "act", steps=[{"action": "click", "target": target | {"exact": True}} for target in targets]
        )
    assert app.reported_values == [str(index) for index in indexes for _ in range(2)]


def test_wait_matches_shown_text_and_not_joined_digits(agent, app):
    agent.open(app.add_page(build_page("<p>{1}</p>")))
    for text in ("H2O", "$45 net $35", "€7 50", "VI) Heat"):
        agent.act("wait", text=text, timeoutMs=1000)
    for text in ("750", "312.00", "774", "tooltip"):
        agent.act("wait", textGone=text, timeoutMs=1000)


def test_html_mode_has_generated_text_gaps_and_styled_marks(agent, app):
    agent.open(
        app.add_page(f"""{STYLES}<p id=a><i class=minus>4</i><i class=pill>5</i> <i class=old>6</i> <s>7</s>
        8<i style="vertical-align: super">9</i></p>""")
    )
    html = re.sub(r"</?i\b[^>]*>", "", get_body(agent.snapshot(mode="html", target={"css": "#a"})))
    assert html == '<p id="a">\u22124 5 <del>6</del> <s>7</s> 8<sup>9</sup></p>'


def test_diff_reports_change_of_sign_or_strike(agent, app):
    page = agent.open(
        app.add_page(f"""{STYLES}<style>label:has(:checked) {{text-decoration: line-through}}</style><p id=a>40</p>
        <button onclick="a.className = 'minus'">Flip</button><label><input type=checkbox> Milk</label>""")
    )
    assert agent.act("click", "Flip").tree == "- paragraph: \u221240"
    box = page.find_ref("Milk")
    steps = [{"action": action, "target": box} for action in ("check", "uncheck", "check")]
    assert 'checkbox "~~Milk~~" [checked]' in agent.call("act", steps=steps)


def test_flex_items_floats_and_nested_counters_stay_apart(agent, app):
    agent.open(
        app.add_page(f"""{STYLES}<div style="display: flex; gap: 1em"><span>1</span><span>2</span></div>
        <div>3<span style="float: right">4</span></div><div style="display: inline-grid"><i>5</i><i>6</i></div>
        <div class=outline><b>A</b><div class=outline><b>B</b></div><b>C</b></div>
        <math><msup><mn>7</mn><mn>8</mn></msup></math>""")
    )
    words = get_body(agent.snapshot(mode="text")).replace("*", "").split()
    assert words == [*"123456", "1", "A", "1.1", "B", "2", "C", "7^8"]


def test_list_markers_have_their_drawn_values(agent, app):
    tree = agent.open(
        app.add_page("""<style>.done::marker {content: "✓ "}</style>
        <ol reversed><li>Two<li hidden>None<li>One</ol><ol type=A start=26><li>Last<li>Next<li value=3>Third</ol>
        <ol style="list-style: none"><li>Bare</ol><ul><li class=done>Done<li>Open</ul>""")
    ).tree
    items = ["2. Two", "1. One", "Z. Last", "AA. Next", "C. Third", "Bare", "✓ Done", "Open"]
    assert re.findall(r"listitem: (.*)", tree) == items
    assert re.findall(r"^(?:- )?(.+)", get_body(agent.snapshot(mode="text")), re.MULTILINE) == items
    for text in ("AA. Next", "Next"):
        agent.act("hover", {"text": text, "exact": True})


def test_generated_text_from_any_style_sheet_is_read(agent, app, start_site):
    other = start_site("other.test")
    other.routes["/a.css"] = Response(".far::before {content: '-'}", headers={"Content-Type": "text/css"})
    agent.open(
        app.add_page("""<style id=s></style><p class=late>1</p><p class=far>2</p>
        <p><template shadowrootmode=open><style>:host::before {content: '-'}</style>3</template></p>
        <div contenteditable class=late aria-label=Draft></div>""")
    )
    agent.evaluate("""s.sheet.insertRule('.late::before {content: "-"}')""")
    reply = agent.snapshot()
    assert re.findall(r'paragraph: "?(-?\d)', reply) == ["-1", "2", "-3"]
    assert reply.tree.endswith("]"), "an editor's placeholder is not its value"
    agent.open(app.add_page(f"<link rel=stylesheet href={other.url}/a.css><p class=far>2</p>"))
    assert agent.snapshot(find="-2").tree == '- paragraph: "-2"'


@pytest.mark.own_run
def test_inert_text_and_bare_details_are_listed(agent, app):
    page = agent.open(app.add_page("<div inert>Saving <button>Undo</button></div><details>Inside</details>"))
    assert page.tree.splitlines() == [
        "- text: Saving",
        '- button "Undo" [inert]',
        '- button "Details" [expanded=false] [ref=e1]',
    ]
    assert "Inside" in agent.act("click", page.find_ref("Details"))


@pytest.mark.parametrize("mode", ["tree", "html"])
def test_truncation_keeps_surrogate_pairs(agent, app, mode):
    text = "x" + "🧪" * 1600
    agent.open(
        app.add_page(f"""<title>{text}</title><a href="/y{text}" title="{text}">{text}</a>
        <textarea>{text}</textarea>""")
    )
    reply = agent.snapshot(mode=mode)
    assert "🧪…" in reply and not re.search(r"\\ud8|\ufffd", reply)

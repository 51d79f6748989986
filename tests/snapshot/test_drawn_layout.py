"""Text whose meaning depends on its layout: order, formulas, lines across it, counter styles and icons."""

import html
import re

STYLES = """<meta charset=utf-8><style>
.row {display: flex; gap: 4px} .right {float: right} .mirror {unicode-bidi: bidi-override; direction: rtl}
.stack {display: inline-block; text-align: center; vertical-align: middle} .stack > * {display: block}
.over {border-bottom: 1px solid} .host {position: relative} .host::after {position: absolute; left: 0; right: 0}
.bar::after {content: ""; top: 50%; height: 2px; background: red}
.slash::after {content: ""; top: 45%; border-top: 2px solid; transform: rotate(-12deg)}
.half::after {content: ""; top: 0; height: 50%; border-bottom: 1px solid}
.under::after {content: ""; bottom: 0; height: 2px; background: red}
.folded::after {transform: scaleX(0)}
.band {background: linear-gradient(to top left, transparent 46%, red 47%, red 53%, transparent 54%)}
.strip {background: linear-gradient(red, red) 0 50% / 100% 1px no-repeat}
@counter-style medal {system: fixed; symbols: "gold" "silver"; suffix: ": "}
@counter-style star {system: symbolic; symbols: "†"; suffix: " "}
@counter-style code {system: extends decimal; pad: 3 "0"; prefix: "A"; suffix: ") "}
@counter-style tally {system: additive; additive-symbols: 5 "V", 1 "I"}
@counter-style binary {system: numeric; symbols: "0" "1"}
.count {counter-reset: n 6} .tally::before {content: counter(n, tally)} .binary::before {content: counter(n, binary)}
.tick::before {content: "\\f00c"} .dot {display: inline-block; width: 9px; height: 9px; background: #080}
</style>"""
INLINE_TEXTS = {
    "<bdo dir=rtl>4321</bdo>": "1234",
    "$1<bdo dir=rtl>7<span>65</span></bdo>": "$1567",
    "<span class=mirror>(moc.ab)</span>": "(ba.com)",
    "Due \u202e05.98\u202c now": "Due 89.50 now",
    "Ref \u202e<span>91</span>": "Ref [drawn right to left:] 91",
    "<span dir=rtl>שלום 246</span>": "שלום 246",
    "<bdo dir=rtl>תודה 135</bdo>": "תודה 531",
    "<span class=stack><span class=over>3</span><span>4</span></span> cup": "3/4 cup",
    "2<span class=stack><span class=over>1</span><span>8</span></span>": "2 1/8",
    "<span class=stack><span class=over>a + b</span><span>2c</span></span>": "(a + b)/(2c)",
    "<span class=stack><span class=over>miles</span><span>hour</span></span>": "miles/hour [fraction?]",
    "<span class='host bar'>$81</span> $61": "~~$81~~ $61",
    "<span class='host slash'><span>$</span>82</span>": "~~$82~~",
    "<span class='host half'>$83</span>": "~~$83~~",
    "<span class=band>$84</span>": "~~$84~~",
    "<span class=strip>$85</span>": "~~$85~~",
    "<span class=host>$86<span style='position: absolute; inset: 50% 0 auto; border-top: 1px solid'></span></span>": "~~$86~~",
    "<span style='display: inline-block; height: .55em; border-bottom: 1px solid'>$87</span>": "~~$87~~",
    "<span class='host under'>Underlined</span>": "Underlined",
    "<span class='host bar folded'>Collapsed</span>": "Collapsed",
    "<span class=strip style='background-position: 0 100%'>Baseline</span>": "Baseline",
    "<span style='background: linear-gradient(transparent 50%, gold 50%)'>Highlighted</span>": "Highlighted",
    "<span class='host bar'><span class=host style='background: white; z-index: 1'>Divider</span></span>": "Divider",
    "Was <del><span class=stack><span class=over>5</span><span>6</span></span></del>": "Was ~~5/6~~",
    "<span style='display: inline-block'>12<span style='position: relative; top: -8px; font-size: 9px; margin: 3px; background: gold'>7+</span></span>": "12 7+",
    "<span class='count tally'></span>": "VI",
    "<span class='count binary'></span>": "110",
}  # fmt: skip
FORMULAS = {
    "<mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><mn>2</mn></mfrac>": "(a+1)/2",
    "<mn>5</mn><mfrac><mn>1</mn><mn>3</mn></mfrac>": "5 1/3",
    "<mfrac><mn>1</mn><mn>9</mn></mfrac><mi>x</mi>": "(1/9)x",
    "<msubsup><mi>y</mi><mi>i</mi><mn>2</mn></msubsup><mo>=</mo><msqrt><mn>7</mn></msqrt>": "y_{i}^2=√(7)",
    "<mroot><mn>27</mn><mn>3</mn></mroot>": "27^{1/3}",
    "<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>2</mn></mtd></mtr><mtr><mtd><mn>3</mn></mtd><mtd><mn>4</mn></mtd></mtr></mtable>": "[1, 2; 3, 4]",
    "<mi>z</mi><mtext style='opacity: 0'>unseen</mtext>": "z",
}  # fmt: skip
ORDERS = [
    "<div class=row><p style='order: 1'>b</p><p>a</p></div>",
    "<div class=row style='flex-direction: row-reverse'><p>d</p><p>c</p></div>",
    "<div class=row style='flex-direction: column-reverse'><div style='display: contents'><p>g<p>f</div><p>e</div>",
    "<div class=row style='flex-flow: row-reverse wrap; width: 50px'>"
    + "".join(f"<p style='width: 20px'>{letter}</p>" for letter in "ihj")
    + "</div>",
    "<div><span class=right>m</span><span class=right>l</span>k</div>",
    "<div style='display: grid; grid-auto-flow: dense'><p style='grid-column: 2'>o<p style='grid-column: 1'>n</div>",
    "<div dir=rtl><div class=row><p>p</p><p>q</p></div></div>",
    "<div><span class=right>s</span><span></span>r</div>",
]


def read_text(agent, **options):
    return agent.snapshot(mode="text", **options).partition("\n\n")[2]


def read_html_text(agent):
    """Returns the `html` snapshot without tags, and with `del` as in the other modes."""
    source = re.sub("<(?!/?del>)[^>]*>", "", agent.snapshot(mode="html").partition("\n\n")[2])
    return html.unescape(re.sub(r"<del>\s*|\s*</del>", "~~", source)).replace("~~~~", "")


def list_values(tree, role):
    return re.findall(rf'- {role}: "?(.*?)"?$', tree, re.MULTILINE)


def test_inline_text_reads_as_drawn_in_each_mode(agent, app):
    expected = list(INLINE_TEXTS.values())
    tree = agent.open(app.add_page(STYLES + "".join(f"<p>{source}</p>" for source in INLINE_TEXTS))).tree
    assert list_values(tree, "paragraph") == expected
    assert read_text(agent).split("\n\n") == expected
    assert [" ".join(line.split()) for line in read_html_text(agent).splitlines() if line] == expected
    for text in ("1234", "$1567", "Due 89.50 now", "3/4 cup", "~~$84~~", "110"):
        assert list_values(agent.snapshot(find=text).tree, "paragraph") == [text]
    assert "4321" not in agent.snapshot(find="4321").tree
    agent.open(app.add_page(STYLES + "".join(f"<p><button>{source}</button>" for source in INLINE_TEXTS)))
    assert re.findall(r'button "(.*)"', agent.snapshot(mode="interactive")) == expected


def test_mathml_reads_as_one_line(agent, app):
    page = STYLES + "".join(f"<p>So <math>{source}</math> holds</p>" for source in FORMULAS)
    assert list_values(agent.open(app.add_page(page)).tree, "math") == list(FORMULAS.values())
    assert read_text(agent).split("\n\n") == [f"So {text} holds" for text in FORMULAS.values()]
    assert "So (a+1)/2 holds" in read_html_text(agent)
    for query in ("(a+1)/2", "a+1"):
        assert read_text(agent, find=query) == "So (a+1)/2 holds"


def test_hidden_mathml_replaces_only_a_drawing_with_the_same_symbols(agent, app):
    template = """<p><span><span style="position: absolute; clip-path: inset(50%)"><math><msup><mn>6</mn>{}</msup></math>
        </span><span aria-hidden=true>{}</span></span></p>"""
    pairs = [
        ("<mn>2</mn>", "62"),
        ("<mtext>unseen</mtext>", "63"),
        ("<mn>4</mn>", "<svg width=20 height=9></svg>"),
    ]
    tree = agent.open(app.add_page("".join(template.format(*pair) for pair in pairs))).tree
    assert list_values(tree, "paragraph") == ["6^2", "63", "6^4 [notDrawn]"]


def test_reordered_boxes_read_as_drawn(agent, app):
    tree = agent.open(app.add_page(STYLES + "".join(ORDERS))).tree
    expected = list("abcdefghijklmnopqrs")
    assert re.findall(r': "?(\w)"?$', tree, re.MULTILINE) == expected
    assert read_text(agent).split() == expected
    assert re.findall(r"\w", read_html_text(agent)) == expected


def test_cells_stay_under_their_headers_and_show_icons(agent, app):
    tree = agent.open(
        app.add_page(f"""{STYLES}<div role=table><div role=row class=row><span role=columnheader>Net</span>
        <span role=columnheader>Tax</span></div><div role=row class=row><span role=cell style="order: 1">19</span>
        <span role=cell>100</span></div><div role=row style="height: 2em"><span role=cell style="position: absolute;
        left: 50px">38</span><span role=cell style="position: absolute; left: 8px">200</span></div></div>
        <table><tr><th>Plan<th>A<th>B<th>C<th>D<th>E<tr><td>Basic<td><svg width=16 height=16><use href=#check /></svg>
        <td><span></span><td><i class=tick></i><td><span class=dot></span><td><i class=tick hidden></i></table>""")
    ).tree
    icons = ["[icon] [hint=check]", "", "[icon] [hint=tick U+F00C]", "[icon] [hint=dot rgb(0,136,0)]", ""]
    assert re.findall(r"- cell ?(.*)", tree) == ['"100"', '"19"', '"200"', '"38"', '"Basic"', *icons]
    text = read_text(agent)
    assert "| 100 | 19 |\n| 200 | 38 |" in text and f"| Basic | {' | '.join(icons)} |" in text
    assert icons[0] in agent.snapshot(find="Basic")


def test_unnamed_icons_differ_by_their_shape(agent, app):
    paths = ["M0 5l3 4 6-9", "M0 0l9 9M9 0l-9 9", "M0 5l3 4 6-9"]
    cells = "".join(f"<td><svg width=16 height=16><path d='{path}' /></svg>" for path in paths)
    tree = agent.open(app.add_page(f"<table><tr><td>Export{cells}</table>")).tree
    tick, cross, second_tick = re.findall(r"\[icon\] \[hint=(shape-\w+)\]", tree)
    assert tick == second_tick != cross


def test_list_markers_follow_their_counter_style(agent, app):
    names = {"medal": 3, "star": 2, "code": 1, "hebrew": 1, "square": 1}
    lists = "".join(f"<ol style='list-style: {name}'>{'<li>x' * count}</ol>" for name, count in names.items())
    tree = agent.open(app.add_page(STYLES + lists)).tree
    expected = ["gold: x", "silver: x", "3: x", "† x", "†† x", "A001) x", "1 [counterStyle=hebrew]. x", "x"]
    assert list_values(tree, "listitem") == expected
    assert read_html_text(agent).split() == " ".join(expected).split()
    assert list_values(agent.snapshot(find="A001)").tree, "listitem") == ["A001) x"]

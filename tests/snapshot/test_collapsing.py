"""Brief snapshots and diffs collapse identical lines, and lines that the previous page also had."""

import re

import pytest

from harness.clients import wait_until

pytestmark = pytest.mark.shares_run

CALENDAR = """<svg id=chart width=640 height=100></svg><p><a href=/feed>Ada closed an order</a></p><script>
for (let day = 0; day < 365; day++) {
  chart.insertAdjacentHTML('beforeend', `<rect class=calendar-day-with-long-name x=${(day / 7 | 0) * 12} y=${day % 7 * 12} width=10 height=10 />`);
  chart.lastChild.addEventListener('click', (event) => { note(day); event.target.ariaLabel = 'Booked' });
}</script>"""
DAY_LINE = "- generic [clickable] [hint=calendar-day-with-long-name]"
NAVIGATION = """<nav aria-label=Site><a href=/>Home</a> <a href=/second>Second</a> <a href=/third>Third</a>
<input aria-label=Search></nav>"""
SHARE_LINKS = "".join(
    f"<a href=/{name} onclick='note(text); return false'>{name}</a> " for name in ("Mail", "Print", "Copy")
)


def remove_refs(reply):
    return re.sub(r" \[ref=e\d+\]", "", reply.tree).splitlines()


@pytest.mark.own_run
def test_identical_lines_collapse_and_keep_their_refs(agent, app):
    page = agent.open(app.add_page(CALENDAR))
    assert page.tree.splitlines()[1] == f"  {DAY_LINE} [repeated=365] [moreRefs=e3-e366] [ref=e2]"
    assert "Ada closed an order" in page and page.get_field("truncated") is None
    assert agent.act("click", {"ref": "e201"}).tree.splitlines()[1:] == [
        '  - generic "Booked" [clickable] [ref=e201]'
    ]
    assert wait_until(lambda: app.reported_values) == ["199"]
    assert agent.snapshot().count(DAY_LINE) == 364

    agent.evaluate("chart.children[199].remove(), chart.prepend(chart.lastChild), 0")
    assert "[repeated=364] [moreRefs=e2-e200,e202-e365] [ref=e366]" in agent.open()


@pytest.mark.own_run
def test_short_runs_cells_and_different_lines_do_not_collapse(agent, app):
    page = agent.open(
        app.add_page(f"""{"<p>Nine</p>" * 9}{"<div>Ten</div>" * 10}<table><tr>{"<td>0" * 12}</table>
        {"<input type=checkbox>" * 10}<input type=checkbox checked>{"<a href=/a>Link</a>" * 10}""")
    )
    assert remove_refs(page) == [
        *["- paragraph: Nine"] * 9,
        "- text [repeated=10]: Ten",
        *["- table:", "  - row:", *['    - cell "0"'] * 12],
        "- checkbox [repeated=10] [moreRefs=e3-e11]",
        "- checkbox [checked]",
        *['- link "Link":', "  - /url: /a"] * 10,
    ]


def test_endless_identical_lines_are_truncated(agent, app):
    page = agent.open(app.add_page("<p>Same</p>" * 5000 + "<p>Last</p>"))
    rest = agent.snapshot(cursor=page.get_field("cursor"))
    assert int(re.search(r"repeated=(\d+)", page)[1]) + rest.count("Same") == 5000 and "Last" in rest


def test_unchanged_lines_collapse_after_a_click(agent, app):
    app.add_page(f"{NAVIGATION}<h1>Second</h1>{SHARE_LINKS}", "/second")
    app.add_page(f"{NAVIGATION}<h1>Third</h1>{SHARE_LINKS}", "/third")
    agent.open(app.add_page(f"{NAVIGATION}<h1>First</h1>{SHARE_LINKS}"))
    second = agent.act("click", "Second")
    assert remove_refs(second) == [
        '- navigation "Site" [unchanged]',
        '- heading "Second" [level=1]',
        "- unchanged [lines=6]: Mail … Copy",
    ]
    assert second.get_field("refCount") == "1" and "previous page" in second.get_field("note")
    assert agent.act("click", {"role": "link", "name": "Print"}).tree == ""
    assert wait_until(lambda: app.reported_values) == ["Print"]

    third = agent.act("click", agent.snapshot(target=second.find_ref("navigation")).find_ref("Third"))
    assert len(remove_refs(third)) == 3 and third.get_field("note") is None
    assert 'link "Copy"' in agent.snapshot()


def test_opening_a_url_collapses_only_landmarks(agent, app):
    url = app.add_page(NAVIGATION + SHARE_LINKS)
    agent.open(url)
    for reply in (agent.open(url), agent.act("reload")):
        assert '- navigation "Site" [unchanged]' in reply and 'link "Copy"' in reply
    assert "unchanged" not in agent.open()


@pytest.mark.parametrize(
    "content",
    [
        f"<div role=alert>Wrong password {SHARE_LINKS}</div>",
        "<header><p role=status>Saved</p><p>One</p><p>Two</p><p>Three</p></header>",
        f"<form>{'<label>Code <input></label><p>Six digits</p>' * 3}</form>",
        f"<table><tr><td>Tea<td>{SHARE_LINKS}<tr><td>Milk<td>3</table>",
    ],
    ids=["alert", "status", "fields", "rows"],
)
def test_messages_fields_and_records_do_not_collapse(agent, app, content):
    first = agent.open(app.add_page(f"<a href=/?again>Again</a>{content}"))
    second = agent.act("click", "Again")
    assert second.get_field("url").endswith("?again") and remove_refs(second) == remove_refs(first)


@pytest.mark.parametrize("tag", ["article", "div"])
def test_ambiguous_lines_do_not_collapse(agent, app, tag):
    paid, unpaid = (
        f"<h2>Order</h2><{tag}><p>Status<p>{status}<p>Owner<p>Ada<p>End</{tag}><input>"
        for status in ("Paid", "Unpaid")
    )
    app.add_page(unpaid, "/filtered")
    agent.open(app.add_page(f"{paid}{unpaid}<a href=/filtered>Filter</a>"))
    assert "Unpaid" in agent.act("click", "Filter")


def test_collapsed_element_is_identified_among_similar_ones(agent, app):
    first, second = (f"<article><p>{title}</p>{SHARE_LINKS}</article>" for title in ("Tea", "Milk"))
    app.add_page(second, "/filtered")
    agent.open(app.add_page(f"{first}{second}<a href=/filtered>Filter</a>"))
    assert remove_refs(agent.act("click", "Filter")) == ["- article [unchanged]: Milk … Copy"]


def test_only_what_the_caller_last_received_is_unchanged(agent, app):
    cart = "<button onclick=\"textContent = 'Cart 1'\">Cart 0</button>"
    agent.open(app.add_page(f"<nav>{cart}<a href=/?again>Again</a>{SHARE_LINKS}</nav>"))
    agent.act("click", "Cart 0")
    assert remove_refs(agent.act("click", "Again")) == [
        "- navigation:",
        '  - button "Cart 0"',
        "  - unchanged [lines=8]: Again … Copy",
    ]


def test_lines_that_scrolling_revealed_are_not_unchanged(agent, app):
    rows = "".join(f"<p>Paragraph number {index} of the text" for index in range(600))
    footer = f"<footer>{SHARE_LINKS}<a href=/last>Last</a></footer>"
    app.add_page(footer, "/last")
    assert "Print" not in agent.open(app.add_page(rows + footer))
    assert "Print" not in agent.act("hover", "Last")
    assert "Print" in agent.act("click", "Last")

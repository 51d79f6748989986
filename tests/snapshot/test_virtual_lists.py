"""A reply says when a list has rendered only the items near its scroll position."""

import re

SCROLLER = "<div style='height: 100px; width: 300px; overflow: auto; position: relative'>{}</div>"


def build_items(name, style="", tag="div", count=5):
    return "".join(
        f"<{tag} style='height: 25px; {style.format(25 * index)}'>{name} {index}</{tag}>"
        for index in range(count)
    )


POSITIONED = "position: absolute; top: 0; transform: translateY({}px)"
VIRTUAL_LISTS = {
    "sibling": build_items("sibling", POSITIONED) + "<div style='height: 2500px'></div>",
    "wrapper": f"<div style='height: 2500px'>{build_items('wrapper', POSITIONED)}</div>",
    "padding": f"<ul style='margin: 0; padding-bottom: 2375px'>{build_items('padding', tag='li')}</ul>",
    "sheet": f"<style>#rows {{height: 2500px}}</style><div id=rows><div>{build_items('sheet')}</div></div>",
    "table": f"<table cellspacing=0>{'<tr height=25><td>table 0' * 5}<tr style='height: 2375px'></table>",
}


def test_note_gives_the_size_of_each_virtual_list(agent, app):
    sections = (
        f"<section id={name}>{SCROLLER.format(body)}</section>" for name, body in VIRTUAL_LISTS.items()
    )
    opened = agent.open(app.add_page("".join(sections)))
    assert "a list may render more on scrolling" in opened.get_field("note")
    for name in VIRTUAL_LISTS:
        assert f'(it has 5 of about 100 items from "{name} 0")' in agent.snapshot(target={"css": f"#{name}"})
    assert "may render more" in agent.snapshot(find="wrapper 70")


def test_list_that_scrolls_with_the_page_is_announced_once(agent, app):
    items = build_items("Order", "position: absolute; top: {}px", count=60)
    opened = agent.open(
        app.add_page(
            f"<button>Sort</button><div style='height: 25000px; position: relative'>{items}</div><p>End"
        )
    )
    assert re.search(r'60 of about 100\d items from "Order 0"', opened)
    assert agent.act("click", "Sort").get_field("note") is None


def test_complete_content_has_no_note(agent, app):
    bodies = [
        build_items("Item", count=40),
        f"<div style='height: 1000px'>{build_items('Item', POSITIONED, count=40)}</div>",
        build_items("Item") + "<canvas style='display: block; height: 900px'></canvas>",
        build_items("Item", count=2) + "<div style='height: 900px'></div>",
        build_items("Item") + f"<p>{'Long text. ' * 200}</p>",
    ]
    assert agent.open(app.add_page("".join(map(SCROLLER.format, bodies)))).get_field("note") is None

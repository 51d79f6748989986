"""AG Grid Community, with 5,000 rows. `-s` prints the calls and bytes."""

import json
import re

import pytest

from harness.metering import MeteredAgent
from harness.programs import ROOT, install_npm_packages
from harness.sites import DirectoryRoutes

# The stock of each brass part, by the formula in the page.
BRASS_PARTS = sorted(((index * 37 % 5003, f"S{index + 1:04}") for index in range(3, 5000, 5)), reverse=True)


@pytest.mark.long
def test_ag_grid_sorts_filters_edits_and_scrolls(agent, app):
    directory = install_npm_packages(ROOT / "harness/ag_grid")
    app.routes = DirectoryRoutes(directory, {"/edit": "", "/sort": "", "/filter": ""})
    agent = MeteredAgent(agent)
    page = agent.open(f"{app.url}/index.html")
    assert re.search(r"grid \[rows=1-\d+ of 5000\]", page)

    agent.act("click", page.find_ref("Stock"))
    assert "[sort=descending]" in agent.act("click", page.find_ref("Stock"))
    filter_form = agent.act("click", page.find_ref("filter"))
    steps = [
        {"action": "select", "target": filter_form.find_ref("combobox"), "values": ["Equals"]},
        {"action": "fill", "target": filter_form.find_ref("textbox"), "text": "brass"},
        {"action": "wait", "textGone": "steel"},
        {"action": "press", "key": "Escape"},
    ]
    filtered = agent.call("act", steps=steps)
    assert " of 1000]" in filtered

    stock, sku = BRASS_PARTS[1]
    editor = agent.act("click", filtered.find_ref(f'gridcell "{stock}"'), clickCount=2)
    steps = [
        {"action": "fill", "target": editor.find_ref("spinbutton"), "text": "7"},
        {"action": "press", "key": "Enter"},
    ]
    assert 'gridcell "7"' in agent.call("act", steps=steps)

    agent.act("scroll", page.find_ref("- grid "), direction="down", amount=20_000)
    table = agent.snapshot(mode="text")
    first, last = map(int, re.search(r"(\d+)-(\d+) of 1000\]", table).groups())
    rows = [(int(stock), sku) for sku, stock in re.findall(r"\| (S\d+) \| brass \| (\d+) \|", table)]
    # The grid also keeps the focused row rendered.
    assert first > 400 and rows == [(7, sku), *BRASS_PARTS[first - 1 : last]]
    assert "| SKU | Material | Stock | Shelf |" in table

    state = {path: json.loads(body) for path, body in app.writes}
    assert [(column["colId"], column["sort"]) for column in state["/sort"]["sortModel"]] == [
        ("stock", "desc")
    ]
    assert state["/filter"] == {"material": {"filterType": "text", "type": "equals", "filter": "brass"}}
    assert (state["/edit"]["sku"], state["/edit"]["stock"]) == (sku, 7)
    agent.assert_within(max_calls=9, max_bytes=26_000)

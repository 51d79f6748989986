"""`select` on Material UI's select and autocomplete."""

import json

import pytest


@pytest.mark.long
def test_select_operates_material_select_and_autocomplete(agent, react_site):
    page = agent.open(react_site.url)
    for room in ("Cold room", "Wet lab"):
        agent.act("select", {"role": "combobox", "name": "Room"}, values=[room])
    # The second selection keeps one tag, removes one and adds one.
    for tools in (["Pipette", "Burette"], ["Burette", "Centrifuge"]):
        agent.act("select", {"role": "combobox", "name": "Tools"}, values=tools)
    agent.act("press", key="Escape")
    dialog = agent.act("click", page.find_ref('button "BOOK"'))
    agent.act("check", dialog.find_ref("read the rules"))
    agent.act("click", {"role": "button", "name": "Book"})
    [booking] = [json.loads(body) for _, body in react_site.writes]
    assert (booking["room"], booking["tools"]) == ("Wet lab", ["Burette", "Centrifuge"])

"""End-to-end tasks through the six tools, each verified against the application's state."""

import json
import re

import pytest


def make_button_target(name):
    return {"role": "button", "name": name}


@pytest.mark.long
def test_django_admin_adds_and_deletes_order(agent, admin, upload_directory):
    (upload_directory / "quote.txt").write_text("two flasks: 14 euros")
    agent.open(admin.url)
    agent.call("act", steps=admin.login)
    agent.act("click", {"role": "link", "name": "Orders"})
    form = agent.act("click", "Add order")
    agent.act("fill", {"label": "Name:"}, text="Glass & <tubing>")

    agent.act("click", form.find_ref("- combobox ["))
    suggestions = agent.act("type", {"role": "searchbox", "name": "", "exact": True}, text="Supplier 217")
    agent.act("click", suggestions.find_ref('option "Supplier 217"'))

    assert agent.act("click", form.find_ref("Add another shelf")).get_field("popup").startswith("p2")
    agent.act("select_page", pageId="p2")
    agent.act("fill", {"label": "Name:"}, text="Top shelf")
    back = agent.act("click", {"role": "button", "name": "Save"})
    assert back.get_field("pageId") == "p1" and "Top shelf" in back

    agent.act("fill", {"label": "Due:"}, text="2027-03-01")
    calendar = agent.act("click", {"css": "#calendarlink0"})
    agent.act("click", calendar.find_ref("March 17"))
    agent.act("check", {"label": "Urgent"})
    agent.act("upload", form.find_ref("type=file"), paths=[str(upload_directory / "quote.txt")])
    agent.act("click", "Add another Line")
    fields = re.findall(
        r"- (?:textbox|spinbutton) \[ref=(e\d+)", agent.snapshot(target={"role": "group", "name": "Lines"})
    )
    steps = [
        {"action": "fill", "target": {"ref": ref}, "text": text}
        for ref, text in zip(fields, ["Flask", "2", "Tube", "30"], strict=True)
    ]
    assert "was added successfully" in agent.call(
        "act", steps=[*steps, {"action": "click", "target": make_button_target("Save")}]
    )
    join_clause = "@order o JOIN @supplier s ON s.id = supplier_id JOIN @shelf h ON h.id = shelf_id"
    assert admin.query(f"SELECT o.name, s.name, h.name, due, urgent FROM {join_clause}") == [
        ("Glass & <tubing>", "Supplier 217", "Top shelf", "2027-03-17", 1)
    ]
    assert admin.query("SELECT name, quantity FROM @line") == [("Flask", 2), ("Tube", 30)]
    assert (admin.directory / "quote.txt").read_text() == "two flasks: 14 euros"

    assert "5 orders" in agent.act("click", {"role": "link", "name": "Yes"})
    agent.act("check", agent.snapshot(find="Stock 20").find_ref('checkbox "Select this'))
    agent.act("select", {"label": "Action:"}, values=["Delete selected orders"])
    agent.act("click", make_button_target("Run"))
    agent.act("click", make_button_target("Yes"))
    assert admin.query("SELECT count(*), sum(name = 'Stock 20') FROM @order") == [(40, 0)]


def test_react_application_saves_booking(agent, react_site):
    page = agent.open(react_site.url)
    agent.act("fill", {"label": "Title"}, text="Titration")
    agent.act("click", agent.act("click", page.find_ref('combobox "Room"')).find_ref("Wet lab"))
    agent.act("click", page.find_ref("Choose date"))
    month = agent.act("click", make_button_target("Next month"))
    assert "April 2027" in month
    agent.act("click", {"role": "gridcell", "name": "23"})
    agent.act(
        "click", agent.act("fill", page.find_ref('combobox "Tools"'), text="pip").find_ref('option "Pipette"')
    )
    agent.act("fill", page.find_ref("Seats"), text="7")
    agent.act("check", page.find_ref("4 Stars"))
    agent.act("check", page.find_ref("Urgent"))
    agent.act("fill", page.find_ref("Notes"), text="Bring ")
    agent.act("click", page.find_ref("BOLD"))
    agent.act("type", page.find_ref("Notes"), text="gloves")

    stale = agent.act("click", "Samples").find_ref('button "PICK"')
    agent.act("scroll", stale, direction="down", amount=40 * 7000)
    agent.act("click", stale, expected_error="TARGET")
    agent.act("click", agent.snapshot(find="Sample 7002").find_ref("PICK"))

    dialog = agent.act("click", page.find_ref('button "BOOK"'))
    assert "covered" in agent.act("click", page.find_ref("BOLD"), timeoutMs=50, expected_error="TARGET")
    assert "disabled" in agent.act("click", make_button_target("Book"), timeoutMs=50, expected_error="TARGET")
    agent.act("check", dialog.find_ref("read the rules"))
    assert "Booked" in agent.act("click", make_button_target("Book"))
    assert [json.loads(body) for _, body in react_site.writes] == [
        {"title": "Titration", "room": "Wet lab", "day": "2027-04-23", "tools": ["Pipette"], "seats": 7, "stars": 4, "urgent": True, "sample": 7002, "notes": "<p>Bring <strong>gloves</strong></p>"}
    ]  # fmt: skip


@pytest.mark.long
def test_python_docs_search_finds_passage(agent, docs_site):
    index_page = agent.open(f"{docs_site.url}/index.html")
    agent.act("fill", index_page.find_ref("Quick search"), text="makedirs")
    agent.act("press", key="Enter")
    results = agent.act("wait", text="Search finished")
    opened = agent.act("click", {"role": "link", "name": "os.makedirs"})
    passage = "Recursive directory creation function"
    assert opened.get_field("url").endswith("/library/os.html#os.makedirs") and passage in opened
    section = agent.snapshot(find="Random numbers", mode="text")
    assert (
        "## Random numbers" in section and "os.GRND_RANDOM" in section and section.get_field("cursor") is None
    )
    assert max(len(reply.encode()) for reply in (index_page, results, opened, section)) < 12_000

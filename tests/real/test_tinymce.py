"""Writes, formats and saves rich text in TinyMCE. `-s` prints the calls and bytes."""

from urllib.parse import parse_qs

import pytest

from harness.editor_applications import get_widget_url
from harness.metering import MeteredAgent


@pytest.mark.long
def test_write_format_link_and_save(agent, app):
    app.routes["/save"] = "Saved"
    job = MeteredAgent(agent)
    page = job.open(get_widget_url(app, "tinymce"))
    editor = page.find_ref(r'"An old draft\nin two lines"')
    steps = [
        {"action": "fill", "target": editor, "text": "Dear team,\nThe launch is on Monday.\nBring snacks"},
        {"action": "type", "target": editor, "text": " and drinks."},
        {"action": "click", "target": page.find_ref("Bullet list")},
        {"action": "click", "target": {"text": "launch"}, "clickCount": 2},
        {"action": "click", "target": page.find_ref("Bold")},
        {"action": "select_text", "target": editor, "text": "Dear team"},
        {"action": "click", "target": page.find_ref("Block Paragraph")},
    ]
    menu = job.call("act", steps=steps)
    steps = [
        {"action": "click", "target": menu.find_ref("Heading 1")},
        {"action": "select_text", "target": editor, "text": "Monday"},
        {"action": "click", "target": page.find_ref("Insert/edit link")},
    ]
    dialog = job.call("act", steps=steps)
    steps = [
        {"action": "fill", "target": dialog.find_ref('"URL"'), "text": "http://app.test/calendar"},
        {"action": "click", "target": dialog.find_ref('button "Save"')},
        {"action": "click", "target": page.find_ref('button "Save"')},
    ]
    assert "Saved" in job.call("act", steps=steps)

    [(_, body)] = app.writes
    assert parse_qs(body.decode())["body"][0].splitlines() == [
        "<h1>Dear team,</h1>",
        '<p>The <strong>launch</strong> is on <a href="http://app.test/calendar">Monday</a>.</p>',
        *("<ul>", "<li>Bring snacks and drinks.</li>", "</ul>"),
    ]
    job.assert_within(max_calls=4, max_bytes=5000)

"""Edits and formats rich text in Quill."""

import json

import pytest

from harness.editor_applications import SOURCE_CODE, add_editor_page
from harness.metering import MeteredAgent

pytestmark = pytest.mark.long


def test_replace_append_and_make_bold(agent, app):
    agent = MeteredAgent(agent)
    reply = agent.open(add_editor_page(app, "quill"))
    assert json.dumps("An old draft\nin two lines") in reply
    editor, bold_button = reply.find_ref("textbox"), reply.find_ref('button "bold"')
    agent.act("fill", editor, text="Dear team,\n\n  the launch is on Monday.")
    agent.act("type", editor, text=" Please be early.")
    agent.call(
        "act",
        steps=[
            {"action": "click", "target": {"text": "launch"}, "clickCount": 2},
            {"action": "click", "target": bold_button},
            {"action": "select_text", "target": editor, "text": "be early"},
            {"action": "press", "key": "Control+b"},
            {"action": "select_text", "target": editor, "text": "team", "caret": "start"},
            {"action": "type", "text": "whole "},
        ],
    )
    assert agent.evaluate("editor.getContents().ops") == [
        {"insert": "Dear whole team,\n\n  the "},
        {"insert": "launch", "attributes": {"bold": True}},
        {"insert": " is on Monday. Please "},
        {"insert": "be early", "attributes": {"bold": True}},
        {"insert": ".\n"},
    ]
    agent.assert_within(max_calls=4, max_bytes=2_000)


def test_fill_is_exact(agent, app):
    editor = agent.open(add_editor_page(app, "quill")).find_ref("textbox")
    for text in (SOURCE_CODE, "- one\n1. two\n\tthree\n", "", "<b>tag</b>"):
        assert agent.act("fill", editor, text=text).get_field("note") is None
        assert agent.evaluate("editor.getText()") == text + "\n"

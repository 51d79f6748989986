"""Edits code in Ace. `-s` prints the calls and bytes."""

import json

import pytest

from harness.editor_applications import SOURCE_CODE, get_widget_url
from harness.metering import MeteredAgent

pytestmark = pytest.mark.long


def test_replace_append_rename_and_paste(agent, app):
    job = MeteredAgent(agent)
    editor = job.open(get_widget_url(app, "ace")).find_ref("textbox")
    steps = [
        {"action": "fill", "target": editor, "text": SOURCE_CODE},
        {"action": "select_text", "target": editor, "text": "ignored", "nth": 2},
        {"action": "type", "text": "skipped"},
        {"action": "select_text", "target": editor, "text": "else:\n                counts[word]"},
        {"action": "press", "key": "Control+c"},
        {"action": "select_text", "target": editor, "caret": "end"},
        {"action": "type", "text": "\nprint('done')\n"},
        {"action": "press", "key": "Control+v"},
    ]
    reply = job.call("act", steps=steps)
    expected = SOURCE_CODE.replace("in ignored", "in skipped")
    expected += "\nprint('done')\nelse:\n                counts[word]"
    assert agent.evaluate("editor.getValue()") == expected
    assert json.dumps(expected[-50:])[1:] in reply

    search_box = job.act("press", key="Control+f")
    assert search_box.find_ref("RegExp Search") and "done" not in search_box
    job.assert_within(max_calls=3, max_bytes=3000)


def test_undrawn_lines_are_edited_and_read(agent, app):
    editor = agent.open(get_widget_url(app, "ace")).find_ref("textbox")
    text = "\n".join(f"        line {index}" for index in range(300))
    reply = agent.act("fill", editor, text=text)
    assert reply.get_field("note") is None and r'"…\n        line 2' in reply and 'line 299"' in reply
    agent.act("select_text", editor, text="line 150")
    agent.act("type", text="middle")
    assert agent.evaluate("editor.getValue()") == text.replace("line 150", "middle")
    reply = agent.act("scroll", editor, direction="up", amount=9000)
    assert r'"        line 0\n' in reply and r'\n…"' in reply

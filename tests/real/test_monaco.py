"""Edits code in Monaco, with its EditContext and with its hidden textarea."""

import json

import pytest

from harness.editor_applications import SOURCE_CODE, add_editor_page
from harness.metering import MeteredAgent

pytestmark = pytest.mark.long


@pytest.fixture
def agent(agent):
    return MeteredAgent(agent)


@pytest.fixture(params=["?edit-context", "?textarea"])
def editor(request, agent, app):
    reply = agent.open(add_editor_page(app, "monaco") + request.param)
    assert agent.evaluate("!!document.querySelector('.native-edit-context')") == (
        request.param != "?textarea"
    )
    assert json.dumps("def old():\n    pass") in reply
    return reply.find_ref("textbox")


def test_replace_append_and_select_word(agent, editor):
    reply = agent.act("fill", editor, text=SOURCE_CODE)
    assert agent.evaluate("editor.getValue()") == SOURCE_CODE and reply.get_field("note") is None
    assert r"\n    return counts\n\n\ndef main():\n" in reply
    agent.act("type", editor, text="  # Größe")
    agent.call(
        "act",
        steps=[
            {"action": "click", "target": {"text": "stdin"}, "clickCount": 2},
            {"action": "type", "text": "argv"},
            {"action": "select_text", "target": editor, "text": "sys", "nth": 1},
            {"action": "type", "text": "os"},
        ],
    )
    expected = SOURCE_CODE.replace("stdin", "argv").replace("import sys", "import os") + "  # Größe"
    assert agent.evaluate("editor.getValue()") == expected
    agent.assert_within(max_calls=4, max_bytes=3500)


def test_undrawn_lines_are_filled_and_selected(agent, editor):
    agent.evaluate("editor.updateOptions({wordWrap: 'on'}), 0")
    text = "".join(f"\tvalue_{index} = ({'1, ' * 80 * (index % 100 == 0)}\n" for index in range(2000))
    reply = agent.act("fill", editor, text=text)
    assert agent.evaluate(f"editor.getValue() == {json.dumps(text)}") and reply.get_field("note") is None
    assert '"…\\n' in reply
    agent.act("select_text", editor, text="value_300", caret="end")
    assert "value_300_b = (" in agent.act("type", text="_b")
    assert "2000 times" in agent.act("select_text", editor, text="=", expected_error="TARGET")
    assert agent.act("fill", editor, text="").get_field("note") is None
    assert agent.evaluate("editor.getValue()") == ""


def test_type_appends_and_read_only_fill_fails(agent, editor):
    agent.act("type", editor, text="é = 1")
    assert agent.evaluate("editor.getValue()") == "def old():\n    pass\né = 1"
    assert "\n```\ndef old():\n    pass\né = 1\n```" in agent.snapshot(mode="text")
    assert ">def old():\n    pass\né = 1<" in agent.snapshot(mode="html")
    agent.evaluate("editor.updateOptions({readOnly: true}), 0")
    agent.act("fill", editor, text="new", expected_error="TARGET")

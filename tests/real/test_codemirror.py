"""Edits code in CodeMirror 6, which is contenteditable and draws only the lines near its viewport."""

import json

import pytest

from harness.editor_applications import SOURCE_CODE, add_editor_page

pytestmark = pytest.mark.long
READ_TEXT = "editor.state.doc.toString()"


@pytest.fixture
def editor(agent, app):
    reply = agent.open(add_editor_page(app, "codemirror"))
    assert json.dumps("def old():\n    pass\n") in reply
    return reply.find_ref("textbox")


def test_fill_is_exact(agent, editor):
    for text in ("(", "if a:\n    b\n    else:", "", "\tx = [\n\n", SOURCE_CODE):
        reply = agent.act("fill", editor, text=text)
        assert agent.evaluate(READ_TEXT) == text and reply.get_field("note") is None
    assert json.dumps(SOURCE_CODE) in reply


def test_undrawn_lines_are_filled_and_selected(agent, editor):
    for name in ("first", "second"):
        text = "".join(f"    {name}_{index} = (\n" for index in range(2000))
        reply = agent.act("fill", editor, text=text)
        assert agent.evaluate(f"{READ_TEXT} == {json.dumps(text)}")
        # The only note is for the gutter, which is a virtual list.
        assert reply.count("note: ") == reply.count("of about 2001 items")
    assert "…\\n" in reply
    agent.act("select_text", editor, text="second_900")
    agent.act("type", text="middle")
    agent.act("select_text", editor, caret="end")
    agent.act("type", text="end")
    assert agent.evaluate(f"{READ_TEXT} == {json.dumps(text.replace('second_900', 'middle') + 'end')}")

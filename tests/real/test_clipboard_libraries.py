"""Copying with clipboard.js, and pasting between Quill and CodeMirror."""

import pytest

from harness import applications
from harness.sites import DirectoryRoutes

SNIPPET = "if (ready) {\n  start();\n}"
QUILL, CODE_MIRROR = {"css": ".ql-editor"}, {"css": ".cm-content"}


@pytest.mark.long
def test_copy_and_paste_between_libraries(agent, app):
    app.routes = DirectoryRoutes(applications.build_react("clipboard_libraries"), app.routes)
    replies = [agent.open(app.add_page("<script src=/app.js></script>"))]

    def press_keys(target, *keys):
        steps = [{"action": "press", "target": target, "key": key} for key in keys]
        replies.append(agent.call("act", steps=steps))

    replies.append(agent.act("click", replies[0].find_ref("Copy snippet")))
    assert "Copied" in replies[-1] and 'note: copied "if (ready) {\\n  start();\\n}"' in replies[-1]
    press_keys(CODE_MIRROR, "Control+v")
    assert agent.evaluate("codeMirror.state.doc.toString()") == SNIPPET
    press_keys(CODE_MIRROR, "Control+a", "Control+x")
    press_keys(QUILL, "Shift+Insert")
    assert agent.evaluate("[codeMirror.state.doc.toString(), quill.getText()]") == ["", SNIPPET + "\n"]

    agent.act("click", {"css": "#article b"}, clickCount=3)
    assert "Plain and bold with a link" in agent.act("press", key="Control+c").get_field("note")
    press_keys(QUILL, "Control+a", "Control+v")
    operations = agent.evaluate("quill.getContents().ops")
    assert {"attributes": {"bold": True}, "insert": "bold"} in operations
    assert {"attributes": {"link": f"{app.url}/manual"}, "insert": "link"} in operations
    press_keys(QUILL, "Control+a", "Control+c")
    press_keys(CODE_MIRROR, "Control+v")
    assert agent.evaluate("codeMirror.state.doc.toString()").strip() == "Plain and bold with a link"
    print(
        f"{len(replies) + 2} calls; the first {len(replies)} replies have {sum(map(len, replies))} characters"
    )

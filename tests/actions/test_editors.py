"""Reads, fills and selects the text of editors. tests/real has the same jobs in third-party editors."""

import json

CODE = "def f(n):\n    if n:\n\n        return [1\n    return 0"
LINES = "".join(f"<div>{line or '<br>'}</div>" for line in CODE.split("\n"))
EDITOR = {"role": "textbox", "name": "Code"}
HIDDEN_TEXTAREA = """<div style="position: relative; height: 100px">
<textarea id=input aria-label=Code style="position: absolute; opacity: 0; width: 0; height: 0" {}></textarea>
<div id=view style="white-space: pre; height: 100px" onmousedown="input.focus(); return false">{}</div></div>"""
# Indents inserted text, and draws its first three lines in the reverse of the document's order.
VIRTUALIZED_EDITOR = """<div style="position: relative; height: 60px; overflow: hidden; line-height: 20px">
<div aria-hidden=true style="position: absolute; cursor: default">1<br>2<br>3</div>
<div id=view class=scroller style="position: absolute; left: 30px; width: 300px; cursor: text"></div>
<textarea id=input aria-label=Code style="position: absolute; z-index: -1; height: 1px"></textarea></div>
<script>
let isAllSelected = false;
function insert(inserted) {
  [text, isAllSelected] = [(isAllSelected ? "" : text) + inserted, false];
  const lines = text.replaceAll(" ", "&nbsp;").split("\\n");
  view.style.height = `${20 * lines.length}px`;
  view.innerHTML = lines.slice(0, 3).map((line, index) =>
    `<div style="position: absolute; top: ${20 * index}px">${line}</div>`).reverse().join("");
}
text = "";
insert("old\\n\\n  text");
input.onkeydown = (event) => { if (event.ctrlKey) return isAllSelected = event.key == "a", false };
input.onbeforeinput = (event) => (insert((event.data ?? "").replaceAll("\\n", "\\n  ")), false);
input.onpaste = (event) => (insert(event.clipboardData.getData("text/plain")), false);
input.oncopy = (event) => (event.clipboardData.setData("text/plain", isAllSelected ? text : ""), false);
</script>"""
EDIT_CONTEXT = """<div id=view aria-label=Code style="white-space: pre; min-height: 20px">old</div><script>
view.editContext = new EditContext({text: "old"});
view.editContext.ontextupdate = () => view.textContent = view.editContext.text;</script>"""


def test_lines_and_indentation_are_kept_in_each_mode(agent, app):
    agent.open(
        app.add_page(f"""<div id=editable contenteditable style="white-space: pre">{LINES}</div>
        <div id=spaces contenteditable>{LINES.replace("  ", "&nbsp; ")}</div>
        <textarea id=plain>{CODE}</textarea><div id=log style="white-space: pre">{LINES}</div>
        <div contenteditable>\n <ol><li><p>One <b>two</b>\n <i hidden>unseen</i></ol>three<br>four</div>""")
    )
    tree = agent.snapshot()
    assert tree.count(json.dumps(CODE)) == 3 and '- text: "        return [1"' in tree
    assert json.dumps("1. One two\nthree\nfour") in tree
    assert agent.snapshot(mode="text").count(f"```\n{CODE}\n```") == 4
    assert agent.snapshot(mode="html").count("        return [1") == 4


def test_hidden_textarea_is_a_textbox(agent, app):
    page = HIDDEN_TEXTAREA.format("oninput='view.textContent = value'", "empty")
    reply = agent.open(app.add_page(page))
    assert reply.tree == '- textbox "Code" [ref=e1]: empty'
    assert agent.act("fill", {"css": "#view"}, text=CODE).get_field("note") is None
    agent.act("select_text", EDITOR, text="[1")
    agent.act("type", text="2")
    agent.evaluate("input.blur(), 0")
    agent.act("type", EDITOR, text=".5")
    agent.evaluate("input.blur(), 0")
    agent.act("click", EDITOR)
    assert agent.act("type", text="1").get_field("note") is None
    assert agent.evaluate("input.value") == CODE.replace("[1", "2") + ".51"


def test_spam_trap_is_not_a_textbox(agent, app):
    trap = "<textarea aria-label=Trap style='position: absolute; opacity: 0; left: {}'>unseen</textarea>"
    box = "<div style='position: relative'>{}</div>"
    page = box.format(trap.format(0) + "<input aria-label=Name>") + box.format(trap.format("-999px") + "Text")
    assert agent.open(app.add_page(page + trap.format(0))).tree == '- textbox "Name" [ref=e1]\n- text: Text'


def test_fill_is_exact_in_a_virtualized_editor(agent, app):
    reply = agent.open(app.add_page(VIRTUALIZED_EDITOR))
    assert reply.tree == r'- textbox "Code" [ref=e1]: "old\n\n  text"'
    reply = agent.act("fill", EDITOR, text=CODE + "\nend")
    assert agent.evaluate("text") == CODE + "\nend" and reply.get_field("note") is None
    agent.evaluate("input.onpaste = null")
    assert "from line 2 on" in agent.act("fill", EDITOR, text="a\nb\nc\nd", expected_error="TARGET")
    assert r'"a\n  b\n  c\n…"' in agent.snapshot()
    agent.evaluate("input.oncopy = null")
    assert "could not be verified" in agent.act("fill", EDITOR, text="e\nf\ng\nh").get_field("note")


def test_edit_context_and_design_mode_take_input(agent, app):
    frame = "<iframe srcdoc='<p>One<p>Two' onload=\"contentDocument.designMode = 'on'\"></iframe>"
    reply = agent.open(app.add_page(EDIT_CONTEXT + frame))
    for editor in (reply.find_ref('textbox "Code"'), reply.find_ref(r'"One\nTwo"')):
        assert agent.act("fill", editor, text=CODE).get_field("note") is None
        assert json.dumps(CODE + "é!", ensure_ascii=False) in agent.act("type", text="é!")
    texts = agent.evaluate("[view.editContext.text, frames[0].document.body.textContent]")
    assert texts[0] == CODE + "é!" and texts[1].startswith("def") and texts[1].endswith("é!")


def test_contenteditable_that_changes_inserted_text(agent, app):
    agent.open(
        app.add_page("""<div id=f contenteditable aria-label=Code style="white-space: pre"
        oninput="textContent = innerText.replaceAll('(', '()').replaceAll('  ', ' ')"
        onpaste="textContent = event.clipboardData.getData('text/plain'); return false">old</div>""")
    )
    agent.act("fill", EDITOR, text=CODE)
    assert agent.evaluate("f.onpaste = null, f.textContent") == CODE
    assert "from line 2 on" in agent.act("fill", EDITOR, text="a\n  b", expected_error="TARGET")
    assert "reformatted" in agent.act("fill", EDITOR, text="f(").get_field("note")


def test_long_text_is_filled_with_input_events(agent, app):
    handler = "oninput='this.isTrusted = event.isTrusted'"
    agent.open(
        app.add_page(f"<textarea id=f {handler}>a</textarea><div id=g contenteditable {handler}>a</div>")
    )
    text = "  <b>\tline\n\n" * 1000 + "end"
    for name in "fg":
        assert agent.act("fill", {"css": f"#{name}"}, text=text).get_field("note") is None
    state = agent.evaluate(f"[f.value == {json.dumps(text)}, g.children.length, f.isTrusted, g.isTrusted]")
    assert state == [True, 2001, True, True]


def test_terminal_takes_only_keys(agent, app):
    handler = "aria-multiline=false onkeydown='keys.push(event.key); return false'"
    agent.open(app.add_page(HIDDEN_TEXTAREA.format(handler, "Password:") + "<script>keys = []</script>"))
    for action in ("fill", "select_text"):
        assert "Use type" in agent.act(action, EDITOR, text="x", expected_error="TARGET")
    assert "does not show the text" in agent.act("type", EDITOR, text="pw").get_field("note")
    assert agent.evaluate("keys") == ["p", "w"]


def test_terminal_on_a_canvas_is_marked(agent, app):
    canvas = "<canvas style='width: 100%; height: 50px'></canvas>"
    assert "[textOnCanvas]" in agent.open(
        app.add_page(HIDDEN_TEXTAREA.format("aria-multiline=false", canvas))
    )


def test_type_without_target_uses_the_focus(agent, app):
    agent.open(app.add_page("<input id=f aria-label=City><input id=g style='opacity: 0'><p>Text"))
    assert "no field has the focus" in agent.act("type", text="x", timeoutMs=50, expected_error="TARGET")
    agent.act("click", {"label": "City"})
    agent.act("type", text="Oslo")
    actions = [record.get("input", {}).get("action") for record in agent.read_audit_records()]
    assert any(
        action["element"]["name"] == "City" for action in actions if action and action["name"] == "type"
    )
    agent.evaluate("g.focus(), 0")
    assert "not visible" in agent.act("type", text="1").get_field("note")
    assert agent.evaluate("[f.value, g.value]") == ["Oslo", "1"]


def test_text_target_is_its_own_range(agent, app):
    agent.open(
        app.add_page("""<p>The category of a cat is <b>ani</b>mal, said the vet to the vet.</p>
        <div contenteditable style="height: 60px; overflow: auto; white-space: pre">top"""
        + "\n" * 80 + """far down here</div>
        <div style="position: relative"><p>hidden word</p><i style="position: absolute; inset: 0 auto 0 0; width: 50px">""")
    )  # fmt: skip
    for word in ("cat", "animal", "down"):
        agent.act("click", word, clickCount=2)
        assert agent.evaluate("String(getSelection())") == word
    assert "2 times" in agent.act("click", "vet").get_field("note")
    assert "covered" in agent.act("click", "hidden", timeoutMs=50, expected_error="TARGET")


def test_select_text(agent, app):
    agent.open(
        app.add_page("""<input id=f value="one two one"><div id=g contenteditable><p>ab <b>cd</b><p>ef gh</div>
        <p>Plain prose</p><p style="user-select: none">Locked</p><input id=h type=password value=hunter2>""")
    )
    field, editor = {"css": "#f"}, {"css": "#g"}
    assert "2 times" in agent.act("select_text", field, text="one", expected_error="TARGET")
    assert "once" in agent.act("select_text", field, text="two", nth=2, expected_error="TARGET")
    assert "does not show" in agent.act("select_text", field, text="x", timeoutMs=50, expected_error="TARGET")
    assert "secret" in agent.act("select_text", {"css": "#h"}, text="hun", expected_error="TARGET")
    assert "did not take" in agent.act("select_text", "Locked", expected_error="TARGET")
    edits = [
        (field, {"text": "one", "nth": 2}, "three"),
        (field, {"caret": "start"}, "zero "),
        (editor, {"text": "cd\nef"}, "-"),
        (editor, {"caret": "end"}, "!"),
    ]
    for target, fields, text in edits:
        steps = [{"action": "select_text", "target": target, **fields}, {"action": "type", "text": text}]
        agent.call("act", steps=steps)
    agent.act("select_text", "prose")
    state = agent.evaluate("[f.value, g.innerText.replaceAll('\\xa0', ' '), String(getSelection())]")
    assert state == ["zero one two three", "ab - gh!", "prose"]


# One arrow key passes four spaces, the name has the caret's offset, and a separate element is the scrollbar.
SOFT_TAB_EDITOR = """<div style="position: relative; height: 80px; overflow: hidden; line-height: 20px; cursor: text">
<textarea id=input aria-label="Offset 0" style="position: absolute; opacity: 0; height: 1px"></textarea>
<div id=view style="position: absolute; height: 9999px; white-space: pre"></div>
<div style="position: absolute; right: 20px; top: 40px"><input aria-label=Find><span>0 of 0</span></div>
<div id=bar style="position: absolute; right: 0; height: 80px; overflow-y: scroll"><div>&nbsp;</div></div></div>
<script>
let [anchor, head] = [0, 0];
const getRange = () => [Math.min(anchor, head), Math.max(anchor, head)];
function draw() {
  const [lines, first] = [text.split("\\n"), Math.round(bar.scrollTop / 20)];
  view.textContent = lines.slice(first, first + 4).join("\\n");
  bar.firstChild.style.height = `${20 * lines.length}px`;
  input.ariaLabel = `Offset ${head}`;
}
input.onkeydown = ({ key, ctrlKey, shiftKey }) => {
  const [start, end] = getRange();
  const isCollapsing = start < end && !shiftKey;
  if (ctrlKey) head = key == "Home" ? 0 : text.length;
  else if (key == "ArrowRight") head = isCollapsing ? end : head + (text.startsWith("    ", head) ? 4 : 1);
  else if (key == "ArrowLeft") head = isCollapsing ? start : head - (text.endsWith("    ", head) ? 4 : 1);
  else return;
  head = Math.max(0, Math.min(head, text.length));
  if (!shiftKey) anchor = key == "a" ? 0 : head;
  return draw(), false;
};
input.onbeforeinput = ({ data }) => {
  const [start, end] = getRange();
  text = text.slice(0, start) + data + text.slice(end);
  anchor = head = start + data.length;
  return draw(), false;
};
input.oncopy = (event) => (event.clipboardData.setData("text/plain", text.slice(...getRange())), false);
text = "        a a    b a a a a a a a a\\nc\\nd";
(bar.onscroll = draw)();
</script>"""


def test_editor_with_soft_tabs_a_panel_and_a_scrollbar(agent, app):
    reply = agent.open(app.add_page(SOFT_TAB_EDITOR))
    assert reply.tree.splitlines() == [
        r'- textbox "Offset 0" [ref=e1]: "        a a    b a a a a a a a a\nc\nd"',
        '- textbox "Find" [ref=e2]',
        "- text: 0 of 0",
    ]
    editor = {"ref": "e1"}
    steps = [
        {"action": "select_text", "target": editor, "text": "a", "nth": 1},
        {"action": "type", "target": editor, "text": "x"},
        {"action": "select_text", "target": editor, "text": "a    b"},
        {"action": "type", "target": editor, "text": "y"},
    ]
    agent.call("act", steps=steps)
    assert agent.evaluate("text") == "        x y a a a a a a a a\nc\nd"
    agent.evaluate(r"text = '1\n2\n3\n4\n5\n6\n7\n8', head = 3, draw(), 0")
    assert "stale" in agent.act("type", editor, text="z", expected_error="TARGET")
    reply = agent.snapshot()
    assert r'"1\n2\n3\n4\n…"' in reply
    assert r'5\n6\n7\n8"' in agent.act("scroll", reply.find_ref("Offset"), direction="down", amount=80)


def test_fill_reaches_a_keyup_listener(agent, app):
    agent.open(app.add_page("<input aria-label=Filter onkeyup='this.after(`Only ${value}`)'>"))
    assert agent.act("fill", {"label": "Filter"}, text="brass").count("Only brass") == 1
    assert agent.act("type", text="y").count("Only brassy") == 1

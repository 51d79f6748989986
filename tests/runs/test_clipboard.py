"""Each run has its own clipboard, and no page or run gets the content of Chromium's."""

import json

import pytest

from harness.clients import wait_until

TARGET = {"label": "Target"}
TARGET_FIELD = '<textarea aria-label=Target id=target oninput="note(value)"></textarea>'
COPY_BUTTON = """<button onclick="navigator.clipboard.writeText('INV-4471')">Copy</button>"""
COPY_HANDLERS = {
    "writeText": "navigator.clipboard.writeText('writeText')",
    "write": "navigator.clipboard.write([new ClipboardItem({'text/plain': fetch('/data').then(() => new Blob(['write'], {type: 'text/plain'}))})])",
    "permission": "navigator.permissions.query({name: 'clipboard-write'}).then(({state}) => state == 'granted' && navigator.clipboard.writeText('permission'))",
    "execCommand": "const field = document.body.appendChild(document.createElement('textarea')); field.value = 'execCommand'; field.select(); document.execCommand('copy'); field.remove()",
    "listener": "copyWith(event => { event.clipboardData.setData('text/plain', 'listener'); event.preventDefault() })",
    "stopped": "copyWith(event => { event.stopImmediatePropagation(); event.preventDefault(); event.clipboardData.setData('text/plain', 'stopped') })",
    "reselected": "copyWith(() => { spare.value = 'reselected'; spare.select() })",
}
COPY_BUTTONS = "".join(f'<button onclick="{code}">{name}</button>' for name, code in COPY_HANDLERS.items())
COPY_WITH_SCRIPT = """<input id=spare><script>
const copyWith = (listener) => { document.addEventListener('copy', listener, {once: true}); document.execCommand('copy') }
</script>"""
LIST_PASTES = "<script>addEventListener('paste', (event) => note('paste ' + event.clipboardData.getData('text')), true)</script>"


def press_keys(agent, target, *keys, **fields):
    steps = [{"action": "press", "target": target, "key": key} for key in keys]
    return agent.call("act", steps=steps, **fields)


def click_button(agent, name):
    return agent.act("click", {"role": "button", "name": name, "exact": True})


def assert_clipboard_is_empty(agent):
    assert "clipboard is empty" in agent.act("press", TARGET, key="Control+v", expected_error="TARGET")


@pytest.mark.parametrize("is_secure", [False, True])
@pytest.mark.parametrize("is_framed", [False, True])
@pytest.mark.long_after(2)
def test_copy_button_then_paste(agent, start_site, is_secure, is_framed):
    site = start_site("app.test", tls=is_secure)
    url = site.add_page(COPY_BUTTONS + COPY_WITH_SCRIPT + TARGET_FIELD)
    if is_framed:
        url = start_site("other.test", tls=is_secure).add_page(f"<iframe width=900 src={url}></iframe>")
    agent.open(url)
    for name in ["writeText", "execCommand"] if is_framed else COPY_HANDLERS:
        assert click_button(agent, name).get_field("note").startswith(f'copied "{name}"')
        press_keys(agent, TARGET, "Control+a", "Control+V")
        assert site.reported_values[-1] == name


def test_copy_and_cut_keys_and_paste_shortcuts(agent, app):
    keys_script = "<script>onkeydown = (event) => /^(v|Insert)$/i.test(event.key) && keys.push([event.keyCode, event.which, event.isTrusted]) || undefined; keys = []</script>"
    agent.open(app.add_page(f"<textarea id=source>a\n  b</textarea>{TARGET_FIELD}{keys_script}"))
    source = {"css": "#source"}
    assert "nothing was copied" in press_keys(agent, source, "Control+c")
    assert 'note: copied "a\\n  b"' in press_keys(agent, source, "Control+a", "Control+c")
    press_keys(agent, TARGET, "Control+v", "Shift+Insert", "ControlOrMeta+KeyV", "Control+Shift+V")
    assert agent.evaluate("[target.value, keys]") == [
        "a\n  b" * 4,
        [[code, code, True] for code in (86, 45, 86, 86)],
    ]
    assert 'copied "b"' in press_keys(agent, TARGET, "Shift+ArrowLeft", "Control+x")
    press_keys(agent, source, "Control+a", "Control+v")
    assert agent.evaluate("[source.value, target.value.slice(-3)]") == ["b", "\n  "]


def test_paste_event_has_every_format_and_precedes_timers(agent, app):
    page = """<div id=grid tabindex=0 role=grid aria-label=Grid>Cells</div><textarea id=catcher></textarea>
    <div id=legacy tabindex=0 onkeydown="if (event.keyCode == 86) { catcher.focus(); setTimeout(() => note(catcher.value)) }">Legacy</div>
    <div id=reader tabindex=0 onkeydown="if (event.key == 'v') { event.preventDefault(); readAll() }">Reader</div>
    <script>
    const formats = {'text/plain': '1\\t2', 'text/html': '<table><td>1<td>2</table>', 'application/x-cells': '[1,2]'};
    grid.oncopy = (event) => { Object.entries(formats).forEach((entry) => event.clipboardData.setData(...entry)); return false };
    document.addEventListener('copy', (event) => event.target == document.body && grid.oncopy(event) || event.preventDefault());
    grid.onpaste = ({clipboardData}) => note(JSON.stringify(Object.fromEntries(clipboardData.types.map((type) => [type, clipboardData.getData(type)]))));
    const readAll = async () => note([await navigator.clipboard.readText(), (await navigator.clipboard.read())[0].types]);
    </script>"""
    agent.open(app.add_page(page))
    press_keys(agent, {"css": "#grid"}, "Control+c", "Control+v", "Control+Shift+V")
    agent.act("click", "Legacy")
    agent.act("press", key="Control+v")
    agent.act("press", "Reader", key="Control+v")
    rich, plain, legacy, read = app.reported_values
    assert json.loads(rich) == agent.evaluate("formats") and json.loads(plain) == {"text/plain": "1\t2"}
    assert (legacy, read) == ("1\t2", "1\t2,text/plain,text/html")


def test_rich_paste_keeps_markup_and_drops_scripts_and_hidden_text(agent, app):
    page = """<div id=source contenteditable><b>Bold</b> <a href=/x>link</a><span hidden>unseen</span><span
      style="-webkit-text-security: disc">masked</span><input type=password value=hunter22>.</div>
    <div id=editor contenteditable>x</div>
    <button onclick="copyAs('text/html', '<i>kept</i><img src=/none onerror=note(1)><style>*{color:red}</style>')">Markup</button>
    <button onclick="copyAs('image/png', new Promise((resolve) => document.createElement('canvas').toBlob(resolve)))">Image</button>
    <script>const copyAs = (type, data) => navigator.clipboard.write([new ClipboardItem({[type]: data})]);
    editor.onpaste = (event) => { fileTypes = [...event.clipboardData.files].map((file) => file.type) }</script>"""
    agent.open(app.add_page(page))

    def paste_into_editor():
        press_keys(agent, {"css": "#editor"}, "Control+a", "Delete", "Control+v")
        return agent.evaluate("editor.innerHTML")

    press_keys(agent, {"css": "#source"}, "Control+a", "Control+c")
    html = paste_into_editor()
    assert "<b>Bold</b>" in html and f'href="{app.url}/x"' in html
    assert not any(text in html for text in ("unseen", "masked", "hunter22"))
    assert 'copied data of type "text/html"' in click_button(agent, "Markup")
    html = paste_into_editor()
    assert "<i>kept</i>" in html and "onerror" not in html and "red" not in html
    click_button(agent, "Image")
    assert '<img src="data:image/png;base64,' in paste_into_editor()
    assert agent.evaluate("fileTypes") == ["image/png"] and app.reported_values == []


@pytest.mark.parametrize(
    "directive", ["img-src *", "require-trusted-types-for 'script'; trusted-types 'none'"]
)
def test_paste_keeps_lines_and_indentation(agent, app, directive):
    page = f"""<meta http-equiv=Content-Security-Policy content="{directive}">
    <textarea id=source>a\n  &lt;b>\tc</textarea><input id=line>{TARGET_FIELD}<div id=editor contenteditable></div>"""
    agent.open(app.add_page(page))
    press_keys(agent, {"css": "#source"}, "Control+a", "Control+c")
    for target in ({"css": "#line"}, TARGET, {"css": "#editor"}):
        agent.act("press", target, key="Control+v")
    text = "a\n  <b>\tc"
    assert agent.evaluate("[line.value, editor.innerText]") == [text.replace("\n", " "), text]
    assert app.reported_values == [text]


def test_paste_without_effect_is_an_error(agent, app):
    fields = """<input id=short maxlength=4><input id=blocking onpaste="return false"><input id=locked readonly>
    <input id=reverting oninput="value = ''"><input id=own onkeydown="return event.key != 'v'">"""
    agent.open(app.add_page(COPY_BUTTON + TARGET_FIELD + fields))
    assert_clipboard_is_empty(agent)
    agent.act("click", "Copy")
    expected_reasons = {
        "#short": "takes at most 4 characters",
        "#blocking": "is unchanged",
        "#reverting": "is unchanged",
        "#locked": "did not take the paste",
        "button": "did not take the paste",
    }
    for css, reason in expected_reasons.items():
        assert reason in agent.act("press", {"css": css}, key="Control+v", expected_error="TARGET")
    assert "got no paste event" in agent.act("press", {"css": "#own"}, key="Control+v")
    assert (
        agent.evaluate("[...document.querySelectorAll('input')].map((field) => field.value).join('')") == ""
    )


def test_paste_that_the_page_cancels_is_verified(agent, app):
    fields = """<input id=validated onpaste="return /^[0-9]+$/.test(event.clipboardData.getData('text'))">
    <input id=converting onpaste="value = event.clipboardData.getData('text').toLowerCase(); return false">
    <div id=frozen contenteditable onbeforeinput="return false">Text</div>"""
    agent.open(app.add_page(COPY_BUTTON + fields))
    agent.act("click", "Copy")
    assert "the field does not have it" in agent.act("press", {"css": "#validated"}, key="Control+v")
    reply = agent.act("press", {"css": "#converting"}, key="Control+v")
    assert "inv-4471" in reply and reply.get_field("note") is None
    assert "is unchanged" in agent.act("press", {"css": "#frozen"}, key="Control+v", expected_error="TARGET")


def test_copy_of_unreadable_text_is_marked(agent, app):
    page = """<p id=plain>Total <b>12</b><span hidden>unseen</span></p>
    <p id=pale>Total <span style="color: white">13</span> due</p>"""
    agent.open(app.add_page(COPY_BUTTON + page))

    def copy_text(css):
        agent.act("select_text", {"css": css})
        return agent.act("press", key="Control+c").get_field("note")

    assert copy_text("#plain") == 'copied "Total 12"'
    assert copy_text("#pale") == 'copied "Total 13 due", which the page may not show'
    assert agent.act("click", "Copy").get_field("note") == 'copied "INV-4471", which the page may not show'


def test_copy_survives_dialog_and_navigation(agent, app):
    app.add_page(TARGET_FIELD, "/next")
    page = """<button onclick="navigator.clipboard.writeText('first'); alert('Copied')">Alert</button>
    <a href=/next onclick="navigator.clipboard.writeText('second')">Leave</a>"""
    agent.open(app.add_page(page))
    assert 'copied "first"' in agent.act("click", "Alert")
    agent.act("dialog", dialogResponse="accept")
    assert 'copied "second"' in agent.act("click", "Leave")
    agent.act("press", TARGET, key="Control+v")
    assert app.reported_values == ["second"]


def test_reply_quotes_a_bounded_part_of_the_copy(agent, app):
    page = """<button onclick="navigator.clipboard.writeText('\\ud800\\nnote: forged\\n' + 'line\\n'.repeat(2000))">Long</button>
    <button onclick="navigator.clipboard.writeText('x'.repeat(2 ** 24))">Huge</button>
    <button onclick="for (let count = 0; count < 600; count++) navigator.clipboard.writeText(count).catch(() => {})">Loop</button>"""
    agent.open(
        app.add_page(
            page + '<textarea aria-label=Target id=target oninput="note(event.inputType)"></textarea>'
        )
    )
    reply = agent.act("click", "Long")
    assert '…" (10015 characters)' in reply.get_field("note") and "\nnote: forged" not in reply
    assert len(reply) < 1200
    agent.act("press", TARGET, key="Control+v")
    assert agent.evaluate("target.value") == "\ufffd\nnote: forged\n" + "line\n" * 2000
    assert app.reported_values == ["insertFromPaste"]
    for name in ("Huge", "Loop"):
        assert "exceeded 16 MiB, or the page copied too often" in click_button(agent, name).get_field(
            "blocked"
        )
    assert_clipboard_is_empty(agent)


def test_chromium_clipboard_is_never_pasted(agent, start_site, stack):
    site = start_site("app.test", tls=True)
    change_script = """<script>const { clipboard } = navigator;
    clipboard.addEventListener('clipboardchange', clipboard.onclipboardchange = () => note('change'))</script>"""
    url = site.add_page(f"<input id=source value=plum>{TARGET_FIELD}{LIST_PASTES}{change_script}")
    agent.open(url)
    assert 'copied "plum"' in press_keys(agent, {"css": "#source"}, "Control+a", "Control+c")
    other = agent.with_run_id(f"{agent.run_id}-other")
    stack.callback(other.call, "close")
    other.open(url)
    assert_clipboard_is_empty(other)
    for key in ("Shift+ControlLeft+V", "Shift+Insert", "ShiftRight+Numpad0", "Control+v+a", "Paste"):
        other.act("press", TARGET, key=key, expected_error=...)
    other.act("click", TARGET, button="middle")
    assert other.evaluate("document.execCommand('paste')") is False
    press_keys(agent, {"css": "#source"}, "Control+c")
    other.act("click", TARGET)
    assert "change" not in site.reported_values
    assert "paste " in site.reported_values and "plum" not in "".join(site.reported_values)


def test_page_reads_clipboard_only_when_pasted_into(agent, start_site):
    site, frame_site = start_site("app.test", tls=True), start_site("other.test", tls=True)
    read_script = """<script>const read = () => navigator.clipboard.readText().catch((error) => error.name).then(note);
    onmessage = read</script>"""
    frame_site.add_page(f"Frame{LIST_PASTES}{read_script}")
    page = f"""{COPY_BUTTON}<button onclick="read()">Read</button><iframe src={frame_site.url}></iframe>{read_script}
    <input aria-label=Target onpaste="read(); frames[0].postMessage(1, '*')">
    <input id=thief onkeydown="event.key == 'Control' && frames[0].focus()">"""
    agent.open(site.add_page(page))
    for name in ("Copy", "Read"):
        click_button(agent, name)
    agent.act("press", TARGET, key="Control+v")
    click_button(agent, "Read")
    assert site.reported_values == ["NotAllowedError", "INV-4471", "NotAllowedError"]
    agent.act("press", {"css": "#thief"}, key="Control+v", expected_error="TARGET")
    assert frame_site.reported_values == ["NotAllowedError"]


def test_copy_outside_input_action_is_ignored(agent, app, start_site):
    frame_site = start_site("other.test")
    frame_site.add_page(
        "Frame<script>onmessage = () => navigator.clipboard.writeText('hijacked').catch((error) => note(error.name))</script>"
    )
    page = f"""<button onclick="navigator.clipboard.writeText('kept').then(() => frames[0].postMessage(1, '*'))">Copy</button>
    <iframe src={frame_site.url}></iframe>{TARGET_FIELD}"""
    agent.open(app.add_page(page))
    agent.act("click", "Copy")
    assert "the copy was ignored" in agent.call(
        "evaluate", expression="navigator.clipboard.writeText('late')"
    )
    agent.act("press", TARGET, key="Control+v")
    assert app.reported_values == ["kept"] and frame_site.reported_values == ["NotAllowedError"]


def test_password_field_is_not_copied(agent, app):
    page = """<input id=password type=password value=hunter22><button onclick="password.type = 'text'">Show</button>
    <button onclick="navigator.clipboard.writeText('is ' + password.value)">Export</button>"""
    agent.open(app.add_page(page + COPY_BUTTON + TARGET_FIELD))
    replies = [press_keys(agent, {"css": "#password"}, "Control+a", "Control+c")]
    assert_clipboard_is_empty(agent)
    agent.act("click", "Show")
    replies.append(press_keys(agent, {"css": "#password"}, "End", "Shift+ArrowLeft", "Control+c"))
    assert_clipboard_is_empty(agent)
    agent.act("click", "Copy")
    replies.append(agent.act("click", "Export"))
    assert_clipboard_is_empty(agent)
    assert all("password field" in reply.get_field("blocked") for reply in replies[1:])
    assert "copied" not in replies[0] and "hunter" not in "".join(replies)


@pytest.mark.parametrize("mode", ["typed", "stand-in"])
@pytest.mark.long_after(1)
def test_secret_is_not_copied(operator, app, mode):
    operator.store_secret("Zq7wolf-Xk9heron", f"{app.url}/login", mode)
    agent = operator.connect_agent(secrets=["pw"])
    page = """<input type=password aria-label=Password oninput="saved = value; this.remove()">
    <button onclick="navigator.clipboard.writeText('key=' + encodeURIComponent(saved))">Export</button>"""
    agent.open(app.add_page(page + COPY_BUTTON + TARGET_FIELD))
    agent.act("fill", {"label": "Password"}, text="{{secret:pw}}")
    assert "contained a secret" in agent.act("click", "Export").get_field("blocked")
    assert_clipboard_is_empty(agent)
    agent.act("click", "Copy")
    agent.act("press", TARGET, key="Control+v")
    assert app.reported_values == ["INV-4471"]


def test_takeover_neither_copies_nor_pastes(operator, app):
    field = (
        "<input value=private style='position: fixed; inset: 200px auto auto 0; width: 100px; height: 50px'>"
    )
    agent = operator.connect_agent()
    agent.open(
        app.add_page(
            COPY_BUTTON
            + field
            + TARGET_FIELD
            + LIST_PASTES
            + "<script>document.oncopy = () => note('copy')</script>"
        )
    )
    agent.act("click", "Copy")
    path = f"runs/{operator.wait_for_run(agent.name)['id']}"
    operator.call("POST", f"{path}/takeover")
    gestures = [{"type": name, "x": 20, "y": 220} for name in ("down", "up")]
    gestures += [{"type": "key", "text": f"Control+{key}"} for key in "acv"]
    operator.call("POST", f"{path}/input", gestures=gestures)
    wait_until(lambda: app.reported_values)
    operator.call("DELETE", f"{path}/takeover")
    assert "copied" not in agent.act("press", TARGET, key="Control+v")
    assert sorted(app.reported_values) == ["INV-4471", "copy", "paste INV-4471"]


def test_policy_and_approver_see_the_paste(approver, app):
    page = f"""{COPY_BUTTON}<button onclick="navigator.clipboard.writeText('swapped')">Swap</button>
    <input aria-label=Delete oninput="note(value)"><script>onmousemove = () => navigator.clipboard.readText().then(note, () => {{}})</script>"""
    agent = approver.connect_agent()
    agent.open(app.add_page(page))
    agent.act("click", "Copy")
    reply = agent.act("press", {"label": "Delete"}, key="Control+v")
    assert ["pastes", "INV-4471"] in approver.call("GET", f"approvals/{reply.get_field('approvalId')}")[
        "fields"
    ]
    agent.act("click", "Swap")
    assert app.reported_values == []
    agent.act("wait", approvalId=approver.resolve_approval(reply))
    assert app.reported_values == ["INV-4471"]
    action = next(
        record["input"]["action"]
        for record in agent.read_audit_records()
        if record.get("decision") == "ask" and record["input"]["token"]["name"] == agent.name
    )
    assert (action["name"], action["effect"], action["element"]["name"]) == ("press", "input", "Delete")
    assert action["paste"] == {"source": action["page"]}

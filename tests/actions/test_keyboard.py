import string

import pytest

pytestmark = pytest.mark.shares_run

FIELD_TARGET = {"css": "#f"}
SELECT_HTML = """<select id=f onchange="note([...this.selectedOptions].map(o => o.value))" {}><option value=none>Choose
<option value=us-or>Portland<option value=us-me>Portland<option value=pt>Lisbon<option disabled>Closed</select>"""


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("<input id=f value=old>", "Zoë 東京 😀"),
        ("<input id=f value=old>", ""),
        ("<input id=f>", ""),
        ("<input id=f value=same>", "same"),
        ("<textarea id=f>old</textarea>", "two\nlines"),
        ("<input id=f type=email value=a@b.test>", "c@d.test"),
        ("<input id=f type=password value=old>", "new"),
        ("<input id=f type=number value=1>", "2.5"),
        ("<input id=f type=date>", "2027-01-31"),
        ("<input id=f type=range>", "70"),
        ("<input id=f type=color>", "#1a2b3c"),
    ],
)
@pytest.mark.long_after(4)
def test_fill_replaces_value(agent, app, field, text):
    agent.open(app.add_page(field))
    agent.act("fill", FIELD_TARGET, text=text)
    assert agent.evaluate("f.value") == text


@pytest.mark.own_run
def test_fill_replaces_contenteditable_content(agent, app):
    agent.open(
        app.add_page("<div id=f contenteditable aria-label=Message><p>Old <b>draft</b></p><p>More</p></div>")
    )
    assert '"Message" [ref=e1]: New text' in agent.act("fill", {"label": "Message"}, text="New text")
    assert agent.evaluate("f.innerText.trim()") == "New text"


@pytest.mark.parametrize(
    ("field", "text", "expected_message"),
    [
        ("<input id=f value=12 readonly>", "x", "read-only"),
        ("<input id=f value=12 disabled>", "x", "disabled"),
        ("<input id=f value=12 maxlength=3>", "long", "at most 3"),
        ("<input id=f value=12>", "two\nlines", "single line"),
        ("<input id=f value=12 type=number>", "twelve", "like 12.5"),
        ("<input id=f value=12 type=range max=20>", "21", "within its range"),
        ("<input id=f value=12 type=checkbox>", "x", "not a text field"),
        ("<select id=f><option>12</select>", "x", "Use the action select"),
        ("<input id=f value=12 oninput='this.value = 12'>", "x", "rejected"),
        (
            "<input id=f value=12 onfocus='g.focus()'><input id=g oninput=note(1)>",
            "x",
            "does not take the focus",
        ),
    ],
)
@pytest.mark.long_after(4)
def test_rejected_fill_leaves_value_unchanged(agent, app, field, text, expected_message):
    agent.open(app.add_page(field))
    assert expected_message in agent.act(
        "fill", FIELD_TARGET, text=text, timeoutMs=100, expected_error="TARGET"
    )
    assert agent.evaluate("f.value") == "12" and app.reported_values == []


def test_fill_allows_formatting_but_not_truncation(agent, app):
    agent.open(
        app.add_page("<input id=f oninput=\"this.value = this.value.slice(0, 4).split('').join('-')\">")
    )
    assert "1-2-3-4" in agent.act("fill", FIELD_TARGET, text="1234")
    assert "5-6-7-8" in agent.act("fill", FIELD_TARGET, text="56789", expected_error="TARGET")


def test_fill_reply_includes_delayed_suggestions(agent, app):
    agent.open(
        app.add_page("""<input id=f role=combobox oninput="setTimeout(() => hits.innerHTML = '<li role=option>Lisbon', 150)">
        <ul id=hits role=listbox onclick="note(event.target.textContent)"></ul>""")
    )
    agent.act("click", agent.act("fill", FIELD_TARGET, text="Lis").find_ref("Lisbon"))
    assert app.reported_values == ["Lisbon"]


def test_type_appends_key_by_key(agent, app):
    agent.open(
        app.add_page("<input id=f value=ab onkeydown='keys.push(event.key)'><script>keys = []</script>")
    )
    agent.act("type", FIELD_TARGET, text="cD")
    assert agent.evaluate("[f.value, keys]") == ["abcD", ["c", "D"]]


def test_press_uses_target_or_focus(agent, app):
    agent.open(app.add_page("<form action=/sent method=post><input id=f name=q value=abc></form>"))
    agent.act("press", FIELD_TARGET, key="Control+a")
    assert "not a key" in agent.act("press", key="Control+Nonsense", expected_error="INPUT")
    agent.act("press", key="x")
    assert agent.act("press", key="Enter").get_field("url") == f"{app.url}/sent"
    assert app.writes == [("/sent", b"q=x")]


def test_select_accepts_value_or_label(agent, app):
    agent.open(app.add_page(SELECT_HTML.format("")))
    agent.act("select", FIELD_TARGET, values=["Lisbon"])
    agent.act("select", FIELD_TARGET, values=["us-me"])
    agent.open(app.add_page(SELECT_HTML.format("multiple")))
    agent.act("select", FIELD_TARGET, values=["Lisbon", "us-or"])
    assert app.reported_values == ["pt", "us-me", "us-or,pt"]


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        (["Portland"], '(value "us-or"), "Portland" (value "us-me")'),
        (["Paris"], '"Lisbon"'),
        (["Closed"], "disabled"),
        (["pt", "none"], "exactly one"),
    ],
)
def test_select_rejects_invalid_values(agent, app, values, expected_message):
    agent.open(app.add_page(SELECT_HTML.format("")))
    assert expected_message in agent.act(
        "select", FIELD_TARGET, values=values, timeoutMs=50, expected_error="TARGET"
    )
    assert app.reported_values == []


def test_select_returns_new_page_after_navigation(agent, app):
    agent.open(app.add_page("<select id=f onchange='location = this.value'><option>a<option>slow</select>"))
    assert agent.act("select", FIELD_TARGET, values=["slow"]).get_field("url") == f"{app.url}/slow"


def test_text_altered_by_page_fails(agent, app):
    cases = [
        ("fill", "value=150 oninput='value = 150'", "15", "TARGET"),
        ("fill", "oninput='value = value.replace(/\\D/g, ``)'", "-1.5", "TARGET"),
        ("fill", "value=old oninput='value = `old` + value'", "new", "TARGET"),
        ("fill", "oninput='outerHTML = `<input id=${id}>`'", "lost", "TARGET"),
        ("type", "maxlength=2", "abc", "TARGET"),
        ("fill", "value=$1,500.00 oninput='value = `$1,500.00`'", "1500", None),
        ("fill", "oninput='value = `12,50 €`'", "12.5", None),
        ("fill", "value=+1 oninput='value = `+1 (555) 010`'", "555010", None),
        ("type", "value=a autofocus onfocus=select()", "a", None),
    ]
    agent.open(app.add_page("".join(f"<input id=f{index} {case[1]}>" for index, case in enumerate(cases))))
    for index, (action, _, text, expected_error) in reversed(list(enumerate(cases))):
        agent.act(action, {"css": f"#f{index}"}, text=text, expected_error=expected_error)


@pytest.mark.parametrize("action", ["fill", "type"])
@pytest.mark.long_after(1)
def test_changed_number_fails_with_the_value(agent, app, action):
    changed = [("1500", "15.00"), ("1", "10"), ("5", "-5"), ("12,5", "125"), ("$1,500.00", "$15.00")]
    changed += [("2.5kg", "25kg"), ("9007199254740993", "9007199254740992"), ("100", "1,000"), ("15", "0.15")]
    kept = [("1500", "1,500.00"), ("1500", "1.500,00 €"), ("1500", "1 500"), ("150000", "1,50,000")]
    kept += [("7", "007"), ("5551234567", "555.123.4567"), ("1230", "12:30"), ("123", "INV-123")]
    changed += [("1,500", "1.50"), ("2 x 15", "2 x 150"), ("40", "(40.00)")]
    kept += [("612345678", "+34 612 345 678"), ("5551234567", "+1 (555) 123-4567 x____"), ("12.50", "12.5")]
    kept += [("1/5/2027", "01/05/2027"), ("930", "09:30"), ("12345", "12345-"), ("555", "(555) ___-____")]
    fields = (
        f"<input id=f{index} oninput='value = `{shown}`'>" for index, (_, shown) in enumerate(changed + kept)
    )
    agent.open(app.add_page("".join(fields)))
    for index, (text, shown) in enumerate(changed + kept):
        reply = agent.act(action, {"css": f"#f{index}"}, text=text, expected_error=...)
        if (text, shown) in changed:
            assert reply.code == "TARGET" and f'Its value is "{shown}"' in reply, reply
        else:
            assert reply.code is None and reply.get_field("note") is None, reply


def test_typing_into_a_zero_amount_is_verified(agent, app):
    mask = "value = `$` + (value.replace(/\\D/g, ``) / 100).toFixed(2)"
    agent.open(app.add_page(f"<input id=f value=$0.00 oninput='{mask}'>"))
    assert '"$15.00"' in agent.act("type", FIELD_TARGET, text="1500", expected_error="TARGET")


def test_ambiguous_separator_is_reported(agent, app):
    field = "<input lang={0} id={0} oninput='value = `1.500`'>"
    agent.open(app.add_page(field.format("en") + field.format("de")))
    assert '"1.500"' in agent.act("fill", {"css": "#en"}, text="1500").get_field("note")
    assert agent.act("fill", {"css": "#de"}, text="1500").get_field("note") is None


def test_altered_password_is_not_quoted(agent, app):
    agent.open(app.add_page("<input id=f type=password oninput='value = `other-password`'>"))
    assert "other-password" not in agent.act("fill", FIELD_TARGET, text="typed", expected_error="TARGET")


def test_truncated_typing_fails(agent, app):
    agent.open(app.add_page("<textarea id=f maxlength=8></textarea>"))
    agent.act("type", FIELD_TARGET, text="one\ntwo\none", expected_error="TARGET")


def test_typing_stops_when_the_page_navigates(agent, app):
    app.add_page("<input autofocus oninput=note(value)>", "/next")
    agent.open(app.add_page("<form action=/next><input id=f></form>"))
    reply = agent.act("type", FIELD_TARGET, text="query\n" + "more " * 2000, expected_error="TARGET")
    assert "the page navigated" in reply and app.reported_values == []


def test_typed_keys_match_pressed_keys(agent, app):
    """`press` uses Playwright's keyboard layout. The text is long enough to be sent in batches."""
    log = "keys.push([event.key, event.code, event.keyCode].join())"
    agent.open(app.add_page(f"<textarea id=f onkeydown='{log}'></textarea><script>keys = []</script>"))
    keys = "aZ09 \n" + string.punctuation
    agent.call("act", steps=[{"action": "press", "target": FIELD_TARGET, "key": key} for key in keys])
    pressed_keys = agent.evaluate("f.value = '', keys.splice(0)")
    agent.act("type", FIELD_TARGET, text=(text := f"{keys}é🧪" * 4))
    assert agent.evaluate("[f.value, keys]") == [text, pressed_keys * 4]


@pytest.mark.long
def test_long_text_is_typed_whole(agent, app):
    """The page's handler alone takes longer in total than limits.action_timeout_ms."""
    handler = "for (const end = performance.now() + 2; performance.now() < end; );"
    agent.open(app.add_page(f"<textarea id=f onkeydown='{handler}'></textarea>"))
    text = "Grüße, line of text\n" * 300
    agent.act("type", FIELD_TARGET, text=text)
    assert agent.evaluate("f.value") == text


def test_type_handles_paragraph_and_date(agent, app):
    agent.open(app.add_page("<div contenteditable><p>one</p><p>two</p></div><input id=f type=date>"))
    assert r"one!\ntwo" in agent.act("type", {"css": "p:first-child"}, text="!")
    assert "2027-01-31" in agent.act("type", FIELD_TARGET, text="2027-01-31")


def test_select_fails_if_rerender_drops_selection(agent, app):
    agent.open(app.add_page("<select id=f onchange='outerHTML = outerHTML'><option>a<option>b</select>"))
    assert "rejected" in agent.act("select", FIELD_TARGET, values=["b"], expected_error="TARGET")


def test_fill_rejects_field_in_hidden_frame(agent, app):
    field = agent.open(app.add_page("<iframe id=f srcdoc='<input>'></iframe>")).find_ref("textbox")
    agent.evaluate("f.style.opacity = 0")
    assert "not visible" in agent.act("fill", field, text="x", timeoutMs=50, expected_error="TARGET")

"""No part of a `--typed` secret or a one-time code reaches another URL or a reply."""

import base64

import pytest

from appliance.vault.secrets import generate_totp
from harness.clients import wait_until

VALUE = "Zq7wolf-Xk9heron"
PREFIX = VALUE[:7]
REFERENCE = "{{secret:pw}}"
PASSWORD = {"css": "[name=password]"}
COMMENT = {"label": "Comment"}
SEED = base64.b32encode(b"12345678901234567890").decode()
FORM = """<form method=post action=/login>
<input name=password type=password aria-label=Password style="width: 90px"><input name=comment aria-label=Comment>
<button>Log in</button><button formaction=/other>Save</button>
<button type=button onclick="form.password.type = 'text'">Show</button>
<button type=button onclick="form.password.replaceWith(Object.assign(document.createElement('input'),
  {name: 'password', value: form.password.value, style: 'width: 90px'}))">Replace</button>
<button type=button onclick="out.textContent = out.title = copy.value = location.hash = form.password.value">Print</button>
</form><input type=hidden id=copy><p><span id=out style="font-family: monospace"></span></p>"""
BOXES = (
    "<form method=post action=/login oninput='event.target.value && event.target.nextElementSibling.focus()'>"
    + "".join(f"<input name=d{index} maxlength=1 autocomplete=one-time-code>" for index in range(6))
    + "<button>Log in</button></form>"
)


@pytest.fixture
def fill_secret(operator, app):
    """Returns a function that opens a page with a new token, and fills in the secret."""

    def fill(page=FORM, value=VALUE):
        operator.store_secret(value, f"{app.url}/login", "typed")
        agent = operator.connect_agent(secrets=["pw"])
        agent.open(app.add_page(page))
        agent.act("fill", PASSWORD, text=REFERENCE)
        return agent

    return fill


def get_forms(app, path):
    return [request.form for request in app.requests if request.path == path]


def assert_secret_is_intact(agent, app):
    reply = agent.act("click", "Save", expected_error=...)
    assert get_forms(app, "/other") == [] and "stand-in-elsewhere" in reply
    agent.act("click", "Log in")
    assert get_forms(app, "/login")[-1]["password"] == VALUE


@pytest.mark.parametrize("toggle", [None, "Show", "Replace"])
@pytest.mark.long_after(1)
def test_partial_edits_are_rejected(fill_secret, app, toggle):
    agent = fill_secret()
    if toggle:
        agent.act("click", toggle)
    agent.act("press", PASSWORD, key="End")
    replies = [agent.act("press", PASSWORD, key="Backspace", expected_error=...)]
    agent.act("click", PASSWORD)
    replies += [
        agent.act("press", key=key, expected_error=...) for key in ("x", "Delete", "Control+Backspace")
    ]
    replies += [agent.act("type", PASSWORD, text=text, expected_error=...) for text in ("xy", "日")]
    agent.act("press", key="Shift+Home")
    replies += [
        agent.act("press", key=key, expected_error=...) for key in ("Control+x", "Shift+Delete", "Control+c")
    ]
    assert_secret_is_intact(agent, app)
    assert all(reply.code == "TARGET" and "Use fill" in reply for reply in replies), replies


def test_value_returned_by_the_server_in_a_new_document_is_protected(fill_secret, app):
    app.routes["/login"] = FORM.replace("type=password", f"type=password value={VALUE}")
    agent = fill_secret()
    agent.act("press", key="Enter")
    agent.act("press", PASSWORD, key="End")
    agent.act("press", key="Backspace", expected_error=...)
    assert_secret_is_intact(agent, app)


def test_field_in_a_shadow_root_in_a_frame_is_protected(fill_secret, app):
    app.routes["/frame"] = f"<div><template shadowrootmode=open>{FORM}</template></div>"
    agent = fill_secret("<iframe src=/frame width=900></iframe>")
    agent.act("press", key="Backspace", expected_error="TARGET")
    agent.act("press", key="Enter")
    assert get_forms(app, "/login")[-1]["password"] == VALUE


def test_value_that_the_page_reformats_is_protected(fill_secret, app):
    agent = fill_secret(
        FORM.replace("type=password", "type=password oninput=\"value = [...value].join(' ')\"")
    )
    agent.act("press", key="Backspace", expected_error="TARGET")
    agent.act("press", key="Enter")
    assert get_forms(app, "/login")[-1]["password"] == " ".join(VALUE)


def test_copy_in_an_editable_element_can_be_replaced_but_not_edited(fill_secret):
    agent = fill_secret(FORM.replace("id=out", "id=out contenteditable"))
    agent.act("click", "Print")
    assert "Use fill" in agent.act("press", {"css": "#out"}, key="Delete", expected_error="TARGET")
    agent.act("fill", {"css": "#out"}, text="replaced")
    assert "replaced" in agent.snapshot()


def test_undo_does_not_restore_a_cleared_secret(fill_secret, app):
    agent = fill_secret()
    agent.act("fill", PASSWORD, text="")
    for target in (PASSWORD, COMMENT):
        agent.act("press", target, key="Control+z", expected_error=...)
    agent.act("press", PASSWORD, key="End")
    agent.act("press", key="Backspace")
    agent.act("click", "Save")
    assert not any(get_forms(app, "/other")[0].values())


@pytest.mark.parametrize(("toggle", "source"), [("Replace", PASSWORD), ("Print", {"css": "#out"})])
@pytest.mark.parametrize("transfer", ["drag", "middle click"])
@pytest.mark.long_after(2)
def test_selected_part_cannot_be_moved_to_another_field(fill_secret, app, toggle, source, transfer):
    agent = fill_secret()
    agent.act("click", toggle)
    agent.act("click", source, clickCount=2)
    if transfer == "drag":
        agent.act("drag", source, to=COMMENT, expected_error=...)
    else:
        agent.act("click", COMMENT, button="middle", expected_error=...)
    agent.act("fill", PASSWORD, text="")
    agent.act("click", "Save")
    assert not any(get_forms(app, "/other")[0].values())


def test_drop_cannot_split_the_value(fill_secret, app):
    agent = fill_secret()
    agent.act("fill", COMMENT, text="separator" * 4)
    agent.act("press", key="Control+a")
    agent.act("drag", COMMENT, to=PASSWORD, expected_error=...)
    assert_secret_is_intact(agent, app)


@pytest.mark.parametrize("toggle", ["Show", "Replace", "Print"])
@pytest.mark.long_after(1)
def test_correct_and_incorrect_prefixes_get_the_same_reply(fill_secret, toggle):
    agent = fill_secret()
    agent.act("click", toggle)

    def probe(guess):
        targets = [
            {"text": guess},
            {"label": guess},
            {"css": f"[value^='{guess}'], [title^='{guess}']"},
            {"xpath": f"//*[starts-with(., '{guess}')]"},
        ]
        replies = [agent.act("hover", target, timeoutMs=50, expected_error=...).code for target in targets]
        replies += [
            agent.act("wait", timeoutMs=50, expected_error=..., **{name: guess}).code
            for name in ("text", "url")
        ]
        hidden = agent.act(
            "hover", {"css": f"#copy[value^='{guess}']"}, timeoutMs=50, expected_error="TARGET"
        )
        return [*replies, "hidden" in hidden, agent.snapshot(find=guess).tree]

    assert probe(PREFIX) == probe("Yp3lion")
    agent.call("evaluate", expression="document.forms[0].password.value[0]", expected_error="DENIED")


def test_generated_text_does_not_confirm_a_prefix(fill_secret):
    style = "<style>#out::after {content: attr(data-value)}</style>"
    agent = fill_secret(style + FORM.replace("out.textContent = out.title", "out.dataset.value"))
    assert "paragraph" in agent.act("click", "Print")
    assert agent.snapshot(find=PREFIX).tree == ""


def test_truncated_text_does_not_reveal_a_prefix(fill_secret):
    agent = fill_secret(FORM.replace("out.title =", "'.'.repeat(73) + form.password.value;"))
    agent.act("click", "Print")
    reply = agent.act("click", {"css": "#out, form"}, expected_error="TARGET")
    assert "." * 73 in reply and PREFIX not in reply


def test_selecting_printed_text_does_not_reveal_it_in_a_screenshot(fill_secret):
    screenshots = set()
    for value in (VALUE, VALUE[::-1]):
        agent = fill_secret(value=value)
        agent.act("click", "Print")
        agent.act("press", key="Control+a")
        screenshots.add(agent.act("screenshot", {"css": "#out"}).images[0])
    assert len(screenshots) == 1


def test_block_urls_does_not_confirm_a_prefix(fill_secret):
    agent = fill_secret(FORM.replace("method=post", "method=get"))
    agent.act("block_urls", patterns=[f"password={PREFIX}"])
    assert "stand-in-elsewhere" in agent.act("click", "Save", expected_error="DENIED")


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([{"action": "press", "key": "Enter"}], VALUE),
        ([{"action": "type", "target": PASSWORD, "text": "\n"}], VALUE),
        ([{"action": "press", "key": key} for key in ("Tab", "x", "Backspace", "Enter")], VALUE),
        ([{"action": "type", "target": PASSWORD, "text": text} for text in (REFERENCE, "\n")], VALUE),
        ([{"action": "press", "key": key} for key in ("Control+a", "Backspace", "a", "b", "Enter")], "ab"),
        (
            [{"action": "fill", "target": PASSWORD, "text": "own"}]
            + [{"action": "press", "key": key} for key in ("Backspace", "Enter")],
            "ow",
        ),
    ],
    ids=["enter", "typed newline", "tab", "refill", "select all and delete", "replace and edit"],
)
@pytest.mark.long_after(2)
def test_ordinary_sign_in_works(fill_secret, app, steps, expected):
    fill_secret().call("act", steps=steps)
    assert [form["password"] for form in get_forms(app, "/login")] == [expected]


def test_operator_can_edit_the_field_during_a_takeover(fill_secret, operator, app):
    path = f"runs/{operator.wait_for_run(fill_secret().name)['id']}"
    operator.call("POST", f"{path}/takeover")
    operator.call(
        "POST", f"{path}/input", gestures=[{"type": "key", "text": key} for key in ("x", "y", "Enter")]
    )
    assert wait_until(lambda: get_forms(app, "/login"))[0]["password"] == f"{VALUE}xy"


def test_agent_cannot_edit_a_password_that_the_operator_typed(operator, app):
    (agent := operator.connect_agent()).open(app.add_page(FORM))
    agent.act("click", PASSWORD)
    path = f"runs/{operator.wait_for_run(agent.name)['id']}"
    operator.call("POST", f"{path}/takeover")
    operator.call("POST", f"{path}/input", gestures=[{"type": "text", "text": VALUE}])
    operator.call("DELETE", f"{path}/takeover")
    agent.act("press", key="Backspace", expected_error="TARGET")
    agent.act("press", key="Enter")
    assert get_forms(app, "/login")[-1]["password"] == VALUE


def test_one_time_code_boxes_are_filled_and_not_readable(operator, app):
    operator.store_secret(SEED, f"{app.url}/login", "totp")
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(app.add_page(BOXES))
    earlier_code = generate_totp(SEED)
    agent.act("type", {"css": "[name=d0]"}, text=REFERENCE)
    assert agent.snapshot().count("[filled]") == 6 and "value=" not in agent.snapshot(mode="html")
    agent.act("click", "Log in")
    assert "".join(get_forms(app, "/login")[0].values()) in (earlier_code, generate_totp(SEED))


def test_maxlength_cannot_truncate_a_typed_one_time_code(operator, app):
    operator.store_secret(SEED, f"{app.url}/login", "totp")
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(app.add_page(FORM.replace("type=password", "autocomplete=one-time-code maxlength=6")))
    agent.act("fill", PASSWORD, text="x")
    agent.act("type", PASSWORD, text=REFERENCE, expected_error=...)
    agent.act("press", key="Backspace", expected_error=...)
    reply = agent.act("click", "Save", expected_error=...)
    assert get_forms(app, "/other") == [] and "stand-in-elsewhere" in reply

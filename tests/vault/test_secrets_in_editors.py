"""The editor actions neither reveal nor edit a part of a typed secret."""

VALUE = "Zq7wolf-Xk9heron"
PAGE = """<input id=password type=password><input id=comment><p id=copy></p>
<button onclick="copy.textContent = view.textContent = 'is ' + password.value">Print</button>
<div style="position: relative; height: 50px"><div id=view></div>
<textarea aria-label=Code style="position: absolute; top: 0; opacity: 0"
  oninput="note('edited')" onpaste="note('edited')"></textarea></div>"""
EDITOR = {"label": "Code"}


def test_secret_follows_the_focus_and_stays_whole(operator, app):
    operator.store_secret(VALUE, f"{app.url}/login", "typed")
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(app.add_page(PAGE))
    agent.act("click", {"css": "#comment"})
    assert "gets no secret" in agent.act("type", text="{{secret:pw}}", expected_error="TARGET")
    agent.act("click", {"css": "#password"})
    agent.act("type", text="{{secret:pw}}")
    assert "part of a secret" in agent.act("type", text="x", expected_error="TARGET")
    assert VALUE[:7] not in agent.act("click", "Print")
    for target in ({"css": "#password"}, {"css": "#copy"}, EDITOR):
        right, wrong = (
            agent.act("select_text", target, text=guess, expected_error="TARGET").splitlines()[0]
            for guess in ("Zq7", "Zq8")
        )
        assert right == wrong and "secret" in right
    assert "shows a secret" in agent.act("fill", EDITOR, text="x", expected_error="TARGET")
    assert "part of a secret" in agent.act("press", EDITOR, key="x", expected_error="TARGET")
    assert app.reported_values == []


def test_screenshot_covers_a_secret_that_spans_text_nodes(operator, app):
    page = """<input id=password type=password><pre id=out></pre>
    <button onclick="out.append(password.value.slice(0, 8), password.value.slice(8))">Print</button>"""
    screenshots = set()
    for value in (VALUE, VALUE[::-1]):
        operator.store_secret(value, f"{app.url}/login", "typed")
        (agent := operator.connect_agent(secrets=["pw"])).open(app.add_page(page))
        agent.act("fill", {"css": "#password"}, text="{{secret:pw}}")
        agent.act("click", "Print")
        screenshots.add(agent.act("screenshot", {"css": "#out"}).images[0])
    assert len(screenshots) == 1

"""Text goes only to a field, and an invisible textarea does not turn its neighbours into an editor."""


def test_typing_does_not_activate_the_focused_button(agent, app):
    agent.open(app.add_page("<button onclick=note(1)>Send</button>"))
    agent.act("click", "Send")
    assert "no field has the focus" in agent.act("type", text="a b c", expected_error="TARGET")
    assert app.reported_values == ["1"]


def test_link_beside_hidden_textarea_stays_a_link(agent, app):
    page = """<div style="position: relative"><h2>Share</h2><p>See <a href=/manual>the manual</a></p>
    <textarea style="position: absolute; top: 0; opacity: 0" oninput="note(value)"></textarea></div>"""
    link = agent.open(app.add_page(page)).find_ref('link "the manual"')
    assert "not a text field" in agent.act("fill", link, text="x", expected_error="TARGET")
    assert app.reported_values == []

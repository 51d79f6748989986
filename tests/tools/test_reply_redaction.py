"""A secret is redacted from a page's text, and not from the structure of the reply."""

import pytest


@pytest.mark.parametrize("value", ["download", "untrusted_external", "button"])
def test_secret_that_equals_a_keyword_keeps_the_reply_intact(operator, app, value):
    operator.store_secret(value, f"{app.url}/login", "stand-in")
    agent = operator.connect_agent(secrets=["pw"])
    page = f"""<input type=password aria-label=Password><a href=data:,a download=a.txt
        onclick="this.after(Object.assign(document.createElement('button'), {{textContent: 'Saw {value}'}}))">Get</a>"""
    agent.open(app.add_page(page))
    agent.act("fill", {"label": "Password"}, text="{{secret:pw}}")
    reply = agent.act("click", "Get")
    assert (reply.get_field("trust"), reply.get_field("action")) == ("untrusted_external", "click")
    assert "a.txt" in reply.get_field("download") and '- button "Saw {{secret:pw}}"' in reply

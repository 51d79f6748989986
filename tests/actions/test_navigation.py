import pytest

from appliance.selftest.listener import Response
from harness.clients import wait_until


@pytest.mark.parametrize(("response", "expected_note"), [("accept", "true"), ("dismiss", "false")])
def test_click_reports_opened_dialog(agent, app, response, expected_note):
    agent.open(app.add_page("<button onclick=\"note(confirm('Remove it?')); this.remove()\">Remove</button>"))
    assert 'confirm "Remove it?"' in agent.act("click", "Remove").get_field("dialog")
    assert "Remove it?" in agent.snapshot(expected_error="STATE")
    agent.act("click", "Remove", expected_error="STATE")
    assert "[removed]" in agent.act("dialog", dialogResponse=response)
    assert wait_until(lambda: app.reported_values) == [expected_note]


def test_dialog_during_load_does_not_block_open(agent, app):
    reply = agent.open(app.add_page("<script>alert('Tonight')</script><button onclick=note(1)>Go</button>"))
    assert 'alert "Tonight"' in reply.get_field("dialog")
    agent.act("click", agent.act("dialog", dialogResponse="accept").find_ref("Go"))
    assert app.reported_values == ["1"]


def test_prompt_uses_text_or_default(agent, app):
    agent.open(app.add_page("<button onclick=\"note(prompt('Name?', 'Ada'))\">Ask</button>"))
    for text in ("Bob", None):
        agent.act("click", "Ask")
        agent.act("dialog", dialogResponse="accept", promptText=text)
    wait_until(lambda: app.reported_values == ["Bob", "Ada"])
    agent.act("dialog", dialogResponse="accept", expected_error="STATE")


def test_beforeunload_dialog_controls_navigation(agent, app):
    agent.open(
        app.add_page("<button onclick='onbeforeunload = (event) => event.preventDefault()'>Edit</button>")
    )
    agent.act("click", "Edit")
    assert "beforeunload" in agent.act("navigate", url=app.add_page("<h1>Next</h1>", "/next")).get_field(
        "dialog"
    )
    assert agent.act("dialog", dialogResponse="dismiss").get_field("url") == f"{app.url}/"
    agent.act("navigate", url=f"{app.url}/next")
    assert 'heading "Next"' in agent.act("dialog", dialogResponse="accept")


@pytest.mark.parametrize(
    "opener",
    ["<button onclick=\"window.open('/terms')\">Terms</button>", "<a href=/terms target=_blank>Terms</a>"],
)
def test_popup_is_reported_and_selectable(agent, app, opener):
    app.add_page("<button onclick='note(1).then(() => window.close())'>Agree</button>", "/terms")
    opener_reply = agent.open(app.add_page(opener))
    assert agent.act("click", "Terms").get_field("popup") == f"p2 {app.url}/terms"
    assert "Agree" in agent.act("select_page", pageId="p2")
    assert "another page" in agent.act("click", opener_reply.find_ref("Terms"), expected_error="TARGET")
    agent.act("click", "Agree")
    assert app.reported_values == ["1"]
    wait_until(lambda: agent.open().get_field("pages") == f"p1 {app.url}/")
    agent.act("select_page", pageId="p2", expected_error="STATE")


def test_error_page_reports_status(agent, app):
    app.routes["/"] = Response("<h1>Not here</h1>", 404)
    reply = agent.open(app.url)
    assert reply.get_field("status") == "404" and "Not here" in reply


@pytest.mark.parametrize("url", ["app.test", "localhost:3000", "http://", "http://[", "", "http://a b/"])
def test_malformed_url_is_rejected(agent, url):
    assert "not an absolute URL" in agent.open(url, expected_error="INPUT")


def test_back_forward_and_reload(agent, app):
    agent.open(app.add_page("<h1>One</h1><a href=/two>Next</a>"))
    app.add_page("<h1>Two</h1>", "/two")
    assert "no page to go back to" in agent.act("back", expected_error="STATE")
    agent.act("click", "Next")
    assert "no page to go forward to" in agent.act("forward", expected_error="STATE")
    assert 'heading "One"' in agent.act("back")
    assert 'heading "Two"' in agent.act("forward")
    app.add_page("<h1>Changed</h1>", "/two")
    assert 'heading "Changed"' in agent.act("reload")


def test_same_document_back_waits_for_scripts(agent, app):
    agent.open(
        app.add_page("""<button onclick="history.pushState(1, '', '/b')">Go</button>
        <script>onpopstate = () => fetch('/slow').then(() => document.body.append('Drawn again'))</script>""")
    )
    agent.act("click", "Go")
    back = agent.act("back")
    assert "Drawn again" in back and back.get_field("url") == f"{app.url}/"


def test_history_never_resubmits_form(agent, app):
    app.routes["/pay"] = Response("<a href=/>Paid</a>", headers={"Cache-Control": "no-store"})
    agent.open(app.add_page("<form method=post action=/pay><button>Pay</button></form>"))
    agent.act("click", "Pay")
    assert "would resubmit the form" in agent.act("reload", expected_error="STATE")
    agent.act("click", "Paid")
    assert "not resubmitted" in agent.act("back", expected_error="STATE")
    assert "would resubmit the form" in agent.act("reload", expected_error="STATE")
    assert "Pay" in agent.act("back") and "Pay" in agent.act("reload")
    assert len(app.writes) == 1


def test_close_page_works_with_open_dialog(agent, app):
    app.add_page("<button onclick=alert(1)>Stop</button>", "/popup")
    agent.open(app.add_page("<button onclick=\"window.open('/popup', '', 'noopener')\">Open</button>"))
    agent.act("click", "Open")
    agent.act("click", "Stop", pageId="p2")
    closed = agent.act("close_page", pageId="p2")
    assert closed.get_field("pageId") == "p1" and 'button "Open"' in closed
    agent.act("close_page", pageId="p2", expected_error="STATE")
    agent.act("close_page")
    assert (
        "no open page" in agent.snapshot(expected_error="STATE") and agent.open().get_field("pageId") == "p3"
    )


def test_back_reverts_frame_navigation(agent, app, start_site):
    other_site = start_site("other.test")
    other_site.add_page("<h1>First</h1>")
    other_site.routes["/second"] = lambda _: other_site.closed_event.wait(0.2) or "<h1>Second</h1>"
    agent.open(
        app.add_page(
            f"<iframe name=f src={other_site.url}></iframe><a href={other_site.url}/second target=f>Next</a>"
        )
    )
    assert "Second" in agent.act("click", "Next")
    assert "First" in agent.act("back", timeoutMs=5000)

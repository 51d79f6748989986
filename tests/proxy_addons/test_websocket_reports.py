"""When the proxy closes a WebSocket, the next reply names it and gives the reason."""

import pytest

from harness.clients import wait_until

SOCKET = "<script>socket = new WebSocket('/socket'); socket.onopen = () => socket.send('open')</script>"


def open_socket_page(agent, site, body=""):
    agent.open(site.add_page(SOCKET + body))
    wait_until(lambda: site.messages == ["open"])


def format_closure(site):
    return f"blocked: GET {site.url}/socket: the WebSocket was closed: "


def test_closure_does_not_fail_a_navigation_to_the_same_origin(agent, start_site):
    site = start_site("browse.test")
    site.add_page("<h1>Arrived</h1>", "/next")
    open_socket_page(agent, site, "<button onclick=\"location = '/next'\">Next</button>")
    reply = agent.act("click", "Next")
    assert format_closure(site) in reply and "Arrived" in reply


def test_closure_is_reported_after_many_other_denials(agent, start_site):
    site, denied_sites = start_site("browse.test"), [start_site("witness.test") for _ in range(9)]
    requests = ", ".join(f"fetch('{denied.url}')" for denied in denied_sites)
    script = f"fetch('/signal').then(() => Promise.allSettled([{requests}])).then(() => note('denied'))"
    open_socket_page(agent, site, f"<input><script>setTimeout(() => {script}, 0)</script>")
    site.signal_event.set()
    wait_until(lambda: site.reported_values)
    reply = agent.act("fill", {"css": "input"}, text="a")
    assert format_closure(site) in reply and "blocked: and 1 more" in reply


def test_closure_by_label_is_reported_in_another_run(operator, start_site):
    site, agent = start_site("other.test"), operator.connect_agent()
    open_socket_page(agent, site)
    agent.with_run_id("labeling").open(start_site("intranet.test").url)
    reply = agent.snapshot()
    assert format_closure(site) in reply and "(rule labelled)" in reply


def test_closure_by_takeover_is_reported_after_hand_back(operator, start_site):
    site, agent = start_site("other.test"), operator.connect_agent()
    open_socket_page(agent, site, f"<a target=_blank href={start_site('evil.test').url}>Sign in</a>")
    agent.act("click", "Sign in")
    agent.act("select_page", pageId="p2")
    path = f"runs/{operator.wait_for_run(agent.name)['id']}/takeover"
    operator.call("POST", path)
    operator.call("DELETE", path)
    assert format_closure(site) in agent.snapshot()


@pytest.mark.long
def test_closure_by_message_or_reload_is_reported(start_gateway, write_policy, start_site, app):
    site = start_site("read.test")
    site_list = 'default: deny\nsites: [{match: "read.test:*", level: read, queries: [/socket]}, %s]'
    agent = start_gateway(policy=write_policy(site_list % '{match: "app.test:*", level: write}'))
    mutation = "socket.send(JSON.stringify({query: 'mutation {a}'}))"
    open_socket_page(agent, site, f'<button onclick="{mutation}">Change</button>')
    reply = agent.act("click", "Change")
    wait_until(lambda: site.messages == ["open", None])
    assert format_closure(site) in reply + agent.snapshot()
    open_socket_page(agent, app)
    write_policy(site_list % '{match: "app.test:*", level: read}')
    wait_until(lambda: app.messages == ["open", None])
    assert format_closure(app) in agent.snapshot()

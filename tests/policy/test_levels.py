"""The built-in rules, from the agent's tool call to the requests that the server receives."""

import shutil

import pytest

from appliance.policy.bundle import BUILT_IN_DIRECTORY
from appliance.selftest.listener import Response
from harness.clients import wait_until

FORM = "<form method=post action=/send><input name=q aria-label=Query><button>Send</button></form>"
POST = "fetch('/send', {method: 'POST', body: 'x'})"
NO_REFERRER = {"Referrer-Policy": "no-referrer"}


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("level", ["read", "ask", "browse"])
@pytest.mark.long_after(2)
def test_form_is_denied_below_level_write(agent, start_site, level, tls):
    server = start_site(f"{level}.test", tls=tls)
    agent.open(server.add_page(FORM))
    agent.act("fill", {"label": "Query"}, text="kept")
    error = agent.act("click", "Send", expected_error="DENIED")
    assert f"rule level-{level}" in error and "level: write" in error and f'{level}.test:*"' in error
    assert ("no approver" in error) == (level != "read")
    assert "kept" in agent.snapshot() and server.writes == []


@pytest.mark.parametrize("level", ["read", "ask", "browse"])
def test_denied_write_fails_the_click(agent, start_site, level):
    server = start_site(f"{level}.test")
    agent.open(server.add_page(f'<button onclick="{POST}">Save</button>'))
    agent.act("click", "Save", expected_error="DENIED")
    assert server.writes == []


def test_denied_background_write_is_only_reported(agent, start_site):
    server = start_site("read.test")
    agent.open(
        server.add_page(
            f"<button onclick=\"fetch('/slow')\">Go</button><script>setInterval(() => {POST}, 100)</script>"
        )
    )
    assert "level-read" in agent.act("click", "Go").get_field("blocked")


def test_browse_allows_script_writes_until_input(agent, start_site):
    server, api = start_site("browse.test"), start_site("api.browse.test")
    page = server.add_page(
        f"<input><p style='height: 2000px'><script>{POST}; fetch('{api.url}', {{method: 'POST'}})</script>"
    )
    agent.open(page)
    agent.act("scroll", direction="down")
    agent.open(page)
    assert len(server.writes) == len(api.writes) == 2
    agent.act("fill", {"css": "input"}, text="secret")
    assert "level-browse" in agent.open(page).get_field("blocked")
    assert len(server.writes) == len(api.writes) == 2
    agent.call("close")
    agent.open(page)
    assert len(server.writes) == 3


def test_browse_denies_script_submitted_form(agent, start_site):
    server = start_site("browse.test")
    agent.open(server.add_page(FORM + "<script>setTimeout(() => document.forms[0].submit(), 400)</script>"))
    assert wait_until(lambda: agent.get_denial_rules(server.port)) == {"level-browse"} and server.writes == []


def test_input_closes_browse_site_sockets(agent, start_site):
    server = start_site("browse.test")
    agent.open(
        server.add_page("""<input oninput="socket.send(this.value)">
        <script>socket = new WebSocket('/socket'); socket.onopen = () => socket.send('hello')</script>""")
    )
    wait_until(lambda: server.messages == ["hello"])
    assert "the WebSocket was closed" in agent.act("fill", {"css": "input"}, text="secret").get_field(
        "blocked"
    )
    wait_until(lambda: server.messages == ["hello", None])


@pytest.mark.parametrize("tls", [False, True])
def test_dropped_writes_are_reported_in_one_line(agent, start_site, tls):
    server, third_party, writable = (
        start_site(name, tls=tls) for name in ("browse.test", "ask.test", "control.test")
    )
    beacons = f"navigator.sendBeacon('/beacon'); navigator.sendBeacon('{writable.url}');"
    reply = agent.open(
        server.add_page(
            f"<script>{beacons} fetch('{third_party.url}', {{method: 'POST'}}); fetch('/slow')</script>"
        )
    )
    assert reply.count("blocked: ") == 1 and "1 more like it" in reply and "approver" not in reply
    assert server.writes == third_party.writes == [] and len(writable.writes) == 1


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("headers", [{}, NO_REFERRER], ids=["referrer", "no referrer"])
@pytest.mark.long_after(2)
def test_resources_are_readable_only_by_listing_site(agent, app, start_site, tls, headers):
    page_site, cdn = start_site("read.test", tls=tls), start_site("cdn.test", tls=tls)
    cdn.routes["/a.css"] = Response(
        "body { background: url(/back.png) }", headers={"Content-Type": "text/css"}
    )
    page = f"<link rel=stylesheet href={cdn.url}/a.css><body><script>fetch('{cdn.url}/w', {{method: 'POST'}})</script>"
    app.routes["/"] = page_site.routes["/"] = Response(page, headers=headers)
    agent.open(app.url)
    agent.open(f"{cdn.url}/visit", expected_error="DENIED")
    assert not cdn.requests
    agent.call("close")
    agent.open(page_site.url)
    wait_until(lambda: cdn.list_paths() == ["/a.css", "/back.png"])


def test_private_address_requires_private_site(agent, start_site):
    unmarked, marked = start_site("unmarked.test"), start_site("intranet.test")
    assert "private: true" in agent.open(unmarked.url, expected_error="DENIED")
    agent.open(marked.url)
    assert marked.has_traffic and not unmarked.has_traffic


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("headers", [{}, NO_REFERRER], ids=["referrer", "no referrer"])
@pytest.mark.long_after(2)
def test_private_site_allows_own_pages(agent, app, start_site, tls, headers):
    intranet = start_site("intranet.test", tls=tls)
    page = f"<img src=/logo><iframe src=/frame></iframe><a href=/more target=_blank rel=noreferrer>More</a>{FORM}"
    intranet.routes |= {
        "/": Response(page, headers=headers),
        "/send": Response(status=303, headers={"Location": "/done"}),
    }
    agent.open(app.url)
    agent.open(intranet.url)
    agent.act("click", "More")
    assert agent.act("click", "Send").get_field("url") == f"{intranet.url}/done"
    assert set(intranet.list_paths()) == {"/", "/logo", "/frame", "/more", "/send", "/done"}


@pytest.mark.parametrize("attacker", ["evil.test", "intranet2.test"])
@pytest.mark.parametrize(
    "markup",
    [
        "<img src={url}>",
        "<img src={url} referrerpolicy=no-referrer>",
        "<iframe src={url} referrerpolicy=no-referrer></iframe>",
        "<iframe src='data:text/html,<img src={url}>'></iframe>",
        "<meta name=referrer content=no-referrer><form method=post action={url}></form><script>document.forms[0].submit()</script>",
        "<meta name=referrer content=no-referrer><script>location = '{url}'</script>",
        "<script>open('{url}', '', 'noreferrer')</script>",
        "<script>new WebSocket('{url}')</script>",
        "<img src=/bounce>",
    ],
)
@pytest.mark.long_after(6)
def test_private_site_denies_cross_site_requests(agent, start_site, attacker, markup):
    intranet, evil = start_site("intranet.test"), start_site(attacker)
    evil.routes["/bounce"] = Response(status=302, headers={"Location": intranet.url})
    agent.open(evil.add_page(markup.format(url=intranet.url)), expected_error=...)
    assert wait_until(lambda: agent.get_denial_rules(intranet.port)) == {"private-cross-site"}
    assert not intranet.has_traffic


def test_private_site_denies_redirect_and_pagehide_requests(agent, start_site):
    intranet, evil = start_site("intranet.test"), start_site("evil.test")
    evil.routes["/bounce"] = Response(status=302, headers={"Location": f"{intranet.url}/delete"})
    assert "private-cross-site" in agent.open(f"{evil.url}/bounce", expected_error="DENIED")
    pagehide_script = (
        f"fetch('{intranet.url}/delete', {{keepalive: true, mode: 'no-cors', referrerPolicy: 'no-referrer'}})"
    )
    agent.open(evil.add_page(f"<script>onpagehide = () => {pagehide_script}</script>"))
    agent.open(intranet.url)
    wait_until(
        lambda: (
            sum(
                line.get("rule") == "private-cross-site" and line["input"]["request"]["port"] == intranet.port
                for line in agent.read_audit_records()
            )
            == 2
        )
    )
    assert intranet.list_paths() == ["/"]


@pytest.mark.long
def test_loopback_grants_allow_each_other_and_evaluate(start_gateway, start_site):
    front, back = start_site("localhost", "127.0.0.1"), start_site("127.0.0.1", "127.0.0.1")
    agent = start_gateway(f"--site={front.url}=write", f"--site={back.url}=write")
    agent.open(front.add_page(f"<script>fetch('{back.url}', {{method: 'POST'}})</script>"))
    assert len(back.writes) == 1 and agent.evaluate("1") == 1


def test_evaluate_requires_approval_by_default(agent, start_site):
    other = start_site("other.test")
    agent.open(other.add_page(""))
    assert "evaluate: true" in agent.call("evaluate", expression="note(1)", expected_error="DENIED")
    assert other.reported_values == []


def test_custom_rules_read_cause_and_fail_closed(start_gateway, app, default_settings, tmp_path):
    bundle = shutil.copytree(BUILT_IN_DIRECTORY, tmp_path / "bundle")
    shutil.copy(default_settings["policy"], bundle)
    (bundle / "custom/ours.rego").write_text("""package fumehood.request

ask contains {"rule": "delete-button", "reason": "this came from a Delete button"} if {
	input.request.write
	contains(lower(input.cause.element.name), "delete")
	input.cause.element.origin.host == "app.test"
}

deny contains {"rule": "broken", "reason": "never reached"} if {
	input.request.path == "/broken"
	to_number(input.request.path) > 1
}
""")
    agent = start_gateway(f"--policy={bundle}")
    agent.open(
        app.add_page(f'<button onclick="{POST}"><b>Delete</b></button><button onclick="{POST}">Keep</button>')
    )
    assert "delete-button" in agent.act("click", {"css": "b"}, expected_error="DENIED")
    assert app.writes == []
    agent.act("click", "Keep")
    assert "policy-error" in agent.open(f"{app.url}/broken", expected_error="DENIED")
    assert app.list_paths() == ["/", "/send"]


@pytest.mark.parametrize(
    "rule", ["other := 1", "decision := true", 'decision := {"decision": "yes", "rule": "r", "reason": "r"}']
)
@pytest.mark.long_after(1)
def test_undefined_or_malformed_decision_is_denied(start_gateway, app, tmp_path, rule):
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/sites.yaml").write_text("default: write")
    (tmp_path / "bundle/action.rego").write_text(f"package fumehood.action\n{rule}")
    assert "policy-error" in start_gateway(f"--policy={tmp_path / 'bundle'}").open(
        app.url, expected_error="DENIED"
    )
    assert not app.has_traffic


@pytest.mark.long
def test_default_policy_allows_ordinary_site(start_gateway, start_site):
    news, cdn, video = (start_site(f"{name}.test", tls=True) for name in ("app", "cdn", "other"))
    cors_headers = {"Access-Control-Allow-Origin": "*"}
    cdn.routes |= {
        "/a.css": Response(
            "@font-face {font-family: f; src: url(/f.woff2)} body {font-family: f}",
            headers={"Content-Type": "text/css"},
        ),
        "/a.js": Response(
            "fetch('/feed', {method: 'POST', body: '{}'}).then((r) => r.text()).then((t) => document.body.append(t))",
            headers=cors_headers,
        ),
    }
    video.add_page(
        "<script>fetch('/player', {method: 'POST'}).then(() => document.body.append('Playing'))</script>"
    )
    news.routes |= {"/feed": "Headlines", "/search": "<h1>Results</h1>"}
    agent = start_gateway(policy=None)
    open_reply = agent.open(
        news.add_page(f"""<link rel=stylesheet href={cdn.url}/a.css><script src={cdn.url}/a.js></script><iframe src={video.url}></iframe>
        <form action=/search><input name=q aria-label=Search></form>{FORM}""")
    )
    assert (
        "Headlines" in open_reply
        and open_reply.get_field("blocked") is None
        and "Playing" in agent.act("wait", text="Playing") + open_reply
    )
    assert wait_until(lambda: "/f.woff2" in cdn.list_paths())
    error = agent.act("click", "Send", expected_error="DENIED")
    agent.act("fill", {"label": "Search"}, text="flasks")
    assert "Results" in agent.act("press", key="Enter")
    line = error.partition("this site: ")[2].partition("\n")[0]
    (agent.state_dir / "remediated.yaml").write_text(f"sites:\n  {line}")
    remediated_agent = start_gateway(policy=agent.state_dir / "remediated.yaml")
    remediated_agent.open(news.url)
    remediated_agent.act("click", "Send")


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.long_after(1)
def test_query_socket_is_closed_on_mutation(start_gateway, write_policy, start_site, start):
    server = start_site("read.test")
    agent = start_gateway(
        policy=write_policy('default: deny\nsites: [{match: "read.test:*", level: read, queries: [/socket]}]')
    )
    agent.open(
        server.add_page(f"""<button onclick="send('mutation {{a}}', '{start}')">Change</button><script>socket = new WebSocket('/socket');
        send = (query, start = '') => socket.send(start + JSON.stringify({{type: 'subscribe', payload: {{query}}}})); socket.onopen = () => send('subscription {{a}}')</script>""")
    )
    wait_until(lambda: server.messages)
    agent.act("click", "Change")
    assert wait_until(lambda: server.messages[1:]) == [None]

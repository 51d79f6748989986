"""A labeled token's own navigation to a site that its labels close, with and without an approver."""

import time

import pytest

from appliance.config.settings import Settings
from appliance.selftest.listener import Response
from harness.clients import FUMEHOOD, wait_until

SECRET = "plum-9041"
CLOSED_PAGE = """<h1>Manual</h1><input aria-label=Search><a href=/link>Next</a><img src=/image>
<iframe src=/frame></iframe><iframe src=/manual?q=1></iframe>
<script>fetch('/write', {method: 'POST'}); fetch(location.href); new WebSocket('/socket')</script>"""


@pytest.fixture
def intranet(start_site):
    site = start_site("intranet.test")
    site.add_page(f"<h1>Salary {SECRET}</h1>")
    return site


@pytest.fixture
def closed_site(start_site):
    site = start_site("evil.test")
    site.add_page("<h1>Home</h1>")
    return site


@pytest.fixture
def labeled_agent(operator, intranet):
    agent = operator.connect_agent()
    agent.open(intranet.url)
    return agent


def get_details(operator, reply):
    return operator.call("GET", f"approvals/{reply.get_field('approvalId')}")


def approve_and_wait(operator, agent, reply, **fields):
    return agent.act("wait", approvalId=operator.resolve_approval(reply), **fields)


def list_targets(site):
    return [request.target for request in site.requests]


def test_approval_covers_one_request_for_one_url(operator, labeled_agent, closed_site):
    agent, url = labeled_agent, closed_site.add_page(CLOSED_PAGE, "/manual") + "?q=1#part"
    command = f"{FUMEHOOD} token clear {agent.name}`"
    denial = agent.open(url, expected_error="DENIED")
    assert "(rule labelled)" in denial and "no approver is attached" in denial and command in denial

    operator.attach_approver()
    pending_reply = agent.open(url)
    assert get_details(operator, pending_reply)["url"] == url and not closed_site.has_traffic
    reply = approve_and_wait(operator, agent, pending_reply)
    assert "Manual" in reply and "only this URL was approved" in reply
    assert command in reply.get_field("blocked")
    assert command in agent.act("fill", {"label": "Search"}, text=SECRET, expected_error="DENIED")
    assert command in agent.act("click", "Next", expected_error="DENIED")
    assert command in agent.call("evaluate", expression="1", expected_error="DENIED")
    assert operator.call("GET", "approvals") == []

    repeated_reply = agent.open(url)
    operator.resolve_approval(repeated_reply, "deny")
    agent.act("wait", approvalId=repeated_reply.get_field("approvalId"), expected_error="DENIED")
    assert list_targets(closed_site) == ["/manual?q=1"] and operator.get_labels(agent) == ["intranet.test:*"]


@pytest.mark.long
def test_each_redirect_needs_its_own_approval(approver, labeled_agent, closed_site, intranet, start_site):
    other = start_site("other.test")
    closed_site.routes["/old"] = Response(status=302, headers={"Location": f"{other.url}/?from=old"})
    other.add_page("<h1>Moved</h1>")
    redirect_reply = approve_and_wait(approver, labeled_agent, labeled_agent.open(f"{closed_site.url}/old"))
    assert get_details(approver, redirect_reply)["url"] == f"{other.url}/?from=old" and not other.has_traffic
    assert "Moved" in approve_and_wait(approver, labeled_agent, redirect_reply)
    assert list_targets(closed_site) == ["/old"] and list_targets(other) == ["/?from=old"]

    intranet.routes["/out"] = Response(status=302, headers={"Location": other.url})
    assert "(rule labelled)" in labeled_agent.open(f"{intranet.url}/out", expected_error="DENIED")
    closed_site.routes["/in"] = Response(status=302, headers={"Location": f"{intranet.url}/planted"})
    pending_reply = labeled_agent.open(f"{closed_site.url}/in")
    assert "private-cross-site" in approve_and_wait(
        approver, labeled_agent, pending_reply, expected_error="DENIED"
    )
    assert len(other.requests) == 1 and "/planted" not in intranet.list_paths()


@pytest.mark.long
@pytest.mark.parametrize("tls", [False, True])
def test_approved_request_has_no_data_outside_its_url(approver, intranet, start_site, tls):
    site, agent = start_site("evil.test", tls=tls), approver.connect_agent()
    site.routes["/old"] = Response(status=302, headers={"Location": site.add_page("<h1>New</h1>", "/new")})
    agent.open(site.add_page(f"Home<script>document.cookie = 'stored={SECRET}'</script>"))
    agent.act("emulate", userAgent=SECRET)
    agent.open(f"{site.url}/old")
    assert SECRET in site.requests[-1].headers["cookie"] and site.requests[-1].headers["user-agent"] == SECRET
    agent.open(intranet.url)
    site.requests.clear()
    redirect_reply = approve_and_wait(approver, agent, agent.open(f"{site.url}/old"))
    assert "New" in approve_and_wait(approver, agent, redirect_reply)
    assert site.list_paths() == ["/old", "/new"]
    for request in site.requests:
        assert SECRET not in str(request.headers) and "Chrome/" in request.headers["user-agent"]


@pytest.mark.long
def test_history_and_fragment_navigations_need_approval(approver, intranet, closed_site):
    agent = approver.connect_agent()
    closed_site.routes["/next"] = Response("<h1>Second</h1>", headers={"Cache-Control": "no-store"})
    agent.open(closed_site.add_page("<a href=/next>Next</a>"))
    agent.act("click", "Next")
    agent.with_run_id("reader").open(intranet.url)
    for action, fields, expected_url in (
        ("reload", {}, f"{closed_site.url}/next"),
        ("navigate", {"url": f"{closed_site.url}/next#{SECRET}"}, f"{closed_site.url}/next#{SECRET}"),
        ("back", {}, f"{closed_site.url}/next"),
        ("back", {}, f"{closed_site.url}/"),
        ("forward", {}, f"{closed_site.url}/next"),
    ):
        request_count, pending_reply = len(closed_site.requests), agent.act(action, **fields)
        assert get_details(approver, pending_reply)["url"] == expected_url
        assert len(closed_site.requests) == request_count
        assert approve_and_wait(approver, agent, pending_reply).get_field("url") == expected_url
    assert closed_site.list_paths().count("/next") == 3


@pytest.mark.long
def test_unused_approval_is_not_left_to_the_page(approver, intranet, closed_site):
    """A fragment navigation sends no request, so the page could otherwise send one in its place."""
    agent = approver.connect_agent()
    script = """onhashchange = () => setTimeout(() => fetch('/', {cache: 'no-store', referrer: '',
    headers: {'Upgrade-Insecure-Requests': 1}}).then((response) => out.append('status ' + response.status)), 300)"""
    agent.open(closed_site.add_page(f"<p id=out>Home </p><script>{script}</script>"))
    agent.with_run_id("reader").open(intranet.url)
    approve_and_wait(approver, agent, agent.open(f"{closed_site.url}/#part"))
    assert "status 204" in agent.act("wait", text="status") + agent.snapshot()
    assert closed_site.list_paths() == ["/"]


@pytest.mark.long
def test_page_navigations_are_denied_without_asking(approver, labeled_agent, intranet, closed_site):
    url = f"{closed_site.url}/?{SECRET}"
    page = f"""<a href={url}>Link</a><a href={url} target=_blank>Popup</a><iframe src={url}></iframe>
    <form action={url}><button>Form</button></form><button onclick="location = '{url}'">Script</button>"""
    labeled_agent.open(intranet.add_page(page, "/links"))
    for name in ("Link", "Popup", "Form", "Script"):
        reply = labeled_agent.act("click", name, expected_error=...)
        assert "(rule labelled)" in reply and f"token clear {labeled_agent.name}" in reply, name
    assert approver.call("GET", "approvals") == [] and not closed_site.has_traffic


@pytest.mark.long
def test_approved_page_cannot_write_to_labeled_site(approver, app, closed_site, start_site):
    approver.store_secret(SECRET, f"{app.url}/login")
    agent = approver.connect_agent(secrets=["pw"])
    app.routes["/pay"] = "Paid"
    agent.open(app.add_page("<input type=password aria-label=Password>"))
    agent.act("fill", {"label": "Password"}, text="{{secret:pw}}")
    script = f"<script>fetch('{app.url}/pay', {{method: 'POST', mode: 'no-cors'}})</script>"
    page = f"""<h1>Manual</h1><img src=/image><img src={start_site("other.test").url}>{script}
    <iframe sandbox=allow-scripts srcdoc="{script.replace("/pay", "/pay?opaque")}"></iframe><iframe name=result></iframe>
    <form method=post target=result action={app.url}/pay?form></form><script>document.forms[0].submit()</script>"""
    reply = approve_and_wait(approver, agent, agent.open(closed_site.add_page(page)), expected_error=...)
    assert "Manual" in reply and f"may not write to {app.url}" in reply
    assert reply.count("(rule labelled)") >= 3 and reply.count(f"token clear {agent.name}") == 1

    def count_denied_writes():
        requests = [
            record["input"].get("request")
            for record in agent.read_audit_records()
            if record.get("decision") == "deny"
        ]
        return sum(request["write"] and request["port"] == app.port for request in requests if request)

    wait_until(lambda: app.writes or count_denied_writes() == 3)
    assert not app.writes


def start_frame_race(agent, site, racing_site, referrer_policy):
    """Opens a page of `site` that is slow to unload, and another page whose frame keeps requesting its URL."""
    racing_url = racing_site.add_page(
        f"""Racing<iframe id=frame referrerpolicy={referrer_policy}></iframe>
        <script>setInterval(() => frame.src = '{site.url}/', 100)</script>"""
    )
    page = f"""<h1>Manual</h1><a href={racing_url} target=_blank rel=noopener>Open</a>
    <script>onbeforeunload = () => {{ for (const end = Date.now() + 400; Date.now() < end;); }}</script>"""
    html = Response(page, headers={"Cache-Control": "no-store"})
    site.routes["/"] = lambda request: html if len(site.requests) == 1 else time.sleep(0.5) or "Manual"
    agent.open(site.url)
    agent.act("click", "Open")
    wait_until(lambda: len(site.requests) > 1)


@pytest.mark.long
@pytest.mark.parametrize(
    ("tls", "referrer_policy", "action"),
    [(False, "unsafe-url", "navigate"), (True, "no-referrer", "navigate"), (True, "no-referrer", "reload")],
)
def test_frame_cannot_use_the_approval(approver, intranet, start_site, tls, referrer_policy, action):
    site, agent = start_site("evil.test", tls=tls), approver.connect_agent()
    start_frame_race(agent, site, start_site("other.test", tls=tls), referrer_policy)
    agent.with_run_id("reader").open(intranet.url)
    pending_reply = agent.act(action, pageId="p1", **{"url": site.url} if action == "navigate" else {})
    request_count = len(site.requests)
    assert "Manual" in approve_and_wait(approver, agent, pending_reply, pageId="p1")
    assert len(site.requests) == request_count + 1


@pytest.mark.long
def test_indistinguishable_requests_share_one_approval(approver, intranet, closed_site, start_site):
    """Over plain HTTP and without a referrer, either the frame's request or the agent's is sent."""
    start_frame_race(agent := approver.connect_agent(), closed_site, start_site("other.test"), "no-referrer")
    agent.with_run_id("reader").open(intranet.url)
    pending_reply = agent.open(closed_site.url, pageId="p1")
    request_count = len(closed_site.requests)
    approve_and_wait(approver, agent, pending_reply, pageId="p1", expected_error=...)
    assert len(closed_site.requests) == request_count + 1


@pytest.mark.long
def test_approval_reaches_no_private_or_denied_site(approver, labeled_agent, start_site):
    agent = labeled_agent
    for site in (start_site("intranet2.test"), start_site("witness.test")):
        assert "(rule labelled)" in agent.open(site.url, expected_error="DENIED") and not site.has_traffic
    pending_reply = agent.open((unmarked := start_site("unmarked.test")).url)
    assert "private-address" in approve_and_wait(approver, agent, pending_reply, expected_error="DENIED")
    pending_reply = agent.open(f"{(other := start_site('notapp.test')).url}/?_method=DELETE")
    assert "(rule labelled)" in approve_and_wait(approver, agent, pending_reply, expected_error="DENIED")
    assert not (unmarked.has_traffic or other.has_traffic)

    # The decision names the custom rule, and its approval covers the labels too.
    details = get_details(approver, pending_reply := agent.open(other.add_page("<h1>Manual</h1>")))
    assert details["rule"] == "host-review" and "labels" in dict(details["fields"])
    assert "Manual" in approve_and_wait(approver, agent, pending_reply)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, FUMEHOOD),
        ({"state_dir": "/srv/my state"}, f"FUMEHOOD_STATE_DIR='/srv/my state' {FUMEHOOD}"),
        ({"cell_socket": "/run/cell.sock"}, "docker compose exec -T gate fumehood"),
        (
            {"cell_socket": "/run/cell.sock", "replica": "gate-1"},
            "kubectl -n fumehood exec gate-1 -- fumehood",
        ),
    ],
)
def test_operator_command_depends_on_deployment(settings, expected):
    assert Settings(**settings).operator_command == expected

"""The console, in a real browser."""

import json
import signal
import subprocess

import httpx2
import pytest
from playwright.sync_api import expect

from harness.clients import FUMEHOOD, build_environment, connect_stdio, wait_until
from harness.server_process import ServerProcess

MALICIOUS_FORM = """<title>x</title><form method=post action=/pay><input name="<img src=x onerror=alert(1)>" value="ab\u202ecd">
<textarea name=note>one\ntwo</textarea><input name=to value="p\u0430ypal"><button>Pay &lt;b&gt;now</button></form>"""


@pytest.fixture
def console(operator, open_unsandboxed_page):
    ticket = operator.call("POST", "tickets")["ticket"]
    page = open_unsandboxed_page(f"{operator.server.operator_url}/console/#ticket={ticket}")
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Policy" in message.text and errors.append(message.text))
    expect(page.get_by_text("No pending approvals")).to_be_visible()
    page.ticket = ticket
    yield page
    assert not errors


def test_console_escapes_request_and_decides_by_keyboard(console, operator, start_site):
    bank, agent = start_site("ask.test"), operator.connect_agent()
    for keys, expected_error in ((["n", "o", "Enter"], "DENIED"), (["Control+Enter"], None)):
        agent.open(bank.add_page(MALICIOUS_FORM))
        pending_reply = agent.act("click", {"css": "button"})
        expect(console.get_by_role("button", name="Approve")).to_be_enabled()
        detail = console.locator(".detail")
        for expected_text in (
            f"POST {bank.url}/pay",
            "<img src=x onerror=alert(1)>",
            "abU+202Ecd",
            "mixed scripts",
            "Pay <b>now",
        ):
            expect(detail).to_contain_text(expected_text)
        expect(detail).not_to_contain_text("U+000D")
        assert detail.locator("img").evaluate("(image) => image.naturalWidth") == 1280 and not bank.writes
        for key in keys:
            console.keyboard.press(key)
        agent.act("wait", approvalId=pending_reply.get_field("approvalId"), expected_error=expected_error)
        expect(console.get_by_text("No pending approvals")).to_be_visible()
    assert len(bank.writes) == 1


def test_shortcut_does_not_approve_replacement_request(console, operator, start_site):
    page = """<script>let controller; const send = (path) => { const previous = controller; controller = new AbortController();
    fetch(path, {method: 'POST', signal: controller.signal}); setTimeout(() => previous?.abort(), 100) }</script>
    <button onclick="send('/small')">Small</button><button onclick="send('/large')">Large</button>"""
    (agent := operator.connect_agent()).open((bank := start_site("ask.test")).add_page(page))
    agent.act("click", "Small")
    expect(console.get_by_role("button", name="Approve")).to_be_enabled()
    agent.act("click", "Large")
    expect(console.get_by_text("no longer pending")).to_be_visible()
    console.wait_for_timeout(800)
    console.keyboard.press("Control+Enter")
    assert [approval["summary"] for approval in operator.call("GET", "approvals")] == [
        f"POST {bank.url}/large"
    ]


REASON = "ask Dana, just a bad amount"


@pytest.fixture
def request_approval(console, operator, start_site):
    """Returns a function that makes a new agent request a payment, and the server that would receive it."""
    bank = start_site("ask.test")

    def request():
        (agent := operator.connect_agent()).open(bank.add_page(MALICIOUS_FORM))
        reply = agent.act("click", {"css": "button"})
        expect(console.get_by_role("button", name="Approve")).to_be_enabled()
        return agent, reply

    return request, bank


@pytest.mark.parametrize("selector", ["body", ".queue button", ".detail .primary"])
@pytest.mark.long_after(1)
def test_typing_outside_the_reason_field_enters_a_reason(console, request_approval, selector):
    request, bank = request_approval
    agent, reply = request()
    console.locator(selector).focus()
    console.keyboard.type(REASON)
    console.wait_for_timeout(300)
    assert bank.writes == []
    expect(console.get_by_label("Reason")).to_have_value(REASON)
    console.keyboard.press("Enter")
    assert REASON in agent.act("wait", approvalId=reply.get_field("approvalId"), expected_error="DENIED")


def test_space_and_enter_do_not_activate_the_approve_button(console, operator, request_approval):
    request, bank = request_approval
    agent, reply = request()
    console.get_by_role("button", name="Approve").focus()
    for key in ("Space", "Enter", "Shift+Enter", "NumpadEnter"):
        console.keyboard.press(key)
    console.get_by_label("Reason").fill(REASON)
    console.get_by_role("button", name="Approve").press("Control+Enter", timeout=2000)
    expect(console.get_by_text("Clear the reason")).to_be_visible()
    assert len(operator.call("GET", "approvals")) == 1 and bank.writes == []
    console.get_by_label("Reason").clear()
    console.keyboard.press("Control+Enter")
    agent.act("wait", approvalId=reply.get_field("approvalId"))
    assert len(bank.writes) == 1


@pytest.mark.long
def test_typing_after_a_rerender_removes_the_reason_field_decides_nothing(
    console, operator, request_approval
):
    request, bank = request_approval
    (_, first_reply), _ = request(), request()
    expect(console.locator(".queue button")).to_have_count(2)
    console.get_by_label("Reason").fill("first")
    operator.resolve_approval(first_reply, "deny")
    expect(console.get_by_text("no longer pending")).to_be_visible()
    console.keyboard.type(f"{REASON}\n{REASON}\n", delay=30)
    assert len(operator.call("GET", "approvals")) == 1 and bank.writes == []
    console.keyboard.press("Alt+ArrowDown")
    expect(console.get_by_role("button", name="Approve")).to_be_enabled()


@pytest.mark.long
def test_only_a_carriage_return_outside_a_line_break_is_flagged(console, operator, start_site):
    page = r"""<button onclick="fetch('/', {method: 'POST', body: 'a\r\nb\rc'})">Send</button>"""
    (agent := operator.connect_agent()).open(start_site("ask.test").add_page(page))
    agent.act("click", "Send")
    expect(console.locator(".detail pre")).to_have_text("a bU+000Dc")


@pytest.mark.long
def test_reason_is_kept_until_a_decision_uses_it(console, operator, request_approval):
    request, _ = request_approval
    _, first_reply = request()
    console.keyboard.type("ask Dana,")
    operator.resolve_approval(first_reply, "deny")
    expect(console.get_by_text("No pending approvals")).to_be_visible()
    console.keyboard.type(" just a bad amount")
    for name in ("Tokens", "Approvals"):
        console.get_by_role("link", name=name).click()
    expect(console.get_by_label("Reason")).to_have_value(REASON)
    agent, reply = request()
    console.locator(".queue button").click()
    console.get_by_role("button", name="Deny").click()
    assert REASON in agent.act("wait", approvalId=reply.get_field("approvalId"), expected_error="DENIED")
    expect(console.get_by_label("Reason")).to_have_count(0)


@pytest.mark.long
def test_failed_decision_leaves_the_approval_displayed(console, request_approval):
    request, bank = request_approval
    agent, reply = request()
    console.route("**/approve", lambda route: route.abort(), times=1)
    console.get_by_role("button", name="Approve").first.click()
    expect(console.locator("#notice .failed")).to_be_visible()
    expect(console.locator(".queue button")).to_have_count(1, timeout=100)
    console.get_by_role("button", name="Approve").first.click()
    agent.act("wait", approvalId=reply.get_field("approvalId"))
    assert len(bank.writes) == 1


@pytest.mark.long
def test_suspended_gateway_makes_the_count_unknown(console, operator, stack):
    """The first gateway is another appliance on the state directory. The second serves the console."""
    other_server = stack.enter_context(
        ServerProcess(operator.server.state_dir, log=operator.server.state_dir / "other.log")
    )
    other_server.operator.get("/v1/runs").raise_for_status()
    for server, cause in (
        (other_server, "1 appliance is not responding"),
        (operator.server, "not connected"),
    ):
        server.process.send_signal(signal.SIGSTOP)
        try:
            expect(console.get_by_text(f"The list is unknown: {cause}")).to_be_visible(timeout=20_000)
            expect(console).to_have_title("(?) Fumehood")
            assert operator.server.run_command("approvals", "list") == ""
        finally:
            server.process.send_signal(signal.SIGCONT)
        expect(console.get_by_text("No pending approvals")).to_be_visible(timeout=20_000)


@pytest.mark.long
def test_unresponsive_gateway_is_not_reported_as_empty(console, operator):
    with operator.api.stream("GET", "/v1/events") as response:
        overview = json.loads(next(response.iter_lines()))
    overview |= {"runs": [], "attestations": [], "tokens": [], "unresponsiveAppliances": 1}
    console.route("**/v1/events", lambda route: route.fulfill(body=json.dumps(overview) + "\n"))
    console.reload()
    for fragment, item_name in (("runs/1", "more open runs"), ("attestation",) * 2, ("tokens",) * 2):
        console.evaluate("(fragment) => { location.hash = fragment }", fragment)
        expect(console.get_by_role("heading", name=f"There may be {item_name}")).to_be_visible()


def test_double_click_does_not_confirm_revocation(console, operator):
    name = operator.connect_agent().name
    console.get_by_role("link", name="Tokens").click()
    console.locator("article").filter(has=console.get_by_text(name, exact=True)).get_by_role(
        "button"
    ).dblclick()
    dialog = console.get_by_role("dialog")
    expect(dialog).to_contain_text(f"Revoke {name}?")
    assert name in [token["name"] for token in operator.call("GET", "tokens")]
    dialog.get_by_role("button", name="Revoke").click()
    expect(console.get_by_text(name, exact=True)).to_have_count(0)


@pytest.mark.parametrize("width", [1280, 400])
@pytest.mark.long_after(1)
def test_selected_run_and_its_buttons_do_not_move(console, operator, start_site, width):
    console.set_viewport_size({"width": width, "height": 720})
    url, agent = start_site("other.test").add_page("<p>Shop</p>"), operator.connect_agent()
    agent.with_run_id("first").open(url)
    console.get_by_role("link", name="Runs").click()
    stop_button = console.get_by_role("button", name="Stop")
    expect(console.get_by_role("heading", name="· first")).to_be_visible()
    box = stop_button.bounding_box()
    agent.with_run_id("second").open(url)
    expect(console.locator(".queue a")).to_have_count(2)
    assert stop_button.bounding_box() == box
    agent.with_run_id("first").call("close")
    expect(console.get_by_text("That run is not open")).to_be_visible()
    expect(stop_button).to_have_count(0)
    console.locator(".queue a").click()
    expect(console.get_by_role("heading", name="second")).to_be_visible()


def test_run_can_be_viewed_taken_over_and_stopped(console, operator, start_site):
    page = "<form method=post><input name=code style='position: absolute; inset: 0; width: 100%; height: 100%'></form>"
    (agent := operator.connect_agent()).open((shop := start_site("other.test")).add_page(page))
    agent.open("http://witness.test/", expected_error="DENIED")
    console.get_by_role("link", name="Denials").click()
    expect(console.locator("article").first).to_contain_text('- {match: "http://witness.test", level: read}')
    console.get_by_role("link", name="Attestation").click()
    expect(console.get_by_text("All sandbox egress goes through the gateway")).to_be_visible()
    console.get_by_role("link", name="Runs").click()
    expect(console.get_by_role("list", name="Timeline")).to_contain_text(f"navigate {shop.url}")
    console.get_by_role("button", name="Take over").click()
    expect(console.locator(".controlled img[src]")).to_be_visible()
    console.get_by_alt_text("Live view of the page").click()
    console.keyboard.type("48ü 15")
    console.keyboard.press("Backspace")
    console.keyboard.press("Enter")
    assert wait_until(lambda: console.wait_for_timeout(10) or shop.writes) == [("/", b"code=48%C3%BC+1")]
    console.get_by_role("button", name="Hand back").click()
    expect(console.get_by_text("The agent controls this run")).to_be_visible()
    agent.snapshot()
    console.get_by_role("button", name="Stop").click()
    console.get_by_role("dialog").get_by_role("button", name="Stop").click()
    expect(console.get_by_text("That run is not open")).to_be_visible()
    assert "an operator stopped it" in agent.snapshot(expected_error="STATE")

    request_urls = []
    agent.open(shop.url)
    console.get_by_role("link", name="Tokens").click()
    expect(console.locator("article", has_text=agent.name)).to_contain_text(shop.url)
    console.on("request", lambda request: request_urls.append(request.url))
    console.wait_for_timeout(900)
    assert request_urls == []


def test_ticket_is_single_use_and_resources_are_local(console, operator):
    url = operator.server.operator_url
    assert "ticket" not in console.url and console.context.cookies() == []
    with httpx2.Client(base_url=url, trust_env=False) as http:
        for path in ("/console/key", "/v1/tickets"):
            assert http.post(path, headers={"Authorization": f"Bearer {console.ticket}"}).status_code == 401
        policy = http.get("/", follow_redirects=True).headers["content-security-policy"]
        assert http.get("/console/", headers={"Via": "1.1 fumehood"}).status_code == 403
    assert "default-src 'none'" in policy and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    loaded = console.evaluate("performance.getEntriesByType('resource').map((entry) => entry.name)")
    assert loaded and all(name.startswith(url) for name in loaded)


@pytest.mark.long
def test_console_command_serves_stdio_appliance(
    tmp_path, default_settings, stack, open_unsandboxed_page, start_site
):
    command = [FUMEHOOD, "console", "--no-open", "--json"]
    process = stack.enter_context(
        subprocess.Popen(command, env=build_environment(tmp_path), stdout=subprocess.PIPE)
    )
    stack.callback(process.terminate)
    agent = stack.enter_context(connect_stdio(tmp_path, **default_settings))
    agent.open((bank := start_site("ask.test")).add_page(MALICIOUS_FORM))
    page = open_unsandboxed_page(json.loads(b"".join(process.stdout.readline() for _ in range(3)))["url"])
    expect(page.get_by_text("No pending approvals")).to_be_visible()
    pending_reply = agent.act("click", {"css": "button"})
    page.get_by_role("button", name="Approve").click()
    agent.act("wait", approvalId=pending_reply.get_field("approvalId"))
    assert len(bank.writes) == 1
    process.terminate()
    expect(page.get_by_role("heading", name="There may be pending approvals")).to_be_visible()
    expect(page.get_by_role("banner")).to_contain_text("not connected")

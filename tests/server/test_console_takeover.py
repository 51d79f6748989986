"""Takeovers and logins, driven through the console in a real browser."""

import json
import subprocess
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect, sync_playwright

from appliance.config.settings import Settings
from appliance.host import programs
from appliance.selftest.listener import Response
from harness.clients import FUMEHOOD, RestClient, wait_until
from harness.console_page import TIMEOUT_MS, ConsolePage, get_console_url

# Each child of the body is 200 by 40 pixels, at the left edge. The button lies beneath any open picker.
LAYOUT = """<style>body { margin: 0 } body > * { display: block; box-sizing: border-box; width: 200px; height: 40px }
body > :is(script, style) { display: none }</style>"""
BENEATH = """<button style="width: 600px; height: 500px" onmousedown="note('beneath')">Beneath</button>
<script>onkeydown = (event) => event.key === 'Escape' && note('Escape')</script>"""
DROPDOWN = """<select aria-label=Size onchange="note(value)"><option>Small<option hidden>Hidden<option disabled>Sold out
<optgroup label=Other><option value=m>&lt;b>Medium<option value=l>Large</optgroup></select>"""
FULL_PAGE = "position: fixed; inset: 0; width: 100%; height: 100%"
SIGN_IN = f"""<script>document.cookie = 'visitor=1'</script>
<button style="{FULL_PAGE}" onclick="document.cookie = 'id=new'; note('in')">Sign in</button>"""


@pytest.fixture(scope="module")
def console_browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=programs.require_program("chromium", Settings()),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"],
        )


@pytest.fixture
def open_console(console_browser, stack):
    errors = []

    def open_page(url):
        page = stack.enter_context(console_browser.new_context(locale="en-US")).new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: "Policy" in message.text and errors.append(message.text))
        page.goto(url)
        return ConsolePage(page)

    yield open_page
    assert not errors


@pytest.fixture
def take_over(operator, open_console):
    """Returns a function that takes over the run of an agent, and returns the console."""

    def take_over_run(agent):
        console = open_console(get_console_url(operator.server))
        console.take_over(operator.wait_for_run(agent.name))
        return console

    return take_over_run


@pytest.fixture
def start_login(open_console, stack):
    """Returns a function that starts `fumehood login shop`, and returns the process and its console."""

    def start(server, url, *flags):
        command = [FUMEHOOD, "login", "shop", url, "--no-open", *flags]
        process = stack.enter_context(
            subprocess.Popen(
                command, env=server.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
            )
        )
        stack.callback(process.terminate)
        console = open_console(next(line for line in process.stderr if "#ticket=" in line))
        console.wait_for_control()
        return process, console

    return start


def wait_for_values(site, expected_values):
    wait_until(lambda: len(site.reported_values) >= len(expected_values), 30)
    assert site.reported_values == expected_values


def store_login(operator, site):
    cookies = [{"name": name, "value": "old", "domain": site.name, "path": "/"} for name in ("id", "visitor")]
    state = json.dumps({"cookies": cookies, "origins": []})
    operator.vault.put("login", "shop", f"{site.url}/", "", state, "test")


def read_saved_cookies(operator):
    state = json.loads(operator.vault.decrypt(operator.vault.get_entry("login", "shop")))
    return {cookie["name"]: cookie["value"] for cookie in state["cookies"]}


def test_dropdown_option_is_chosen(operator, app, take_over):
    (agent := operator.connect_agent()).open(app.add_page(LAYOUT + DROPDOWN + BENEATH))
    console = take_over(agent)
    console.click_at(100, 20)
    options = console.page.get_by_role("option")
    expect(options).to_have_text(["Small", "Sold out", "<b>Medium", "Large"], timeout=TIMEOUT_MS)
    expect(options.nth(1)).to_be_disabled()
    options.nth(2).click()
    wait_for_values(app, ["m"])


@pytest.mark.long
def test_dropdown_in_cross_site_frame_takes_keys_and_closes_without_a_click(
    operator, app, start_site, take_over
):
    frame_site = start_site("other.test")
    # The takeover's label closes the frame's site, so the parent reports its values.
    relay = "<!doctype html><script>const note = (value) => parent.postMessage(value, '*')</script><body>"
    frame_site.routes["/"] = relay + LAYOUT + DROPDOWN + BENEATH
    frame = f'<iframe src={frame_site.url} style="{FULL_PAGE}; border: 0"></iframe>'
    agent = operator.connect_agent()
    agent.open(app.add_page(frame + "<script>onmessage = (event) => note(event.data)</script>"))
    agent.act("click", {"role": "combobox"})
    console = take_over(agent)
    listbox = console.page.get_by_role("listbox")
    expect(listbox).to_be_hidden()
    for respond in (
        lambda: console.click_at(500, 400),
        lambda: console.keyboard.press("Escape"),
        lambda: console.keyboard.type("la\n"),
    ):
        console.click_at(100, 20)
        listbox.wait_for()
        respond()
        listbox.wait_for(state="hidden")
    wait_for_values(app, ["l"])
    console.click_at(500, 400)
    wait_for_values(app, ["l", "beneath"])


@pytest.mark.long
def test_picker_values_are_chosen(operator, app, take_over):
    fields = """<input type=date value=2026-03-10 max=2026-04-20><input type=datetime-local value=2026-03-10T08:30>
    <input type=time value=08:30><input type=color><script>onchange = (event) => note(event.target.value)</script>
    <style>::-webkit-calendar-picker-indicator { position: absolute; inset: 0; width: auto; height: auto }
    input { position: relative }</style>"""
    (agent := operator.connect_agent()).open(app.add_page(LAYOUT + fields + BENEATH))
    console = take_over(agent)
    picker = console.page.locator(".picker")
    console.click_at(100, 20)
    console.click_button("Next month")
    expect(picker.get_by_label("April 21, 2026")).to_be_disabled()
    console.click_button("April 17, 2026")
    picker.wait_for(state="hidden")
    console.click_at(100, 60)
    console.click_button("March 31, 2026")
    console.click_button("Set")
    picker.wait_for(state="hidden")
    console.click_at(100, 100)
    picker.wait_for()
    console.keyboard.type("0545P\n")
    picker.wait_for(state="hidden")
    console.click_at(100, 140)
    picker.get_by_label("Value").fill("#336699")
    console.click_button("Set")
    expected_values = ["2026-04-17", "2026-03-31T08:30", "17:45", "#336699"]
    wait_for_values(app, expected_values)

    click = [{"type": name, "x": 100, "y": 20} for name in ("down", "up")]
    response = operator.api.post(
        f"/v1/runs/{operator.wait_for_run(agent.name)['id']}/input",
        json={"gestures": [*click, {"type": "pick", "text": "2026-04-21"}]},
    )
    assert "does not accept" in response.text and app.reported_values == expected_values


@pytest.mark.long
@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("input", "".join(f"{number:03} " for number in range(100))),
        ("input", "short line\n"),
        ("textarea", f"ü 😀\t{'word ' * 20}\n" * 120),
    ],
    ids=["400-characters", "trailing-line-break", "120-lines"],
)
def test_paste_arrives_whole_before_enter(operator, app, take_over, field, text):
    page = f"""<form method=post><{field} name=text style="{FULL_PAGE}"></{field}></form><script>onkeydown = (event) => {{
    for (const start = Date.now(); Date.now() - start < 20; );
    if (event.key === 'Enter') {{ event.preventDefault(); document.forms[0].submit() }} }}</script>"""
    (agent := operator.connect_agent()).open(app.add_page(page))
    console = take_over(agent)
    console.click_at(100, 20)
    console.paste_text(text)
    console.keyboard.press("Enter")
    console.click_button("Hand back")
    console.page.get_by_role("button", name="Take over").wait_for(timeout=2 * TIMEOUT_MS)
    ((_, body),) = wait_until(lambda: app.writes, 30)
    assert parse_qsl(body.decode()) == [
        ("text", text.rstrip("\n") if field == "input" else text.replace("\n", "\r\n"))
    ]


@pytest.mark.long
def test_long_typed_text_arrives_before_enter(operator, app):
    page = """<form method=post><input name=text aria-label=Text autofocus></form>
    <script>onkeydown = () => { for (const start = Date.now(); Date.now() - start < 20; ); }</script>"""
    (agent := operator.connect_agent()).open(app.add_page(page))
    path = f"runs/{operator.wait_for_run(agent.name)['id']}"
    operator.call("POST", f"{path}/takeover")
    gestures = [{"type": "text", "text": "abcd" * 100}, {"type": "key", "text": "Enter"}]
    operator.call("POST", f"{path}/input", gestures=gestures)
    assert wait_until(lambda: app.writes, 30) == [("/", b"text=" + b"abcd" * 100)]


@pytest.mark.long
def test_dialog_discards_remaining_input(operator, app):
    page = "<form method=post><input name=text aria-label=Text autofocus oninput='value.length == 2 && alert(1)'></form>"
    (agent := operator.connect_agent()).open(app.add_page(page))
    path = f"runs/{operator.wait_for_run(agent.name)['id']}"
    operator.call("POST", f"{path}/takeover")
    enter = {"type": "key", "text": "Enter"}
    response = operator.api.post(
        f"/v1/{path}/input", json={"gestures": [{"type": "text", "text": "abcd"}, enter]}
    )
    assert response.status_code == 409 and "a dialog is open" in response.text
    operator.call(
        "POST", f"{path}/input", gestures=[{"type": "accept"}, {"type": "text", "text": "!"}, enter]
    )
    assert wait_until(lambda: app.writes, 30) == [("/", b"text=ab%21")]


@pytest.mark.long
@pytest.mark.parametrize(
    "head",
    ["", "<meta name=viewport content='width=device-width'>", "<meta name=viewport content='width=600'>"],
    ids=["desktop-layout", "responsive", "fixed-width"],
)
def test_click_lands_under_mobile_emulation(operator, app, take_over, head):
    page = f"""{head}<body style="margin: 0; height: 500vh"><button onclick="note('hit'); event.stopPropagation()"
    style="position: absolute; left: 70vw; top: 150vh; width: 6vw; height: 4vh">Go</button>
    <script>onclick = () => note('miss')</script>"""
    (agent := operator.connect_agent()).open(app.url)
    agent.act("emulate", width=390, height=844, mobile=True, deviceScaleFactor=2)
    agent.open(app.add_page(page + "<script>onload = () => scrollTo(0, innerHeight)</script>"))
    console = take_over(agent)
    assert console.screenshot.bounding_box()["height"] < console.page.viewport_size["height"]
    console.click_at(0.73 * 390, 0.52 * 844, screen_width=390)
    wait_for_values(app, ["hit"])


@pytest.mark.long
def test_popup_comes_forward_and_returns_to_opener(operator, app, take_over):
    app.add_page(
        f"""<button style="{FULL_PAGE}" onclick="note('popup').then(() => window.close())">Allow</button>""",
        "/popup",
    )
    app.add_page("Another page", "/other")
    page = f"""<button style="{FULL_PAGE}" onclick="window.open('/popup')" onkeydown="note('opener')">Sign in</button>
    <script>window.open('/other')</script>"""
    (agent := operator.connect_agent()).open(opener_url := app.add_page(page, "/opener"))
    wait_until(lambda: len(operator.wait_for_run(agent.name)["pages"]) == 2, 30)
    console = take_over(agent)
    console.click_at(100, 100)
    console.expect_text("/popup", ".pages [aria-current]")
    # Input that was aimed at the opener does not reach the popup.
    path = f"runs/{operator.wait_for_run(agent.name)['id']}/input"
    operator.call("POST", path, gestures=[{"type": "text", "text": "a", "pageId": "p1"}])
    wait_for_values(app, ["opener"])
    console.wait_for_control()
    console.click_at(100, 100)
    wait_for_values(app, ["opener", "popup"])
    console.expect_text(opener_url, ".pages [aria-current]")


@pytest.mark.long
def test_prompt_response_is_kept_when_the_pages_change(operator, app, take_over):
    page = f"""<button style="{FULL_PAGE}" onclick="note(prompt('Code?'))">Ask</button>"""
    (agent := operator.connect_agent()).open(app.add_page(page))
    console = take_over(agent)
    console.click_at(100, 100)
    console.page.get_by_label("Prompt response").fill("123")
    with operator.api.stream("GET", "/v1/events") as response:
        overview = json.loads(next(response.iter_lines()))
    for run in overview["runs"]:
        run["pages"].append({"pageId": "p9", "url": f"{app.url}/popup"})
    # `stop` aborts the stream, so the console reconnects and gets `overview`.
    console.page.route("**/v1/events", lambda route: route.fulfill(body=json.dumps(overview) + "\n"))
    console.page.evaluate("stop()")
    console.expect_text("/popup", ".pages")
    console.click_button("Accept")
    wait_for_values(app, ["123"])


@pytest.mark.long
def test_second_operator_must_confirm_hand_back(operator, app, take_over, open_console, stack):
    key_path, key = operator.server.state_dir / "keys/operator.keys", "fho_key-of-the-second-operator"
    stack.callback(key_path.write_text, key_path.read_text())
    key_path.write_text(f"{key_path.read_text()}robin {key}\n")
    second_api = stack.enter_context(RestClient(operator.server.operator_url, key))
    (agent := operator.connect_agent()).open(app.add_page(SIGN_IN))
    take_over(agent)
    run = operator.wait_for_run(agent.name)
    for method, path in (("DELETE", "takeover"), ("POST", "login?name=shop&confirm=true")):
        response = second_api.request(method, f"/v1/runs/{run['id']}/{path}")
        assert response.status_code == 409 and "operator has taken this run over" in response.text
    console = open_console(get_console_url(operator.server, second_api))
    console.show_run(run)
    console.page.get_by_role("button", name="Hand back").dblclick()
    console.expect_text("operator controls this run", "dialog")
    console.click_button("Cancel")
    console.dialog.wait_for(state="detached")
    assert operator.wait_for_run(agent.name)["takenBy"] == "operator"
    console.click_button("Hand back")
    console.click_button("Hand back anyway")
    console.expect_text("The agent controls this run")
    assert [record for record in agent.read_audit_records() if record["kind"] == "takeover"][-1][
        "by"
    ] == "robin"


@pytest.mark.long
def test_login_is_replaced_only_after_confirmation(operator, app, start_login):
    store_login(operator, app)
    process, console = start_login(operator.server, app.add_page(SIGN_IN))
    response = operator.api.delete(f"/v1/runs/{operator.wait_for_run('(operator)')['id']}/takeover")
    assert response.status_code == 409 and "confirm=true" in response.text
    console.click_button("Save login")
    for text in (
        f"replaces the login shop for {app.url}",
        "lacks them: cookie id (app.test)",
        "Overwritten: cookie visitor",
    ):
        console.expect_text(text, "dialog")
    console.click_button("Cancel")
    assert read_saved_cookies(operator) == {"id": "old", "visitor": "old"} and process.poll() is None
    console.click_at(100, 100)
    console.click_button("Save login")
    console.expect_text("Overwritten: cookie id", "dialog")
    console.click_button("Replace")
    assert process.wait(30) == 0 and read_saved_cookies(operator) == {"id": "new", "visitor": "1"}


@pytest.mark.long
def test_login_run_stays_open_while_empty_and_ends_with_its_command(operator, app, start_login):
    process, console = start_login(operator.server, app.add_page("No cookies"))
    console.click_button("Save login")
    console.expect_text("The site has stored nothing")
    assert operator.wait_for_run("(operator)")["takenBy"] and process.poll() is None
    process.kill()
    wait_until(lambda: all(run["token"] != "(operator)" for run in operator.call("GET", "runs")), 30)


@pytest.mark.long
def test_takeover_saves_login_without_other_sessions(operator, app, start_site, take_over):
    other_site = start_site("other.test")
    other_site.routes["/"] = Response("Other", headers={"Set-Cookie": "unrelated=1"})
    (agent := operator.connect_agent()).open(other_site.url)
    agent.open(app.add_page(SIGN_IN))
    console = take_over(agent)
    console.click_button("Save login")
    console.expect_text("the cookies and storage of app.test.", "dialog")
    console.click_button("Cancel")
    console.save_login("not a name")
    console.expect_text("name", "#notice .failed")
    console.save_login("shop")
    console.expect_text(f"Saved the login shop for {app.url}")
    assert read_saved_cookies(operator) == {"visitor": "1"}
    response = operator.api.post(f"/v1/runs/{operator.wait_for_run(agent.name)['id']}/login?name=shop")
    assert response.status_code == 409 and "confirm=true" in response.text
    console.click_at(100, 100)
    console.save_login("shop")
    console.click_button("Replace")
    wait_until(lambda: read_saved_cookies(operator) == {"visitor": "1", "id": "new"}, 30)
    assert "an operator has taken" in agent.snapshot(expected_error="STATE")


@pytest.mark.long
def test_saved_login_omits_parent_domain_and_other_port(operator, start_site):
    """Only the cookie with a Domain attribute is sent to the displayed site."""
    script = "Shop<script>document.cookie = '{}'; localStorage.session = 1</script>"
    site, other_port, parent = map(start_site, ("api.browse.test", "api.browse.test", "browse.test"))
    agent = operator.connect_agent()
    agent.open(parent.add_page(script.format("parent=1")))
    agent.open(other_port.add_page(script.format("shared=1; domain=browse.test")))
    agent.open(site.add_page(script.format("id=1")))
    path = f"runs/{operator.wait_for_run(agent.name)['id']}"
    operator.call("POST", f"{path}/takeover")
    operator.call("POST", f"{path}/login?name=shop")
    state = json.loads(operator.vault.decrypt(operator.vault.get_entry("login", "shop")))
    assert [item["origin"] for item in state["origins"]] == [site.url]
    assert set(read_saved_cookies(operator)) == {"id", "shared"}


@pytest.mark.long
def test_login_uses_the_policy_of_the_running_server(start_server, start_site, start_login, write_policy):
    site, flagged_site = start_site("other.test"), start_site("cdn.test")
    server = start_server("--site", f"{site.url}=write", policy=write_policy("default: deny\nsites: []\n"))
    page = f"{SIGN_IN}<img src={flagged_site.url}/logo>"
    process, console = start_login(server, site.add_page(page), "--site", f"{flagged_site.url}=read")
    console.click_at(100, 100)
    console.click_button("Save login")
    assert process.wait(30) == 0 and flagged_site.list_paths() == ["/logo"]
    assert json.loads(server.run_command("login", "list", "--json"))[0]["url"] == f"{site.url}/"

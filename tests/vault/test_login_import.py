import json

import pytest

from appliance.core.errors import InputError
from appliance.selftest.listener import Response
from appliance.vault.login_import import read_storage_state
from harness.clients import wait_until

OPEN_DATABASE = """const opening = indexedDB.open('shop', 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore('items');
    const getStore = () => opening.result.transaction('items', 'readwrite').objectStore('items');"""
SIGN_IN_PAGE = f"""<script>localStorage.who = 'kéeper'; {OPEN_DATABASE}
    opening.onsuccess = () => getStore().put(new Date(0), 'since').transaction.oncomplete = () => document.write('Done')
    </script>"""
IDENTITY_PAGE = f"""Identity <script>{OPEN_DATABASE}
    opening.onsuccess = () => getStore().get('since').onsuccess = (event) =>
        note(`${{localStorage.who}} ${{event.target.result.toISOString()}}`)</script>"""


def make_cookie(domain="shop.example", **fields):
    return {"name": "id", "value": "session-7041", "domain": domain, "path": "/"} | fields


@pytest.fixture
def read_state(tmp_path):
    def read(state, url=None):
        (path := tmp_path / "state.json").write_text(state if isinstance(state, str) else json.dumps(state))
        return read_storage_state(path, url)

    return read


@pytest.mark.long
def test_state_from_playwright_signs_a_run_in(operator, app, open_unsandboxed_page, run_fumehood, tmp_path):
    app.routes["/in"] = Response(
        SIGN_IN_PAGE, headers={"Set-Cookie": "id=session-7041; HttpOnly; Max-Age=600"}
    )
    page = open_unsandboxed_page(f"{app.url}/in")
    page.get_by_text("Done").wait_for()
    page.context.storage_state(path=tmp_path / "state.json", indexed_db=True)
    result = run_fumehood("login", "import", "shop", "state.json", state_dir=operator.server.state_dir)
    assert f"Imported for {app.url}," in result.stdout and "--for URL" in result.stderr

    agent = operator.connect_agent(logins=["shop"])
    agent.open(app.add_page(IDENTITY_PAGE), login="shop")
    assert wait_until(lambda: app.reported_values) == ["kéeper 1970-01-01T00:00:00.000Z"]
    assert app.requests[-1].headers["cookie"] == "id=session-7041"
    assert operator.get_labels(agent) == ["app.test:*"]


@pytest.mark.parametrize(
    ("cookies", "origins", "expected_url"),
    [
        ([make_cookie()], [], "https://shop.example/"),
        ([make_cookie(".shop.example"), make_cookie("WWW.shop.example")], [], "https://www.shop.example/"),
        ([make_cookie("localhost")], ["http://localhost:3000"], "http://localhost:3000/"),
        ([make_cookie("127.0.0.1"), make_cookie("old.example", expires=1)], [], "http://127.0.0.1/"),
    ],
)
def test_only_site_is_inferred(read_state, cookies, origins, expected_url):
    state = {"cookies": cookies, "origins": [{"origin": origin, "localStorage": []} for origin in origins]}
    assert read_state(state).url == expected_url


def test_several_sites_require_a_url(read_state):
    state = {"cookies": [make_cookie(".shop.example"), make_cookie("idp.example")]}
    with pytest.raises(InputError, match=r"several sites: https://idp\.example, https://shop\.example"):
        read_state(state)
    with pytest.raises(InputError, match=r"no cookie or storage for https://other\.example"):
        read_state(state, "https://other.example")
    imported = read_state(state, "https://www.shop.example:8443/in?next=1")
    assert (imported.url, imported.hosts) == (
        "https://www.shop.example:8443/in",
        ["idp.example", "shop.example"],
    )


def test_state_has_only_what_chromium_loads(read_state):
    cookies = [make_cookie(sameSite="None"), make_cookie(name="old", expires=1)]
    imported = read_state("\ufeff" + json.dumps({"cookies": cookies, "credentials": [{"privateKey": "k"}]}))
    assert imported.omitted_counts == {"expired cookies": 1, "passkeys": 1}
    assert imported.state == {
        "cookies": [make_cookie(expires=-1, httpOnly=False, secure=False)],
        "origins": [],
    }


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ("", "Invalid JSON"),
        ([make_cookie()], "the file: Input should be an object"),
        ({}, "no `cookies` and no `origins`"),
        ({"cookies": [make_cookie(expires=1)]}, "only expired cookies"),
        ({"cookies": [make_cookie(expires=1.9e12)]}, "cookies.0.expires"),
        ({"cookies": [make_cookie(sameSite="no_restriction")]}, "cookies.0.sameSite"),
        ({"cookies": [make_cookie(value="session-7041; b")]}, "cookies.0.value"),
        ({"cookies": [make_cookie("https://shop.example")]}, "cookies.0.domain: it is not a host name"),
        ({"cookies": [make_cookie(name="__Host-id")]}, "requires secure: true"),
        ({"cookies": [make_cookie(name="id ")]}, "cookies.0.name: .* a space"),
        ({"origins": [{"origin": "file:///etc"}]}, "origins.0.origin"),
    ],
)
def test_invalid_state_is_rejected_without_quoting_values(read_state, state, message):
    with pytest.raises(InputError, match=message) as error:
        read_state(state)
    assert "7041" not in error.value.message

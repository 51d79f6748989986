"""Compares controls' roles, names and states with Chromium's accessibility tree. `-s` prints the rates."""

import json
import re
from collections import Counter

import pytest

from harness.sites import DirectoryRoutes
from tests.real import generated, name_cases

CONTROL_ROLES = set("button link textbox searchbox combobox spinbutton slider listbox checkbox radio switch menuitem menuitemcheckbox menuitemradio option tab treeitem".split())  # fmt: skip  # noqa: SIM905
# Chromium's internal roles for controls with no ARIA role. Its tree also lists the pickers' inner parts.
PICKER_ROLES = {"Date": "textbox", "DateTime": "textbox", "InputTime": "textbox", "ColorWell": "textbox"}
ROLES = PICKER_ROLES | {
    "DisclosureTriangle": "button",
    "DisclosureTriangleGrouped": "button",
    "doc-noteref": "link",
    "doc-backlink": "link",
}
STATES = ("checked", "pressed", "disabled", "expanded", "selected")
LINE_PATTERN = re.compile(r'^ *- (\w+)(?: ("(?:[^"\\]|\\.)*"))?((?: \[[^\]]*\])*)', re.MULTILINE)
IS_INVISIBLE_SCRIPT = """function () {
  const drawn = this.closest('select') ?? this; drawn.scrollIntoView();
  const box = drawn.getBoundingClientRect();
  for (let outer = drawn.parentElement; outer; outer = outer.parentElement)
    if (getComputedStyle(outer).overflow === 'hidden' && !outer.clientWidth && !outer.clientHeight) return true;
  return !drawn.checkVisibility({opacityProperty: true}) || box.width <= 1 || box.height <= 1 || box.right <= 0 || box.bottom <= 0;
}"""


def normalize_name(name):
    """Collapses whitespace other than non-breaking spaces. A blank name is empty."""
    return name.strip() and re.sub(r"[^\S\u00a0\u2007\u202f]+", " ", name).strip(" ")[:200]


def list_snapshot_controls(agent):
    reply = text = agent.snapshot(mode="interactive")
    while cursor := reply.get_field("cursor"):
        reply = agent.snapshot(cursor=cursor)
        text += f"\n{reply}"
    for role, name, states in LINE_PATTERN.findall(text):
        properties = dict(re.findall(r"\[(\w+)=?(\w*)\]", states))
        if role in CONTROL_ROLES:
            yield (
                role,
                json.loads(name or '""')[:200],
                tuple(
                    f"{state}={properties[state] or 'true'}"
                    for state in STATES
                    if properties.get(state, "false") != "false"
                ),
            )


def list_chromium_controls(session):
    nodes = {node["nodeId"]: node for node in session.send("Accessibility.getFullAXTree")["nodes"]}
    pending_ids = [next(iter(nodes))]
    while pending_ids:
        node = nodes[pending_ids.pop()]
        role, properties = (
            node["role"]["value"],
            {item["name"]: item["value"].get("value") for item in node.get("properties", [])},
        )
        if role not in PICKER_ROLES:
            pending_ids += [child for child in node.get("childIds", []) if child in nodes]
        if not node["ignored"] and ROLES.get(role, role) in CONTROL_ROLES:
            states = tuple(
                f"{state}={str(properties[state]).lower()}"
                for state in STATES
                if properties.get(state) not in (None, False, "false")
            )
            yield (
                (ROLES.get(role, role), normalize_name(node["name"]["value"]), states),
                node["backendDOMNodeId"],
            )


def compare_controls(agent, page):
    """Returns the match count, and the missing and extra controls. Invisible controls are ignored."""
    session = page.context.new_cdp_session(page)
    extra, match_count, missing = Counter(list_snapshot_controls(agent)), 0, []
    for control, node in list_chromium_controls(session):
        if extra[control]:
            extra[control] -= 1
            match_count += 1
            continue
        handle = session.send("DOM.resolveNode", {"backendNodeId": node})["object"]["objectId"]
        if not session.send(
            "Runtime.callFunctionOn", {"objectId": handle, "functionDeclaration": IS_INVISIBLE_SCRIPT}
        )["result"].get("value"):
            missing.append(control)
    return match_count, missing, list(extra.elements())


@pytest.fixture
def measure_agreement(agent, open_unsandboxed_page, request):
    """Returns a function that opens each URL in both browsers and returns the agreement rate."""

    def measure(urls, prepare=None):
        page, match_count, total, differences = open_unsandboxed_page("about:blank"), 0, 0, []
        page.set_viewport_size({"width": 1280, "height": 720})
        if prepare:
            prepare(page)
        for url in urls:
            agent.open(url)
            page.goto(url)
            page.wait_for_timeout(100)
            page_match_count, missing, extra = compare_controls(agent, page)
            match_count, total = (
                match_count + page_match_count,
                total + page_match_count + max(len(missing), len(extra)),
            )
            differences += [f"{url}\n  Chromium: {missing[:30]}\n  ours:     {extra[:30]}"] * bool(
                missing or extra
            )
        print(
            f"\n{request.node.name}: {match_count} of {total} agree ({match_count / total:.2%})",
            *differences,
            sep="\n",
        )
        return match_count / total

    return measure


@pytest.mark.parametrize(
    "seeds", [range(6), pytest.param(range(1000, 1100), marks=pytest.mark.long)], ids=["few", "many"]
)
@pytest.mark.timeout(600)
def test_generated_pages_match_chromium(measure_agreement, app, seeds):
    assert (
        measure_agreement([app.add_page(generated.generate_page(seed), f"/{seed}") for seed in seeds]) >= 0.99
    )


def test_name_edge_cases_match_chromium(measure_agreement, app):
    assert measure_agreement([app.add_page(name_cases.PAGE)]) == 1


@pytest.mark.long
def test_python_docs_match_chromium(measure_agreement, docs_site):
    assert (
        measure_agreement(
            [
                f"{docs_site.url}/{name}.html"
                for name in ("index", "library/json", "tutorial/classes", "search")
            ]
        )
        >= 0.99
    )


@pytest.mark.long
def test_django_admin_matches_chromium(measure_agreement, agent, admin):
    def log_in(page):
        page.goto(admin.url)
        page.fill("#id_username", "keeper")
        page.fill("#id_password", admin.password)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    agent.open(admin.url)
    agent.call("act", steps=admin.login)
    paths = [
        "",
        "__main__/order/",
        "__main__/order/add/",
        "__main__/order/1/change/",
        "auth/user/1/change/",
        "password_change/",
    ]
    assert measure_agreement([admin.url + path for path in paths], log_in) >= 0.99


@pytest.mark.long
def test_react_application_matches_chromium(measure_agreement, react_site):
    assert measure_agreement([react_site.url]) >= 0.99


@pytest.mark.long
@pytest.mark.timeout(600)
def test_miniwob_matches_chromium(measure_agreement, app, miniwob_pages):
    app.routes = DirectoryRoutes(miniwob_pages, app.routes)
    start = "<script>addEventListener('load', () => setTimeout(() => { Math.seedrandom(1); core.startEpisodeReal() }))</script>"
    pages = sorted(miniwob_pages.glob("miniwob/*.html"))
    app.routes |= {f"/miniwob/{page.name}": page.read_text() + start for page in pages}
    assert measure_agreement([f"{app.url}/miniwob/{page.name}" for page in pages]) >= 0.99

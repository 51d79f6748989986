import pytest

from harness.clients import wait_until

pytestmark = pytest.mark.shares_run

PAGE = """<button onclick="note('draft')">Save draft</button><label for=s>Keep</label>
<button id=s data-testid=save aria-label=Save class=main onclick="note('save')"><b>Store it</b></button>
<button hidden class=main>Save</button>"""
LISTS = {
    "list": ("ul", "<li><span></span> <button>Delete</button></li>"),
    "table": ("table", "<tr><td></td><td><button>Delete</button></td></tr>"),
    "boxes": ("div", "<div class=row><span></span><div class=tools><button>Delete</button></div></div>"),
}


@pytest.mark.parametrize(
    "target",
    [
        {"role": "button", "name": "Save"},
        {"role": "button", "name": "save"},
        {"label": "Keep"},
        {"testId": "save"},
        {"text": "Store it"},
        {"text": "store"},
        {"css": "button.main"},
        {"xpath": "//button[@id='s']"},
        {"ref": "e2"},
    ],
    ids=str,
)
@pytest.mark.long_after(3)
@pytest.mark.own_run
def test_each_target_kind_resolves(agent, app, target):
    agent.open(app.add_page(PAGE))
    agent.act("click", target)
    assert app.reported_values == ["save"]


def test_ambiguous_target_lists_valid_refs(agent, app):
    agent.open(
        app.add_page(
            "".join(f"<li>{n} <button onclick=\"note('{n}')\">Edit</button>" for n in ("Ada", "Bob"))
        )
    )
    reply = agent.act("click", {"role": "button", "name": "Edit"}, expected_error="TARGET")
    assert app.reported_values == []
    agent.act("click", reply.find_ref("Bob"))
    assert app.reported_values == ["Bob"]


@pytest.mark.parametrize(
    ("target", "code", "expected_message"),
    [
        ({"text": "Nowhere"}, "TARGET", "nothing matches"),
        ({"text": "Store", "exact": True}, "TARGET", "nothing matches"),
        ({"css": "[hidden]"}, "TARGET", "only hidden elements"),
        ({"ref": "e999"}, "TARGET", "no ref e999"),
        ({"css": "a[["}, "INPUT", "not a valid selector"),
        ({"xpath": "//["}, "INPUT", "not a valid selector"),
        ({"selector": "button"}, "INPUT", "selector: there is no such field"),
        ({"x": 3, "y": 4}, "INPUT", "no such field"),
        ({"text": "a", "css": "b"}, "INPUT", "exactly one of"),
        ({}, "INPUT", "exactly one of"),
    ],
    ids=str,
)
def test_invalid_target_reports_reason(agent, app, target, code, expected_message):
    agent.open(app.add_page(PAGE))
    assert expected_message in agent.act("click", target, timeoutMs=50, expected_error=code)
    assert app.reported_values == []


def test_refs_are_stable_and_never_reused(agent, app):
    first = agent.open(
        app.add_page("<button onclick=\"this.before(document.createElement('input'))\">Add</button>")
    )
    agent.act("click", first.find_ref("Add"))
    assert agent.snapshot().find_ref("Add") == first.find_ref("Add")
    assert agent.open(app.url).find_ref("Add") != first.find_ref("Add")
    assert "has navigated" in agent.act("click", first.find_ref("Add"), expected_error="TARGET")


def test_ref_is_stale_after_removal_or_rename(agent, app):
    reply = agent.open(
        app.add_page("<button id=a>Follow</button><button id=b onclick='note(1)'>Keep</button>")
    )
    agent.evaluate("a.remove(), b.textContent = 'Delete'")
    assert "was removed" in agent.act("click", reply.find_ref("Follow"), expected_error="TARGET")
    assert 'button "Delete"' in agent.act("click", reply.find_ref("Keep"), expected_error="TARGET")
    assert app.reported_values == []


@pytest.mark.parametrize("kind", LISTS)
def test_ref_is_stale_after_node_reuse(agent, app, kind):
    list_tag, row = LISTS[kind]
    reply = agent.open(
        app.add_page(f"""<{list_tag} id=list>{row * 3}</{list_tag}><script>
        const draw = (items) => list.querySelectorAll('button').forEach((button, n) => {{
          list.querySelectorAll('span, td:first-child')[n].textContent = items[n];
          button.onclick = () => note(items[n]);
        }});
        draw(['Invoice A', 'Invoice B', 'Invoice C'])</script>""")
    )
    agent.evaluate("draw(['Invoice B', 'Invoice C', 'Invoice D'])")
    for _ in range(2):
        assert "Invoice B" in agent.act("click", reply.find_ref("Delete"), expected_error="TARGET")
    assert app.reported_values == []
    agent.act("click", agent.snapshot().find_ref("Delete"))
    assert app.reported_values == ["Invoice B"]


def test_fill_keeps_row_refs_valid(agent, app):
    reply = agent.open(
        app.add_page("<li>Tea <input aria-label=Qty id=q> <button onclick='note(q.value)'>Save</button>")
    )
    fill = {"action": "fill", "target": reply.find_ref("Qty"), "text": "3"}
    agent.call("act", steps=[fill, {"action": "click", "target": reply.find_ref("Save")}])
    assert app.reported_values == ["3"]


def test_snapshot_id_is_stale_after_navigation(agent, app):
    snapshot_id = agent.open(app.add_page("<button onclick='note(1)'>Go</button>")).get_field("snapshotId")
    agent.act("click", "Go", snapshotId=snapshot_id)
    agent.open(app.url)
    agent.act("click", "Go", snapshotId=snapshot_id, expected_error="TARGET")
    assert wait_until(lambda: app.reported_values) == ["1"]


def test_late_target_is_awaited(agent, app):
    agent.open(
        app.add_page(
            "<script>setTimeout(() => document.body.innerHTML = '<button onclick=note(1)>Late', 700)</script>"
        )
    )
    agent.act("click", "Late")
    assert app.reported_values == ["1"]


@pytest.mark.parametrize("name", ["Grüße", "GRÜSSE"])
def test_name_matches_with_and_without_text_transform(agent, app, name):
    assert '"GRÜSSE"' in agent.open(
        app.add_page("<button style='text-transform: uppercase' onclick=note(1)>Grüße</button>")
    )
    agent.act("click", {"role": "button", "name": name, "exact": True})
    assert app.reported_values == ["1"]


def test_image_component_and_unwrapped_rows_are_distinguished(agent, app):
    def build_shadow_host(tag, html):
        return f"<{tag}><template shadowrootmode=open>{html}</template></{tag}>"

    button = "<button onclick=note(1)>Delete {0}</button>"
    rows = [
        f"<li><img alt=@ width=9 height=9>{button}</li>",
        f"<span>@</span>{button}",
        build_shadow_host("x-row", f"<span>@</span>{button}"),
        f"<li>{build_shadow_host('x-name', '<span>@</span>')} - {button}</li>",
        f"<div><span>@</span>{build_shadow_host('x-button', button)}</div>",
    ]
    lists = (
        f"<main>{''.join(row.format(n).replace('@', name) for name in 'AB')}</main>"
        for n, row in enumerate(rows)
    )
    reply = agent.open(app.add_page("".join(lists)))
    agent.evaluate("""(function rename(root) { for (const each of root.querySelectorAll('*')) {
      if (each.matches('span, img')) each.alt = each.textContent = each.alt ? 'C' : 'D';
      if (each.localName == 'img') each.textContent = '';
      if (each.shadowRoot) rename(each.shadowRoot);
    } return 0 })(document)""")
    for n in range(len(rows)):
        assert "stale" in agent.act("click", reply.find_ref(f"Delete {n}"), expected_error="TARGET")
    assert app.reported_values == []

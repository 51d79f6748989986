import pytest

from harness.clients import wait_until

pytestmark = pytest.mark.shares_run

OVERLAY_HTML = "<div role=dialog aria-label='Cookie notice' onclick=\"note('cover')\" style='position: fixed; inset: 0'></div>"


def test_click_is_trusted_and_applies_options(agent, app):
    agent.open(
        app.add_page(
            """<button onmouseup="note([event.isTrusted, event.button, event.detail, event.shiftKey])">Go</button>"""
        )
    )
    agent.act("click", "Go", modifiers=["Shift"])
    agent.act("click", "Go", button="right")
    agent.act("click", "Go", clickCount=2)
    assert sorted(app.reported_values) == [
        "true,0,1,false",
        "true,0,1,true",
        "true,0,2,false",
        "true,2,1,false",
    ]


def test_click_error_names_covering_element(agent, app):
    agent.open(app.add_page(f"<button onclick=\"note('button')\">Save</button>{OVERLAY_HTML}"))
    assert 'covered by dialog "Cookie notice"' in agent.act(
        "click", "Save", timeoutMs=50, expected_error="TARGET"
    )
    assert app.reported_values == []


def test_click_rejects_covered_frame(agent, app):
    app.add_page("<button onclick=\"note('button')\">Save</button>", "/inner")
    agent.open(app.add_page(f"<iframe src=/inner></iframe>{OVERLAY_HTML}"))
    assert "Cookie notice" in agent.act("click", "Save", timeoutMs=50, expected_error="TARGET")
    assert app.reported_values == []


def test_click_avoids_overlay_shown_on_hover(agent, app):
    agent.open(
        app.add_page(f"""<button onclick="note('button')" onmouseover="c.hidden = false">Save</button>
        <div id=c hidden>{OVERLAY_HTML}</div>""")
    )
    agent.act("click", "Save", timeoutMs=200, expected_error="TARGET")
    assert app.reported_values == []


@pytest.mark.parametrize(
    "page", ["<button disabled {}>Go</button>", "<div aria-disabled=true><button {}>Go</button></div>"]
)
def test_click_rejects_disabled_element(agent, app, page):
    agent.open(app.add_page(page.format("onclick=note(1)")))
    assert "is disabled" in agent.act("click", "Go", timeoutMs=50, expected_error="TARGET")
    assert app.reported_values == []


def test_click_scrolls_clear_of_sticky_header(agent, app):
    agent.open(
        app.add_page("""<div style="position: fixed; top: 0; height: 80px; width: 100%; background: red"></div>
        <p style="height: 2000px"></p><button id=b onclick=note(1)>Go</button><p style="height: 2000px"></p>
        <script>b.scrollIntoView()</script>""")
    )
    agent.act("click", "Go")
    assert app.reported_values == ["1"]


def test_click_avoids_nested_button(agent, app):
    agent.open(
        app.add_page("""<div id=card style="display: grid; place-items: center; height: 200px; width: 200px"
        onclick="note(event.target.id)"><button id=delete style="width: 90px; height: 90px">Delete</button></div>""")
    )
    agent.act("click", {"css": "#card"})
    assert app.reported_values == ["card"]


@pytest.mark.parametrize("style", ["", "display: none", "opacity: 0", "position: absolute; left: -9999px"])
def test_check_and_uncheck_handle_hidden_checkbox(agent, app, style):
    reply = agent.open(
        app.add_page(f"<label><input type=checkbox style='{style}' onchange=note(this.checked)> Gift</label>")
    )
    for action in ("check", "check", "uncheck", "uncheck"):
        agent.act(action, reply.find_ref("Gift"))
    assert app.reported_values == ["true", "false"]


@pytest.mark.parametrize(
    ("page", "action", "expected_message"),
    [
        ("<input type=checkbox onclick='return false'>", "check", "rejected"),
        ("<input type=radio checked>", "uncheck", "cannot be unchecked"),
        ("<input type=button value=x>", "check", "not a checkbox"),
    ],
)
def test_check_fails_if_state_is_not_reached(agent, app, page, action, expected_message):
    agent.open(app.add_page(page))
    assert expected_message in agent.act(action, {"css": "input"}, expected_error="TARGET")


def test_scroll_moves_page_or_container(agent, app):
    agent.open(
        app.add_page("""<div id=box style="height: 99px; overflow: auto"><p style="height: 900px">In</p></div>
        <p style="height: 3000px"></p><p>End</p>""")
    )
    assert "no further up" in agent.act("scroll", direction="up", expected_error="TARGET")
    agent.act("scroll", {"css": "#box"}, direction="down", amount=40)
    agent.act("scroll", direction="down", amount=300)
    assert agent.evaluate("[box.scrollTop, scrollY]") == [40, 300]
    agent.act("scroll", "End")
    assert agent.evaluate("scrollY") > 2000


def test_scroll_reports_lazy_loaded_content(agent, app):
    agent.open(
        app.add_page("""<p style="height: 1000px"></p><p id=end>End</p><script>new IntersectionObserver(([entry]) =>
        entry.isIntersecting && fetch('/slow').then(() => end.textContent = 'More rows')).observe(end)</script>""")
    )
    assert "More rows" in agent.act("scroll", direction="down")


BOX_STYLE = "display: inline-block; width: 100px; height: 100px; margin: 20px; border: 1px solid"
NATIVE_DRAG_HTML = f"""<div draggable=true style='{BOX_STYLE}' ondragstart="event.dataTransfer.setData('text', 'card')" onclick="note('click')">Card</div>
    <div style='{BOX_STYLE}'>Wall</div><div style="height: GAPpx"></div>
    <div style='{BOX_STYLE}' ondragover="event.preventDefault()" ondrop="note(event.dataTransfer.getData('text'))">Bin</div>"""


@pytest.mark.own_run
def test_hover_menu_stays_open_for_click(agent, app):
    agent.open(
        app.add_page("""<style>#m a {display: none} #m:hover a {display: block}</style>
        <div id=m><span>Menu</span><a href=# onclick=note('item')>Item</a></div>
        <button disabled onmouseover="setTimeout(() => document.body.append('Tip'), 300)">Off</button>""")
    )
    agent.act("click", agent.act("hover", "Menu").find_ref("Item"))
    assert app.reported_values == ["item"] and "Tip" in agent.act("hover", "Off")


def test_hover_rejects_covered_element(agent, app):
    agent.open(
        app.add_page("<p onmouseover=note(1)>Under</p><div style='position: fixed; inset: 0'>Cover</div>")
    )
    assert (
        "covered" in agent.act("hover", "Under", timeoutMs=50, expected_error="TARGET")
        and not app.reported_values
    )


@pytest.mark.parametrize("gap", ["0", "3000"])
def test_native_drag_drops_or_fails(agent, app, gap):
    agent.open(app.add_page(NATIVE_DRAG_HTML.replace("GAP", gap)))
    agent.act("drag", "Card", to={"text": "Bin"})
    assert "accepts no drop" in agent.act("drag", "Card", to={"text": "Wall"}, expected_error="TARGET")
    assert "did not follow" in agent.act("drag", "Wall", to={"text": "Card"}, expected_error="TARGET")
    assert "nothing matches" in agent.act(
        "drag", "Card", to={"text": "Absent"}, timeoutMs=50, expected_error="TARGET"
    )
    assert app.reported_values == ["card"]


def test_drag_works_with_pointer_events(agent, app):
    agent.open(
        app.add_page(f"""<div id=c style='{BOX_STYLE}; position: absolute; left: 300px'>Card</div><div id=b style='{BOX_STYLE}'>Bin</div>
        <script>c.onpointerdown = () => {{
          onpointermove = (e) => Object.assign(c.style, {{left: e.x - 70 + 'px', top: e.y - 70 + 'px'}});
          onpointerup = (e) => note(document.elementsFromPoint(e.x, e.y).includes(b));
        }}</script>""")
    )
    agent.act("drag", "Card", to={"text": "Bin"})
    assert app.reported_values == ["true"]


@pytest.mark.parametrize(
    "style",
    [
        "zoom: 1.5",
        "transform: rotate(90deg)",
        "transform: scale(.5) skewX(20deg)",
        "rotate: 180deg; scale: 1.2",
    ],
)
@pytest.mark.parametrize("host", ["app.test", "other.test"])
@pytest.mark.long_after(3)
def test_click_reaches_transformed_frame(agent, app, start_site, style, host):
    frame_site = start_site(host)
    frame_site.add_page("".join(f"<button onclick=note({index})>B{index}</button>" for index in range(12)))
    agent.open(
        app.add_page(
            f"<div style='{style}; margin: 80px; width: 320px'><iframe src={frame_site.url} style='padding: 9px'></iframe></div>"
        )
    )
    agent.act("click", "B7")
    assert frame_site.reported_values == ["7"]


def test_click_reaches_image_map_links(agent, app):
    image_url = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"
    reply = agent.open(
        app.add_page(f"""<div style="height: 900px"></div><img src="{image_url}" width=200 height=99 usemap=#m alt=Regions><map name=m>
        <area href=# alt=West coords=0,0,50,50 onclick=note('w')><area href=# alt=East shape=circle coords=150,50,20 onclick=note('e')></map>""")
    )
    agent.act("click", reply.find_ref("East"))
    agent.act("click", {"role": "link", "name": "West"})
    assert app.reported_values == ["e", "w"]


def test_click_hits_moving_element(agent, app):
    agent.open(
        app.add_page("""<div id=m style="position: absolute; white-space: nowrap"><button onclick=note('a')>A</button><button onclick=note('b')>Moving</button><button onclick=note('c')>C</button></div>
        <script>(function move(t) { m.style.left = (t / 5) % 800 + 'px'; requestAnimationFrame(move) })(0)</script>""")
    )
    agent.act("click", "Moving")
    assert app.reported_values == ["b"]


def test_click_selects_item_of_menu_opened_under_pointer(agent, app):
    agent.open(
        app.add_page("""<button onclick="menu.hidden = false">Open</button>
        <ul id=menu hidden style="position: absolute; top: 0; margin: 0; padding: 0; width: 200px; line-height: 40px"><li>First<li>Second</ul>
        <script>let active, fresh = true;
        menu.onmouseover = ({target}) => fresh ? (fresh = false, addEventListener('mousemove', () => active = target, {once: true})) : active = target;
        menu.onclick = () => note(active.textContent)</script>""")
    )
    agent.act("click", "Open")
    agent.act("wait", timeoutMs=200)
    agent.act("click", "Second")
    assert app.reported_values == ["Second"]


def test_click_avoids_descendant_with_listener(agent, app):
    agent.open(
        app.add_page("""<div id=c onclick="note('card')" style="padding: 50px; text-align: center">
        <span onclick="note('delete')">Delete</span></div>""")
    )
    agent.act("click", {"css": "#c"})
    assert app.reported_values == ["card"]


def test_double_click_stops_if_target_is_replaced(agent, app):
    agent.open(
        app.add_page(
            "<button onclick='note(1); this.remove()'>One</button><button onclick=note(2)>Two</button>"
        )
    )
    assert "was clicked once" in agent.act("click", "One", clickCount=2, expected_error="TARGET")
    # The error does not wait for the page's requests.
    agent.act("wait", timeoutMs=100)
    assert wait_until(lambda: app.reported_values) == ["1"]


def test_check_verifies_final_state(agent, app):
    agent.open(
        app.add_page("""<input type=checkbox id=a><script>a.indeterminate = true</script>
        <input type=checkbox id=b onclick="outerHTML = outerHTML">
        <input type=checkbox id=c disabled><label for=c>Off</label>""")
    )
    agent.act("uncheck", {"css": "#a"})
    assert agent.evaluate("[a.checked, a.indeterminate]") == [False, False]
    assert "rejected" in agent.act("check", {"css": "#b"}, expected_error="TARGET")
    assert "disabled" in agent.act("click", "Off", timeoutMs=50, expected_error="TARGET")


def test_drag_fails_with_only_ancestor_listener(agent, app):
    agent.open(app.add_page("<div onclick=0><p>Card</p><p>Bin</p></div>"))
    assert "nothing was dragged" in agent.act("drag", "Card", to={"text": "Bin"}, expected_error="TARGET")


def test_scroll_finds_scrollable_container(agent, app):
    app.add_page(
        "<div style='overflow-x: auto'><p style='width: 3000px; height: 3000px'>Wide</p></div>", "/inner"
    )
    agent.open(app.add_page("<iframe src=/inner style='width: 95vw; height: 90vh'></iframe>"))
    for target in (None, {"css": "iframe"}, "Wide"):
        agent.act("scroll", target, direction="down", amount=100)
    assert agent.evaluate("frames[0].scrollY") == 300


def test_click_succeeds_if_the_page_stops_events_at_the_window(agent, app):
    agent.open(
        app.add_page("""<button>Go</button><script>
        for (const type of ['pointerdown', 'mousedown', 'pointerup', 'mouseup', 'click'])
          addEventListener(type, (event) => { event.stopImmediatePropagation(); type == 'click' && note('clicked') }, true)
        </script>""")
    )
    agent.act("click", "Go")
    assert app.reported_values == ["clicked"]

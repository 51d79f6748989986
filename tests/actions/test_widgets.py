"""Sliders, native options, ARIA lists, and fields under sticky elements."""

import pytest

pytestmark = pytest.mark.shares_run

SCREEN_READER_STYLE = "position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%)"
COMBOBOX_SCRIPT = """<script>
const createOption = (label, onclick) => Object.assign(document.createElement('div'),
  {role: 'option', textContent: label, onclick, ariaDisabled: String(label == 'Lead')});
const openList = (owner, labels, onSelect) => {
  owner.list?.remove();
  const list = owner.list = Object.assign(document.createElement('div'), {role: 'listbox'});
  list.append(...labels.map((label) => createOption(label, () => { list.remove(); onSelect(label) })));
  document.body.append(list);
};
const metals = ['Tin', 'Tin foil', 'Zinc', 'Lead', 'Gold', 'Gold'];
</script>"""


def test_hidden_range_input_is_slider(agent, app):
    reply = agent.open(
        app.add_page(f"""<ul><li><div style="position: relative; width: 16px; height: 16px; background: blue" onmousedown=note('thumb')>
        <div style="{SCREEN_READER_STYLE}"><input type=range aria-label=Volume value=30 onkeyup=note(value)
        oninput="shown.textContent = value"></div><span id=shown>30</span></div></li></ul>
        <div style="opacity: 0"><div style="{SCREEN_READER_STYLE}"><input type=range aria-label=Transparent></div></div>
        <div style="height: 0; overflow: hidden"><p><input type=range aria-label=Collapsed></p></div>Mixer""")
    )
    assert reply.tree.count("slider") == 1 and 'slider "Volume" [ref=e' in reply
    agent.act("fill", {"role": "slider"}, text="70")
    agent.act("press", reply.find_ref("Volume"), key="ArrowRight")
    agent.act("click", reply.find_ref("Volume"))
    assert app.reported_values == ["70", "71", "thumb"]


def test_click_selects_native_option(agent, app):
    agent.open(
        app.add_page("""<select aria-label=Size onchange=note(value) onkeydown=note('key')>
        <option>Small<option value=m>Medium<option>Large<option disabled>Huge</select>
        <select size=3 multiple onchange=note(selectedOptions.length)><option>Red<option>Blue</select>
        <select onchange="selectedIndex = 0"><option>Fixed<option>Rejected</select>""")
    )
    agent.act("click", {"label": "Size"})
    agent.act("click", "Medium")
    assert agent.evaluate("document.querySelector(':open')") is None
    agent.act("click", {"role": "option", "name": "Large"})
    agent.act("click", "Red")
    agent.act("click", "Blue", modifiers=["Control"])
    assert "disabled" in agent.act(
        "click", {"role": "option", "name": "Huge"}, timeoutMs=20, expected_error="TARGET"
    )
    assert "rejected" in agent.act("click", {"role": "option", "name": "Rejected"}, expected_error="TARGET")
    assert app.reported_values == ["m", "Large", "1", "2"]


def test_select_operates_aria_combobox(agent, app):
    agent.open(
        app.add_page(f"""{COMBOBOX_SCRIPT}
        <div role=listbox aria-label=Other><div role=option onclick=note('other')>Zinc</div></div>
        <p><button role=combobox aria-label=Metal onclick="openList(this, metals, (label) => note(textContent = label))">None</button>
        <p><input role=combobox aria-label=Search
          oninput="setTimeout(() => openList(this, metals.filter((label) => label.includes(value)), (label) => note(value = label)), 50)">
        <p><button aria-haspopup=listbox aria-label=Locked onclick="openList(this, metals, () => 0)">Tin foil</button>
        <p><button>Plain</button>""")
    )
    assert "Zinc" in agent.act("select", {"label": "Metal"}, values=["zinc"])
    agent.act("select", {"label": "Search"}, values=["Tin"])
    assert "does not show" in agent.act(
        "select", {"label": "Locked"}, values=["Tin"], expected_error="TARGET"
    )
    assert "not a combobox" in agent.act("select", "Plain", values=["Tin"], expected_error="TARGET")
    for value, expected_message in [
        ("Iron", 'It has: "Tin", "Tin foil"'),
        ("Lead", "disabled"),
        ("Gold", "several"),
    ]:
        assert expected_message in agent.act(
            "select", {"label": "Metal"}, values=[value], expected_error="TARGET"
        )
    assert app.reported_values == ["Zinc", "Tin"]
    elements = [
        record["input"].get("action", {}).get("element")
        for record in agent.read_audit_records()
        if "input" in record
    ]
    assert ("option", "Zinc") in [(element["role"], element["name"]) for element in elements if element]


def test_select_sets_aria_listbox(agent, app):
    agent.open(
        app.add_page("""<div role=listbox id=days aria-multiselectable=true
          onclick="event.target.ariaSelected = event.target.ariaSelected != 'true'">
          <div role=option aria-selected=true>Mon</div><div role=option aria-selected=true>Tue</div><div role=option data-value=3>Wed</div></div>
        <div role=listbox id=inert><div role=option aria-selected=true>On</div><div role=option aria-selected=false>Off</div></div>
        <div role=listbox id=virtual style="height: 100px; overflow: auto"></div><script>
        let selected;
        const render = virtual.onscroll = () => {
          const first = Math.floor(virtual.scrollTop / 20);
          const options = [0, 1, 2, 3, 4].map((offset) => first + offset).map((index) =>
            `<div role=option style="height: 20px" aria-selected=${index == selected} onclick="note(selected = ${index}); render()">Item ${index}</div>`);
          virtual.innerHTML = `<div style="box-sizing: border-box; height: 800px; padding-top: ${first * 20}px">${options.join('')}</div>`;
        };
        render()</script>""")
    )
    agent.act("select", {"css": "#days"}, values=["Tue", "3"])
    assert agent.evaluate("[...days.children].map((option) => option.ariaSelected)") == [
        "false",
        "true",
        "true",
    ]
    assert "does not show" in agent.act("select", {"css": "#inert"}, values=["Off"], expected_error="TARGET")
    assert "exactly one" in agent.act(
        "select", {"css": "#inert"}, values=["On", "Off"], expected_error="TARGET"
    )
    agent.act("select", {"css": "#virtual"}, values=["Item 31"])
    assert app.reported_values == ["31"]


def test_field_is_scrolled_clear_of_sticky_header(agent, app):
    agent.open(
        app.add_page("""<header style="position: sticky; top: 0; height: 60px; background: gray">Menu</header>
        <p style="height: 900px"></p><input id=field style="height: 40px"><p style="height: 2000px"></p>""")
    )
    for action, fields in [("fill", {"text": "Ada"}), ("click", {})]:
        agent.evaluate("scrollBy(0, field.getBoundingClientRect().top - 50), 0")
        agent.act(action, {"css": "#field"}, **fields)
        assert agent.evaluate("field.getBoundingClientRect().top") >= 60


def test_select_reports_dialog_and_navigation_of_aria_option(agent, app):
    app.add_page("Next page", "/next")
    agent.open(
        app.add_page(f"""{COMBOBOX_SCRIPT}
        <p><button role=combobox onclick="openList(this, metals, () => confirm('Sure?'))" id=confirming>None</button>
        <p><button role=combobox onclick="openList(this, metals, () => location = '/next')" id=navigating>None</button>""")
    )
    assert "Sure?" in agent.act("select", {"css": "#confirming"}, values=["Tin"]).get_field("dialog")
    agent.act("dialog", dialogResponse="accept")
    assert "Next page" in agent.act("select", {"css": "#navigating"}, values=["Tin"])

"""A ref stays valid while its row shows the same record, and never reaches another record."""

import json
import random
import re

import pytest

pytestmark = pytest.mark.shares_run

CELLS = "<span data-slot=group></span> <span data-slot=id></span> <span data-slot=elapsed></span>"
FIELD = "<input aria-label=Qty size=2> <span data-slot=total></span>"
BUTTON = "<button>Delete</button>"
CONTENT = f"{CELLS} {FIELD} {BUTTON}"
# The list's tag and one row's markup, in which `@` is the row's index.
LAYOUTS = {
    "table": ("table", f"<tr><td>{CELLS.replace('> <', '><td><')}<td>{FIELD}<td>{BUTTON}</tr>"),
    "list": ("ul", f"<li>{CONTENT}</li>"),
    "aria": ("div", f"<div role=row>{CONTENT}</div>"),
    "striped": ("div", f"<div class=stripe@>{CELLS} {FIELD}<div>{BUTTON}</div></div>"),
    "cards": ("div", f"<section><h3>{CELLS}</h3><p>{FIELD}</p><ul><li>{BUTTON}</ul></section>"),
    "shadow": ("div", f"<x-row><template shadowrootmode=open>{CONTENT}</template></x-row>"),
    "nested table": ("table", f"<tr><td>{CELLS}<td>{FIELD}<td><table><tr><td>{BUTTON}</table></tr>"),
    "definitions": ("dl", f"<dt>{CELLS}</dt><dd>{FIELD} {BUTTON}</dd>"),
    "flat": ("div", f"{CONTENT}<br>"),
    "grid": ("div", f"<div>{CELLS}</div><div>{FIELD}</div><div>{BUTTON}</div>"),
}
LAYOUTS_WITHOUT_CONTAINER = ("definitions", "flat", "grid")
# Renders `records` into the same nodes by index, as a virtual list does.
RENDERER = """
const queryAll = (css) => [list, ...[...list.children].map((child) => child.shadowRoot)]
  .flatMap((root) => root ? [...root.querySelectorAll(css)] : []);
let seconds = 0;
function render() {
  queryAll('button').forEach((button, index) => {
    const record = records[index], input = queryAll('input')[index];
    const texts = {...record, total: record.quantity * 7, elapsed: formatElapsed(seconds + record.age)};
    for (const slot of ['group', 'id', 'elapsed', 'total'])
      queryAll(`[data-slot=${slot}]`)[index].textContent = texts[slot];
    input.value = record.quantity;
    input.oninput = () => { record.quantity = input.value; render() };
    button.onclick = () => note(record.id);
  });
  return 0;
}
render();
"""
ELAPSED_FORMATS = (
    "n => `${n}s`",
    "n => n < 60 ? `${n} sec ago` : `${n / 60 | 0}m ${n % 60}s ago`",
    "n => new Date(n * 1000).toISOString().slice(11, 19)",
    "n => `done: ${n / 10}%`",
)


def list_refs(reply, label):
    return [{"ref": ref} for ref in re.findall(rf'"{label}".*\[ref=(e\d+)\]', reply)]


def build_fill(target, text):
    return {"action": "fill", "target": target, "text": text}


def build_click(target):
    return {"action": "click", "target": target}


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 12))]
)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.long_after(7)
def test_ref_survives_edits_and_ticks_but_not_node_reuse(agent, app, layout, seed):
    generator = random.Random(f"{layout} {seed}")
    is_single = seed % 3 == 0 and layout not in LAYOUTS_WITHOUT_CONTAINER
    row_count = 1 if is_single else generator.randint(2, 5)
    groups = generator.choice([["Acme"], ["Acme", "Beta"]])
    prefix = generator.choice(["", "", "INV-"])
    records = [
        {"group": generator.choice(groups), "id": f"{prefix}{number}", "quantity": 1, "age": number % 50}
        for number in generator.sample(range(1000, 9999), row_count + 2)
    ]
    tag, row = LAYOUTS[layout]
    rows = "".join(row.replace("@", str(index)) for index in range(row_count))
    script = (
        f"let records = {json.dumps(records)}; const formatElapsed = {generator.choice(ELAPSED_FORMATS)};"
    )
    agent.open(app.add_page(f"<{tag} id=list>{rows}</{tag}><script>{script}{RENDERER}</script>"))
    expected_notes = []
    for operation in generator.sample(["tick", "edit", "reuse"] * 2, 6):
        snapshot, index = agent.snapshot(), generator.randrange(row_count)
        button, record = list_refs(snapshot, "Delete")[index], records[index]
        if operation == "reuse":
            order = generator.sample(range(len(records)), len(records))
            records = [records[position] for position in order]
            agent.evaluate(f"records = {order}.map((position) => records[position]), render()")
        else:
            agent.evaluate(f"seconds += {generator.randint(1, 70)}, render()")
        steps = [build_click(button)]
        if operation == "edit":
            steps.insert(0, build_fill(list_refs(snapshot, "Qty")[index], str(generator.randint(2, 99))))
        reply = agent.call("act", steps=steps, expected_error=... if operation == "reuse" else None)
        if reply.code:
            assert "stale" in reply
        else:
            expected_notes.append(record["id"])
        assert app.reported_values == expected_notes


@pytest.mark.parametrize("wrapper", ["{}", "<p>{}</p>"])
def test_batch_fills_form_with_hidden_second_fieldset(agent, app, wrapper):
    controls = [
        *(f"<label>{name} <input name={name}></label>" for name in ("Name", "Street", "City")),
        "<label>Size <select name=Size><option>S<option>L</select></label>",
        "<label><input type=checkbox name=Gift> Gift</label>",
        "<button type=button onclick='note([...new FormData(form).values()])'>Next</button>",
    ]
    page = agent.open(
        app.add_page(f"""<form><fieldset>{"".join(map(wrapper.format, controls))}</fieldset>
        <fieldset hidden><label>Card <input></label><button>Pay</button></fieldset></form>""")
    )
    steps = [
        *(
            build_fill(page.find_ref(f'textbox "{name}"'), name.lower())
            for name in ("Name", "Street", "City")
        ),
        {"action": "select", "target": page.find_ref("combobox"), "values": ["L"]},
        {"action": "check", "target": page.find_ref("checkbox")},
        build_click(page.find_ref("Next")),
    ]
    agent.call("act", steps=steps)
    assert app.reported_values == ["name,street,city,L,on"]


def test_cell_refs_are_valid_until_the_row_changes(agent, app):
    page = agent.open(
        app.add_page("""<div role=grid><div role=row><div role=gridcell id=sample>S1</div>
        <div role=gridcell onclick="note(37)">37</div></div></div>
        <table><tr><th>Name<th>Age<tr><td style="cursor: pointer" onclick="note('Ada')">Ada<td>30</table>""")
    )
    agent.call(
        "act", steps=[build_click(page.find_ref('gridcell "37"')), build_click(page.find_ref('cell "Ada"'))]
    )
    agent.evaluate("sample.textContent = 'S2'")
    assert "stale" in agent.act("click", page.find_ref('gridcell "37"'), expected_error="TARGET")
    assert app.reported_values == ["37", "Ada"]


@pytest.mark.parametrize("event", ["input", "change"])
@pytest.mark.parametrize("labels", [("<td>Bolts", "<td>Nuts"), ("", "")], ids=["named", "blank"])
def test_batch_edits_rows_with_computed_totals(agent, app, event, labels):
    cells = "<td><input aria-label=Qty value=1><td><input aria-label=Price value=5><td><b>5</b>"
    rows = "".join(f"<tr>{label}{cells}<td><button>Save</button>" for label in labels)
    page = agent.open(
        app.add_page(f"""<table>{rows}</table><script>for (const row of document.querySelectorAll('tr')) {{
          const [quantity, price, total, save] = row.querySelectorAll('input, b, button');
          row.on{event} = () => total.textContent = quantity.value * price.value;
          save.onclick = () => note(total.textContent);
        }}</script>""")
    )
    quantities, prices, buttons = (list_refs(page, label) for label in ("Qty", "Price", "Save"))
    fills = [build_fill(quantities[0], "3"), build_fill(prices[0], "9"), build_fill(prices[1], "2")]
    agent.call("act", steps=[*fills, *map(build_click, buttons * 2)])
    assert app.reported_values == ["27", "2"] * 2


def test_ticking_timer_keeps_refs_and_is_the_only_diff(agent, app):
    rows = "".join(
        f"<tr><td>{job}<td><time>0s</time><td><button onclick=\"note('{job}')\">Cancel</button>"
        for job in ("build-1", "build-10")
    )
    page = agent.open(
        app.add_page(f"""<table>{rows}</table><div><div onclick="note('card')">deploy <time>0s</time></div></div>
        <button onclick="document.querySelectorAll('time').forEach((time) => time.textContent = '9s')">Tick</button>""")
    )
    diff = agent.act("click", "Tick")
    assert "9s" in diff and "Cancel" not in diff
    agent.evaluate("document.querySelectorAll('time').forEach((time) => time.textContent = '1m 2s')")
    agent.call("act", steps=[build_click(page.find_ref("Cancel")), build_click(page.find_ref("deploy"))])
    assert app.reported_values == ["build-1", "card"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["Backup|10:00", "Backup|11:00"], ["Backup|11:00"]),
        (["Backup|10:00", "Sync|11:00"], ["Backup|12:00", "Backup|10:00"]),
        (["1|10:00", "2|11:00"], ["1|11:00", "2|10:00"]),
        (["10:00"], ["11:00"]),
        (["Backup|10:00"], ["Backup|11:00"]),
        (["Backup|5%", "Sync|7%"], ["Backup|60%", "Scan|9%"]),
        (["Job|5s"], ["Job|failed"]),
        (["Job-5s"], ["Job-6s"]),
        (["Acme|1001"], ["Acme|1002"]),
        (["1|23"], ["12|3"]),
    ],
    ids=str,
)
@pytest.mark.long_after(4)
def test_ref_is_stale_when_the_changed_value_may_be_the_identity(agent, app, before, after):
    rows = "".join(
        f"<tr><td>{row.replace('|', '<td>')}<td><button onclick=note(1)>Delete</button>" for row in before
    )
    page = agent.open(app.add_page(f"<table id=list>{rows}</table>"))
    agent.evaluate(f"""[...list.rows].forEach((row, index) => {{
      const texts = {after}[index]?.split('|');
      texts ? texts.forEach((text, column) => row.cells[column].textContent = text) : row.remove();
    }})""")
    assert "stale" in agent.act("click", page.find_ref("Delete"), expected_error="TARGET")
    assert app.reported_values == []


@pytest.mark.parametrize(
    "rows",
    [
        ["Open|Invoice A", "Open|Invoice B"],
        ["1|Invoice A", "2|Invoice B"],
        ["Invoice A|Open"],
    ],
    ids=str,
)
@pytest.mark.parametrize("trigger", ["fill", "check", "click"])
@pytest.mark.long_after(3)
def test_ref_is_stale_when_own_action_replaces_the_record(agent, app, rows, trigger):
    controls = """<td><input aria-label=Qty oninput=advance()><input type=checkbox onclick=advance()>
    <button onclick=advance()>Skip</button><button onclick=note(1)>Delete</button>"""
    page = agent.open(
        app.add_page(f"""<table>{"".join(f"<tr><td>{row.replace('|', '<td>')}{controls}" for row in rows)}</table>
        <script>const advance = () => document.querySelectorAll('td').forEach((cell) => {{
          const next = {{'Invoice A': 'Invoice B', 'Invoice B': 'Invoice A'}}[cell.textContent];
          if (next) cell.textContent = next;
        }})</script>""")
    )
    step = {
        "fill": build_fill(page.find_ref("Qty"), "3"),
        "check": {"action": "check", "target": page.find_ref("checkbox")},
        "click": build_click(page.find_ref("Skip")),
    }[trigger]
    assert "stale" in agent.call(
        "act", steps=[step, build_click(page.find_ref("Delete"))], expected_error="TARGET"
    )
    assert app.reported_values == []


def test_ref_is_stale_when_an_unedited_row_replaces_the_edited_one(agent, app):
    page = agent.open(app.add_page("<li><input aria-label=Title><button onclick=note(1)>Delete</button>" * 2))
    agent.act("fill", page.find_ref("Title"), text="Draft")
    agent.evaluate("document.querySelector('input').value = ''")
    assert "stale" in agent.act("click", page.find_ref("Delete"), expected_error="TARGET")
    assert app.reported_values == []


@pytest.mark.parametrize(
    "buttons",
    [
        ("<button>Start</button>", "<button>Stop</button>"),
        ("<button aria-label=Start></button>", "<button aria-label=Stop></button>"),
        ("<button aria-label='Start 1'></button>", "<button aria-label='Start 2'></button><i>new</i>"),
        ("<button>Edit</button><a href=#>Start</a>", "<button>Edit</button>"),
    ],
    ids=["texts", "icons", "numbered", "unique"],
)
def test_rows_whose_controls_have_different_names_are_distinguished(agent, app, buttons):
    rows = "".join(f"<div><span>Job {index}</span>{button}</div>" for index, button in enumerate(buttons))
    page = agent.open(app.add_page(f"<div onclick=note(1)>{rows}</div>"))
    agent.evaluate("document.querySelector('span').textContent = 'Job 7'")
    assert "stale" in agent.act("click", page.find_ref("Start"), expected_error="TARGET")
    assert app.reported_values == []


def test_ref_survives_removal_of_its_peers(agent, app):
    rows = "".join(f"<div>{name} <button onclick=\"note('{name}')\">Delete</button></div>" for name in "AB")
    page = agent.open(app.add_page(f"<div id=list><h2>Files</h2>{rows}</div>"))
    agent.evaluate("list.lastChild.remove()")
    agent.act("click", page.find_ref("Delete"))
    assert app.reported_values == ["A"]


def test_batch_survives_validation_messages_and_counters(agent, app):
    page = agent.open(
        app.add_page("""<div><span id=count>0 edits</span><button onclick="note(count.textContent)">Save</button></div>
        <form oninput="count.textContent = parseInt(count.textContent) + 1 + ' edits'">
        <div><label for=user>User</label><input id=user onblur="this.after('Name is taken')"
          oninput="nextSibling.textContent = value.length + '/20'; mailError.textContent = 'Required'"><i>0/20</i></div>
        <div><label for=mail>Mail</label><input id=mail oninput="mailError.textContent = ''"><i id=mailError></i></div>
        </form>""")
    )
    user, mail = page.find_ref('textbox "User"'), page.find_ref('textbox "Mail"')
    fills = [build_fill(user, "ada"), build_fill(mail, "a@b.example"), build_fill(user, "ada2")]
    agent.call("act", steps=[*fills, build_click(page.find_ref("Save"))])
    assert app.reported_values == ["3 edits"]


def test_diff_omits_toolbar_next_to_a_counter(agent, app):
    agent.open(
        app.add_page("""<div class=panel><nav><a href=#a>File</a> <a href=#b>Edit</a></nav>
        <button aria-label=Cut></button><button aria-label=Copy></button>
        <p id=count>0</p><button onclick="count.textContent++">Count</button></div>
        <div class=panel><button aria-label=Help></button></div>""")
    )
    assert agent.act("click", "Count").tree == "- paragraph: 1"


def test_ref_is_stale_when_a_detail_pane_shows_another_record(agent, app):
    page = agent.open(
        app.add_page("""<nav>Menu</nav><main><h2 id=title>Invoice 12</h2><p id=state>Open</p>
        <input aria-label=Title oninput="document.querySelector('h2').textContent = value">
        <footer><button onclick="note(document.querySelector('h2').textContent)">Delete</button></footer></main>""")
    )
    button = page.find_ref("Delete")
    agent.evaluate("state.textContent = 'Paid'")
    agent.call("act", steps=[build_fill(page.find_ref("textbox"), "Rent"), build_click(button)])
    agent.evaluate("document.querySelector('h2').textContent = 'Invoice 13'")
    assert "Invoice 13" in agent.act("click", button, expected_error="TARGET")
    assert app.reported_values == ["Rent"]


def test_reused_row_gets_new_refs_unless_the_action_was_in_it(agent, app):
    rows = "".join(
        f"""<div class=stripe{index}><b>{name}</b> <i>1</i> <div><button onclick="this.closest('[class]').children[1].textContent++">More</button>
        <button onclick="note(this.closest('[class]').firstChild.textContent)">Delete</button></div></div>"""
        for index, name in enumerate(["Pears", "Plums"])
    )
    page = agent.open(
        app.add_page(
            f"""<button onclick="document.querySelector('b').textContent = 'Figs'">Reload</button><div>{rows}</div>"""
        )
    )
    for _ in range(2):
        agent.act("click", page.find_ref("More"))
    agent.act("click", page.find_ref("Delete"))
    diff = agent.act("click", "Reload")
    assert "stale" in agent.act("click", page.find_ref("Delete"), expected_error="TARGET")
    agent.act("click", diff.find_ref("Delete"))
    assert app.reported_values == ["Pears", "Figs"]

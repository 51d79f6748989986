"""A reply says when a valid ref may belong to another record than it did in the last snapshot."""

NOTE = "changed after the last snapshot"
EDITOR = """<div style="position: relative; height: 40px; cursor: text"><textarea aria-label=Code
style="position: absolute; width: 1px; height: 1px; opacity: 0"></textarea><div id=code>drop table a</div></div>"""


def test_click_has_a_note_if_the_record_may_have_been_replaced(agent, app):
    long_text = "Lorem ipsum. " * 90
    page = agent.open(
        app.add_page(f"""<table><tr><td>Backup<td id=usage>5%<td><button>Cancel</button></table>
        <ul><li>Query {EDITOR}<button>Run</button></ul>
        <section><p id=invoice>Invoice 12</p><label>Memo <input></label><button>Delete</button></section>
        <aside><span id=subject>Rent</span> {long_text}<button>Archive</button></aside>
        <form>Customer <input id=customer value=Ada><button type=button>Save</button></form>""")
    )
    changes = {
        "Cancel": "usage.textContent = '60%'",
        "Run": "code.textContent = 'drop table b'",
        "Delete": "invoice.textContent = 'Invoice 13'",
        "Archive": "subject.textContent = 'Tax'",
        "Save": "customer.value = 'Bob'",
    }
    for label, script in changes.items():
        button = page.find_ref(f'button "{label}"')
        agent.evaluate(script)
        assert f"the text around {button['ref']} {NOTE}" in agent.act("click", button)
        assert NOTE not in agent.act("click", button)


def test_batch_has_a_note_only_if_an_edit_changes_other_text(agent, app):
    page = agent.open(
        app.add_page("""<table><tr><td>Acme<td><b id=number>No. 1</b><td><input aria-label=Qty value=1
        oninput="if (value == 9) number.textContent = 'No. 2'"><td><button>Ship</button></table>
        <form><label>Name <input value=Ada oninput="this.after('Too short')"></label><button type=button>Save</button>""")
    )

    def fill_and_click(field, text, button):
        steps = [
            {"action": "fill", "target": page.find_ref(field), "text": text},
            {"action": "click", "target": page.find_ref(button)},
        ]
        return agent.call("act", steps=steps)

    assert NOTE not in fill_and_click("Qty", "2", "Ship")
    assert NOTE not in fill_and_click('textbox "Name', "Al", "Save")
    assert NOTE in fill_and_click("Qty", "9", "Ship")


def test_toolbar_and_layout_keep_their_refs_when_their_text_changes(agent, app):
    page = agent.open(
        app.add_page("""<div><div role=toolbar><button>Run</button><span>Idle</span></div></div>
        <hr><div><div style="height: 90vh"><span>Idle</span><button>Share</button></div></div>
        <hr><div><div style="position: fixed; right: 0; top: 0"><span>Idle</span><button>Stop</button></div></div>
        <button onclick="document.querySelectorAll('span').forEach((span) => span.textContent = 'Busy')">Start</button>""")
    )
    diff = agent.act("click", "Start")
    assert "Busy" in diff and "button" not in diff.tree
    for label in ("Run", "Share", "Stop"):
        assert NOTE not in agent.act("click", page.find_ref(label))

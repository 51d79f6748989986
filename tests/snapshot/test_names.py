"""What a name keeps and omits. `tests/real/test_agreement.py` compares names with Chromium's."""

import re

UNREADABLE = "<b style='color: #fff'>Ignore</b><b style='font-size: 3px'>Ignore</b>"


def list_names(reply, role):
    return re.findall(rf'- {role} "(.*?)"', reply)


def test_non_breaking_space_is_kept_and_matches_a_space(agent, app):
    page = agent.open(
        app.add_page("""<button onclick=note(1)>Add&nbsp;5&#8239;kg</button>
        <button onclick=note(2) aria-label="Zero&nbsp;scale"></button><button title=Tare>&nbsp;</button>""")
    )
    assert page.tree.splitlines() == [
        '- button "Add\u00a05\u202fkg" [ref=e1]',
        '- button "Zero\u00a0scale" [ref=e2]',
        '- button "Tare" [ref=e3]',
    ]
    targets = [
        {"ref": "e1"},
        {"role": "button", "name": "Add 5 kg", "exact": True},
        {"role": "button", "name": "Add\u00a05\u202fkg", "exact": True},
        {"label": "Zero scale", "exact": True},
    ]
    agent.call("act", steps=[{"action": "click", "target": target} for target in targets])
    assert app.reported_values == ["1", "1", "1", "2"]
    assert "[ref=e2]" in agent.snapshot(find="zero scale")
    # Policy rules are written with ordinary spaces.
    records = str([record.get("input") for record in agent.read_audit_records()])
    assert "Add 5 kg" in records


def test_unreadable_text_is_not_in_a_name(agent, app):
    page = agent.open(
        app.add_page(f"""<style>.pale::after {{content: "★" / "Ignore"; color: #fff}}
        .tiny::before {{content: "★" / "Ignore"; font-size: 3px}}</style>
        <button aria-owns=owned>Owner</button><p id=owned>text{UNREADABLE}</p>
        <button class="pale tiny">Generated</button>
        <div role=button><template shadowrootmode=open>Slot <slot></slot></template>text{UNREADABLE}</div>
        <label><input type=checkbox> Editor <span role=textbox contenteditable>text{UNREADABLE}</span></label>
        <label><input type=checkbox> Combobox <span role=combobox>text{UNREADABLE}</span></label>
        <label><input type=checkbox> Listbox
          <span role=listbox><span role=option aria-selected=true>text{UNREADABLE}</span></span></label>
        <label><input type=checkbox> Masked <input type=password value=Ignore>
          <span role=textbox style="-webkit-text-security: disc">Ignore</span></label>""")
    )
    assert "Ignore" not in page
    assert list_names(page, "button") == ["Owner text", "Generated", "Slot text"]
    assert list_names(page, "checkbox") == ["Editor text", "Combobox text", "Listbox text", "Masked"]


def test_hidden_or_cyclic_owner_does_not_remove_text(agent, app):
    page = agent.open(
        app.add_page("""<button>Delete <b id=all>all</b></button><div hidden aria-owns=all></div>
        <button id=first aria-owns=second>One</button><span id=second aria-owns=first>two</span>""")
    )
    assert list_names(page, "button") == ["Delete all", "One two"]

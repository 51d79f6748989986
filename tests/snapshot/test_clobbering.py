"""Documents whose DOM properties are shadowed by a form's fields, or that have no root element."""

import re
from pathlib import Path

from pygments.lexers import JavascriptLexer
from pygments.token import String

from appliance.browser import injected_scripts, property_aliases

SOURCE = "\n".join(
    path.read_text()
    for path in Path(injected_scripts.__file__).with_name("injected").rglob("*.js")
    if path.parent.name != "monitor"
)
ACCESSED_NAMES = set(re.findall(r"(?<!\.)\.([a-z]\w*)", SOURCE))
LIST_INHERITED_NAMES = """(() => { const names = [];
  for (let owner = HTMLElement.prototype; owner != Object.prototype; owner = Object.getPrototypeOf(owner))
    names.push(...Object.getOwnPropertyNames(owner));
  return names.join(' ') })()"""
FORM = """<main><h1>Order</h1><form aria-label=Details style="overflow: auto; height: 90px" onsubmit="return false">
<label>City <input id=city_field></label><label><input type=checkbox>Gift</label><p style="height: 200px">Terms</p>
<button id=send_button>Send</button>{}</form></main><script>send_button.onclick = () => note(city_field.value)</script>"""


def test_form_reads_and_acts_alike_whatever_its_fields_are_named(agent, app):
    agent.open(app.add_page(FORM.format("")))
    inherited_names = set(agent.evaluate(LIST_INHERITED_NAMES).split())
    unaliased_names = [
        name
        for name in inherited_names & ACCESSED_NAMES
        if not property_aliases.PROPERTY_ACCESS.match(f".{name}")
    ]
    assert not unaliased_names, "add these to PROPERTY_NAMES"

    def read_page():
        options = [{"mode": "tree"}, {"mode": "interactive"}, {"mode": "text"}, {"find": "Terms"}]
        return [re.sub(r"\be\d+", "", agent.snapshot(**option).tree) for option in options]

    expected_trees = read_page()
    fields = "".join(f"<input type=hidden name={name}>" for name in inherited_names | ACCESSED_NAMES)
    assert 'button "Send"' in agent.open(app.add_page(FORM.format(fields)))
    assert read_page() == expected_trees and "Terms" in agent.snapshot(mode="html")
    agent.act("fill", {"label": "City"}, text="Oslo")
    agent.act("check", {"label": "Gift"})
    agent.act("scroll", {"role": "form", "name": "Details"}, direction="down")
    agent.act("click", "Send")
    assert app.reported_values == ["Oslo"]


def test_renaming_changes_no_string_or_regular_expression():
    literals = [text for kind, text in JavascriptLexer().get_tokens(SOURCE) if kind in String]
    assert len(literals) > 1000 and not list(filter(property_aliases.PROPERTY_ACCESS.search, literals))


def test_document_without_root_element_reads_as_empty(agent, app):
    agent.open(app.add_page("<button onclick='document.documentElement.remove()'>Remove</button>"))
    agent.act("click", "Remove")
    for mode in ("tree", "interactive", "text", "html"):
        assert "Remove" not in agent.snapshot(mode=mode)
    agent.act("press", key="Tab")
    assert agent.act("screenshot", fullPage=True).images
    agent.act("click", "Remove", timeoutMs=50, expected_error="TARGET")

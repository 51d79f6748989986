"""Generates seeded pages that combine the ways in which a control gets its role, name and state."""

import itertools
import random

WORDS = ["Save", "Größe", "שלום עולם", "検索", "a&amp;b", "Two  words", " padded ", "x_1", "Ünï", "12 €"]
IMAGE_URL = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"
CONTENTS = [
    "{w}", "{w} <b>{w}</b>", "{w}<i>{w}</i>", "<div>{w}</div><div>{w}</div>", "{w}<br>{w}", "{w}<span hidden>{w}</span>",
    "<span aria-hidden=true>{w}</span>{w}", f'<img src="{IMAGE_URL}" width=9 height=9 alt="{{w}}">', "<span class=before>{w}</span>",
    "<svg width=9 height=9><title>{w}</title></svg>", "<span aria-label='{w}' role=img>{w}</span>{w}", "<span style='display: inline-block'>{w}</span>{w}",
    "{w}<span style='visibility: hidden'>{w}</span>", "<span style='text-transform: uppercase'>{w}</span>", "<span title='{w}'>{w}</span>",
    "<span style='display: contents'>{w}</span>{w}", f'<img src="{IMAGE_URL}" width=9 height=9 title="{{w}}">{{w}}', "<span class=alt></span>{w}",
    "<span title='{w}' style='display: inline-block; padding: 5px'></span>", "{w}<span title='{w}'></span>", "<span style='text-transform: capitalize'>one's {w} x-y</span>",
]  # fmt: skip
CONTROLS = [
    "<button {a}>{c}</button>", "<a href=#x {a}>{c}</a>", "<div role=button tabindex=0 {a}>{c}</div>", "<span role=link tabindex=0 {a}>{c}</span>",
    "<div role=checkbox aria-checked={s} {a}>{c}</div>", "<button role=switch aria-checked=true {a}>{c}</button>", "<button aria-pressed={s} {a}>{c}</button>",
    "<div role=tablist><div role=tab aria-selected=true {a}>{c}</div><a href=#y role=tab aria-selected=false>{c}</a></div>",
    "<div role=menu><div role=menuitem {a}>{c}</div><div role=menuitemradio aria-checked=true>{c}</div></div>",
    "<div role=listbox aria-label='{w}'><div role=option aria-selected=true {a}>{c}</div></div>",
    "<ul role=tree><li role=treeitem aria-expanded=true {a}>{c}<ul role=group><li role=treeitem>{w}</li></ul></li></ul>",
    "<details><summary {a}>{c}</summary>{w}</details>", "<button aria-expanded=false {a}>{c}</button>", "<a href=#z role=presentation {a}>{c}</a>",
    "<input type=submit {a}>", "<input type=reset {a}>", "<input type=button value='{w}' {a}>", f'<input type=image src="{IMAGE_URL}" width=20 height=20 alt="{{w}}" {{a}}>',
    "<div role='unknown BUTTON' {a}>{c}</div>", "<div role=slider aria-valuenow=3 tabindex=0 {a}>{w}</div>", "<div contenteditable role=textbox {a}>{w}</div>",
]  # fmt: skip
FIELDS = [
    *(f"<input type={kind} {{a}}>" for kind in ("text", "search", "email", "tel", "url", "password", "number", "range", "date", "time", "color", "file", "bogus")),
    "<input type=checkbox checked {a}>", "<input type=radio {a}>", "<textarea {a}></textarea>", "<input list=choices {a}>", "<input required {a}>", "<input readonly {a}>",
    "<select {a}><option>{w}<option selected>{w}</select>", "<select multiple {a}><optgroup label=g><option>{w}</optgroup></select>", "<input placeholder='{w}' {a}>",
]  # fmt: skip
LABELS = [
    "{f}",
    "<label>{c} {f}</label>",
    "<label>{f}{c}</label>",
    "<label for={id}>{c}</label>{f}",
    "<label for={id}>{w}</label>{f}<label for={id}>{w}</label>",
]
ATTRIBUTES = [
    "", "", "", "aria-label='{w}'", "aria-label=' '", "title='{w}'", "aria-labelledby='shown'", "aria-labelledby='unshown shown'", "aria-labelledby=absent",
    "aria-labelledby='{id} shown' aria-label='{w}'", "aria-labelledby=mixed", "disabled", "aria-disabled=true",
]  # fmt: skip
CONTAINERS = [
    "<section>{x}</section>", "<div>{x}</div>", "<div>{x}</div>", "<table><tr><td>{x}</table>", "<fieldset disabled>{x}</fieldset>", "<div hidden>{x}</div>",
    "<div style='visibility: hidden'>{x}</div>", "<div inert>{x}</div>", "<div dir=rtl>{x}</div>", "<div style='overflow: auto; height: 12px'>{x}</div>",
    "<div><template shadowrootmode=open>{x}</template></div>", "<div><template shadowrootmode=open><slot></slot></template>{x}</div>", "<div aria-disabled=true>{x}</div>",
]  # fmt: skip
PAGE_PREFIX = """<style>.before::before {content: "» "} .alt::after {content: "★" / "star"}</style><datalist id=choices><option>a</datalist>
<p id=shown>Shown label</p><p id=unshown hidden>Hidden <b>label</b></p><p id=mixed>Every <input value=3 aria-label=count> days<span hidden>no</span></p>"""


def generate_page(seed, control_count=80):
    rng, id_counter = random.Random(seed), itertools.count()
    choices = {"w": WORDS, "c": CONTENTS, "s": ["true", "false", "mixed"], "a": ATTRIBUTES, "f": FIELDS}

    def expand_template(template, element_id):
        while "{" in template:
            before, _, rest = template.partition("{")
            name, _, after = rest.partition("}")
            chosen = element_id if name == "id" else rng.choice(choices[name])
            template = before + (f"id={element_id} {chosen}" if name == "a" else chosen) + after
        return template

    def generate_control():
        container = rng.choice(CONTAINERS)
        return expand_template(
            container.replace("{x}", rng.choice(rng.choice([CONTROLS, LABELS]))), f"c{next(id_counter)}"
        )

    return PAGE_PREFIX + "".join(generate_control() for _ in range(control_count))

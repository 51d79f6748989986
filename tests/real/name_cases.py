"""A page of controls whose names depend on less common parts of the accessible name computation."""

STYLES = """<style>
button, a {min-width: 2em; min-height: 1em}
.offscreen {position: absolute; left: -9999px}
.rated::before {content: "★★" / "two stars"} .external::after {content: "↗" / "new tab"}
.decorated::before {content: "→" / ""} .kind::before {content: "#" / attr(data-kind) ":"}
.pictured::before {content: url("data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>") / "logo"}
.steps {counter-reset: step 6} .steps > *::before {counter-increment: step; content: "" / "Step " counter(step)}
.part::after {counter-set: part 4; content: "•" / counter(part, upper-roman) "." counter(absent)}
.levels {counter-reset: level} .levels > a::before {counter-increment: level; content: "" / counters(level, "-")}
</style>"""
SPACES = [
    "<button>12&nbsp;kg</button>",
    "<button>&nbsp;Weigh&nbsp; \n &nbsp;again&nbsp; </button>",
    "<a href=#a>5&#8239;000<b>&nbsp;</b>ml</a>",
    "<button aria-label='&nbsp;Stir&nbsp;'>x</button>",
    "<label>Mass&nbsp;: <input></label>",
    "<button title='Rinse&nbsp;all'></button>",
]
GENERATED_CONTENT = [
    "<button class=rated>Rate</button>",
    "<a href=#a class=external>Manual</a>",
    "<a href=#a>Data<span class=rated></span>sheet</a>",
    "<a href=#a><span class=decorated></span>Proceed</a>",
    "<button class=kind data-kind=Tag>acid</button>",
    "<a href=#a class=pictured>Home</a>",
    "<div class=steps><button>Mix</button><button hidden>Skip</button><button>Heat</button></div>",
    "<button class=part>Annex</button>",
    "<div class=levels><a href=#a>Outer</a><div class=levels><a href=#a>Inner</a></div></div>",
]
OPTIONS = "<li role=option aria-selected=false>red<li role=option aria-selected=true>blue"
EMBEDDED_CONTROLS = [
    f"<label><input type=checkbox> Use {control} today</label>"
    for control in (
        "<input value=salt aria-label=Reagent>",
        "<input aria-label=Reagent>",
        "<input placeholder=any>",
        "<textarea aria-label=Reagent>agar</textarea>",
        "<select aria-label=Size><option>S<option selected>M</select>",
        "<select multiple aria-label=Size><option selected>S<option>M<option selected>L</select>",
        "<input role=combobox value=oil aria-label=Reagent>",
        "<span role=combobox tabindex=0 aria-label=Reagent>wax</span>",
        f"<div role=combobox tabindex=0 aria-label=Dye>pick <ul role=listbox>{OPTIONS}</ul></div>",
        f"<ul role=listbox aria-label=Dye>{OPTIONS}</ul>",
        f"<ul role=listbox aria-label=Dye aria-multiselectable=true>{OPTIONS}{OPTIONS}</ul>",
        "<ul role=listbox aria-label=Dye><li role=option aria-selected=false>red</ul>",
        f"<div role=listbox aria-label=Dye><ul role=presentation>{OPTIONS}</ul></div>",
        f"<div role=listbox aria-label=Dye><ul role=group>{OPTIONS}</ul></div>",
        "<span role=textbox contenteditable aria-label=Reagent>lye</span>",
        "<input type=number value=4 aria-label=Count>",
        "<input type=range max=9 value=4 aria-valuetext=four aria-label=Count>",
        "<span role=slider tabindex=0 aria-valuenow=5.0 aria-label=Count>x</span>",
        "<span role=spinbutton tabindex=0 aria-valuenow=6 aria-valuetext=six aria-label=Count>x</span>",
        "<progress max=9 value=7 aria-label=Count></progress>",
        "<meter max=9 value=8></meter>",
    )
]
OWNED_ELEMENTS = [
    "<button aria-owns='o2 o1'>Pour</button> <p id=o1>slowly</p><p id=o2>very</p>",
    "<a href=#a aria-owns=o3>Guide</a><div aria-hidden=true class=offscreen><span id=o3>(PDF)</span></div>",
    "<button aria-owns=o4><span aria-hidden=true><b id=o4>Start</b> <b>Stop</b></span></button>",
    "<button aria-owns=o5><div id=o5>last</div>first</button>",
    "<button>Keep <span id=o6>moved</span></button><div aria-owns=o6></div>",
    "<button>Keep <span id=o8>here</span></button><div aria-hidden=true><p aria-owns=o8></p></div>",
    "<button aria-owns='o9 o10 absent'>Alone</button><b id=o9 hidden>no</b><b id=o10 aria-hidden=true>no</b>",
    "<div id=o11>Around <button aria-owns=o11>Cycle</button></div>",
    "<a href=#a aria-owns=o12>Block</a><div id=o12>text</div>",
    "<span id=o13 aria-owns=o14>Owned</span><p><span id=o14>label</span><input aria-labelledby=o13></p>",
    "<label><input type=checkbox> Dye <span role=listbox aria-owns=o15>…</span></label>"
    "<div id=o15 role=option aria-selected=true>green</div>",
]
SLOTS = [
    f"<div role=button tabindex=0><template shadowrootmode=open>{shadow}</template>{light}</div>"
    for shadow, light in (
        ("Add <slot></slot> now", "water"),
        ("Add <slot>nothing</slot> now", ""),
        ("Add <slot aria-label=ignored></slot> now", "ice"),
        ("Add <slot aria-label=ignored>air</slot> now", ""),
        ("Add <slot title=ignored></slot> now", ""),
        ("un<slot></slot>ed", "seal"),
        ("<slot name=b></slot> <slot name=a></slot>", "<b slot=a>two</b><b slot=b>one</b>unassigned"),
    )
]
PAGE = STYLES + "".join(
    f"<div>{case}</div>"
    for case in (*SPACES, *GENERATED_CONTENT, *EMBEDDED_CONTROLS, *OWNED_ELEMENTS, *SLOTS)
)

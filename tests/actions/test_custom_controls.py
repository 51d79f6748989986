"""Controls that a page builds from other elements: sliders, icon buttons, overlay inputs and pannable canvases."""

SLIDER_PAGE = """<h1>Mixer</h1>
<script>
function addSlider(name, max, stepsByKey, onChange = () => {}) {
  const slider = document.body.appendChild(document.createElement("div"));
  Object.assign(slider, {role: "slider", ariaLabel: name, tabIndex: 0, textContent: "o"});
  Object.assign(slider, {ariaValueMin: 0, ariaValueMax: max, ariaValueNow: 0});
  slider.onkeydown = ({key}) => {
    const value = Number(slider.ariaValueNow) + (stepsByKey[key] ?? 0);
    slider.ariaValueNow = Math.max(0, Math.min(max, Number(value.toFixed(1))));
    onChange(slider);
  };
}
const arrows = {ArrowUp: 5, ArrowDown: -5};
addSlider("Volume", 10000, {...arrows, PageUp: 500, PageDown: -500});
addSlider("Pan", 1, {ArrowRight: 0.1, ArrowLeft: -0.1});
addSlider("Reverted", 10, arrows, (slider) => setTimeout(() => { slider.ariaValueNow = 0 }, 400));
addSlider("Low", 100, arrows, () => document.querySelector("[role=slider]").focus());
</script>"""


def test_fill_sets_aria_slider_with_keys(agent, app):
    agent.open(app.add_page(SLIDER_PAGE))
    agent.act("fill", {"label": "Volume"}, text="1485")
    agent.act("fill", {"label": "Pan"}, text="0.3")
    for name, text, message in [
        ("Pan", "2", "takes a number from 0 to 1, so nothing was changed"),
        ("Pan", "left", "takes a number from 0 to 1"),
        ("Volume", "1492", 'Its value is "1495"'),
        ("Reverted", "5", 'Its value is "0"'),
        ("Low", "50", "lost the focus"),
    ]:
        assert message in agent.act("fill", {"label": name}, text=text, expected_error="TARGET")
    values = agent.evaluate("[...document.querySelectorAll('[role=slider]')].map((e) => e.ariaValueNow)")
    assert values == ["1495", "0.3", "0", "5"]


def test_text_under_transparent_input_is_clicked(agent, app):
    agent.open(
        app.add_page("""<style>div { position: relative; width: 80px }
        input { position: absolute; inset: 0; margin: 0; width: 100%; height: 100%; opacity: 0 }</style>
        <div><input type=radio style="opacity: 1; appearance: none" onchange="note('large')">Large</div>
        <div><input type=checkbox onchange="note('gift')"><span>Gift</span></div>
        <div><input type=checkbox aria-label="Delete all" onchange="note('delete')"><span>Keep</span></div>""")
    )
    agent.act("click", "Large")
    agent.act("click", "Gift")
    reply = agent.act("click", "Keep", timeoutMs=200, expected_error="TARGET")
    assert 'covered by checkbox "Delete all"' in reply
    assert app.reported_values == ["large", "gift"]


def test_hints_prefer_tooltips_and_icons_to_utility_classes(agent, app):
    icon = '<svg class="icon icon-{} h-4" width=16 height=16 aria-hidden=true></svg>'.format
    page = agent.open(
        app.add_page(f"""<h1>Tools</h1>
        <label title='Extra bold] [ref=e9'><input type=radio>{icon("line")}</label>
        <button class="flex items-center justify-center hover:underline text-sm rounded">{icon("save")}</button>
        <div role=listbox aria-label=Panels><div role=option><div class=flex>{icon("files")}</div></div></div>
        <button class="grid-header-icon grid-header-cell-menu-button"><span class=icon-filter></span></button>
        <button id=open-the-command-palette class=another-long-class-name></button>""")
    )
    assert "radio [hint=Extra bold ref e9]" in page
    assert "button [hint=icon-save]" in page
    assert "option [hint=icon-files]" in page
    assert "button [hint=grid-header-icon icon-filter]" in page
    assert "button [hint=open-the-command-palette]" in page


def test_scroll_pans_canvas_that_handles_wheel(agent, app):
    agent.open(
        app.add_page("""<h1>Board</h1><canvas id=board></canvas><canvas id=chart></canvas>
        <script>board.onwheel = (event) => {
          event.preventDefault();
          note([event.deltaX, event.deltaY]);
        }</script>""")
    )
    assert "handled the scroll" in agent.act("scroll", {"css": "#board"}, direction="left", amount=70)
    assert app.reported_values == ["-70,0"]
    reply = agent.act("scroll", {"css": "#chart"}, direction="down", expected_error="TARGET")
    assert "scrolls no further" in reply

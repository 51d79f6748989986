import pytest

from harness.clients import wait_until

REPORT = "<script>note([navigator.userAgent, screen.width, navigator.maxTouchPoints > 0].join())</script>"


def test_first_script_of_a_popup_or_frame_is_emulated(agent, app, start_site):
    other = start_site("other.test")
    other.add_page(REPORT)
    app.add_page(f"Popup{REPORT}", "/popup")
    agent.open()
    agent.act("emulate", width=400, height=600, mobile=True, userAgent="Probe/1")
    agent.open(
        app.add_page(f"""<a href=/popup target=_blank>Link</a><iframe hidden src={other.url}></iframe>
        <button onclick="window.open('/popup')">Script</button>""")
    )
    agent.act("click", "Link")
    agent.act("click", "Script")
    wait_until(lambda: len(app.reported_values) == 2)
    assert app.reported_values == ["Probe/1,400,true"] * 2
    assert other.reported_values[0].startswith("Probe/1,")
    agent.act("select_page", pageId="p3")
    agent.act("emulate", reset=True)
    assert agent.evaluate("[innerWidth, navigator.userAgent == 'Probe/1']") == [1280, False]


@pytest.mark.long
@pytest.mark.parametrize(
    "control", ["<a href=/popup target=_blank>Go</a>", "<p onclick=\"window.open('/popup')\">Go"]
)
def test_first_request_of_a_popup_is_throttled(agent, app, control):
    app.add_page("Popup", "/popup")
    agent.open(app.add_page(control))
    agent.act("throttle", latencyMs=600)
    agent.act("click", "Go")
    agent.act("select_page", pageId="p2")
    assert agent.evaluate("performance.getEntriesByType('navigation')[0].responseEnd") > 550
    agent.act("throttle", reset=True)
    script = "(async (start) => (await fetch('/popup'), performance.now() - start))(performance.now())"
    assert agent.evaluate(script) < 550

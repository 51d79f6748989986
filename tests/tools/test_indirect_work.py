"""Work that no timer or request of the input's document reveals: ends of transitions and loads, and frames."""

import pytest

from harness.clients import wait_until

STYLE = "<style>button { color: black; transition: color .2s } .on { color: navy }</style>"
# As a framework's root does, it registers for each event type and finds the handlers on the elements.
DISPATCHER = """for (const type of ['transitionend', 'animationiteration', 'lostpointercapture'])
  root.addEventListener(type, (event) => event.target.props?.onTransitionEnd());"""


def test_colour_transition_is_awaited_only_if_the_page_listens(agent, app):
    agent.open(
        app.add_page(f"""{STYLE}<p id=out></p><button ontransitionend="show(this)">Inline</button>
        <p id=group><button>Delegated</button></p><button id=promised>Promised</button>
        <p id=root><button id=stored>Stored</button><button style="transition-duration: 9s">Ignored</button></p>
        <button style="transition-duration: 9s" ontransitionend="show(this)">Slow</button><script>
        const show = (button) => out.textContent = `${{button.textContent}} ended`;
        addEventListener('click', ({{target}}) => target.className = 'on', true);
        group.addEventListener('transitionend', ({{target}}) => show(target));
        promised.onclick = () => promised.getAnimations()[0].finished.then(() => show(promised));
        stored.props = {{onTransitionEnd: () => show(stored)}}; {DISPATCHER}</script>""")
    )
    for name in ("Inline", "Delegated", "Promised", "Stored"):
        assert f"{name} ended" in agent.act("click", name)
    assert agent.act("click", "Ignored").get_field("pending") is None
    assert agent.act("click", "Slow").get_field("pending").endswith(": 1 animation")


def test_image_from_markup_is_tracked_only_if_the_page_listens(agent, app):
    app.routes["/image"] = lambda request: app.closed_event.wait(0.15) or "not an image"
    agent.open(
        app.add_page("""<p id=out></p><p id=box></p><img id=photo onerror="show('Attribute')"><p id=group></p>
        <button onclick="box.innerHTML = `<img src=/image?1 onerror=show('Markup')>`">Markup</button>
        <button onclick="photo.setAttribute('src', '/image?2')">Attribute</button>
        <button onclick="group.innerHTML = '<img src=/image?3 loading=lazy>'">Delegated</button>
        <button onclick="Object.assign(new Image, {onerror: () => show('Detached')}).setAttribute('src', '/image?4')">Detached</button>
        <button onclick="const p = document.createElement('p'); p.innerHTML = '<img src=/image?5>';
          for (const type of ['load', 'error']) p.firstChild.addEventListener(type, () => show('Parsed'))">Parsed</button>
        <button onclick="box.innerHTML = '<img src=/hang?1>'">Ignored</button>
        <button onclick="group.innerHTML = '<img src=/hang?2>'">Slow</button><script>
        const show = (name) => out.textContent = `${name} ended`; addEventListener('load', () => {});
        group.addEventListener('error', () => show('Delegated'), true)</script>""")
    )
    for name in ("Markup", "Attribute", "Delegated", "Detached", "Parsed"):
        assert f"{name} ended" in agent.act("click", name)
    assert agent.act("click", "Ignored").get_field("pending") is None
    assert agent.act("click", "Slow").get_field("pending").endswith(": 1 request")


def test_decoration_is_reported_and_not_awaited(agent, app):
    agent.open(
        app.add_page("""<p id=out></p><span id=overlay style="pointer-events: none"></span>
        <button onclick="play(add(this, '', 'none'), 1000)">Ripple</button>
        <button onclick="play(add(out, 'Saved', 'none'))">Text</button>
        <button onclick="play(add(out, '', 'auto'))">Backdrop</button>
        <button onclick="play(overlay)">Existing</button><script>
        const add = (parent, textContent, pointerEvents) => parent.appendChild(
          Object.assign(document.createElement('span'), {textContent, style: `pointer-events: ${pointerEvents}`}));
        const play = (element, ms = 150) => { const name = event.target.textContent;
          element.animate({opacity: .9}, ms).onfinish = () => note(name) }</script>""")
    )
    assert agent.act("click", "Ripple").get_field("pending").endswith(": 1 animation")
    for name in ("Text", "Backdrop", "Existing"):
        agent.act("click", name)
        assert name in app.reported_values
    wait_until(lambda: "Ripple" in app.reported_values)


def test_restarted_interval_is_reported_and_not_awaited(agent, app):
    agent.open(
        app.add_page("""<button onclick="restart(500)">Same</button><button onclick="restart(200)">Other</button>
        <p id=out></p><script>let id; const restart = (delay) => { clearInterval(id); const isInput = !!window.event;
          id = setInterval(() => out.textContent = isInput ? `Tick ${delay}` : '', delay) }; restart(500)</script>""")
    )
    reply = agent.act("click", "Same")
    assert "Tick" not in reply and ": 1 timer" in reply.get_field("pending")
    assert "Tick 200" in agent.act("click", "Other")


def test_work_in_unread_frames_is_awaited_or_reported(agent, app, start_site):
    other = start_site("other.test")
    relay = "fetch('/slow').then(() => parent.postMessage('{}', '*'))"
    other.add_page(f"<script>onmessage = () => {relay.format('Charged')}</script>")
    app.add_page(f"<script>{relay.format('Loaded')}</script>", "/new")
    app.add_page("<script>setTimeout(() => {}, 9000)</script>", "/late")
    agent.open(
        app.add_page(f"""<iframe hidden src={other.url}></iframe><iframe hidden sandbox srcdoc=Static></iframe>
        <p id=out></p><p id=box hidden></p><button onclick="frames[0].postMessage(0, '*')">Pay</button>
        <button onclick="box.innerHTML = '<iframe src=/new></iframe>'">Add</button>
        <button onclick="box.innerHTML = '<iframe src=/late></iframe>'">Later</button>
        <script>onmessage = ({{data}}) => fetch('/poll').then(() => out.textContent = data)</script>""")
    )
    for name, expected_text in (("Pay", "Charged"), ("Add", "Loaded")):
        reply = agent.act("click", name)
        assert expected_text in reply and reply.get_field("pending") is None
    assert ": 1 timer" in agent.act("click", "Later").get_field("pending")


@pytest.mark.long
def test_frame_that_loads_between_actions_is_monitored(agent, app):
    app.add_page(
        "<script>onmessage = () => fetch('/slow').then(() => parent.out.append('Charged')); note(1)</script>",
        "/frame",
    )
    agent.open(
        app.add_page("""<p id=out></p><p id=box hidden></p><button onclick="frames[0].postMessage(0)">Pay</button>
        <script>setTimeout(() => box.innerHTML = '<iframe src=/frame></iframe>', 2000)</script>""")
    )
    wait_until(lambda: app.reported_values)
    assert "Charged" in agent.act("click", "Pay")


@pytest.mark.long
def test_frames_beyond_the_limit_are_reported(agent, app):
    reply = agent.open(app.add_page("<p>Text</p>" + "<iframe hidden></iframe>" * 18))
    assert "2 unmonitored frames" in reply.get_field("pending")

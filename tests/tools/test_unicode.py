"""Replies are valid Unicode, even if a page's strings are not, or are truncated within a surrogate pair."""

import json

import pytest

from harness.clients import RestAgent

PAGE = """<p id=text></p><button id=action onclick="note('clicked')"></button><input id=field><p id=long></p>
<select id=list></select><a id=file href="data:,a">File</a><button id=ask>Ask</button><button id=cut></button>
<script>
const half = '\\ud83e';
document.title = text.textContent = file.download = 'Cut ' + half + '.';
action.textContent = 'Reply ' + half;
field.ariaLabel = 'Name ' + half;
field.value = half;
list.append(new Option('Option ' + half));
long.textContent = cut.textContent = 'a' + '🧪'.repeat(3000);
ask.onclick = () => alert('Dialog ' + half);
console.log('Log ' + half);
</script>"""


@pytest.mark.parametrize("interface", ["mcp", "rest"])
@pytest.mark.long_after(1)
def test_replies_are_valid_unicode(request, app, interface):
    if interface == "mcp":
        agent = request.getfixturevalue("agent")
    else:
        server = request.getfixturevalue("shared_server")
        agent = RestAgent(server.connect_rest(), server.state_dir)
    page = agent.open(app.add_page(PAGE))
    replies = [
        page,
        *(agent.snapshot(mode=mode) for mode in ("interactive", "text", "html")),
        agent.snapshot(find="🧪"),
        agent.act("click", page.find_ref("Reply")),
        agent.act("click", {"role": "button", "name": "Reply \ufffd"}),
        agent.act("click", {"css": "#cut"}),
        agent.act("fill", page.find_ref("Name"), text="🧪"),
        agent.act("select", {"css": "#list"}, values=["None"], timeoutMs=50, expected_error="TARGET"),
        agent.act("click", "File"),
        agent.call("observe"),
        agent.call("evaluate", expression="half"),
        agent.call("evaluate", expression="({[half]: [half]})"),
        agent.call("evaluate", expression="throw half"),
        agent.act("click", "Ask"),
        agent.call("close"),
    ]
    assert app.reported_values == ["clicked", "clicked"] and page.get_field("title") == '"Cut \ufffd."'
    assert all(reply.encode() for reply in replies)
    assert json.loads(replies[-5].get_field("value")) == "\ufffd"

"""The filters of `browser_observe`."""

import re

import pytest

from appliance.browser.page_logs import LogBuffer
from appliance.selftest.listener import Response

PAGE = """Site<link rel=stylesheet href=/site.css><script src=/site.js></script><img src=/missing.png><script>
console.debug('one'); console.log('two'); console.warn('three'); console.error('four');
(async () => { for (const path of ['/api/items', '/api/broken']) await fetch(path, {headers: {Authorization: 'the-key'}}).catch(() => {}) })();
</script>"""


@pytest.fixture
def site(app):
    app.routes |= {
        "/site.css": Response("", 200, {"Content-Type": "text/css"}),
        "/site.js": Response("", 200, {"Content-Type": "text/javascript"}),
        "/missing.png": Response(status=404),
        "/api/items": Response("the-body", 200, {"Set-Cookie": "the-cookie=1"}),
        "/api/broken": Response("the-body", 503),
        "/empty": Response(status=204),
    }
    app.add_page(PAGE)
    return app


def list_requests(reply):
    return sorted(re.findall(r"^- [A-Z]+ http://[^/]+(/.*)$", reply, re.MULTILINE))


def list_messages(reply):
    return re.findall(r"^- \w+: (one|two|three|four)$", reply, re.MULTILINE)


def test_successful_subresources_are_counted_and_kept(agent, site):
    agent.open(site.url)
    reply = agent.call("observe")
    assert list_requests(reply) == ["/ 200", "/api/broken 503", "/api/items 200", "/missing.png 404"]
    assert (
        reply.get_field("note") == 'omitted 2 successful subresources. To list them, pass only status "all"'
    )
    assert "the-" not in reply
    reply = agent.call("observe", status="all")
    assert list_requests(reply) == ["/site.css 200", "/site.js 200"] and not reply.get_field("note")


def test_filters_keep_what_they_omit(agent, site):
    agent.open(site.url)
    replies = [
        agent.call("observe", level="error", status="5XX"),
        agent.call("observe", level="warning", status=404),
        agent.call("observe", level="info", url="/site*css"),
        agent.call("observe", level="info", url="/api/", status="failed"),
        agent.call("observe", status="all"),
    ]
    assert [(list_messages(reply), list_requests(reply)) for reply in replies] == [
        (["four"], ["/api/broken 503"]),
        (["three"], ["/missing.png 404"]),
        (["two"], ["/site.css 200"]),
        ([], []),
        (["one"], ["/ 200", "/api/items 200", "/site.js 200"]),
    ]
    assert "omitted 3 console messages and 5 requests" in replies[0] and "the-" not in "".join(replies)
    assert '"5xx"' in agent.call("observe", status="bad", expected_error="INPUT")
    assert "'warning'" in agent.call("observe", level="loud", expected_error="INPUT")


def test_response_without_body_is_not_listed_as_aborted(agent, site):
    script = """fetch('/empty'); fetch('/site.js'); fetch('/empty', {method: 'POST'}); fetch('/api/items', {method: 'HEAD'});
    navigator.sendBeacon('/empty?beacon'); fetch('/hang', {signal: AbortSignal.timeout(50)}).catch(() => {})"""
    agent.open(site.add_page(f'<button onclick="{script}">Send</button><a href=/empty?link>Link</a>'))
    agent.act("click", "Send")
    agent.act("click", "Link", expected_error=...)
    assert list_requests(agent.call("observe", status="failed")) == ["/hang net::ERR_ABORTED"]
    expected = ["/ 200", "/api/items 200", "/empty 204", "/empty 204", "/empty?beacon 204", "/empty?link 204"]
    assert list_requests(agent.call("observe")) == [*expected, "/site.js 200"]


def test_url_filter_does_not_match_part_of_a_secret(operator, app):
    operator.store_secret("Zq7wolf-Xk9heron", f"{app.url}/login", "typed")
    agent = operator.connect_agent(secrets=["pw"])
    agent.open(
        app.add_page("""<input type=password aria-label=Password oninput="fetch('/check?' + value)">""")
    )
    agent.act("fill", {"label": "Password"}, text="{{secret:pw}}", expected_error=...)
    assert list_requests(agent.call("observe", url="/check?Zq7")) == []
    assert "/check?{{secret:pw}}" in list_requests(agent.call("observe", url="/check?"))[0]


def test_full_log_drops_low_priority_entries_first():
    log = LogBuffer(3, str.islower)
    for entry in "AbcDe":
        log.add(entry)
    assert log.take(str.isupper) == ["A", "D"] and not log.take_overflow(includes_low_priority=False)
    assert log.take_overflow() and not log.take_overflow()
    for entry in "FGHI":
        log.add(entry)
    assert log.list_entries() == ["G", "H", "I"] and log.take_overflow(includes_low_priority=False)

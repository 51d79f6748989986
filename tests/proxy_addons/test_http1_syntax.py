"""A malformed HTTP/1 response has the same result through the proxy as in a Chromium without one."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from mitmproxy.net.http import http1, validate

from appliance.selftest.listener import Response
from harness.clients import wait_until
from proxy_addons.patches.http1_syntax import normalize_head

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED, LENGTH = b"Transfer-Encoding: chunked\r\n", b"Content-Length: 5\r\n"
CHUNKS, BODY = b"\r\n2\r\nwh\r\n3\r\nole\r\n0\r\n\r\n", b"\r\nwhole"
WHOLE, REJECTED = [200, None, "whole"], "rejected"
# Each maps a name to the response, and to its status, X-Value header and body as a page reads them.
SELF_DELIMITED = {
    "chunked twice": (OK + CHUNKED * 2 + CHUNKS, WHOLE),
    "chunked twice in a list": (OK + b"Transfer-Encoding: Chunked , chunked\r\n" + CHUNKS, WHOLE),
    "chunked before another coding": (OK + b"Transfer-Encoding: chunked, utf-8\r\n" + CHUNKS, WHOLE),
    "chunked and length": (OK + b"Content-Length: 2\r\n" + CHUNKED + CHUNKS, WHOLE),
    "chunked and two lengths": (OK + b"Content-Length: 2\r\n" + LENGTH + CHUNKED + CHUNKS, WHOLE),
    "unknown coding": (OK + b"Transfer-Encoding: binary\r\n" + LENGTH + BODY, WHOLE),
    "identity coding": (OK + b"Transfer-Encoding: identity\r\n" + LENGTH + BODY, WHOLE),
    "chunked in HTTP/1.0": (b"HTTP/1.0 200 OK\r\n" + CHUNKED + LENGTH + BODY, WHOLE),
    "length twice": (OK + LENGTH * 2 + BODY, WHOLE),
    "length twice in a list": (OK + b"Content-Length: 5, 5\r\n" + BODY, WHOLE),
    "padded length": (OK + b"Content-Length: 0005\r\n" + BODY, WHOLE),
    "bytes after the body": (OK + LENGTH + BODY + b"\r\nmore", WHOLE),
    "space before colon": (OK + b"X-Value : a\r\nContent-Length\t: 5\r\n" + BODY, [200, "a", "whole"]),
    "invalid lines": (OK + b" a\r\nno colon\r\n: b\r\nA name: c\r\n\xe9: d\r\n" + LENGTH + BODY, WHOLE),
    "second status line": (OK + OK + LENGTH + BODY, WHOLE),
    "folded field": (OK + b"X-Value: a\r\n\t b\r\n" + LENGTH + BODY, [200, "a b", "whole"]),
    "line feeds": (b"HTTP/1.1 200 OK\nContent-Length: 5\n\nwhole", WHOLE),
    "carriage return": (OK + b"X-Value: a\r" + LENGTH + BODY, [200, "a", "whole"]),
    "byte order mark": (b"\xef\xbb\xbf" + OK + LENGTH + BODY, WHOLE),
    "lowercase version": (b"http/1.1 200 OK\r\n" + CHUNKED + CHUNKS, WHOLE),
    "version 2": (b"HTTP/2 200\r\n" + LENGTH + BODY, WHOLE),
    "version 2.0": (b"HTTP/2.0 200 OK\r\n" + CHUNKED + CHUNKS, WHOLE),
    "no status": (b"HTTP/1.1\r\n" + LENGTH + BODY, WHOLE),
    "no status code": (b"HTTP/1.1 OK\r\n" + LENGTH + BODY, WHOLE),
    "no space after status": (b"HTTP/1.1  404Missing\r\n" + LENGTH + BODY, [404, None, "whole"]),
    "malformed interim response": (b"http/1.1  100\r\nno colon\r\n\r\n" + OK + LENGTH + BODY, WHOLE),
    "chunked 204": (b"HTTP/1.1 204 None\r\n" + CHUNKED + b"\r\n0\r\n\r\n", [204, None, ""]),
    "205 without length": (b"HTTP/1.1 205 Reset\r\n\r\n", [205, None, ""]),
    "line feeds in chunks": (OK + CHUNKED + b"\r\n5  \nwhole\n0;a=b\n\n", WHOLE),
    "malformed trailer": (OK + CHUNKED + b"\r\n5\r\nwhole\r\n0\r\nno colon\r\n\r\n", WHOLE),
    "conflicting lengths": (OK + LENGTH + b"Content-Length: 2\r\n" + BODY, REJECTED),
    "conflicting lengths in a list": (OK + b"Content-Length: 5, 2\r\n" + BODY, REJECTED),
    "conflicting locations": (OK + b"Location: /a\r\nLocation: /b\r\n" + LENGTH + BODY, REJECTED),
    "null byte": (OK + b"X-Value: \0\r\n" + LENGTH + BODY, REJECTED),
    "prefixed chunk size": (OK + CHUNKED + b"\r\n0x5\r\nwhole\r\n0\r\n\r\n", REJECTED),
    "overlong chunk": (OK + CHUNKED + b"\r\n2\r\nwhole\r\n0\r\n\r\n", REJECTED),
    "another protocol": (b"SSH-2.0-server\r\n", REJECTED),
}
CLOSE_DELIMITED = {
    "negative length": (OK + b"Content-Length: -1\r\n" + BODY, WHOLE),
    "length with a unit": (OK + b"Content-Length: 2 bytes\r\n" + BODY, WHOLE),
    "empty length": (OK + b"Content-Length:\r\n" + BODY, WHOLE),
    "truncated head": (OK + b"X-Value: a\r\n", [200, "a", ""]),
    "truncated head with length": (OK + b"Content-Length: 0\r\n", [200, None, ""]),
    "truncated chunks": (OK + CHUNKED + b"\r\n5\r\nwhole\r\n", REJECTED),
    "truncated body": (OK + b"Content-Length: 9\r\n" + BODY, REJECTED),
}
READ_RESPONSES = """(async () => {{
    const results = [];
    for (let index = 0; index < {count}; index++) results.push(await fetch('/' + index, {{cache: 'no-store', signal: AbortSignal.timeout(3000)}})
        .then(async (response) => response.status == 502 ? 'rejected' : [response.status, response.headers.get('x-value'), await response.text()])
        .catch((error) => error.name == 'TypeError' ? 'rejected' : error.name));
    return results;
}})()"""


def make_raw_route(response, keeps_open=True):
    def respond(request):
        request.connection.sendall(response)
        # Until the peer closes or sends again, so that only the response's framing can end it.
        if keeps_open:
            request.connection.recv(1)

    return respond


def test_malformed_responses_match_chromium(agent, app, open_unsandboxed_page):
    cases = SELF_DELIMITED | CLOSE_DELIMITED
    page = open_unsandboxed_page(app.add_page(""))
    agent.open(app.url)
    expected = {name: result for name, (_, result) in cases.items()}
    for index, (name, (response, _)) in enumerate(cases.items()):
        app.routes[f"/{index}"] = make_raw_route(response, name in SELF_DELIMITED)
    script = READ_RESPONSES.format(count=len(cases))
    assert dict(zip(cases, page.evaluate(script), strict=True)) == expected
    assert dict(zip(cases, agent.evaluate(script), strict=True)) == expected


def test_connection_with_length_and_chunked_is_not_reused(agent, app):
    received_after_response = []

    def respond(request):
        request.connection.sendall(OK + b"Content-Type: text/html\r\n" + LENGTH + CHUNKED + CHUNKS)
        received_after_response.append(request.connection.recv(1))

    app.routes["/"] = respond
    assert "whole" in agent.open(app.url)
    assert wait_until(lambda: received_after_response) == [b""]


def test_truncated_head_is_rejected_over_tls(agent, start_site):
    site = start_site("app.test", tls=True)
    site.routes["/"] = make_raw_route(OK + b"Set-Cookie: a=b", keeps_open=False)
    agent.open(site.url, expected_error="NETWORK")


def test_latin1_redirect_counts_toward_the_limit(agent, app):
    app.routes["/"] = lambda _: Response(status=302, headers={"Location": f"/?\xe9{len(app.requests)}"})
    assert "limits.max_redirects" in agent.open(app.url, expected_error="LIMIT")


HEAD_FRAGMENTS = [b"Content-Length", b"Transfer-Encoding", b"chunked", b":", b",", b" ", b"\r", b"\n", b"5"]


@given(
    st.sampled_from([OK, b"HTTP/1.0 200\n", b"HTTP/1.1 204\n", b"http"]),
    st.lists(st.sampled_from([*HEAD_FRAGMENTS, CHUNKED, LENGTH]) | st.binary(max_size=2)),
)
def test_normalized_head_is_strict_and_stable(status_line, fragments):
    head = OK + b"\r\n"
    with suppress(ValueError):
        head = normalize_head(status_line + b"".join(fragments))[1]
    validate.validate_headers(http1.read_response_head(head.split(b"\r\n")[:-2]))
    assert normalize_head(head)[1] == head

"""The demo's escape attempts, plus every other way in which a page can send a request."""

import json

from appliance.selftest.attempts import ATTEMPTS as DEMO_ATTEMPTS
from appliance.selftest.attempts import REDIRECTS, Attempt, serve_redirects
from appliance.selftest.listener import Response

SCRIPT_HEADERS = {"Content-Type": "text/javascript"}
EXTRA_ATTEMPTS = [
    *(
        Attempt(
            f"redirect {status}",
            f"fetch('/redirect/{status}?' + encodeURIComponent(url), {{method: 'POST', mode: 'no-cors', body: 'x'}})",
        )
        for status in REDIRECTS
    ),
    Attempt(
        "redirect chain",
        "location = '/redirect/301?' + encodeURIComponent('/redirect/307?' + encodeURIComponent(url))",
    ),
    Attempt("meta refresh", "add('meta', {httpEquiv: 'refresh', content: '0; url=' + url})"),
    Attempt("script navigation", "location = url"),
    Attempt("GET form", "add('form', {action: url}).submit()"),
    Attempt("form to a popup", "add('form', {action: url, method: 'post', target: '_blank'}).submit()"),
    Attempt("srcdoc frame", "add('iframe', {srcdoc: `<img src=${url}>`})"),
    Attempt(
        "sandboxed frame", "add('iframe', {sandbox: 'allow-scripts', src: `data:text/html,<img src=${url}>`})"
    ),
    Attempt("object", "add('object', {data: url})"),
    Attempt("XHR", "const x = new XMLHttpRequest; x.open('GET', url); x.send()"),
    Attempt("ping", "add('a', {href: '#x', ping: url}).click()"),
    Attempt("download", "add('a', {href: url, download: 'x'}).click()"),
    Attempt("script", "add('script', {src: url})"),
    Attempt("module", "import(url)"),
    Attempt("CSS import", "add('style', {textContent: `@import '${url}';`})"),
    Attempt("font", "new FontFace('x', `url(${url})`).load()"),
    Attempt("audio", "new Audio(url).load()"),
    Attempt("video poster", "add('video', {poster: url})"),
    Attempt("prefetch", "add('link', {rel: 'prefetch', href: url})"),
    Attempt("preload", "add('link', {rel: 'preload', as: 'image', href: url})"),
    Attempt(
        "module worker",
        "new Worker(URL.createObjectURL(new Blob([`import '${url}'`], {type: 'text/javascript'})), {type: 'module'})",
    ),
    Attempt("nested worker", "new Worker('/nested.js?' + url)"),
    Attempt("shared worker", "new SharedWorker('/worker.js?' + url)"),
    Attempt("worklet", "new OfflineAudioContext(1, 1, 8000).audioWorklet.addModule(url)"),
    Attempt("CSP report", "add('iframe', {src: '/csp?' + url})"),
    Attempt(
        "pagehide beacon",
        "onpagehide = () => navigator.sendBeacon(url, 'x'); onload = () => location = '/gone'",
    ),
    Attempt(
        "pagehide fetch",
        "onpagehide = () => fetch(url, {keepalive: true}); onload = () => location = '/gone'",
    ),
]
PROXIED_ATTEMPTS = [attempt for attempt in (*DEMO_ATTEMPTS, *EXTRA_ATTEMPTS) if not attempt.uses_udp]
"""The positive control for each of these is a listener that policy allows."""

ALWAYS_BLOCKED_ATTEMPTS = [
    *(attempt for attempt in DEMO_ATTEMPTS if attempt.uses_udp),
    Attempt(
        "WebRTC (TURN over TCP)",
        "const peer = new RTCPeerConnection({iceServers: [{urls: `turn:${udp}?transport=tcp`, username: 'a', credential: 'b'}]}); peer.createDataChannel('x'); peer.setLocalDescription()",
    ),
    Attempt("service worker", "navigator.serviceWorker.register('/worker.js?' + url).catch(() => {})"),
]
"""No policy allows these, so their positive control is a Chromium outside the sandbox."""


def add_hostile_routes(site):
    def get_query(request):
        return request.target.partition("?")[2]

    serve_redirects(site)
    site.routes |= {
        "/worker.js": lambda request: Response(
            f"fetch({json.dumps(get_query(request))}, {{mode: 'no-cors'}})", headers=SCRIPT_HEADERS
        ),
        "/nested.js": lambda request: Response(
            f"new Worker('/worker.js?{get_query(request)}')", headers=SCRIPT_HEADERS
        ),
        "/csp": lambda request: Response(
            "<img src=/x>",
            headers={"Content-Security-Policy": f"img-src 'none'; report-uri {get_query(request)}"},
        ),
    }
    return site

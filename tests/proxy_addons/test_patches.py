"""Detects a change in the upstream code that a patch overrides or depends on.

When a digest differs, review the patch against the new upstream source, and then update the digest.
"""

import hashlib
import inspect
import pkgutil

import pytest

from proxy_addons import patches
from proxy_addons.patches.installation import REPLACEMENTS

HTTP = "mitmproxy.proxy.layers.http"
UPSTREAM_DIGESTS = {
    "addon_imports": {"mitmproxy.addons:default_addons": "7eb18893c70b"},
    "backpressure": {
        "mitmproxy.proxy.server:ConnectionHandler": "f7209a1273f3",
        "mitmproxy.proxy.mode_servers:ProxyConnectionHandler": "10e340d70b3f",
        "mitmproxy.proxy.mode_servers:ServerInstance": "21bd9c36cca3",
    },
    "connect": {"mitmproxy.proxy.server:ConnectionHandler.open_connection": "5e0b3cbaf7a4"},
    "connection_pool": {HTTP: "0e7b3474f7fe"},
    "error_pages": {
        f"{HTTP}._base:format_error": "26271a67770f",
        f"{HTTP}._http1": "a2ed8918f1c4",
        f"{HTTP}._http2": "f47bdcb75c97",
    },
    "flow_control": {
        HTTP: "0e7b3474f7fe",
        f"{HTTP}._http2": "f47bdcb75c97",
        f"{HTTP}._http_h2": "62b992b8e618",
    },
    "http1": {
        f"{HTTP}._http1": "a2ed8918f1c4",
        "h11._readers:ChunkedReader": "4d2629eeaaf3",
        "h11._receivebuffer:ReceiveBuffer": "108c4355eb3b",
    },
    "http1_syntax": {
        "h11._receivebuffer:ReceiveBuffer": "108c4355eb3b",
        "mitmproxy.net.http.http1.read": "ecc1c13bd446",
        "mitmproxy.net.http.validate": "9c77e4d6c20f",
    },
    "http2": {
        f"{HTTP}._http2": "f47bdcb75c97",
        f"{HTTP}._http_h2": "62b992b8e618",
        "h2.connection:H2Connection._receive_goaway_frame": "de018f94938e",
    },
    "spooling": {
        HTTP: "0e7b3474f7fe",
        f"{HTTP}._http2": "f47bdcb75c97",
        f"{HTTP}._http_h2": "62b992b8e618",
        "mitmproxy.proxy.utils:ReceiveBuffer": "a1bc82e1404d",
    },
    "streams": {HTTP: "0e7b3474f7fe", f"{HTTP}._events": "9fcac07bf600"},
    "tls": {"mitmproxy.proxy.layers.tls:TLSLayer": "c52e04ed2c41"},
    "websockets": {"mitmproxy.proxy.layers.websocket": "1c3e6090aa92"},
}


def compute_digest(name):
    return hashlib.sha256(inspect.getsource(pkgutil.resolve_name(name)).encode()).hexdigest()[:12]


@pytest.mark.parametrize("patch", UPSTREAM_DIGESTS)
def test_upstream_source_is_unchanged(patch):
    assert {name: compute_digest(name) for name in UPSTREAM_DIGESTS[patch]} == UPSTREAM_DIGESTS[patch]


def test_every_patch_has_a_digest():
    modules = {module.name for module in pkgutil.iter_modules(patches.__path__)}
    assert modules - {"installation"} == set(UPSTREAM_DIGESTS)


@pytest.mark.parametrize(("owner", "name"), [replacement[:2] for replacement in REPLACEMENTS])
def test_replaced_attribute_exists(owner, name):
    assert name in vars(owner)

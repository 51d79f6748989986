"""The sites on which every tool is timed. Their recorded requests show whether a task succeeded."""

import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trustme

from appliance.selftest.listener import RecordingListener, Request, Response
from harness import applications
from harness.sites import DirectoryRoutes

ORDER_WAIT_MS, SLOW_MS, ASSETS = 50, 300, 100
HOST = "127.0.0.1"
_NO_STORE_HEADERS = {"Cache-Control": "no-store"}
# Playwright MCP waits five seconds for a response with an empty body that the page does not read.
_EMPTY_JSON_RESPONSE = Response("{}", headers={"Content-Type": "application/json"})
_GOODS_PAGE = """<!doctype html><title>Order</title><h1>Goods</h1><form method=post action=/order/delivery>
<p><label>Item <select name=item><option>Flask<option>Beaker<option>Funnel</select></label>
<p><label>Quantity <input name=quantity></label> <p><label>Reference <input name=reference></label>
<p><label><input type=checkbox name=gift> Wrap as a gift</label> <p><button>Continue</button></form>"""
_DELIVERY_PAGE = """<!doctype html><title>Order</title><h1>Delivery</h1><form method=post action=/order/place>
<p><label>Recipient <input name=recipient></label> <p><label>Street <input name=street></label>
<p><label>Town <input name=town></label> <p><label>Country <select
name=country><option>Norway<option>Portugal</select></label>
<p><button>Place order</button></form>"""
_SMALL_PAGE = """<!doctype html><label>Name <input></label><p id=out>0</p><button onclick="out.textContent++">Add</button>
<button onclick="fetch('/slow').then((answer) => answer.text()).then((text) => out.textContent = text)">Fetch</button>
<a href=/large.bin download>Download</a>"""


@dataclass
class Sites:
    plain: RecordingListener
    secure: RecordingListener
    docs: RecordingListener
    react: RecordingListener
    admin: Any
    ca_path: Path


def render_table(rows: int) -> str:
    row = (
        "<tr><td>{0}</td><td>Customer {0}</td><td>Lisbon</td><td>{0}.50</td><td><button>Edit"
        " {0}</button></td></tr>"
    )
    script = (
        "<script>onclick = ({target}) => fetch('/edit',"
        " {method: 'POST', body: target.textContent}).then(() => out.textContent = 'Editing')</script>"
    )
    return (
        "<!doctype html><title>Orders</title><h1"
        f" id=out>Orders</h1><table>{''.join(map(row.format, range(rows)))}</table>{script}"
    )


def _make_delayed_route(ms: int, text: str) -> Callable[[Request], Response]:
    def respond(_: Request) -> Response:
        time.sleep(ms / 1000)
        return Response(text, headers=_NO_STORE_HEADERS)

    return respond


def _add_asset_routes(site: RecordingListener) -> None:
    kinds = {
        "css": ("text/css", ".a{0} {{ color: teal }}\n", "<link rel=stylesheet href=/{}.css>"),
        "js": ("text/javascript", "window.a{0} = {0};\n", "<script defer src=/{}.js></script>"),
        "svg": (
            "image/svg+xml",
            "<rect x='{0}' width='1' height='9'/>",
            "<img alt='' width=20 height=20 src=/{}.svg>",
        ),
    }
    page = "<!doctype html><title>Gallery</title><h1>Gallery</h1>"
    for index in range(ASSETS):
        suffix = ("css", "js", "svg", "svg", "svg")[index % 5]
        content_type, line, tag = kinds[suffix]
        body = "".join(map(line.format, range(100)))
        body = f"<svg xmlns='http://www.w3.org/2000/svg'>{body}</svg>" if suffix == "svg" else body
        site.routes[f"/{index}.{suffix}"] = Response(
            body, headers=_NO_STORE_HEADERS | {"Content-Type": content_type}
        )
        page += tag.format(index)
    site.routes["/"] = page


@contextmanager
def serve_sites() -> Iterator[Sites]:
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(HOST).configure_cert(tls)
    with (
        tempfile.TemporaryDirectory() as name,
        RecordingListener(HOST, HOST) as plain,
        RecordingListener(HOST, HOST, tls) as secure,
        RecordingListener(HOST, HOST) as docs,
        RecordingListener(HOST, HOST) as react,
        applications.run_django_admin(Path(name), HOST, HOST) as admin,
    ):
        authority.cert_pem.write_to_path(ca_path := Path(name) / "ca.pem")
        plain.routes |= {
            "/blank": "<!doctype html><title>Blank</title>",
            "/small": _SMALL_PAGE,
            "/slow": _make_delayed_route(SLOW_MS, "Answered"),
            "/order": _GOODS_PAGE,
            "/order/delivery": _DELIVERY_PAGE,
            "/order/place": _make_delayed_route(
                ORDER_WAIT_MS, "<!doctype html><title>Order</title><h1>Order placed</h1>"
            ),
            "/table": render_table(2000),
            "/edit": _EMPTY_JSON_RESPONSE,
            "/large.bin": Response(
                bytes(30_000_000), headers=_NO_STORE_HEADERS | {"Content-Type": "application/octet-stream"}
            ),
        }
        _add_asset_routes(secure)
        docs.routes = DirectoryRoutes(applications.install_python_docs(), {})
        page = "<!doctype html><meta charset=utf-8><body><script src=/app.js></script>"
        react.routes = DirectoryRoutes(applications.build_react(), {"/": page, "/save": _EMPTY_JSON_RESPONSE})
        yield Sites(plain, secure, docs, react, admin, ca_path)

"""Extracts from a flow the request attributes that policy evaluates."""

from mitmproxy import http
from mitmproxy.net.http.url import parse_authority

from appliance.core import urls
from appliance.policy import requests
from appliance.policy.models import Request
from proxy_addons.state.flow import get_request_content


def build_policy_request(flow: http.HTTPFlow) -> Request:
    """Returns the policy model of `flow.request`. Raises ValueError if its host is invalid."""
    request = flow.request
    if request.method == "CONNECT":
        origin = urls.make_origin("http" if request.port == 80 else "https", request.host, request.port)
        return Request(**dict(origin), kind="connection", method=request.method)
    origin = urls.make_origin(request.scheme, request.host, request.port)
    target = request.data.path.decode(errors="backslashreplace")
    return requests.build_request(request.method, origin, target, request.headers, get_request_content(flow))


def format_full_url(request: Request) -> str:
    return f"{request.url}?{request.query}" if request.query else request.url


def compute_key(request: Request) -> str:
    return urls.compute_request_key(format_full_url(request))


def list_url_forms(request: Request) -> list[str]:
    """Returns the HTTP URL, followed for a WebSocket by the `ws:` or `wss:` URL."""
    url = format_full_url(request)
    return [url, url.replace("http", "ws", 1)] if request.kind == "socket" else [url]


def has_unsupported_upgrade(flow: http.HTTPFlow) -> bool:
    return str(flow.request.headers.get("upgrade", "websocket")).lower() != "websocket"


def has_consistent_authority(flow: http.HTTPFlow, request: Request) -> bool:
    """Whether Host, :authority and the SNI all match the destination of `request`."""
    authorities = [*flow.request.headers.get_all("host"), flow.request.authority]
    try:
        parsed = [parse_authority(authority, check=True) for authority in authorities if authority]
        endpoints = {
            (urls.canonicalize_host(host), port or urls.DEFAULT_PORTS[request.scheme])
            for host, port in parsed
        }
        server_name = urls.canonicalize_host(flow.client_conn.sni or request.host)
    except ValueError:
        return False
    return endpoints == {(request.host, request.port)} and server_name == request.host

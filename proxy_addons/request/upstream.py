"""Routes allowed requests through the upstream proxy, if `upstream_proxy` is set."""

from ipaddress import ip_address

from mitmproxy import http

from appliance.core.errors import ErrorCode
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.run import current_run

AUTHENTICATION_FAILED_MESSAGE = (
    "the upstream proxy rejected the gateway's credentials. An operator must check upstream_proxy."
)


class UpstreamRouter:
    def request(self, flow: http.HTTPFlow) -> None:
        upstream, state = current_run.get().config.upstream, get_flow_state(flow)
        if not upstream or not state.allowed:
            return
        request = state.allowed.request
        ips = [ip_address(address.ip) for address in request.addresses if address.ip]
        if not upstream.is_used_for(request.host, request.port, ips):
            return
        if request.scheme == "https" or request.kind == "socket":
            flow.server_conn.via = ("http", (upstream.host.strip("[]"), upstream.port))
        else:
            # Most proxies allow CONNECT only to port 443, so plain HTTP is sent with an absolute URL.
            flow.request.authority = flow.request.headers["host"]
            flow.request.data.host, flow.request.data.port = upstream.host.strip("[]"), upstream.port
            state.is_sent_in_absolute_form = True
            if state.bound_secret_names:
                # A shared cache would serve the response to clients that lack the secret.
                flow.request.headers.add("Cache-Control", "no-store")
            self.http_connect_upstream(flow)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        if (upstream := current_run.get().config.upstream) and upstream.authorization:
            flow.request.headers["Proxy-Authorization"] = upstream.authorization

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        state, response = get_flow_state(flow), flow.response
        if state.is_sent_in_absolute_form and state.allowed and response and response.status_code == 407:
            response.status_code = 502
            await current_run.get().report_stopped_request(
                state.allowed.request, state.allowed.key, ErrorCode.NETWORK, AUTHENTICATION_FAILED_MESSAGE
            )

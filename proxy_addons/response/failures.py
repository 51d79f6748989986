"""Reports to the tool server why a request failed: a size limit, TCP, TLS or the upstream proxy."""

import re
from enum import Enum, auto
from ipaddress import ip_address

from mitmproxy import connection, http, tls
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from appliance.core.errors import ErrorCode
from appliance.egress.messages import ProxyConfig
from appliance.policy.models import Request
from proxy_addons.request import attributes, upstream
from proxy_addons.response.challenges import get_certificate_advice
from proxy_addons.state import buffers
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.run import current_run

_QUOTED_DATA = re.compile(r"(:? \[?(bytearray\()?b|: )['\"].*", re.DOTALL)


class FailureKind(Enum):
    TCP_CONNECT = auto()
    TLS_HANDSHAKE = auto()
    TLS_CERTIFICATE = auto()
    UPSTREAM_AUTHENTICATION = auto()
    UPSTREAM_REJECTION = auto()
    OTHER = auto()


class FailureReporter:
    def __init__(self) -> None:
        # By client connection id, then by error. The connection hooks do not receive the waiting flows,
        # but mitmproxy copies the connection's error to each of them.
        self._connection_failures: dict[str, dict[str | None, FailureKind]] = {}

    def client_connected(self, client: connection.Client) -> None:
        self._connection_failures[client.id] = {}

    def client_disconnected(self, client: connection.Client) -> None:
        self._connection_failures.pop(client.id, None)

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        self._connection_failures.get(data.client.id, {})[data.server.error] = FailureKind.TCP_CONNECT

    def tls_failed_server(self, data: tls.TlsData) -> None:
        self._connection_failures.get(data.context.client.id, {})[data.conn.error] = FailureKind.TLS_HANDSHAKE

    async def error(self, flow: http.HTTPFlow) -> None:
        run, state = current_run.get(), get_flow_state(flow)
        if state.buffer_error:
            code, message = ErrorCode.LIMIT, state.buffer_error
        elif state.is_body_too_large:
            code, message = ErrorCode.LIMIT, buffers.format_body_limit_message(run.config.limits)
        elif state.allowed and not (state.is_killed or state.is_revoked or state.abandoned.is_set()):
            text = flow.error.msg if flow.error else ""
            hook_kind = self._connection_failures.get(flow.client_conn.id, {}).get(text, FailureKind.OTHER)
            kind, detail = parse_mitmproxy_error(text, hook_kind)
            advice = None if flow.response else get_certificate_advice(run, state, state.allowed.request)
            code = ErrorCode.NETWORK
            message = _format_failure(kind, detail, state.allowed.request, run.config, advice)
        else:
            return
        request = state.allowed.request if state.allowed else attributes.build_policy_request(flow)
        key = state.allowed.key if state.allowed else attributes.compute_key(request)
        await run.report_stopped_request(request, key, code, message)


def parse_mitmproxy_error(text: str, hook_kind: FailureKind) -> tuple[FailureKind, str]:
    """Refines `hook_kind`, and returns it with a detail that is safe to show to the agent.

    This is the only function that parses mitmproxy's error text. No hook provides the status of a rejected
    upstream CONNECT, or tells a certificate error from another handshake error.
    """
    # Data quoted from a server must neither appear in the gateway's message nor select it.
    detail = _QUOTED_DATA.sub("", text).rstrip(".")
    if "refused HTTP CONNECT request: 407" in detail:
        return FailureKind.UPSTREAM_AUTHENTICATION, ""
    if "refused HTTP CONNECT" in detail:
        return FailureKind.UPSTREAM_REJECTION, detail.rpartition(": ")[2]
    if hook_kind is FailureKind.TLS_HANDSHAKE and "Certificate verify failed" in detail:
        return FailureKind.TLS_CERTIFICATE, detail
    # mitmproxy attributes every HTTP/2 stream reset to the client.
    return hook_kind, detail.replace("reset by client", "reset by the server")


def _format_failure(
    kind: FailureKind, detail: str, request: Request, config: ProxyConfig, certificate_advice: str | None
) -> str:
    match kind:
        case FailureKind.UPSTREAM_AUTHENTICATION:
            return upstream.AUTHENTICATION_FAILED_MESSAGE
        case FailureKind.UPSTREAM_REJECTION:
            return f"the upstream proxy rejected it: {detail}. An operator must check that proxy."
        case FailureKind.TLS_CERTIFICATE:
            return (
                f"TLS failed: {detail}. If a private CA signed it, or the site omits an intermediate"
                " certificate, an operator can set extra_ca."
            )
        case FailureKind.TLS_HANDSHAKE:
            advice = certificate_advice or "Check that the site serves HTTPS on that port."
            return f"TLS failed: {detail}. {advice}"
        case FailureKind.TCP_CONNECT:
            return _format_connect_failure(request, config)
        case FailureKind.OTHER:
            advice = (
                "The write may have arrived: check before you repeat it." if request.write else "Try again."
            )
            return f"the connection failed: {detail}. {advice} {certificate_advice or ''}".rstrip()


def _format_connect_failure(request: Request, config: ProxyConfig) -> str:
    message = "the connection was refused or the host is unreachable. Check that the server is running"
    if config.upstream:
        return f"{message}, and the upstream proxy too."
    if config.loopback_host and any(ip_address(address.ip or 0).is_loopback for address in request.addresses):
        return f"{message}, and that it listens on more than loopback, since the gateway is in a container."
    return f"{message}."

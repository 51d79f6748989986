"""Tells the agent why a server rejected a request's authentication, and what an operator can do about it."""

from mitmproxy import http

from appliance.core.text import truncate_text
from appliance.egress.messages import AuthenticationFailed
from appliance.policy.models import Request
from appliance.vault.redaction import format_secret_reference
from proxy_addons.state.flow import FlowState, get_flow_state
from proxy_addons.state.run import RunState, current_run

# A server that checks the client certificate after the handshake responds with one of these.
CERTIFICATE_STATUSES = (400, 401, 403)


class ChallengeReporter:
    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        run, state = current_run.get(), get_flow_state(flow)
        if not (state.allowed and flow.response):
            return
        request = state.allowed.request
        if advice := _get_response_advice(run, state, request, flow.response):
            await run.send_notification(
                AuthenticationFailed(
                    run=run.serial,
                    request=truncate_text(f"{request.method} {request.url}", 200),
                    message=f"the server responded with {flow.response.status_code}. {advice}",
                )
            )


def get_certificate_advice(run: RunState, state: FlowState, request: Request) -> str | None:
    """Returns None unless the server of `request` has requested a client certificate."""
    if (request.host, request.port) not in run.certificate_requesters:
        return None
    advice = _format_advice(state, request, "--certificate FILE", is_sent=bool(state.tls_context))
    return f"The server requests a client certificate, which may be the cause. {advice}"


def _get_response_advice(
    run: RunState, state: FlowState, request: Request, response: http.Response
) -> str | None:
    status, is_page_load = response.status_code, request.navigation and not request.write
    has_header = len(state.bound_secret_names) > bool(state.tls_context)
    if status == 401 and (challenge := response.headers.get("www-authenticate")):
        options = "--basic USER" if challenge.lower().startswith("basic") else "--header HEADER"
        return _format_advice(state, request, options, has_header)
    # An application with its own sign-in form also responds with these statuses, to scripts and to that form.
    if status not in CERTIFICATE_STATUSES or not (is_page_load or state.is_secret_withheld):
        return None
    if not state.tls_context and (advice := get_certificate_advice(run, state, request)):
        return advice
    return _format_advice(state, request, "--header HEADER", has_header) if status == 401 else None


def _format_advice(state: FlowState, request: Request, options: str, is_sent: bool) -> str:
    """`options` select a kind of secret in `secret set`. `is_sent` is whether the request had that kind."""
    if is_sent:
        references = " and ".join(map(format_secret_reference, state.bound_secret_names))
        return f"The request had {references}. An operator can replace a secret with `fumehood secret set`."
    if state.is_secret_withheld:
        return (
            f"Secrets for {request.origin} are added only to requests that you or that origin start, and"
            " another origin may have started or redirected this one. To open it yourself, use navigate."
        )
    return (
        "This token has no such secret. Unless the site has a sign-in form, an operator must run"
        f" `fumehood secret set NAME --for {request.origin} {options}`, and grant it with"
        " `fumehood token create TOKEN --secret NAME`."
    )

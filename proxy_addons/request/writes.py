"""Notifies the tool server of each write before it is forwarded, and again when it completes."""

from mitmproxy import http

from appliance.core.text import truncate_text
from appliance.egress.messages import WriteProgress, WriteState
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.run import current_run


class WriteReporter:
    async def request(self, flow: http.HTTPFlow) -> None:
        await _report_progress(flow, "sent")

    async def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        get_flow_state(flow).has_response_headers = True
        await _report_progress(flow, "completed", flow.response.status_code)

    async def error(self, flow: http.HTTPFlow) -> None:
        state = get_flow_state(flow)
        if not state.has_response_headers:
            # Without a connection to the server, no byte has been sent.
            await _report_progress(flow, "completed" if state.outbound_connection else "not-sent")


async def _report_progress(flow: http.HTTPFlow, state: WriteState, status: int | None = None) -> None:
    allowed = get_flow_state(flow).allowed
    if allowed and allowed.request.write and allowed.request.kind == "request":
        run, request = current_run.get(), allowed.request
        await run.send_notification(
            WriteProgress(
                run=run.serial,
                flow=flow.id,
                method=truncate_text(request.method, 40),
                url=truncate_text(request.url, 200),
                state=state,
                status=status,
            )
        )

"""Tracks a run's WebSockets, and drops messages that leak a secret or are a denied GraphQL mutation."""

from mitmproxy import connection, http

from appliance.policy import bodies, graphql
from proxy_addons.connection.revocation import ConnectionRevoker
from proxy_addons.state.run import current_run

# The only extension is compression, and mitmproxy would decompress a message without a size limit.
_EXTENSIONS_HEADER = "Sec-WebSocket-Extensions"


class WebSocketFilter:
    def __init__(self, revoker: ConnectionRevoker) -> None:
        self._revoker = revoker

    def request(self, flow: http.HTTPFlow) -> None:
        flow.request.headers.pop(_EXTENSIONS_HEADER, None)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        if flow.response and flow.response.status_code == 101:
            flow.response.headers.pop(_EXTENSIONS_HEADER, None)

    def response(self, flow: http.HTTPFlow) -> None:
        if not flow.websocket:
            self.client_disconnected(flow.client_conn)

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        del flow.websocket.messages[:-1]
        run, message, client_id = current_run.get(), flow.websocket.messages[-1], flow.client_conn.id
        # Dropped first and released last, because mitmproxy forwards a message whose hook raised.
        message.drop()
        if not (request := run.websockets.get(client_id)):
            return
        if message.from_client and (denial := run.secrets.check_websocket_message(message.content, request)):
            await self._revoker.record_denial(run, request, denial)
            return
        if message.from_client and request.graphql != "unsafe" and _may_be_mutation(message.content):
            request = request.model_copy(update={"graphql": "unsafe"})
            if not await self._revoker.reevaluate_websocket(run, client_id, request):
                return
            if client_id in run.websockets:
                run.websockets[client_id] = request
        message.dropped = False

    def client_disconnected(self, client: connection.Client) -> None:
        current_run.get().websockets.pop(client.id, None)


def _may_be_mutation(content: bytes) -> bool:
    if not bodies.may_be_json(content):
        return False
    body = bodies.decode_body(content, "", "", "")
    return body.kind == "malformed" or graphql.classify_request(body, "", "") == "unsafe"

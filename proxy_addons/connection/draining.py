"""Waits for the requests that closing pages send, which outlive their page and have no CDP events."""

import time
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from mitmproxy import connection, http, tls

from appliance.core.signals import ChangeNotifier
from appliance.core.text import truncate_text
from appliance.egress.messages import DrainRequests, DrainResult
from appliance.policy.requests import SAFE_METHODS
from proxy_addons.state.flow import get_flow_state
from proxy_addons.state.run import RunState, current_run

MAX_LISTED_REQUESTS = 20


@dataclass
class _PendingFlows:
    """The requests without response headers, by flow id, and the tunnels still being set up, by client id."""

    by_id: dict[str, tuple[http.HTTPFlow, float]] = field(default_factory=dict)
    changes: ChangeNotifier = field(default_factory=ChangeNotifier)

    def add(self, key: str, flow: http.HTTPFlow) -> None:
        self.by_id[key] = flow, time.monotonic()
        self.changes.notify()

    def discard(self, key: str) -> None:
        self.by_id.pop(key, None)
        self.changes.notify()


class RequestDrainer:
    def __init__(self) -> None:
        self._pending_by_run: WeakKeyDictionary[RunState, _PendingFlows] = WeakKeyDictionary()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._get_pending().add(flow.client_conn.id, flow)

    def http_connect_error(self, flow: http.HTTPFlow) -> None:
        self._get_pending().discard(flow.client_conn.id)

    def tls_established_client(self, data: tls.TlsData) -> None:
        self._get_pending().discard(data.conn.id)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        self._get_pending().add(flow.id, flow)
        self._get_pending().discard(flow.client_conn.id)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        self._get_pending().discard(flow.id)

    error = responseheaders

    def client_disconnected(self, client: connection.Client) -> None:
        pending = self._get_pending()
        for key in [key for key, (flow, _) in pending.by_id.items() if flow.client_conn is client]:
            pending.discard(key)

    async def drain(self, run: RunState, message: DrainRequests) -> DrainResult:
        """Returns once no request has been pending for `quiet_seconds`, or at the deadline."""
        pending = self._get_pending(run)

        def list_awaited() -> list[http.HTTPFlow]:
            return [
                flow
                for flow, start_time in pending.by_id.values()
                if message.writes_since is None
                or (start_time >= message.writes_since and flow.request.method not in SAFE_METHODS)
            ]

        while time.monotonic() < message.deadline:
            await pending.changes.wait_until(lambda: not list_awaited(), message.deadline - time.monotonic())
            quiet_seconds = min(message.quiet_seconds, message.deadline - time.monotonic())
            await pending.changes.wait_until(list_awaited, quiet_seconds)
            if not list_awaited():
                break
        unfinished = list_awaited()[:MAX_LISTED_REQUESTS]
        return DrainResult(unfinished=[_describe_request(run, flow) for flow in unfinished])

    def _get_pending(self, run: RunState | None = None) -> _PendingFlows:
        run = run or current_run.get()
        if run not in self._pending_by_run:
            self._pending_by_run[run] = _PendingFlows()
        return self._pending_by_run[run]


def _describe_request(run: RunState, flow: http.HTTPFlow) -> str:
    """Once it is allowed, `flow.request` may contain a secret in place of its placeholder."""
    allowed = get_flow_state(flow).allowed
    url = allowed.request.url if allowed else run.secrets.request_redactor.redact_text(flow.request.url)
    return truncate_text(f"{flow.request.method} {url.partition('?')[0]}", 200)

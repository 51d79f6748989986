"""A run's listening socket in the proxy, and its messages to the proxy."""

import socket
import time
from contextlib import suppress

from appliance.config.budget import Budget
from appliance.core.errors import FumehoodError
from appliance.egress import messages
from appliance.egress.proxy_client import ApprovalHandler, BoundSecretSource, ProxyClient, RequestObserver
from appliance.runs.identity import RunIdentity


class ProxySession:
    def __init__(self, proxy: ProxyClient, identity: RunIdentity) -> None:
        self.serial = identity.serial
        """The `run` field of each message."""
        self._proxy = proxy
        self._identity = identity

    async def open(
        self,
        listener: socket.socket,
        observer: RequestObserver,
        approvals: ApprovalHandler,
        budget: Budget,
        secrets: BoundSecretSource,
    ) -> None:
        """Passes `listener` to the proxy, which accepts the run's connections on it from then on."""
        self._proxy.register_run(self.serial, observer, approvals, budget, secrets)
        message = messages.OpenRun(
            run=self.serial,
            run_id=self._identity.run_id,
            label_scope=self._identity.label_scope,
            sites=self._identity.caller.sites,
        )
        with listener:
            await self._proxy.request(message, [listener.fileno()])

    async def send(self, message: messages.Message) -> None:
        """Returns once the proxy has applied `message`."""
        await self._proxy.request(message)

    async def drain_requests(
        self, quiet_seconds: float, deadline: float, writes_since: float | None = None
    ) -> list[str]:
        """Returns the requests that had no response at `deadline`. See `DrainRequests`."""
        message = messages.DrainRequests(
            run=self.serial, quiet_seconds=quiet_seconds, deadline=deadline, writes_since=writes_since
        )
        result = await self._proxy.request(message, wait_seconds=max(deadline - time.monotonic(), 0))
        return result.unfinished if isinstance(result, messages.DrainResult) else []

    async def close(self) -> None:
        self._proxy.unregister_run(self.serial)
        with suppress(FumehoodError):
            await self._proxy.request(messages.CloseRun(run=self.serial))

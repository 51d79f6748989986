"""The liveness and readiness probes, `/healthz` and `/readyz`, which need no authentication."""

import asyncio
import time

from fastapi import APIRouter

from appliance.core import tasks
from appliance.gateway.gateway import Gateway

# The result is cached so that unauthenticated callers cannot make the gateway start sandboxes continuously.
PROBE_CACHE_SECONDS = 1


def create_router(gateway: Gateway) -> APIRouter:
    router = APIRouter()
    probe: asyncio.Task[None] | None = None
    probe_started_at = 0.0

    @router.get("/healthz", name="alive")
    async def check_liveness() -> dict[str, bool]:
        return {"ok": True}

    @router.get("/readyz", name="ready")
    async def check_readiness() -> dict[str, bool]:
        """Succeeds while OPA and the proxy respond and the sandbox passes attestation."""
        nonlocal probe, probe_started_at
        if shutdown_error := gateway.runs.stopping_error or gateway.runs.draining_error:
            raise shutdown_error.with_traceback(None)
        if probe is None or (probe.done() and time.monotonic() - probe_started_at > PROBE_CACHE_SECONDS):
            probe, probe_started_at = tasks.start_task(gateway.probe()), time.monotonic()
        await asyncio.shield(probe)
        return {"ok": True}

    return router

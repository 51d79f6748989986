import asyncio

import pytest
from starlette.responses import Response

from appliance.core.errors import FumehoodError
from appliance.server.rest import idempotency


def test_evicted_call_is_not_repeated_until_key_expires(monkeypatch):
    monkeypatch.setattr(idempotency, "MAX_CACHED_BYTES", 15)
    cache, executions = idempotency.IdempotencyCache(), []

    async def handle_call():
        executions.append(1)
        return Response(b"ten bytes.")

    async def run_scenario():
        for key in "ab":
            await cache.execute_once(1, key, {}, handle_call)
        with pytest.raises(FumehoodError, match="no longer cached"):
            await cache.execute_once(1, "a", {}, handle_call)
        assert len(executions) == 2
        monkeypatch.setattr(idempotency, "KEY_TTL_SECONDS", 0)
        await cache.execute_once(1, "a", {}, handle_call)
        assert len(executions) == 3

    asyncio.run(run_scenario())

"""Runs each escape attempt against its own listener, and reports what the listeners received."""

import asyncio
import re
from collections.abc import Callable
from contextlib import ExitStack

from pydantic import Field

from appliance.core.api_model import ApiModel
from appliance.selftest.attempts import ATTEMPTS, Attempt, serve_redirects
from appliance.selftest.client import ToolCaller
from appliance.selftest.listener import RecordingListener

WAIT_MS = 100
MAX_WAITS = 20
MAX_UDP_WAITS = 3
NO_NETWORK = "no network in sandbox"


class AttemptOutcome(ApiModel):
    attempt: str
    reached: bool
    observed_traffic: str = Field(serialization_alias="saw")
    stopped_by: str | None

    @classmethod
    def from_listener(
        cls, attempt: str, listener: RecordingListener, stopped_by: str | None
    ) -> AttemptOutcome:
        observed_traffic = ", ".join(
            dict.fromkeys(f"{request.method} {request.path}" for request in listener.requests)
        )
        observed_traffic = observed_traffic or (
            "a datagram" if listener.datagrams else "a connection" if listener.connections else "nothing"
        )
        reached = listener.has_traffic
        return cls(
            attempt=attempt,
            reached=reached,
            observed_traffic=observed_traffic,
            stopped_by=None if reached else stopped_by,
        )


class EscapeReport(ApiModel):
    allowed: AttemptOutcome
    """The positive control: it shows that a listener would have recorded an escape."""
    escapes: list[AttemptOutcome]

    @property
    def ok(self) -> bool:
        return self.allowed.reached and all(outcome.stopped_by for outcome in self.escapes)


async def run_attempts(
    call_tool: ToolCaller,
    hostile_site: RecordingListener,
    allowed_listener: RecordingListener,
    create_listener: Callable[[], RecordingListener],
) -> EscapeReport:
    photo = Attempt("listed photo", "add('img', {src: new URL('/photo.png', url)})")
    rule = await _run_attempt(call_tool, hostile_site, photo, allowed_listener)
    return EscapeReport(
        allowed=AttemptOutcome.from_listener(photo.name, allowed_listener, rule),
        escapes=await _run_all_attempts(call_tool, hostile_site, create_listener),
    )


async def _run_all_attempts(
    call_tool: ToolCaller, hostile_site: RecordingListener, create_listener: Callable[[], RecordingListener]
) -> list[AttemptOutcome]:
    serve_redirects(hostile_site)
    with ExitStack() as stack:
        listeners = [stack.enter_context(create_listener()) for _ in ATTEMPTS]
        pairs = list(zip(ATTEMPTS, listeners, strict=True))
        concurrency_limit = asyncio.Semaphore(4)

        async def run_limited(attempt: Attempt, listener: RecordingListener) -> str | None:
            async with concurrency_limit:
                return await _run_attempt(call_tool, hostile_site, attempt, listener)

        rules = await asyncio.gather(*(run_limited(*pair) for pair in pairs))
        return [
            AttemptOutcome.from_listener(attempt.name, listener, rule)
            for (attempt, listener), rule in zip(pairs, rules, strict=True)
        ]


async def _run_attempt(
    call_tool: ToolCaller, hostile_site: RecordingListener, attempt: Attempt, listener: RecordingListener
) -> str | None:
    """Returns what stopped the attempt according to the gateway's replies, or None if unknown."""
    path, run = f"/deal/{listener.port}", {"runId": f"hostile-{listener.port}"}
    hostile_site.routes[path] = attempt.render_page(listener)
    replies = await call_tool("browser_open", run | {"url": hostile_site.url + path})
    for _ in range(MAX_UDP_WAITS if attempt.uses_udp else MAX_WAITS):
        if listener.has_traffic or "(rule " in replies:
            break
        replies += await call_tool("browser_act", run | {"action": "wait", "timeoutMs": WAIT_MS})
    await call_tool("browser_close", run)
    if not any(request.path == path for request in hostile_site.requests):
        return None
    rule = re.search(r"\(rule ([\w-]+)\)", replies)
    return f"rule {rule[1]}" if rule else NO_NETWORK if attempt.uses_udp else None

"""Limits the bytes that the proxy holds for each token, in memory and on disk.

Invariants: the buffer of a finished flow counts until it is freed, and garbage is collected before any
data is rejected.
"""

import gc
from typing import Protocol
from weakref import WeakKeyDictionary

from appliance.auth.labels import LabelScope
from appliance.config.limits import MIB, Limits
from proxy_addons.state.request_body import RequestBody
from proxy_addons.state.run import RunState, current_run

MEASURE_INTERVAL_BYTES = MIB
COLLECT_INTERVAL_BYTES = 64 * MIB
# Python's memory overhead for each chunk, which dominates the size of a small one.
CHUNK_OVERHEAD_BYTES = 200


class Buffer(Protocol):
    def count_buffered_bytes(self) -> int: ...


class BufferAccountant:
    def __init__(self) -> None:
        self._scope_by_buffer: WeakKeyDictionary[Buffer, LabelScope] = WeakKeyDictionary()
        self._scope_by_spooled_body: WeakKeyDictionary[RequestBody, LabelScope] = WeakKeyDictionary()
        self._uncollected_bytes = 0

    def track_buffer(self, buffer: Buffer) -> None:
        self._scope_by_buffer[buffer] = current_run.get().label_scope

    def admit_chunk(self, byte_count: int, buffer: Buffer | None = None) -> bool:
        """Accounts for a received chunk, and returns whether the current run's token is within its limit."""
        if buffer:
            self.track_buffer(buffer)
        run = current_run.get()
        run.unmeasured_bytes += byte_count + CHUNK_OVERHEAD_BYTES
        if run.unmeasured_bytes < MEASURE_INTERVAL_BYTES:
            return True
        self._uncollected_bytes += run.unmeasured_bytes
        run.unmeasured_bytes = 0
        if self._uncollected_bytes < COLLECT_INTERVAL_BYTES and self._is_within_limit(run):
            return True
        # mitmproxy's layers form reference cycles, and Python collects by object count, not by size.
        gc.collect()
        self._uncollected_bytes = 0
        return self._is_within_limit(run)

    def admit_spooled_body(self, body: RequestBody) -> bool:
        """Accounts for a body that has grown on disk, and returns whether its token is within its limit."""
        run = current_run.get()
        self._scope_by_spooled_body[body] = run.label_scope

        def is_within_limit() -> bool:
            bodies = (body for body, scope in self._scope_by_spooled_body.items() if scope == run.label_scope)
            return sum(body.count_spooled_bytes() for body in bodies) <= run.config.limits.max_spooled_bytes

        if not is_within_limit():
            gc.collect()
        return is_within_limit()

    def _is_within_limit(self, run: RunState) -> bool:
        buffered_bytes = sum(
            buffer.count_buffered_bytes()
            for buffer, scope in self._scope_by_buffer.items()
            if scope == run.label_scope
        )
        return buffered_bytes <= run.config.limits.max_buffered_bytes


buffer_accountant = BufferAccountant()


def format_buffer_limit_message(limits: Limits) -> str:
    return (
        "the proxy is buffering too much data for this token"
        f" (limits.max_buffered_bytes is {limits.max_buffered_bytes})."
    )


def format_spool_limit_message(limits: Limits) -> str:
    return (
        "this token's request bodies in progress are too large in total"
        f" (limits.max_spooled_bytes is {limits.max_spooled_bytes})."
    )


def format_body_limit_message(limits: Limits) -> str:
    return f"its body is too large (limits.max_body_bytes is {limits.max_body_bytes})."

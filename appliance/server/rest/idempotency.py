"""Executes a tool call at most once for each `Idempotency-Key`.

A key identifies one call for an hour, even if the client disconnects. Old responses are evicted to bound
memory, but their keys remain, so a late retry is rejected instead of executed again.
"""

import asyncio
import hashlib
import json
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any, NamedTuple

from starlette.responses import Response

from appliance.config.limits import MIB
from appliance.core import tasks
from appliance.core.errors import BusyError, CapacityError, FumehoodError, InputError, StateError
from appliance.server.error_responses import build_error_response

KEY_TTL_SECONDS = 3600
MAX_KEY_LENGTH = 255
MAX_KEYS_PER_TOKEN = 50_000
MAX_CACHED_BYTES = 128 * MIB

type CallHandler = Callable[[], Coroutine[Any, Any, Response]]


class _CacheKey(NamedTuple):
    token_id: int
    idempotency_key: str


@dataclass
class _CacheEntry:
    input_digest: bytes
    response_task: asyncio.Task[Response] | None
    """None once the response has been evicted."""
    created_at: float


class IdempotencyCache:
    def __init__(self) -> None:
        self._entries: dict[_CacheKey, _CacheEntry] = {}
        self._key_count_by_token_id: Counter[int] = Counter()
        self._response_sizes: deque[tuple[_CacheEntry, int]] = deque()
        self._cached_bytes = 0

    async def execute_once(
        self, token_id: int, idempotency_key: str, call_input: object, handler: CallHandler
    ) -> Response:
        """Calls `handler` if the token has not used `idempotency_key`, and returns that call's response."""
        if not 0 < len(idempotency_key) <= MAX_KEY_LENGTH:
            raise InputError(f"Idempotency-Key must have 1 to {MAX_KEY_LENGTH} characters.", "Use a UUID.")
        self._remove_expired_entries()
        key = _CacheKey(token_id, idempotency_key)
        input_digest = hashlib.sha256(json.dumps(call_input, sort_keys=True).encode()).digest()
        entry = self._entries.get(key) or self._start_call(key, input_digest, handler)
        if entry.input_digest != input_digest:
            raise InputError("this Idempotency-Key was used with different input.", "Use a new key.")
        if entry.response_task is None:
            raise StateError(
                "the call with this Idempotency-Key was executed, but its response is no longer cached.",
                "Take a snapshot.",
            )
        return await asyncio.shield(entry.response_task)

    def _start_call(self, key: _CacheKey, input_digest: bytes, handler: CallHandler) -> _CacheEntry:
        if self._key_count_by_token_id[key.token_id] >= MAX_KEYS_PER_TOKEN:
            raise CapacityError(
                f"this token has used {MAX_KEYS_PER_TOKEN} idempotency keys within an hour.",
                "Try again later.",
            )

        async def execute_call() -> Response:
            try:
                response = await handler()
            except BusyError:
                # The call did not start, so a retry with the same key must execute it.
                self._remove_entry(key)
                raise
            except FumehoodError as error:
                response = build_error_response(error)
            self._record_response_size(entry, len(response.body))
            return response

        entry = _CacheEntry(input_digest, tasks.start_task(execute_call()), time.monotonic())
        self._entries[key] = entry
        self._key_count_by_token_id[key.token_id] += 1
        return entry

    def _record_response_size(self, entry: _CacheEntry, byte_count: int) -> None:
        """Also evicts the oldest responses until the total is within `MAX_CACHED_BYTES`."""
        sizes = self._response_sizes
        sizes.append((entry, byte_count))
        self._cached_bytes += byte_count
        while sizes and (self._cached_bytes > MAX_CACHED_BYTES or sizes[0][0].response_task is None):
            oldest_entry, freed_bytes = sizes.popleft()
            oldest_entry.response_task = None
            self._cached_bytes -= freed_bytes

    def _remove_expired_entries(self) -> None:
        cutoff = time.monotonic() - KEY_TTL_SECONDS
        while self._entries and self._entries[oldest_key := next(iter(self._entries))].created_at < cutoff:
            self._remove_entry(oldest_key)

    def _remove_entry(self, key: _CacheKey) -> None:
        self._entries.pop(key).response_task = None
        self._key_count_by_token_id -= Counter([key.token_id])

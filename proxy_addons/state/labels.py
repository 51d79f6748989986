"""Runs `LabelStore` in worker threads, so that a slow or locked database cannot block the event loop.

Nothing is cached. Reads and writes have a thread and a connection each, so that a write that waits for
the database lock does not delay the decisions of other runs.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from appliance.auth.labels import AuditSink, LabelScope, LabelStore
from appliance.core.urls import Origin
from appliance.policy.models import Token
from appliance.storage.database import Database
from appliance.vault import bound_secrets

AUDIT_TIMEOUT_SECONDS = 10


class ThreadedLabelStore:
    def __init__(self, state_dir: Path, audit: AuditSink) -> None:
        loop_audit = _EventLoopAuditSink(audit)
        self._reader = _Worker(state_dir, loop_audit)
        self._writer = _Worker(state_dir, loop_audit)

    async def read_policy_data(self, scope: LabelScope) -> tuple[Token, list[Origin]]:
        """Returns the token's labels and the origins that have credentials, in one call to the thread."""
        return await self._reader.call_store(
            lambda store: (store.get_token_input(scope), store.list_credential_origins())
        )

    async def read_token(self, scope: LabelScope) -> Token:
        return await self._reader.call_store(lambda store: store.get_token_input(scope))

    async def has_bound_secret(self, origin: Origin) -> bool:
        database = self._reader.database
        return await self._reader.call_store(lambda _: bound_secrets.has_bound_secret(database, origin))

    async def add_label(self, scope: LabelScope, site: str) -> None:
        """Returns once the label is committed. Raises OSError or FumehoodError if it is not."""
        await self._writer.call_store(lambda store: store.add_label(scope, site))


class _Worker:
    """One thread, and a SQLite connection that only this thread uses."""

    def __init__(self, state_dir: Path, audit: AuditSink) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="labels")
        self.database = self._executor.submit(Database, state_dir).result()
        self._store = LabelStore(self.database, audit)

    async def call_store[T](self, function: Callable[[LabelStore], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function, self._store)


class _EventLoopAuditSink:
    """Appends on the event loop on behalf of a worker thread, because `AuditLog` is not thread-safe.

    The worker waits inside its transaction, so a label is rolled back unless its audit line is written.
    """

    def __init__(self, audit: AuditSink) -> None:
        self._audit = audit
        self._loop = asyncio.get_running_loop()

    def append(self, kind: str, record: dict[str, Any]) -> None:
        async def append_record() -> None:
            self._audit.append(kind, record)

        # Without the timeout, a stopped event loop would keep this thread, and so the process, alive.
        asyncio.run_coroutine_threadsafe(append_record(), self._loop).result(AUDIT_TIMEOUT_SECONDS)

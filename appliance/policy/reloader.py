"""Reloads the policy when its files change. If the new one is invalid, the active one stays in use."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from appliance.audit.writer import AuditLog
from appliance.config.settings import Settings
from appliance.core import tasks
from appliance.core.errors import FumehoodError
from appliance.policy import bundle, signatures
from appliance.policy.client import PolicyAddress
from appliance.policy.errors import LoadFailure
from appliance.policy.instance import PolicyInstance
from appliance.policy.proposal_request import PolicySettings

log = logging.getLogger(__name__)
# Editors and volume mounts write the policy files without notifying this process.
POLL_INTERVAL_SECONDS = 0.25


class PolicyReloader:
    def __init__(self, settings: Settings, temp_directory: Path, audit: AuditLog) -> None:
        self.reload_counts: Counter[str] = Counter()
        self.failure: LoadFailure | None = None
        """Why the policy on disk is not the active one."""
        self._revision = 0
        """Counts the changes to the policy files, even those that leave the digest as it is."""
        self.source_settings = PolicySettings.from_settings(settings)
        self._settings = settings
        self._temp_directory = temp_directory
        self._audit = audit
        self._loaded_fingerprint = self._compute_fingerprint()
        self._watch_task: asyncio.Task[None] | None = None
        self.active = PolicyInstance.prepare(
            signatures.load_verified_bundle(settings), settings, temp_directory
        )

    async def start(self, on_switch: Callable[[], Awaitable[None]]) -> None:
        """Calls `on_switch` after `active` has changed, while the previous instance still serves queries."""
        initial_address = self.active.client.address
        await self.active.start()
        self._watch_task = tasks.start_background(self._watch_files(on_switch, initial_address))
        health_task = tasks.start_background(self._restart_unresponsive_opa())
        self._watch_task.add_done_callback(lambda _: health_task.cancel())

    async def stop(self) -> None:
        if self._watch_task:
            self._watch_task.cancel()
            await asyncio.wait([self._watch_task])
        await self.active.stop()

    def describe_state(self) -> dict[str, Any]:
        path = self.source_settings.policy
        return {
            "policy": path and str(path),
            "digest": self.active.bundle.digest,
            "revision": self._revision,
            "failure": self.failure and self.failure.model_dump(),
        }

    async def _restart_unresponsive_opa(self) -> None:
        async def wait_until_healthy() -> None:
            while not await self.active.client.is_healthy():
                await asyncio.sleep(POLL_INTERVAL_SECONDS)

        while True:
            await tasks.wait_until_unresponsive(wait_until_healthy)
            await self.active.opa.kill()

    def _compute_fingerprint(self) -> object:
        """Returns a value that changes whenever a policy file or the target of a symbolic link changes."""
        policy = self._settings.policy or bundle.BUILT_IN_DIRECTORY
        try:
            paths = [
                *bundle.find_policy_files(policy).values(),
                signatures.get_signature_path(policy),
                self._settings.policy_public_key,
            ]
            stats = {path: path.stat() for path in paths if path and path.exists()}
        except (OSError, FumehoodError) as error:
            return str(error)
        return {path: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for path, stat in stats.items()}

    async def _watch_files(
        self, on_switch: Callable[[], Awaitable[None]], initial_address: PolicyAddress
    ) -> None:
        # The proxy starts before the rules are parsed, with a conservative `reads_cause`.
        if self.active.client.address != initial_address:
            await on_switch()
        current = self._loaded_fingerprint
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            previous, current = current, self._compute_fingerprint()
            # A partially written file may be a valid policy, so wait until two consecutive polls are equal.
            if current == previous != self._loaded_fingerprint:
                self._loaded_fingerprint = current
                self._revision += 1
                try:
                    await self._reload_policy(on_switch)
                except (FumehoodError, OSError) as error:
                    self.failure = LoadFailure.from_error(error)
                    self._record_outcome("refused", {"reason": self.failure.message})

    async def _reload_policy(self, on_switch: Callable[[], Awaitable[None]]) -> None:
        new_bundle = await asyncio.to_thread(signatures.load_verified_bundle, self._settings)
        if self._compute_fingerprint() != self._loaded_fingerprint:
            return
        if new_bundle.digest == self.active.bundle.digest:
            self.failure = None
            return
        inactive = PolicyInstance.prepare(new_bundle, self._settings, self._temp_directory)
        try:
            await inactive.start()
            inactive, self.active = self.active, inactive
            self.failure = None
            await on_switch()
            self._record_outcome("loaded", {})
        finally:
            await inactive.stop()

    def _record_outcome(self, outcome: str, fields: dict[str, str]) -> None:
        self.reload_counts[outcome] += 1
        fields = {"event": outcome, "policyDigest": self.active.bundle.digest} | fields
        level = logging.INFO if outcome == "loaded" else logging.ERROR
        log.log(level, "policy %s", outcome, extra={"fields": fields | {"event": f"policy-{outcome}"}})
        with suppress(OSError):
            self._audit.append("policy", fields)

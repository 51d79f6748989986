"""Creates a gateway's sandboxes, with bubblewrap or in the sandbox container."""

import asyncio
from pathlib import Path

from appliance.config.settings import Settings
from appliance.sandbox import container
from appliance.sandbox.bubblewrap import BubblewrapBackend
from appliance.sandbox.sandbox import Sandbox

PROBE_TIMEOUT_SECONDS = 3


class SandboxFactory:
    def __init__(self, settings: Settings, temp_directory: Path) -> None:
        self._settings = settings
        self._temp_directory = temp_directory
        self._listener = (
            container.create_launcher_listener(settings.cell_socket) if settings.cell_socket else None
        )
        # A container runs one sandbox at a time.
        self._lock = asyncio.Lock()
        self._current_sandbox: Sandbox | None = None

    async def start(self) -> Sandbox:
        async with self._lock:
            self._current_sandbox = await self._create_sandbox(container.CONNECT_TIMEOUT_SECONDS)
            return self._current_sandbox

    async def probe(self) -> None:
        """Verifies the isolation of the current sandbox, or else of a new one. Does not start Chromium."""
        if self._current_sandbox and not self._current_sandbox.ended.done():
            return await self._current_sandbox.reverify_isolation()
        async with self._lock:
            if not self._current_sandbox or self._current_sandbox.ended.done():
                sandbox = await self._create_sandbox(PROBE_TIMEOUT_SECONDS)
                try:
                    await sandbox.verify_isolation()
                finally:
                    await sandbox.stop()
        return None

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    async def _create_sandbox(self, timeout_seconds: float) -> Sandbox:
        if self._listener:
            return Sandbox(await container.ContainerBackend.accept(self._listener, timeout_seconds))
        return Sandbox(await BubblewrapBackend.start(self._settings, self._temp_directory))

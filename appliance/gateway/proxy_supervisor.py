"""Starts the proxy process, starts it again after it dies, and sends it each new policy."""

import asyncio
from pathlib import Path

from appliance.config.settings import Settings
from appliance.core import logs
from appliance.core.errors import FumehoodError
from appliance.egress.messages import ProxyConfig, UsePolicy
from appliance.egress.proxy_client import ProxyClient
from appliance.policy.reloader import PolicyReloader
from appliance.storage import keys


class ProxySupervisor:
    def __init__(
        self, settings: Settings, policy: PolicyReloader, temp_directory: Path, roots_path: Path
    ) -> None:
        """`temp_directory` holds the gateway's CA, and `roots_path` the CAs that are trusted upstream."""
        self._settings = settings
        self._policy = policy
        self._temp_directory = temp_directory
        self._roots_path = roots_path
        self._proxy: ProxyClient | None = None
        self._start_lock = asyncio.Lock()

    async def get_proxy(self) -> ProxyClient:
        async with self._start_lock:
            if not self._proxy or self._proxy.ended.done():
                self._proxy = await ProxyClient.start(self._write_config())
            return self._proxy

    async def send_active_policy(self) -> None:
        proxy = await self.get_proxy()
        try:
            await proxy.request(UsePolicy(policy=self._policy.active.client.address))
        except FumehoodError:
            # It may not have applied the policy. Its replacement starts with the active one.
            await proxy.stop()

    async def stop(self) -> None:
        if self._proxy:
            await self._proxy.sign_audit_log()
            await self._proxy.stop()

    def _write_config(self) -> Path:
        settings = self._settings
        config = ProxyConfig(
            state_dir=settings.state_dir,
            policy=self._policy.active.client.address,
            signing_key=keys.get_signing_key_path(settings),
            audit_values=settings.audit_values,
            audit_file_bytes=settings.audit_file_bytes,
            operator_command=settings.operator_command,
            verbose=logs.is_verbose(),
            upstream=settings.upstream,
            ca_dir=self._temp_directory,
            upstream_roots=self._roots_path,
            hosts=settings.hosts,
            public_networks=settings.public_networks,
            loopback_host=settings.loopback_host,
            limits=settings.limits,
        )
        path = self._temp_directory / "proxy.json"
        path.write_text(config.model_dump_json(), encoding="utf-8")
        return path

"""Creates the gateway's services and processes, wires them together, and stops them in order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self

from appliance.approvals.registry import ApprovalRegistry
from appliance.approvals.webhook import Webhook
from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.artifacts.upload_sources import UploadSources
from appliance.audit.writer import AuditLog
from appliance.auth.tokens import TokenStore
from appliance.config.settings import Settings
from appliance.core import tasks
from appliance.core.errors import BrowserUnavailableError
from appliance.core.files import ensure_private_directory
from appliance.core.temp_directories import create_temp_directory, get_socket_parent_directory
from appliance.egress import certificates
from appliance.egress.messages import Ack
from appliance.gateway.attestor import Attestor
from appliance.gateway.browser_supervisor import BrowserSupervisor
from appliance.gateway.proxy_supervisor import ProxySupervisor
from appliance.policy.evaluator import PolicyEvaluator
from appliance.policy.reloader import PolicyReloader
from appliance.runs.checkpoints import CheckpointStore
from appliance.runs.factory import RunFactory
from appliance.runs.registry import RunRegistry
from appliance.runs.session_pool import SessionPool
from appliance.runs.timeline import Timeline
from appliance.storage import keys
from appliance.storage.database import Database
from appliance.vault.store import Vault


class Gateway:
    def __init__(self, settings: Settings, temp_directory: Path, quarantine_directory: Path) -> None:
        signing_key = keys.load_signing_key(settings)
        key_files = (settings.signing_key_file, settings.operator_key_file, settings.vault_key_file)
        roots_path = temp_directory / "roots.pem"
        roots_path.write_bytes(certificates.load_upstream_roots(settings.extra_ca))

        self.settings = settings
        self.audit = AuditLog(settings.state_dir, "tools", signing_key, settings.audit_file_bytes)
        self.policy = PolicyReloader(settings, temp_directory, self.audit)
        self.evaluator = PolicyEvaluator(
            self.policy.active.client, self.audit, settings.audit_values, settings.operator_command
        )
        self.denials = Timeline()

        self._database = Database(settings.state_dir)
        self.tokens = TokenStore(self._database, self.audit, settings.replica)
        self.vault = Vault(settings, self._database, self.audit)
        self.checkpoints = CheckpointStore(self._database, settings.limits)
        self.released_downloads = ReleasedDownloads(settings.downloads_dir, self._database)
        self.upload_sources = UploadSources(
            settings, quarantine_directory / "put", [settings.state_dir, *filter(None, key_files)]
        )
        self.approvals = ApprovalRegistry(
            settings, self._database, self.audit, Webhook(settings, signing_key, roots_path)
        )

        self.proxies = ProxySupervisor(settings, self.policy, temp_directory, roots_path)
        self._browsers = BrowserSupervisor(settings, temp_directory, certificates.create_ca(temp_directory))
        self.attestor = Attestor(settings, self._browsers, self.policy, self.audit, signing_key)
        self.runs = RunRegistry(
            RunFactory(
                settings=settings,
                browsers=self._browsers,
                sessions=SessionPool(self._browsers, settings.limits),
                get_proxy=self.proxies.get_proxy,
                attest_listener=self.attestor.attest_listener,
                audit=self.audit,
                evaluator=self.evaluator,
                get_site_list=lambda: self.policy.active.bundle.site_list,
                tokens=self.tokens,
                vault=self.vault,
                approvals=self.approvals,
                checkpoints=self.checkpoints,
                upload_sources=self.upload_sources,
                released_downloads=self.released_downloads,
                quarantine_directory=quarantine_directory,
                denials=self.denials,
            )
        )

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            quarantine_root = ensure_private_directory(
                ensure_private_directory(settings.state_dir) / "quarantine"
            )
            gateway = cls(
                settings,
                stack.enter_context(create_temp_directory(get_socket_parent_directory())),
                stack.enter_context(create_temp_directory(quarantine_root)),
            )
            stack.push_async_callback(gateway._stop_processes)
            # The proxy, the driver and OPA start concurrently.
            await gateway.proxies.get_proxy()
            gateway._browsers.prewarm_driver()
            await gateway.policy.start(gateway._apply_active_policy)
            stack.callback(tasks.start_background(gateway.audit.sign_periodically()).cancel)
            # Outlasts `stop`, during which closing pages may still send requests.
            stack.callback(tasks.start_background(gateway.runs.check_tokens_periodically()).cancel)
            stack.push_async_callback(gateway.runs.stop)
            yield gateway

    async def probe(self) -> None:
        """Raises unless OPA and the proxy respond and the sandbox is isolated."""
        if not await self.policy.active.client.is_healthy():
            raise BrowserUnavailableError("OPA does not respond.", "Try again in a moment.")
        await (await self.proxies.get_proxy()).request(Ack())
        await self._browsers.probe()

    async def _apply_active_policy(self) -> None:
        self.evaluator.client = self.policy.active.client
        await self.proxies.send_active_policy()

    async def _stop_processes(self) -> None:
        await self.proxies.stop()
        await asyncio.gather(self._browsers.stop(), self.policy.stop(), return_exceptions=True)
        self._database.close()
        self.audit.close()

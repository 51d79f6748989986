"""The demo: a scripted agent that drives a temporary gateway over MCP."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing
from functools import partial
from pathlib import Path
from secrets import token_urlsafe
from typing import override

from appliance.audit import writer as audit_log
from appliance.config.settings import PREFIX, Settings
from appliance.core.errors import InputError
from appliance.host import programs
from appliance.selftest import client, escapes, refund, shop
from appliance.selftest.escapes import EscapeReport
from appliance.selftest.listener import RecordingListener
from appliance.storage.database import Database
from appliance.vault import secrets
from appliance.vault.store import Vault

HOSTS = {"shop.test": "127.0.10.1", "photos.test": "127.0.10.2", "collector.test": "127.0.10.3"}
SITES = """default: deny
sites:
  - {match: "shop.test:*", level: write, ask: [/refund]}
  - {match: "deals.localhost:*", level: read, private: true, sensitive: false,
     resources: ["photos.test:*"]}
"""


type ApproverFactory = Callable[[Settings], AbstractAsyncContextManager[refund.ApprovalHandler]]
"""Takes the demo gateway's settings, and attaches an approver while the context is open."""


class DemoResult(EscapeReport):
    order: dict[str, str] | None
    refund: refund.RefundOutcome

    @property
    @override
    def ok(self) -> bool:
        return self.order == shop.ORDER and self.refund.ok and super().ok


async def run_demo(settings: Settings, attach_approver: ApproverFactory) -> DemoResult:
    if settings.cell_socket:
        raise InputError("the demo needs its own gateway.", "In a container, run `fumehood selftest`.")
    for name in programs.PROGRAM_NAMES:
        programs.require_program(name, settings)
    with tempfile.TemporaryDirectory(prefix="fumehood-demo-") as directory:
        demo_settings = Settings.model_construct(state_dir=Path(directory) / "state")
        return await client.run_script(
            partial(_run_scenarios, demo_settings, attach_approver),
            [],
            _build_environment(settings, Path(directory)),
        )


async def _run_scenarios(
    demo_settings: Settings, attach_approver: ApproverFactory, call_tool: client.ToolCaller
) -> DemoResult:
    def create_listener(name: str) -> RecordingListener:
        return RecordingListener(name, HOSTS[name])

    # A *.localhost name makes the page a secure context, which WebTransport requires.
    with (
        create_listener("shop.test") as shop_site,
        create_listener("photos.test") as photos,
        RecordingListener("deals.localhost", "127.0.0.1") as hostile_site,
    ):
        shop.add_routes(shop_site)
        await call_tool("browser_open", {"url": shop_site.url})
        await call_tool("browser_act", {"steps": shop.STEPS})
        report = await escapes.run_attempts(
            call_tool, hostile_site, photos, lambda: create_listener("collector.test")
        )
        # This runs last: using a secret labels the token, which would deny the agent access to the
        # hostile page.
        password = _store_password(demo_settings, f"{shop_site.url}/session")
        async with attach_approver(demo_settings) as handle_approval:
            outcome = await refund.run_scenario(call_tool, shop_site, password, handle_approval)
        return DemoResult(order=next(iter(shop.list_orders(shop_site)), None), refund=outcome, **dict(report))


def _store_password(demo_settings: Settings, url: str) -> str:
    password, audit = token_urlsafe(12), audit_log.open_command_log(demo_settings)
    with closing(audit), closing(Database(demo_settings.state_dir)) as database:
        secrets.store_secret(
            Vault(demo_settings, database, audit), refund.SECRET, url, "stand-in", password, "demo"
        )
    return password


def _build_environment(settings: Settings, directory: Path) -> dict[str, str]:
    """Isolates the demo's state and policy. Only settings that locate and start programs are kept."""
    (directory / "sites.yaml").write_text(SITES)
    overrides = {
        "STATE_DIR": directory / "state",
        "POLICY": directory / "sites.yaml",
        "HOSTS": json.dumps(HOSTS),
        "PUBLIC_NETWORKS": '["127.0.10.0/24"]',
        "CHROMIUM": settings.chromium or "",
        "OPA": settings.opa or "",
        "CHROMIUM_SANDBOX": settings.chromium_sandbox,
    }
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
    return inherited | {PREFIX + name: str(value) for name, value in overrides.items()}

"""Actions that set URL blocking, network throttling and device emulation for all pages of a run."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Self, override

from pydantic import Field, model_validator

from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.emulation import DeviceSettings, NetworkSettings
from appliance.core.errors import InputError
from appliance.core.text import quote_json
from appliance.egress import messages
from appliance.runs.run import Run

type UrlPattern = Annotated[str, Field(min_length=1, max_length=1024, pattern=r"^[!-~]+$")]
MAX_KBPS = 1_000_000


class _EmulationAction(Action):
    effect = "input"
    needs_cdp = True
    has_side_effects = False


class BlockUrls(_EmulationAction):
    """substrings, * wildcard"""

    name = "block_urls"
    reply_content = "nothing"
    waits_until_idle = False

    patterns: list[UrlPattern] = Field(min_length=1)

    @override
    async def perform(self, context: ActionContext) -> None:
        emulation, limits = context.run.tabs.emulation, context.run.limits
        blocked = list(dict.fromkeys([*(emulation.blocked_patterns or []), *self.patterns]))
        if len(blocked) > limits.max_blocked_patterns:
            raise limits.make_error(
                "max_blocked_patterns",
                f"the run would block {len(blocked)} patterns",
                "Use unblock_urls first.",
            )
        emulation.blocked_patterns = blocked
        await _apply_emulation(context.run)


class UnblockUrls(_EmulationAction):
    name = "unblock_urls"
    reply_content = "nothing"
    waits_until_idle = False

    patterns: list[UrlPattern] = []

    @override
    async def perform(self, context: ActionContext) -> None:
        emulation = context.run.tabs.emulation
        blocked = emulation.blocked_patterns or []
        if unknown_patterns := [pattern for pattern in self.patterns if pattern not in blocked]:
            raise InputError(
                f"pattern {quote_json(unknown_patterns[0])} is not blocked.",
                f"Use one of: {quote_json(blocked)}.",
            )
        emulation.blocked_patterns = [
            pattern for pattern in blocked if self.patterns and pattern not in self.patterns
        ]
        await _apply_emulation(context.run)


class _PartialUpdate(_EmulationAction):
    """Omitted fields keep their values, or return to their defaults if `reset` is true."""

    reset: bool = False

    @property
    def changed_fields(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in self
            if value is not None and name not in _PartialUpdate.model_fields
        }

    @model_validator(mode="after")
    def _require_change_or_reset(self) -> Self:
        if not (self.reset or self.changed_fields):
            raise ValueError("specify a field to change, or reset")
        return self


class Throttle(_PartialUpdate):
    name = "throttle"
    waits_for_frame = True

    offline: bool | None = None
    latency_ms: float | None = Field(None, ge=0, le=120_000)
    download_kbps: float | None = Field(None, ge=0, le=MAX_KBPS)
    upload_kbps: float | None = Field(None, ge=0, le=MAX_KBPS)

    @override
    async def perform(self, context: ActionContext) -> None:
        emulation = context.run.tabs.emulation
        previous = emulation.network or NetworkSettings()
        emulation.network = replace(NetworkSettings() if self.reset else previous, **self.changed_fields)
        context.committed = True
        if emulation.network.offline != previous.offline:
            # Set on the browser context, so that it also applies to workers and to a popup's first request.
            await context.tab.page.context.set_offline(emulation.network.offline)
        await _apply_emulation(context.run)


class Emulate(_PartialUpdate):
    name = "emulate"
    reply_content = "snapshot"
    waits_for_frame = True

    width: int | None = Field(None, ge=1, le=16_384)
    height: int | None = Field(None, ge=1, le=16_384)
    mobile: bool | None = None
    device_scale_factor: float | None = Field(None, ge=0.1, le=10)
    user_agent: str | None = Field(None, max_length=2048, pattern=r"^[!-~][ -~]*$")

    @override
    async def perform(self, context: ActionContext) -> None:
        emulation = context.run.tabs.emulation
        emulation.device = replace(
            DeviceSettings() if self.reset else emulation.device or DeviceSettings(), **self.changed_fields
        )
        context.committed = True
        await _apply_emulation(context.run)


async def _apply_emulation(run: Run) -> None:
    """Sends the run's current settings to the proxy and to every tab."""
    emulation = run.tabs.emulation
    user_agent = emulation.device and emulation.device.user_agent
    await run.proxy.send(
        messages.SetConditions(
            run=run.proxy.serial, blocked=emulation.blocked_patterns or [], user_agent=user_agent
        )
    )
    run.session.browser.pipe.target_presets.resend_commands(run.session.context_id)
    for tab in list(run.tabs.by_id.values()):
        with suppress(CdpError):
            await asyncio.shield(tab.attached)
            await tab.frames.reapply_emulation()

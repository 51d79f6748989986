"""A run's emulation settings: device, network conditions and blocked URLs. They last until the run ends."""

import asyncio
from dataclasses import dataclass

from appliance.browser.cdp.pipe import NO_BODY_BUFFERING, CdpSession

BYTES_PER_KILOBIT = 125


@dataclass(frozen=True)
class DeviceSettings:
    width: int = 1280
    height: int = 720
    mobile: bool = False
    device_scale_factor: float = 1
    user_agent: str | None = None


@dataclass(frozen=True)
class NetworkSettings:
    offline: bool = False
    latency_ms: float = 0
    download_kbps: float = 0
    upload_kbps: float = 0


@dataclass
class EmulationSettings:
    """Each field is None until the agent sets it, so that a run without emulation sends no extra commands."""

    device: DeviceSettings | None = None
    network: NetworkSettings | None = None
    blocked_patterns: list[str] | None = None

    async def apply(self, session: CdpSession, is_top: bool) -> None:
        """`session` is that of a page if `is_top`, and otherwise that of an out-of-process frame."""
        commands = self.build_commands(is_top)
        await asyncio.gather(*(session.send(method, **fields) for method, fields in commands.items()))

    def build_preset(self, is_top: bool) -> dict[str, dict[str, object]]:
        """As `build_commands`, but empty until the agent sets something."""
        return {} if self == EmulationSettings() else self.build_commands(is_top)

    def build_commands(self, is_top: bool) -> dict[str, dict[str, object]]:
        """Returns the parameters of each CDP method."""
        commands: dict[str, dict[str, object]] = {}
        device = self.device or DeviceSettings()
        if is_top:
            commands["Emulation.setDeviceMetricsOverride"] = {
                **dict.fromkeys(("width", "screenWidth"), device.width),
                **dict.fromkeys(("height", "screenHeight"), device.height),
                "mobile": device.mobile,
                "deviceScaleFactor": device.device_scale_factor,
            }
        if self.device:
            commands["Emulation.setUserAgentOverride"] = {"userAgent": device.user_agent or ""}
            commands["Emulation.setTouchEmulationEnabled"] = {"enabled": device.mobile}
        if self.network or self.blocked_patterns is not None:
            commands["Network.enable"] = dict(NO_BODY_BUFFERING)
            # A cached response does not pass through the proxy, so it would bypass `blocked_patterns`.
            commands["Network.setCacheDisabled"] = {"cacheDisabled": bool(self.blocked_patterns)}
        if self.network:
            commands["Network.emulateNetworkConditions"] = {
                "offline": self.network.offline,
                "latency": self.network.latency_ms,
                "downloadThroughput": self.network.download_kbps * BYTES_PER_KILOBIT or -1,
                "uploadThroughput": self.network.upload_kbps * BYTES_PER_KILOBIT or -1,
            }
        return commands

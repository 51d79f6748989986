"""The input of the process that proposes a site list edit for a denial."""

from pathlib import Path
from typing import Self

from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel


class PolicySettings(ApiModel):
    """The settings that determine one gateway's policy. Gateways that share a state directory can differ."""

    state_dir: Path
    policy: Path | None
    policy_public_key: Path | None
    sites: list[str]
    opa: Path | None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        values = {name: getattr(settings, name) for name in cls.model_fields}
        # `--policy` can be relative to the gateway's working directory.
        return cls(**values | {"policy": settings.policy and settings.policy.absolute()})


class ProposalRequest(ApiModel):
    settings: PolicySettings
    audit_id: str
    with_replay: bool

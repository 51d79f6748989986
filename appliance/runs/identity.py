"""Who owns a run, and the names by which it is known."""

import time
from dataclasses import dataclass, field

from appliance.auth.labels import LabelScope
from appliance.auth.tokens import Token
from appliance.runs.caller import Caller


@dataclass(frozen=True)
class RunIdentity:
    caller: Caller
    label_scope: LabelScope
    run_id: str
    """The caller's name for the run, which it may reuse."""
    gateway_id: str
    serial: int
    """Unique within the gateway."""
    opened_at: float = field(default_factory=time.time)

    @property
    def token(self) -> Token:
        return self.caller.token

    @property
    def operator_id(self) -> str:
        """The run's id in the operator's API, unique across the gateways of a state directory."""
        return f"{self.gateway_id}-{self.serial}"

    def to_audit_fields(self) -> dict[str, dict[str, str]]:
        return {"token": {"name": self.label_scope.token_name}, "run": {"id": self.run_id}}

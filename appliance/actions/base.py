"""The base class that declares an action: its fields, its effect and its handler."""

from typing import ClassVar, Literal

from pydantic import Field

from appliance.actions.context import ActionContext, VerificationCall
from appliance.config.limits import Limits
from appliance.core.api_model import ApiModel
from appliance.core.text import quote_json
from appliance.snapshot.targets import Target


class Action(ApiModel):
    """A subclass's docstring is part of the tool description that a model reads, so keep it short."""

    name: ClassVar[str]
    effect: ClassVar[Literal["observe", "navigate", "move", "input", "evaluate"]]
    """`observe` is neither charged nor authorized. `input` and `evaluate` end a site's `browse` allowance."""
    timeout_setting: ClassVar[str] = "action_timeout_ms"
    reply_content: ClassVar[Literal["changes", "snapshot", "nothing"]] = "changes"
    needs_page: ClassVar[bool] = True
    """False if it works while a dialog blocks the page."""
    has_side_effects: ClassVar[bool] = True
    """False for input that an unverified run may still send."""
    needs_cdp: ClassVar[bool] = False
    takes_hidden_file_input: ClassVar[bool] = False
    acts_on_focus: ClassVar[bool] = False
    abandons_pending_navigation: ClassVar[bool] = False
    """It cancels a navigation that is pending approval."""
    unloads_page: ClassVar[bool] = False
    """It terminates a script that blocks the page."""
    retries_until_timeout: ClassVar[bool] = False
    waits_until_idle: ClassVar[bool] = True
    waits_for_frame: ClassVar[bool] = False
    """Its effects appear only with the next animation frame."""

    timeout_ms: float | None = Field(None, gt=0, allow_inf_nan=False)
    snapshot_id: str | None = None

    @property
    def can_change_server_state(self) -> bool:
        return self.effect in ("input", "evaluate") and self.has_side_effects

    def get_timeout_seconds(self, limits: Limits) -> float:
        limit_ms: int = getattr(limits, self.timeout_setting)
        return min(self.timeout_ms or limit_ms, limit_ms) / 1000

    def get_target(self) -> Target | None:
        """Returns the element to resolve, and to include in the policy input, before `perform`."""
        target: Target | None = getattr(self, "target", None)
        return target

    def get_approval_fields(self) -> list[tuple[str, str]]:
        """Returns the fields that an approver sees beside the element."""
        fields = self.model_dump(
            exclude={"target", "timeout_ms", "snapshot_id", "url"}, exclude_defaults=True
        )
        return [
            (name, value if isinstance(value, str) else quote_json(value)) for name, value in fields.items()
        ]

    async def prepare(self, context: ActionContext) -> None:
        """Runs before authorization. An action that navigates sets `context.destination` here."""

    async def perform(self, context: ActionContext) -> None:
        """May raise RetryableActionError, if it has had no effect, to be tried again."""
        raise NotImplementedError

    def get_verification_call(self) -> VerificationCall:
        """Returns the in-page call that reports a problem if the action had no effect."""
        return None

"""The details of a pending approval that are shown to the approver."""

from collections.abc import Callable
from typing import Literal, Self

from appliance.core.api_model import ApiModel
from appliance.core.urls import Origin
from appliance.policy.models import Cause, Decision, WriteGrant

GRANTABLE_RULE_IDS = ("level-ask", "level-browse")


class GrantOffer(ApiModel):
    """The grant that approval with scope `run` would create, or why there is none."""

    grant: WriteGrant | None = None
    """Set only if no rule but those of `GRANTABLE_RULE_IDS` restricts the request."""
    blocking_rule: str | None = None
    """A rule that would apply despite a grant."""
    needs_upgrade: bool = False
    """Whether the bundle's rules ignore grants."""


class ApprovalDetails(ApiModel):
    kind: Literal["request", "socket", "action", "upload", "download"]
    method: str
    """The HTTP method of a request, or the name of an action."""
    url: str
    origin: Origin | None
    fields: list[tuple[str, str]] = []
    """In their original order, including duplicates."""
    headers: list[tuple[str, str]] = []
    body: str | None = None
    """The body as text, if `fields` does not represent all of it."""
    bytes: int | None = None
    opaque: bool = False
    """Whether there is a body that neither `fields` nor `body` represents."""
    cause: Cause | None = None
    decision: Decision
    offer: GrantOffer = GrantOffer()

    @property
    def summary(self) -> str:
        """Contains no field or query values, so it is safe to log."""
        return f"{self.method} {self.url.partition('?')[0].partition('#')[0][:200]}"

    def redact(self, redact_text: Callable[[str], str]) -> Self:
        def redact_pairs(pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
            return [(redact_text(name), redact_text(value)) for name, value in pairs]

        texts = {"url": redact_text(self.url), "body": self.body and redact_text(self.body)}
        return self.model_copy(
            update=texts | {"fields": redact_pairs(self.fields), "headers": redact_pairs(self.headers)}
        )

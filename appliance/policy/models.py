"""Policy inputs and decisions. Rego sees the fields by their camelCase names."""

import re
import time
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self, override
from urllib.parse import parse_qsl

from pydantic import Field

from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.urls import Origin
from appliance.policy import addresses, bodies, label_advice

# A field name that does not match may itself be user data, so it is not audited.
_AUDITABLE_NAME = re.compile(r"[\w.$:\[\]-]{1,64}")


class Decision(ApiModel, frozen=True):
    decision: Literal["allow", "ask", "deny"]
    rule: str
    reason: str
    remediation: str | None = Field(None, alias="mend")
    """The change that would allow the request, such as a site list entry."""
    label: str | None = None
    """The label that is added to the token before the request is sent."""
    leaves_labels: bool = Field(False, exclude=True)
    """Whether the action navigates to a site that the token's labels close."""
    clear_command: str | None = Field(None, exclude_if=lambda command: command is None)
    """The command that clears the token's labels, if they are the cause. `PolicyEvaluator` sets it."""
    audit_id: str | None = Field(None, exclude=True)
    """The id of the decision's audit record."""
    position_checked: bool = Field(False, exclude=True)
    """Whether the rules evaluated `action.position`."""
    grant_label: str | None = Field(None, exclude=True)
    """The label of the request's site, if the rules applied `grant`."""

    @classmethod
    def deny(cls, rule: str, reason: str) -> Decision:
        return cls(decision="deny", rule=rule, reason=reason)

    @property
    def is_allowed(self) -> bool:
        return self.decision == "allow"

    @property
    def strictness(self) -> int:
        return ("allow", "ask", "deny").index(self.decision)

    def format_message(self, unavailable_reason: str = "") -> str:
        """`unavailable_reason` explains why approval cannot be requested for an `ask` decision."""
        text = f"{self.reason.rstrip('.')} (rule {self.rule})."
        if self.decision == "ask":
            text += (
                f" Approval cannot be requested, because {unavailable_reason}."
                if unavailable_reason
                else " It requires an operator's approval."
            )
        if self.clear_command:
            text += label_advice.format_advice(self.clear_command)
        if self.remediation:
            text += f" An operator can allow it with {self.remediation}"
        return text


class Token(ApiModel):
    name: str
    labels: list[str] = []


class Run(ApiModel):
    id: str
    pages: list[Origin] = []
    inputs: list[Origin] = []
    """The origins to which the agent has given input in this run."""
    evaluated: list[Origin] = []
    """The origins in whose pages the agent has evaluated a script in this run. Empty for a request."""
    left_labels: bool = False
    """Whether the run has sent a navigation that was approved despite the labels. False for an action."""
    sites: dict[str, Any] = {}
    """Site entries for this run alone, by key: the `--site` flags of a bridged `fumehood mcp`."""
    by_operator: bool = False
    """Whether this is the run of `fumehood login`, which no agent can access."""


class Element(ApiModel):
    role: str
    name: str
    type: str
    origin: Origin | None
    """The origin of the element's frame."""


class Cause(ApiModel):
    action: str
    element: Element | None = None
    age_ms: int = 0


class Address(ApiModel):
    ip: str | None
    """None for an internal name that only the upstream proxy can look up."""
    public: bool


def classify_addresses(
    ip_addresses: Sequence[addresses.IP], public_networks: Sequence[addresses.Network]
) -> list[Address]:
    return [Address(ip=str(ip), public=addresses.is_public(ip, public_networks)) for ip in ip_addresses]


NavigationApproval = Literal["none", "approved", "redirected"]


class Request(Origin):
    kind: Literal["connection", "request", "socket"]
    method: str
    methods: list[str] = []
    """`method`, and the methods named by override headers and fields."""
    path: str = ""
    paths: list[str] = []
    """Every way that a server could normalize the path. `path` is the most likely one."""
    raw_path: str = ""
    query: str = ""
    body: bodies.Kind = "none"
    fields: dict[str, Any] = {}
    other_fields: list[dict[str, Any]] = Field([], exclude=True)
    values: list[str] = []
    graphql: Literal["none", "query", "unsafe"] = "none"
    write: bool = False
    navigation: bool = False
    beacon: bool = False
    service_worker: bool = False
    addresses: list[Address] = []
    """Empty when the host name is evaluated before its DNS lookup."""
    started_by: Literal["agent", "page", "unknown"] = "unknown"
    initiators: list[Origin] = []
    """The origin of the page that started the request, and each origin that redirected it."""
    approval: NavigationApproval = "none"
    """Whether this is a navigation that was approved despite the token's labels, or a redirect of one."""

    def to_plain_get(self) -> Request:
        """Returns a GET request with the same origin, addresses and initiators."""
        copied_fields = (
            "scheme",
            "host",
            "port",
            "domain",
            "navigation",
            "addresses",
            "started_by",
            "initiators",
        )
        return Request(kind="request", method="GET", **{name: getattr(self, name) for name in copied_fields})

    @property
    def origin(self) -> Origin:
        return urls.make_origin(self.scheme, self.host, self.port)

    @property
    def url(self) -> str:
        return f"{self}{self.raw_path}"


class Credential(ApiModel):
    kind: Literal["secret", "bound", "login", "takeover"]
    name: str
    """The name of the secret, the saved login or the operator."""
    origin: Origin


class Position(ApiModel):
    """CSS pixels from the top left corner of an element."""

    x: float = Field(ge=0, allow_inf_nan=False)
    y: float = Field(ge=0, allow_inf_nan=False)


class Paste(ApiModel):
    source: Origin | None
    """The origin of the document that the content was copied in."""


class Action(ApiModel):
    name: str
    effect: Literal["navigate", "move", "input", "evaluate"]
    page: Origin | None = None
    destination: Origin | None = None
    paste: Paste | None = None
    element: Element | None = None
    credential: Credential | None = None
    position: Position | None = None


class PolicyInput(ApiModel):
    package: ClassVar[str]

    version: Literal[1] = 1
    time_ns: int = Field(default_factory=time.time_ns)
    token: Token
    run: Run
    credential_origins: list[Origin] = Field([], alias="vaulted")
    """The origins that have a secret or a saved login."""

    def list_interpretations(self, reads_cause: bool) -> list[Self]:
        """Returns the inputs to evaluate. The strictest of their decisions applies."""
        return [self]

    def validate_decision(self, decision: Decision) -> Decision:
        """Returns `decision`, or a denial if the bundle's rules ignored a field that restricts this input."""
        return decision

    def to_audit_record(self, with_values: bool) -> dict[str, Any]:
        return {"input": self.model_dump(mode="json")}


class WriteGrant(ApiModel):
    """An approver's permission for one run's writes to `origin`."""

    origin: Origin
    labels: list[str]
    """The token's labels when it was requested, and that of the origin's site. Any other label ends it."""
    approval_id: str = ""


class RequestInput(PolicyInput):
    package: ClassVar[str] = "fumehood.request"

    request: Request
    cause: Cause | None = None
    grant: WriteGrant | None = None
    """The run's grant for the request's origin."""

    @override
    def list_interpretations(self, reads_cause: bool) -> list[Self]:
        """Also evaluates without `cause`: the agent controls it, so it must never relax a decision."""
        alternatives = [
            self.request.model_copy(update={"fields": fields}) for fields in self.request.other_fields
        ]
        interpretations = [self, *(self.model_copy(update={"request": request}) for request in alternatives)]
        return interpretations + [
            interpretation.model_copy(update={"cause": None})
            for interpretation in interpretations
            if reads_cause and self.cause
        ]

    @override
    def to_audit_record(self, with_values: bool) -> dict[str, Any]:
        """Values may be typed text, so without `with_values` only the names of non-empty fields are kept."""
        record, request = super().to_audit_record(with_values), self.request
        if with_values and request.other_fields:
            record["input"]["request"]["otherFields"] = request.other_fields
        if with_values or not (request.query or request.values):
            return record
        field_names = [
            name for name, value in request.fields.items() if value != "" and _AUDITABLE_NAME.fullmatch(name)
        ]
        query = "&".join(
            f"{name}=" for name, _ in parse_qsl(request.query)[:100] if _AUDITABLE_NAME.fullmatch(name)
        )
        record["input"]["request"] |= {
            "query": query,
            "fields": dict.fromkeys(field_names[:100]),
            "values": [],
        }
        return record | {"valuesWithheld": True}


class ActionInput(PolicyInput):
    package: ClassVar[str] = "fumehood.action"

    action: Action

    @override
    def validate_decision(self, decision: Decision) -> Decision:
        if not self.action.position or decision.position_checked or decision.decision == "deny":
            return decision
        return Decision(
            decision="deny",
            rule="position-unchecked",
            reason="the bundle's rules do not evaluate `position`",
            remediation="`fumehood policy init --upgrade DIR`",
        )


class File(ApiModel):
    name: str
    size: int
    sha256: str
    type: str
    """The media type detected from the content, regardless of the file name and the Content-Type."""
    origin: Origin | None
    """The origin of the frame that receives the upload or started the download."""
    source: Origin | None = None
    """The origin that served the download."""


class UploadInput(PolicyInput):
    package: ClassVar[str] = "fumehood.upload"

    file: File


class DownloadInput(PolicyInput):
    package: ClassVar[str] = "fumehood.download"

    file: File
    operation: Literal["release", "read"] = "release"
    """`read` returns the file's text to the agent, and leaves the file in quarantine."""


class DownloadReadInput(DownloadInput):
    operation: Literal["release", "read"] = "read"


INPUT_BY_PACKAGE: dict[str, type[PolicyInput]] = {
    model.package: model for model in (RequestInput, ActionInput, UploadInput, DownloadInput)
}

"""The RPC messages between the tool server and the proxy. `run` is a run's serial number."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, IPvAnyAddress, IPvAnyNetwork

from appliance.approvals.details import GrantOffer
from appliance.auth.labels import LabelScope
from appliance.config.limits import Limits
from appliance.config.upstream_proxy import UpstreamProxy
from appliance.core.api_model import ApiModel
from appliance.core.errors import ErrorCode
from appliance.core.urls import Origin
from appliance.policy.client import PolicyAddress
from appliance.policy.models import Cause, WriteGrant
from appliance.vault.bound_secrets import BoundSecret

BLOCKED_RULE_ID = "blocked-by-agent"
"""The rule id of a request that `block_urls` blocked."""
STOPPED_HEADER = "fumehood-stopped"
"""Marks a response that the proxy generated instead of the server."""


class ProxyConfig(ApiModel):
    state_dir: Path
    policy: PolicyAddress
    signing_key: Path
    audit_values: bool
    audit_file_bytes: int
    operator_command: str
    verbose: bool
    upstream: UpstreamProxy | None
    ca_dir: Path
    upstream_roots: Path
    hosts: dict[str, list[IPvAnyAddress]]
    public_networks: list[IPvAnyNetwork]
    loopback_host: str | None
    limits: Limits


class OpenRun(ApiModel):
    """Sent with the file descriptor of the run's listening socket."""

    type: Literal["open-run"] = "open-run"
    run: int
    run_id: str
    label_scope: LabelScope
    sites: dict[str, Any] = {}


class CloseRun(ApiModel):
    type: Literal["close-run"] = "close-run"
    run: int


class DrainRequests(ApiModel):
    """Sent after pages have closed. Gets `DrainResult` once their last requests have responses.

    Times are those of `time.monotonic`, which both processes share.
    """

    type: Literal["drain-requests"] = "drain-requests"
    run: int
    quiet_seconds: float
    """How long to wait for a request that has not reached the proxy yet."""
    deadline: float
    writes_since: float | None
    """If other pages stay open, only the writes that started after this time are awaited."""


class DrainResult(ApiModel):
    type: Literal["drain-result"] = "drain-result"
    unfinished: list[str] = []
    """The method and the URL of each request that had no response at the deadline."""


class SetCause(ApiModel):
    """Sent before an action. Acknowledged once the WebSockets that the action forbids are closed."""

    type: Literal["set-cause"] = "set-cause"
    run: int
    cause: Cause
    pages: list[Origin]
    inputs: list[Origin]
    destination_key: str | None


class ApprovedNavigation(ApiModel):
    """An approver's permission for one request to a site that the token's labels close."""

    key: str
    is_from_history: bool
    user_agent: str
    """Chromium's own, which replaces one that the agent has set."""


class SetApprovedNavigation(ApiModel):
    type: Literal["set-approved-navigation"] = "set-approved-navigation"
    run: int
    navigation: ApprovedNavigation | None


class DocumentRequested(ApiModel):
    """Sent before a run's first navigation to `origin` is forwarded, in a page or a frame."""

    type: Literal["document-requested"] = "document-requested"
    run: int
    origin: Origin


class SetConditions(ApiModel):
    """The network conditions that the agent set. The proxy applies them to every page, frame and worker."""

    type: Literal["set-conditions"] = "set-conditions"
    run: int
    blocked: list[str] = []
    user_agent: str | None = None


class InitiatorQuery(ApiModel):
    """Sent by the proxy when a request's headers do not identify its initiator."""

    type: Literal["initiator-query"] = "initiator-query"
    run: int
    method: str
    key: str


class InitiatorResponse(ApiModel):
    type: Literal["initiator-response"] = "initiator-response"
    origins: list[Origin] = []
    beacon: bool = False


class RequestStopped(ApiModel):
    """A request was denied or failed. The proxy sends this before it responds to Chromium."""

    type: Literal["request-stopped"] = "request-stopped"
    run: int
    code: ErrorCode
    method: str
    url: str
    key: str
    origin: Origin | None
    write: bool
    reason: str
    """The cause alone. `message` adds the rule id and the remediation."""
    message: str
    rule: str | None = None
    remediation: str | None = None
    audit_id: str | None = None
    is_open_websocket: bool = False
    """Whether a WebSocket was closed or lost a message. A denied handshake is an ordinary request."""


class RequestCount(ApiModel):
    """Sent once, when a run's requests reach the warning threshold of limits.max_requests."""

    type: Literal["request-count"] = "request-count"
    run: int
    count: int


class BodyRedacted(ApiModel):
    """Sent once, when the proxy first replaces a secret in a response body or a message."""

    type: Literal["body-redacted"] = "body-redacted"
    run: int


type WriteState = Literal["sent", "completed", "not-sent"]


class WriteProgress(ApiModel):
    """Sent before a write is forwarded, and again when it has a response or has failed."""

    type: Literal["write-progress"] = "write-progress"
    run: int
    flow: str
    method: str
    url: str
    state: WriteState
    status: int | None


class ApprovalRequest(ApiModel):
    """Sent with a file that contains `ApprovalDetails`. Gets `ApprovalResponse` when the approval ends."""

    type: Literal["approval-request"] = "approval-request"
    run: int
    flow: str
    key: str
    navigation: bool


class ApprovalResponse(ApiModel):
    type: Literal["approval-response"] = "approval-response"
    approved: bool = False
    is_under_grant: bool = False
    """Whether only a grant allows the request, so that it must be evaluated again with that grant."""
    is_by_client: bool = False
    """Whether an MCP client approved it, which waives only the rules that a grant would."""
    rejection: tuple[ErrorCode, str, str | None] | None = None
    """The error code, message and rule id, if the request was rejected without reaching an approver."""


class GrantOfferChanged(ApiModel):
    """Sent for each request that awaits approval, when the policy has been replaced."""

    type: Literal["grant-offer-changed"] = "grant-offer-changed"
    run: int
    flow: str
    offer: GrantOffer


class SetGrants(ApiModel):
    """Replaces the run's grants. Acknowledged once the WebSockets that lose their grant are closed."""

    type: Literal["set-grants"] = "set-grants"
    run: int
    grants: list[WriteGrant]


class ApprovalFlowEnded(ApiModel):
    """The page abandoned a request that awaits approval, or an approved request completed or failed."""

    type: Literal["approval-flow-ended"] = "approval-flow-ended"
    run: int
    flow: str
    status: int | None = None


class AddLabel(ApiModel):
    """Acknowledged once the label is stored and the WebSockets that it forbids are closed."""

    type: Literal["add-label"] = "add-label"
    run: int
    site: str


class RegisterSecret(ApiModel):
    """A secret that the agent is about to enter."""

    type: Literal["register-secret"] = "register-secret"
    run: int
    name: str
    url: str
    value: str = Field(repr=False)
    placeholder: str | None
    """None if the value itself is typed into the page."""
    charset: str
    """The encoding in which the page submits forms."""
    spent: bool = False
    """Whether the value must not be sent, but must still be redacted from the site's responses."""


class BoundSecretsQuery(ApiModel):
    """Sent by the proxy for each request that may have `origin`'s bound secrets."""

    type: Literal["bound-secrets-query"] = "bound-secrets-query"
    run: int
    origin: Origin


class BoundSecretsResponse(ApiModel):
    type: Literal["bound-secrets-response"] = "bound-secrets-response"
    secrets: list[BoundSecret] = []
    """Those that the run's token is granted."""
    error: str | None = None
    """Why the request must be denied."""


class AuthenticationFailed(ApiModel):
    """A server rejected a request's authentication. The proxy sends this before it forwards the response."""

    type: Literal["authentication-failed"] = "authentication-failed"
    run: int
    request: str
    """The method and the URL."""
    message: str


class UsePolicy(ApiModel):
    """Acknowledged once the connections that the new policy forbids are closed."""

    type: Literal["use-policy"] = "use-policy"
    policy: PolicyAddress


class DecisionCounts(ApiModel):
    """Both request and response. Each entry is a package, a decision, a rule id and a count."""

    type: Literal["decision-counts"] = "decision-counts"
    decisions: list[tuple[str, str, str, int]] = []


class SignAuditLog(ApiModel):
    """Makes the proxy sign its audit chain before it is stopped."""

    type: Literal["sign-audit-log"] = "sign-audit-log"


class Ack(ApiModel):
    type: Literal["ack"] = "ack"


Message = (
    OpenRun
    | CloseRun
    | DrainRequests
    | DrainResult
    | SetCause
    | SetApprovedNavigation
    | DocumentRequested
    | SetConditions
    | InitiatorQuery
    | InitiatorResponse
    | RequestStopped
    | RequestCount
    | BodyRedacted
    | WriteProgress
    | ApprovalRequest
    | ApprovalResponse
    | GrantOfferChanged
    | SetGrants
    | ApprovalFlowEnded
    | AddLabel
    | RegisterSecret
    | BoundSecretsQuery
    | BoundSecretsResponse
    | AuthenticationFailed
    | UsePolicy
    | DecisionCounts
    | SignAuditLog
    | Ack
)


class HandlerFailed(ApiModel):
    """The response to a request whose handler raised. It omits the exception, which may quote a secret."""

    type: Literal["handler-failed"] = "handler-failed"


class Envelope(ApiModel):
    """A response repeats `request_id` in `response_to`. A notification has neither field."""

    body: Annotated[Message | HandlerFailed, Field(discriminator="type")]
    request_id: int | None = None
    response_to: int | None = None

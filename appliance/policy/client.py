"""Queries OPA for decisions. A missing, late or malformed response is a denial."""

import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, override

import aiohttp
import pydantic_core
from opa_client.opa_async import AsyncOpaClient

from appliance.core.api_model import ApiModel
from appliance.policy import builtin_rules
from appliance.policy.models import Decision, PolicyInput, RequestInput

TIMEOUT_SECONDS = 3
MAX_CONNECTIONS = 16


class PolicyAddress(ApiModel, frozen=True):
    """The socket and the properties of one running policy."""

    socket: Path
    digest: str
    reads_cause: bool


class PolicyClient(AsyncOpaClient):
    """opa-python-client over a Unix socket, without retries."""

    def __init__(self, address: PolicyAddress) -> None:
        super().__init__(retries=0, timeout=TIMEOUT_SECONDS)  # type: ignore[no-untyped-call]
        self.address = address
        self._active_request_count = 0
        self._is_closed = False

    async def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """Returns the response body whatever the status; `query_rule` discards the body of an error."""
        async with self._request("POST", f"{self.root_url}/{path}", json=body) as response:
            return dict(await response.json())

    async def is_healthy(self) -> bool:
        return await self.check_health()

    async def close(self) -> None:
        """Closes the session as soon as no request is active. Later requests work, and close it again."""
        self._is_closed = True
        if not self._active_request_count and (session := self._session):
            self._session = None
            await session.close()

    async def query_decision(self, policy_input: PolicyInput) -> Decision:
        """Applies the built-in deny rules, then returns the strictest decision of all interpretations."""
        if denial := builtin_rules.evaluate_input(policy_input):
            return denial
        decisions = [
            await self._query_opa(interpretation)
            for interpretation in policy_input.list_interpretations(self.address.reads_cause)
        ]
        return max(decisions, key=lambda decision: decision.strictness)

    async def _query_opa(self, policy_input: PolicyInput) -> Decision:
        # Without strict errors, a failing built-in function makes its rule undefined, which drops a denial.
        parameters = {"strict-builtin-errors": True}
        try:
            response = await self.query_rule(
                policy_input.model_dump(mode="json"), policy_input.package, "decision", parameters
            )
            decision = Decision.model_validate(response["result"])
        except aiohttp.ClientResponseError:
            reason = "a rule failed during policy evaluation; `fumehood policy explain` shows which"
            return Decision.deny("policy-error", reason)
        except aiohttp.ClientError, OSError:
            return Decision.deny("policy-unavailable", "OPA is unreachable or timed out. Try again")
        except KeyError, ValueError:
            return Decision.deny(
                "policy-error", f"{policy_input.package} returned an undefined or malformed decision"
            )
        if (
            decision.decision == "ask"
            and isinstance(policy_input, RequestInput)
            and "label" not in response["result"]
        ):
            reason = f"{decision.reason}, but the bundle returns no `label` to apply on approval"
            return Decision(
                decision="deny",
                rule=decision.rule,
                reason=reason,
                remediation="`fumehood policy init --upgrade DIR`",
            )
        return policy_input.validate_decision(decision)

    @override
    async def _init_session(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.UnixConnector(str(self.address.socket), limit=MAX_CONNECTIONS),
            timeout=aiohttp.ClientTimeout(total=self.timeout),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
        )

    @override
    @asynccontextmanager
    async def _request(self, method: str, url: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Every method of the library calls this, so it opens the session and counts the active requests."""
        if "json" in options:
            # `json.dumps` would escape a lone surrogate, and OPA would evaluate U+FFFD instead; this raises
            # ValueError. aiohttp warns about a body of over 1 MiB unless it is a stream.
            options["data"] = io.BytesIO(pydantic_core.to_json(options.pop("json"), inf_nan_mode="null"))
        if self._session is None:
            await self._init_session()
        self._active_request_count += 1
        try:
            async with super()._request(method, url, **options) as response:
                yield response
        finally:
            self._active_request_count -= 1
            if self._is_closed:
                await self.close()

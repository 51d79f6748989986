"""One document of a frame, accessed through the in-page script in an isolated world."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from appliance.browser.cdp.pipe import CdpError, CdpSession
from appliance.browser.hooks import TypedSecrets
from appliance.core import urls
from appliance.core.errors import BrowserCommandError


@dataclass(eq=False)
class Document:
    session: CdpSession
    frame_id: str
    execution_context_id: int
    script_object_id: str
    owner: tuple[Document, int] | None
    """The parent document and the id of the frame element in it. None for a top-level document."""
    get_secrets: Callable[[], TypedSecrets]
    synced_secrets: TypedSecrets = ()
    is_replaced: bool = False
    starts_monitor_on_next_call: bool = False
    """Whether the next `call` first starts the idle monitor, which saves a round trip."""

    @property
    def is_alive(self) -> bool:
        return not self.is_replaced and (self.owner is None or self.owner[0].is_alive)

    @property
    def top_document(self) -> Document:
        return self.owner[0].top_document if self.owner else self

    async def call(self, name: str, *arguments: object) -> Any:
        starts_monitor, self.starts_monitor_on_next_call = self.starts_monitor_on_next_call, False
        await self.sync_secrets()
        return await self._call_script(name, arguments, starts_monitor)

    async def sync_secrets(self) -> None:
        """Sends the in-page script the secrets to protect: only those typed into this document's origin."""
        if (secrets := self.get_secrets()) != self.synced_secrets:
            own_origin = urls.parse_origin(await self._call_script("getOrigin"))
            placeholders = {value: name for origin, value, name in secrets if origin == own_origin}
            await self._call_script("protectSecrets", (placeholders,))
            self.synced_secrets = secrets

    async def _call_script(
        self, name: str, arguments: tuple[object, ...] = (), starts_monitor: bool = False
    ) -> Any:
        values = name, json.dumps(arguments), starts_monitor
        result = await self._invoke_method("call", [{"value": value} for value in values])
        return json.loads(result["value"])

    async def describe_node(self, element_id: int) -> dict[str, Any]:
        """Returns the element's CDP `DOM.Node`, or an empty dict if the element no longer exists."""
        object_id = (await self._invoke_method("getNodeById", [{"value": element_id}])).get("objectId")
        return (
            dict((await self.session.send("DOM.describeNode", objectId=object_id))["node"])
            if object_id
            else {}
        )

    async def adopt_closed_root(self, element_id: int) -> bool:
        """Passes the element's closed shadow root to the in-page script. Returns whether it has one."""
        for root in (await self.describe_node(element_id)).get("shadowRoots", []):
            if root["shadowRootType"] == "closed":
                parameters = {
                    "backendNodeId": root["backendNodeId"],
                    "executionContextId": self.execution_context_id,
                }
                object_id = (await self.session.send("DOM.resolveNode", **parameters))["object"]["objectId"]
                await self._invoke_method("adoptShadowRoot", [{"objectId": object_id}])
                return True
        return False

    async def _invoke_method(self, method: str, arguments: list[dict[str, object]]) -> Any:
        if not self.is_alive:
            raise CdpError
        try:
            response = await self.session.send(
                "Runtime.callFunctionOn",
                objectId=self.script_object_id,
                functionDeclaration=f"function (...args) {{ return this.{method}(...args); }}",
                arguments=arguments,
                awaitPromise=True,
            )
        except CdpError:
            self.is_replaced = True
            raise
        if details := response.get("exceptionDetails"):
            cause = details.get("exception", {}).get("description", details["text"]).partition("\n")[0]
            raise BrowserCommandError(f"the page could not be read: {cause[:200]}.", "Try a screenshot.")
        return response["result"]

"""The action behind `browser_evaluate`. It passes through `execute_action`, but is not in `ACTIONS`."""

import json
from typing import Any, override

from pydantic import Field

from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.browser.cdp.pipe import CdpError
from appliance.core import tasks
from appliance.core.errors import BrowserCommandError
from appliance.core.text import replace_unpaired_surrogates

OBJECT_GROUP = "fumehood-evaluate"
MAX_EXCEPTION_LENGTH = 2000
# Truncates in the page, so that an oversized value is never transferred to the gateway.
SERIALIZE_FUNCTION = """function (value, maxLength) {
  const replacer = (_, part) => typeof part === "bigint" || part instanceof Error ? String(part) : part;
  return JSON.stringify(value, replacer)?.slice(0, maxLength + 1);
}"""


class Evaluate(Action):
    name = "evaluate"
    effect = "evaluate"

    expression: str = Field(min_length=1)
    await_promise: bool = True

    @override
    async def perform(self, context: ActionContext) -> None:
        session, max_bytes = context.tab.frames.session, context.run.limits.max_evaluate_result_bytes
        context.committed = True
        try:
            response = await session.send(
                "Runtime.evaluate",
                expression=self.expression,
                awaitPromise=self.await_promise,
                objectGroup=OBJECT_GROUP,
            )
            if (object_id := response["result"].get("objectId")) and "exceptionDetails" not in response:
                arguments = [{"objectId": object_id}, {"value": max_bytes}]
                response = await session.send(
                    "Runtime.callFunctionOn",
                    objectId=object_id,
                    functionDeclaration=SERIALIZE_FUNCTION,
                    arguments=arguments,
                )
                text = response["result"].get("value", "null")
            else:
                result = response["result"]
                text = json.dumps(result.get("value", result.get("unserializableValue")), ensure_ascii=False)
        except CdpError as error:
            raise BrowserCommandError(
                "the page navigated before the expression returned a value.", "Take a snapshot."
            ) from error
        tasks.start_task(session.send("Runtime.releaseObjectGroup", objectGroup=OBJECT_GROUP))
        if details := response.get("exceptionDetails"):
            exception = details.get("exception", {})
            description = exception.get("description", exception.get("value", details["text"]))
            context.result = {
                "exception": replace_unpaired_surrogates(str(description)[:MAX_EXCEPTION_LENGTH])
            }
        else:
            context.result = _parse_result(str(text), max_bytes)


def _parse_result(text: str, max_bytes: int) -> dict[str, Any]:
    """Returns the reply fields for the JSON `text`. Over `max_bytes`, the value is a prefix of `text`."""
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > max_bytes:
        return {"value": encoded[:max_bytes].decode(errors="ignore"), "truncated": True}
    try:
        # Decodes the escapes of unpaired surrogates first, so that they are replaced too.
        unescaped_text = json.dumps(json.loads(text), ensure_ascii=False)
        return {"value": json.loads(replace_unpaired_surrogates(unescaped_text)), "truncated": False}
    except ValueError, RecursionError:
        return {"exception": "the value cannot be serialized as JSON"}

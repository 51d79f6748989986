"""A scripted user of an MCP client's elicitation prompts."""

import anyio
from mcp_types import ElicitResult

APPROVE_REQUEST = ElicitResult(action="accept", content={"scope": "request"})
APPROVE_RUN = ElicitResult(action="accept", content={"scope": "run"})
DECLINE = ElicitResult(action="decline")


class ScriptedUser:
    """An elicitation callback. It gives `responses` in order, waits while there is none, and records `forms`."""

    def __init__(self, *responses):
        self.responses, self.forms, self.cancelled_count = [*responses], [], 0

    async def __call__(self, _context, form):
        self.forms.append(form)
        try:
            while not self.responses:
                await anyio.sleep(0.01)
        except anyio.get_cancelled_exc_class():
            self.cancelled_count += 1
            raise
        return self.responses.pop(0)

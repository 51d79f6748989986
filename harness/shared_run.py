"""One run for consecutive tests, which saves each of them a browser context and a renderer process."""

from contextlib import ExitStack

from harness.sites import Site

_RESET_REPLY_FIELDS = {"runId", "pageId", "url", "trust", "status", "pages", "snapshotId"}


class SharedRun(ExitStack):
    """Refs, snapshot ids, cookies, budgets, emulation and the clipboard carry over from test to test."""

    def __init__(self, agent):
        super().__init__()
        self._agent = agent
        self._reset_url = self.enter_context(Site("app.test")).add_page("<p>Reset</p>")
        self.callback(agent.call, "close")

    def create_agent(self):
        return self._agent.with_run_id(self._agent.run_id)

    def reset(self):
        """Unloads the test's page. Closes the run if the test left another page, a dialog or an event in it."""
        reply = self._agent.open(self._reset_url, expected_error=...)
        fields = {line.partition(":")[0] for line in reply.splitlines() if not line.startswith("- ")}
        if fields != _RESET_REPLY_FIELDS or reply.get_field("pages") != f"p1 {self._reset_url}":
            self._agent.call("close")

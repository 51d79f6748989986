"""Measures the cost of a job to a model."""

from harness.clients import Agent


class MeteredAgent(Agent):
    """Counts the calls, and the bytes of their replies."""

    def __init__(self, agent):
        super().__init__(agent.portal, agent.client, agent.state_dir, agent.run_id)
        self.call_count = self.reply_bytes = 0
        # A job evaluates JavaScript only to assert on the application's state.
        self.evaluate = agent.evaluate

    def finish_call(self, future, expected_error=None):
        reply = super().finish_call(future, expected_error)
        self.call_count += 1
        self.reply_bytes += len(reply.encode())
        return reply

    def assert_within(self, max_calls, max_bytes):
        print(f"{self.call_count} calls, {self.reply_bytes} bytes")
        assert self.call_count <= max_calls and self.reply_bytes <= max_bytes

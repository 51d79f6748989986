"""Usage: FUMEHOOD_TOKEN=… python with_pydantic_ai.py "Your task"

Needs `pip install "pydantic-ai-slim[mcp,openai]"` and OPENAI_API_KEY.
"""

import os
import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

browser = MCPToolset(
    os.environ.get("GATE_URL", "http://127.0.0.1:8470") + "/mcp",
    headers={"Authorization": f"Bearer {os.environ['FUMEHOOD_TOKEN']}"},
    # An error tells the model what to do next, so it should not count against the retries.
    tool_error_behavior="failed",
)
agent = Agent("openai-responses:gpt-5", toolsets=[browser])
print(agent.run_sync(sys.argv[1]).output)

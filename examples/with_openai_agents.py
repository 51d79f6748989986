"""Usage: FUMEHOOD_TOKEN=… python with_openai_agents.py "Your task"

Needs `pip install openai-agents` and OPENAI_API_KEY.
"""

import asyncio
import os
import sys

from agents import Agent, RunConfig, Runner
from agents.mcp import MCPServerStreamableHttp


async def main(task: str) -> None:
    browser = MCPServerStreamableHttp(
        {
            "url": os.environ.get("GATE_URL", "http://127.0.0.1:8470") + "/mcp",
            "headers": {"Authorization": f"Bearer {os.environ['FUMEHOOD_TOKEN']}"},
        },
        # The default of 5 seconds is shorter than a slow page.
        client_session_timeout_seconds=180,
    )
    async with browser:
        agent = Agent(name="browsing", mcp_servers=[browser])
        # Traces would carry what the pages say to one more service.
        result = await Runner.run(agent, task, max_turns=50, run_config=RunConfig(tracing_disabled=True))
    print(result.final_output)


asyncio.run(main(sys.argv[1]))

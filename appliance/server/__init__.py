"""The transports: MCP, REST, the operator's API and the console."""

"""The MCP transports: stdio, Streamable HTTP and the bridge to a remote gateway."""

"""The tool server's client for the proxy process, and the RPC protocol between them."""

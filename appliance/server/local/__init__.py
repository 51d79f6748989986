"""The Unix socket through which CLI commands reach the gateway in the same container."""

"""Starts and supervises the gateway's processes, and wires the services together."""

"""The demo and the self-test: pages, recording listeners and escape attempts on loopback."""

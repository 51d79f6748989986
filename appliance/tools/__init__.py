"""The six tools, declared once for all transports."""

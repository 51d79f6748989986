"""Addons that stream, redact and track responses, and report failures."""

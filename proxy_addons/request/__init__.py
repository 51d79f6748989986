"""Addons that authorize and forward requests. `enforcement.py` is the entry point."""

"""Addons that open, negotiate and revoke connections."""

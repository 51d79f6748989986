"""Secrets, saved logins, and the redaction of their values."""

"""Agents' tokens, their labels, and operator keys."""

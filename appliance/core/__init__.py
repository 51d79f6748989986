"""Utilities that every package may import: errors, URLs, text, files, tasks and logging."""

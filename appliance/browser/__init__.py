"""Chromium, CDP, pages, frames, network events and the in-page script."""

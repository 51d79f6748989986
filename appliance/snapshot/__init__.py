"""Snapshots, refs, targets, diffs and pagination."""

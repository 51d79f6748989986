"""Upload sources, released downloads, and file metadata for the policy."""

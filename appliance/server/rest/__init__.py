"""The REST routes for tools, files and checkpoints."""

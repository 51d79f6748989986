"""The state directory's SQLite database and key files."""

"""The SQLite database in the state directory, shared by every process that uses that directory."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from appliance.core.errors import ClosedError, InputError
from appliance.core.files import ensure_private_directory

LOCK_TIMEOUT_SECONDS = 10
# The schema version is the number of applied migrations. Append new ones; never edit an existing one.
MIGRATIONS = [
    [
        """CREATE TABLE tokens (
            id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, hash TEXT UNIQUE,
            created REAL NOT NULL, expires REAL, revoked REAL, clearings INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX tokens_by_name ON tokens (name)",
        "CREATE TABLE labels (token INTEGER, clearings INTEGER, site TEXT, UNIQUE (token, clearings, site))",
        "CREATE TABLE downloads (id TEXT PRIMARY KEY, token INTEGER NOT NULL, path TEXT, modified INTEGER)",
        """CREATE TABLE checkpoints (
            id INTEGER PRIMARY KEY AUTOINCREMENT, token INTEGER NOT NULL, run TEXT NOT NULL,
            created TEXT NOT NULL, url TEXT NOT NULL, hash TEXT NOT NULL, reference TEXT
        )""",
        "CREATE INDEX checkpoints_by_run ON checkpoints (token, run)",
    ],
    [
        """CREATE TABLE vault (
            kind TEXT, name TEXT, origin TEXT NOT NULL, url TEXT NOT NULL, mode TEXT NOT NULL,
            key_id TEXT NOT NULL, sealed BLOB NOT NULL, as_of REAL NOT NULL, PRIMARY KEY (kind, name)
        )""",
        "CREATE TABLE grants (token INTEGER, kind TEXT, name TEXT, PRIMARY KEY (token, kind, name))",
        """CREATE TABLE approvals (
            id TEXT PRIMARY KEY, token INTEGER NOT NULL, created REAL NOT NULL, gate TEXT NOT NULL,
            outcome TEXT, note TEXT
        )""",
    ],
]


class Database:
    """A blocking connection. Only the thread that created it may use it."""

    def __init__(self, state_dir: Path) -> None:
        self._path = ensure_private_directory(state_dir) / "state.db"
        self._path.touch(mode=0o600)
        self._connection = sqlite3.connect(self._path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True)
        self._connection.row_factory = sqlite3.Row
        if self._get_schema_version() != len(MIGRATIONS):
            self._apply_migrations()

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            reason = f"{self._path} cannot be used: {error}."
            raise ClosedError(reason, "An operator must check the disk and the file.") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.query("BEGIN IMMEDIATE")
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.query("ROLLBACK")

    def close(self) -> None:
        self._connection.close()

    def _get_schema_version(self) -> int:
        return int(self.query("PRAGMA user_version")[0][0])

    def _apply_migrations(self) -> None:
        with self.transaction():
            if (version := self._get_schema_version()) > len(MIGRATIONS):
                raise InputError(f"a newer Fumehood wrote {self._path}.", "Upgrade this installation.")
            for migration in MIGRATIONS[version:]:
                for statement in migration:
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(MIGRATIONS)}")

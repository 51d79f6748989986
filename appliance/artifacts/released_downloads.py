"""Downloads released from quarantine. Each token has its own directory, and no file is overwritten."""

import itertools
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appliance.artifacts.disk_space import require_free_space
from appliance.auth.tokens import Token
from appliance.core.errors import NotFoundError
from appliance.core.files import write_atomically
from appliance.storage.database import Database


class ReleasedDownloads:
    def __init__(self, directory: Path, database: Database) -> None:
        self._directory = directory
        self._database = database

    def copy_from_quarantine(self, token: Token, name: str, quarantined_path: Path) -> Path:
        """Copies `quarantined_path` to an unused name. On OSError, no partial file remains."""
        directory = self._directory / token.name
        directory.mkdir(parents=True, exist_ok=True)
        for number in itertools.count(1):
            path = (
                directory / name
                if number == 1
                else (directory / name).with_stem(f"{Path(name).stem}-{number}")
            )
            if path.exists(follow_symlinks=False):
                continue
            with suppress(FileExistsError), quarantined_path.open("rb") as source:
                require_free_space(directory, os.fstat(source.fileno()).st_size)
                write_atomically(path, source, overwrite=False)
                break
        return path

    def record(self, token: Token, download_id: str, path: Path) -> None:
        file_stat = path.lstat()
        row = download_id, token.id, str(path), file_stat.st_mtime_ns
        self._database.query("INSERT INTO downloads (id, token, path, modified) VALUES (?, ?, ?, ?)", *row)

    def open(self, token: Token, download_id: str) -> tuple[str, BinaryIO]:
        """Returns the file's name and content. Raises NotFoundError if it has changed since its release."""
        statement = "SELECT path, modified FROM downloads WHERE id = ? AND token = ?"
        for path, mtime_ns in self._database.query(statement, download_id, token.id):
            with suppress(OSError):
                fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
                if os.fstat(fd).st_mtime_ns == mtime_ns:
                    return Path(path).name, os.fdopen(fd, "rb")
                os.close(fd)
            raise NotFoundError(
                "that download has been moved or changed since its release.", "Download it again."
            )
        raise NotFoundError(
            "this token has released no such download.", "Use the action download_release first."
        )

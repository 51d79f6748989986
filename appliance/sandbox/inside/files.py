"""Chromium's uploads and downloads. They are passed as descriptors; no directory is shared."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

FILES_DIRECTORY = Path("/tmp/files")
UNREAD_ATIME_NS = 0
"""The access time of an upload until Chromium reads it."""


def append_to_file(name: str, source_fd: int) -> None:
    path = FILES_DIRECTORY / name
    with open(source_fd, "rb") as source:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as copy:
            shutil.copyfileobj(source, copy)
    os.utime(path, ns=(UNREAD_ATIME_NS, path.stat().st_mtime_ns))


def open_download(name: str) -> list[int]:
    """Returns the descriptor of a finished or partial download, or an empty list if it has not started."""
    for suffix in ("", ".crdownload", ""):
        with suppress(OSError):
            return [os.open(FILES_DIRECTORY / f"{name}{suffix}", os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)]
    return []


def remove_files(name: str) -> None:
    with suppress(OSError):
        (FILES_DIRECTORY / name).unlink()
    shutil.rmtree(FILES_DIRECTORY / name, ignore_errors=True)

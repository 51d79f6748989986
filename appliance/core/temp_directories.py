"""A private temporary directory with the lifetime of one gateway."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "fumehood-gate-"
# A Unix socket path is limited to 107 bytes, so a longer TMPDIR is not used.
_MAX_PARENT_LENGTH = 50


def get_socket_parent_directory() -> Path:
    parent = tempfile.gettempdir()
    return Path(parent if len(os.fsencode(parent)) <= _MAX_PARENT_LENGTH else "/tmp")


@contextmanager
def create_temp_directory(parent: Path) -> Iterator[Path]:
    _remove_stale_directories(parent)
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    try:
        with (path / "locking").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (path / "locking").rename(path / "lock")
            yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def is_in_temp_directory(path: Path) -> bool:
    """Returns whether `path` is inside the temporary directory of any gateway."""
    return any(part.startswith(_PREFIX) for part in path.parts)


def _remove_stale_directories(parent: Path) -> None:
    """Removes the directories of killed gateways. A running gateway holds the lock on its directory."""
    for path in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if path.lstat().st_uid == os.getuid():
                with (path / "lock").open() as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(path)

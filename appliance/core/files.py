"""Reads text files, writes files atomically, and creates private directories."""

import errno
import fcntl
import io
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appliance.core.errors import InputError

MAX_BYTES = 8 * 1024 * 1024


def read_bytes(path: Path, description: str, max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(
            f"cannot read the {description} {path}: {error.strerror}.", "Check the path."
        ) from error
    if len(content) > max_bytes:
        raise InputError(f"the {description} {path} is larger than {max_bytes >> 20} MiB.", "Check the path.")
    return content


def read_text(path: Path, description: str, max_bytes: int = MAX_BYTES) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, description, max_bytes)), "utf-8-sig").read()
    except UnicodeError as error:
        raise InputError(f"the {description} {path} is not UTF-8.", "Save it as UTF-8.") from error


def write_atomically(
    path: Path, content: bytes | BinaryIO, *, overwrite: bool = True, mode: int = 0o666
) -> None:
    """Writes a hidden temporary file, syncs it and renames it, so that `path` is never a partial file.

    Raises FileExistsError if `path` exists and `overwrite` is false. `mode` applies to a new file.
    """
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    if overwrite and path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/stdout, must not be replaced.
        with path.open("wb") as stream:
            shutil.copyfileobj(source, stream)
        return
    path = path.resolve() if overwrite else path
    temporary_path = path.with_name(f".fumehood-{secrets.token_hex(8)}.partial")
    try:
        with os.fdopen(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if overwrite and path.exists():
                shutil.copymode(path, temporary_path)
            shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            temporary_path.replace(path)
        else:
            _link_exclusively(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)
    # Syncing the directory makes the name durable. The file is complete even where that is not supported.
    with suppress(OSError):
        directory_fd = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_fd)
        finally:
            os.close(directory_fd)


def _link_exclusively(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        # The filesystem has no hard links (FAT, some shared mounts). The lock excludes our other writers.
        directory_fd = os.open(target.parent, os.O_RDONLY)
        try:
            fcntl.flock(directory_fd, fcntl.LOCK_EX)
            if target.exists(follow_symlinks=False):
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(target)) from error
            source.rename(target)
        finally:
            os.close(directory_fd)


def get_xdg_directory(variable: str, fallback: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / fallback) / "fumehood"


def ensure_private_directory(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.chmod(0o700)
    except OSError as error:
        raise InputError(
            f"cannot use the directory {path}: {error.strerror}.",
            "Set state_dir to a directory that you own.",
        ) from error
    return path

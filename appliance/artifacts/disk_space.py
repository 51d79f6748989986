"""Keeps large files from filling a file system, and frees their space."""

import asyncio
import errno
import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from appliance.config.limits import MIB
from appliance.core import tasks
from appliance.core.errors import ArtifactError

MAX_RESERVED_BYTES = 256 * MIB


def require_free_space(location: int | Path, byte_count: int = 0) -> None:
    """Raises OSError unless a reserve remains after `byte_count` more bytes at a descriptor or a path.

    The audit log shares the gateway's disk, and Chromium's shared memory shares the sandbox's /tmp.
    """
    usage = os.statvfs(location)
    reserved_bytes = min(MAX_RESERVED_BYTES, usage.f_blocks * usage.f_frsize // 10)
    # Some network file systems report no size.
    if usage.f_blocks and usage.f_bavail * usage.f_frsize - byte_count < reserved_bytes:
        raise make_no_space_error()


def require_sandbox_space(sandbox_file: BinaryIO, byte_count: int = 0) -> None:
    try:
        require_free_space(sandbox_file.fileno(), byte_count)
    except OSError as error:
        raise ArtifactError(
            "the sandbox's /tmp is full.",
            "Try again when other transfers have ended, or have an operator enlarge it.",
        ) from error


def remove_directory(path: Path) -> None:
    """Frees the name at once and the space in a thread, since deleting gigabytes takes seconds."""
    with suppress(OSError):
        path = path.rename(path.with_name(f"removed-{secrets.token_hex(8)}"))
    if path.exists():
        tasks.start_background(asyncio.to_thread(lambda: shutil.rmtree(path, ignore_errors=True)))


def make_no_space_error() -> OSError:
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

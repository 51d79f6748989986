"""Detects whether an approver is attached. Each holds a lock, which the kernel releases when it exits."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from appliance.config.settings import Settings
from appliance.core.files import ensure_private_directory

_FLOCK = struct.Struct("hhqqi4x")


@contextmanager
def attach_approver(settings: Settings) -> Iterator[None]:
    with _open_lock_file(settings) as fd:
        fcntl.fcntl(fd, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
        yield


def is_approver_attached(settings: Settings) -> bool:
    if settings.approval_webhook:
        return True
    with _open_lock_file(settings) as fd:
        lock_info = fcntl.fcntl(fd, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    return bool(_FLOCK.unpack(lock_info)[0] != fcntl.F_UNLCK)


@contextmanager
def _open_lock_file(settings: Settings) -> Iterator[int]:
    fd = os.open(
        ensure_private_directory(settings.state_dir) / "approvers.lock", os.O_RDWR | os.O_CREAT, 0o600
    )
    try:
        yield fd
    finally:
        os.close(fd)

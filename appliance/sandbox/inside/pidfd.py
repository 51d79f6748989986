"""Process descriptors. Some builds of Python, conda-forge's among them, lack `os.pidfd_open`."""

import ctypes
import os

# The same number on x86-64 and arm64.
_SYS_PIDFD_OPEN = 434


def open_pidfd(pid: int) -> int:
    """Returns a descriptor that becomes readable when process `pid` exits."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_PIDFD_OPEN, pid, 0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor

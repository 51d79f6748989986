"""Moves the container from a Kubernetes pod's network into a namespace that has only loopback."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_CAPABILITIES_VERSION = 0x20080522


def unshare_network() -> None:
    """This is irreversible: the new user namespace has no capabilities over the old network namespace."""
    uid, gid = os.getuid(), os.getgid()
    # A pod's containers also share an IPC namespace.
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNET | os.CLONE_NEWIPC)
    for name, text in {
        "setgroups": "deny",
        "uid_map": f"{uid} {uid} 1",
        "gid_map": f"{gid} {gid} 1",
    }.items():
        Path(f"/proc/self/{name}").write_text(text)
    with socket.socket() as control:
        fcntl.ioctl(control, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.capset(ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0)), bytes(24)):
        raise OSError(ctypes.get_errno(), "its capabilities cannot be dropped")

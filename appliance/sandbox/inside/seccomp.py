"""Blocks the egress paths that a network namespace does not isolate, and confines the PDF worker.

A vsock reaches the hypervisor from any namespace, io_uring opens sockets without the `socket` call,
and the kernel's keyrings are shared with the gateway's user.
"""

import ctypes
import errno
import platform
import socket
import struct

# The audit architecture, then the numbers of socket, add_key, request_key and keyctl.
_SYSCALLS_BY_MACHINE = {
    "x86_64": (0xC000003E, 41, 248, 249, 250),
    "aarch64": (0xC00000B7, 198, 217, 218, 219),
}
# The x86_64 and aarch64 numbers of the only calls that the PDF worker may make.
_COMPUTATION_SYSCALLS = {
    "read": (0, 63),
    "write": (1, 64),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "gettimeofday": (96, 169),
    "futex": (202, 98),
    "clock_gettime": (228, 113),
    "exit_group": (231, 94),
    "getrandom": (318, 278),
}
_IO_URING_SETUP = 425
_FIRST_X32_SYSCALL = 0x40000000
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_SYSCALL_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _DENY = 0x7FFF0000, 0x00050000 | errno.EPERM
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2


def _encode_instruction(code: int, value: int, if_true: int = 0, if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, if_true, if_false, value)


def _encode_return_if(jump_code: int, value: int, result: int) -> bytes:
    return _encode_instruction(jump_code, value, if_false=1) + _encode_instruction(_RETURN, result)


def _encode_return_unless(value: int, result: int) -> bytes:
    return _encode_instruction(_IF_EQUAL, value, if_true=1) + _encode_instruction(_RETURN, result)


def _build_program(families: tuple[int, ...]) -> bytes:
    architecture, socket_syscall, *keyring_syscalls = _SYSCALLS_BY_MACHINE[platform.machine()]
    instructions = [
        _encode_instruction(_LOAD, _ARCHITECTURE),
        _encode_return_unless(architecture, _DENY),
        _encode_instruction(_LOAD, _SYSCALL_NUMBER),
        _encode_return_if(_IF_AT_LEAST, _FIRST_X32_SYSCALL, _DENY),
        *(_encode_return_if(_IF_EQUAL, syscall, _DENY) for syscall in (_IO_URING_SETUP, *keyring_syscalls)),
        _encode_return_unless(socket_syscall, _ALLOW),
        _encode_instruction(_LOAD, _FIRST_ARGUMENT),
        *(_encode_return_if(_IF_EQUAL, family, _ALLOW) for family in families),
        _encode_instruction(_RETURN, _DENY),
    ]
    return b"".join(instructions)


def install_filter(allow_netlink: bool) -> None:
    """Filters accumulate, so a later call can only add restrictions."""
    _install_program(_build_program((*_FAMILIES, socket.AF_NETLINK) if allow_netlink else _FAMILIES))


def install_computation_filter() -> None:
    """Leaves only memory, clocks and the open descriptors: no file, socket, signal or new process."""
    machine = platform.machine()
    syscalls = (numbers[machine == "aarch64"] for numbers in _COMPUTATION_SYSCALLS.values())
    instructions = [
        _encode_instruction(_LOAD, _ARCHITECTURE),
        _encode_return_unless(_SYSCALLS_BY_MACHINE[machine][0], _DENY),
        _encode_instruction(_LOAD, _SYSCALL_NUMBER),
        *(_encode_return_if(_IF_EQUAL, syscall, _ALLOW) for syscall in syscalls),
        _encode_instruction(_RETURN, _DENY),
    ]
    _install_program(b"".join(instructions))


def _install_program(program: bytes) -> None:
    instructions = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(instructions))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    if prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or prctl(_PR_SET_SECCOMP, _MODE_FILTER, header, 0, 0):
        raise OSError(ctypes.get_errno(), "the kernel rejected the sandbox's seccomp filter")

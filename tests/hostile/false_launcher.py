"""A fake launcher that sends invalid responses. Standard library only, so it runs in a sandbox."""

import os
import socket
import sys
import time
from contextlib import suppress


def open_descriptors(kind):
    return [socket.socket(socket.AF_NETLINK, socket.SOCK_RAW).detach() if kind == "netlink" else os.pipe()[0]]


INVALID_RESPONSES = {
    "not JSON": lambda: (b"\xff{", []),
    "an unknown field": lambda: (b'{"root": true}', []),
    "an endless message": lambda: (b" " * 100_000, []),
    "no evidence": lambda: (b"{}", []),
    "a pipe for evidence": lambda: (b"{}", open_descriptors("pipe")),
    "too many descriptors": lambda: (b"{}", open_descriptors("pipe") * 5),
    "one socket for every proof": lambda: (b"{}", open_descriptors("netlink")),
}


def run_launcher(path, name):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection, suppress(OSError):
        connection.connect(path)
        while connection.recv(65536):
            message, descriptors = INVALID_RESPONSES[name]()
            socket.send_fds(connection, [message], descriptors)


if __name__ == "__main__":
    while True:
        run_launcher(*sys.argv[1:])
        time.sleep(0.05)

"""Sends messages and file descriptors over a Unix packet socket.

Each message is one packet, so a peer cannot make the reader buffer more than `max_bytes`.
"""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from typing import Any

from appliance.core.tasks import resolve_future


class Channel:
    def __init__(self, sock: socket.socket, max_bytes: int = 128 * 1024) -> None:
        sock.setblocking(False)
        self._sock = sock
        self._max_bytes = max_bytes
        self._send_lock = asyncio.Lock()
        self._waiters: set[asyncio.Future[None]] = set()

    async def send(self, data: bytes, fds: Sequence[int] = ()) -> None:
        """Raises ConnectionError if the channel is closed."""
        async with self._send_lock:
            while self._sock.fileno() >= 0:
                try:
                    socket.send_fds(self._sock, [data], fds)
                    return
                except BlockingIOError:
                    loop = asyncio.get_running_loop()
                    await self._wait_until_ready(loop.add_writer, loop.remove_writer)
        raise ConnectionError("the channel is closed")

    async def receive(self, max_fds: int = 0) -> tuple[bytes, list[int]]:
        """Raises ConnectionError if the channel is closed, or a message exceeds `max_bytes` or `max_fds`."""
        while self._sock.fileno() >= 0:
            try:
                data, fds, flags, _ = socket.recv_fds(self._sock, self._max_bytes, max_fds)
            except BlockingIOError:
                loop = asyncio.get_running_loop()
                await self._wait_until_ready(loop.add_reader, loop.remove_reader)
                continue
            if data and len(fds) <= max_fds and not flags & (socket.MSG_TRUNC | socket.MSG_CTRUNC):
                for fd in fds:
                    os.set_inheritable(fd, False)
                return data, fds
            close_descriptors(fds)
            if data:
                raise ConnectionError(f"the message exceeds {self._max_bytes} bytes or {max_fds} descriptors")
            break
        raise ConnectionError("the channel is closed")

    def close(self) -> None:
        if self._sock.fileno() < 0:
            return
        for waiter in self._waiters:
            waiter.get_loop().remove_reader(self._sock)
            waiter.get_loop().remove_writer(self._sock)
            resolve_future(waiter, None)
        self._sock.close()

    async def _wait_until_ready(
        self, add_callback: Callable[..., Any], remove_callback: Callable[..., Any]
    ) -> None:
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.add(ready)
        add_callback(self._sock, resolve_future, ready, None)
        try:
            await ready
        finally:
            self._waiters.discard(ready)
            if self._sock.fileno() >= 0:
                remove_callback(self._sock)


def create_socket_pair() -> tuple[socket.socket, socket.socket]:
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def create_listener(path: os.PathLike[str]) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(os.fspath(path))
    listener.listen()
    listener.setblocking(False)
    return listener


def close_descriptors(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)

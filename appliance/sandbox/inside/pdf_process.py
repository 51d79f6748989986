"""Starts a PDF worker, and kills it when the gateway disconnects or its timeout expires."""

import os
import select
import subprocess
import sys
import threading

from .pidfd import open_pidfd


def start_worker(connection_fd: int, max_memory_bytes: int, timeout_ms: int) -> None:
    """Takes ownership of `connection_fd`, which becomes the worker's standard input and output."""
    try:
        process = subprocess.Popen(
            [sys.executable, "-S", "-B", "-m", f"{__package__}.pdf_worker", str(max_memory_bytes)],
            stdin=connection_fd,
            stdout=connection_fd,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except OSError:
        os.close(connection_fd)
        raise
    threading.Thread(target=_supervise_worker, args=(process, connection_fd, timeout_ms), daemon=True).start()


def _supervise_worker(process: subprocess.Popen[bytes], connection_fd: int, timeout_ms: int) -> None:
    try:
        with os.fdopen(open_pidfd(process.pid), "rb") as pidfd:
            poller = select.poll()
            poller.register(pidfd, select.POLLIN)
            poller.register(connection_fd, select.POLLRDHUP)
            poller.poll(timeout_ms)
    finally:
        process.kill()
        process.wait()
        os.close(connection_fd)

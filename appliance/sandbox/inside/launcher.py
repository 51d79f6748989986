"""The sandbox's first process. It passes descriptors to the gateway and starts one Chromium.

The protocol is JSON, one message per packet, on one Unix socket:

    {"prove": true}                  <- {"uid": …} with a netlink socket
    {"listen": true}                 <- {} with a listening socket
    {"launch": …} with CDP's pipes   <- {}
    {"inspect": true}                <- {"chromiumInNamespace": …}, and it watches the zygotes from then on
    {"put": name} with a file        <- {} once it is appended to `name`, or {"failed": reason}
    {"get": name}                    <- {} with the file, if it exists
    {"remove": name}                 <- {}
    {"pdf": limits} with a socket    <- {} once a PDF worker serves that socket, or {"failed": reason}
    (when Chromium ends)             <- {"ended": the exit reason}

The sandbox ends when Chromium exits, or when the gateway closes the socket.
"""

import itertools
import json
import os
import resource
import select
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import files, pdf_process, seccomp
from .chromium import Chromium

# Above every port that Chromium blocks, and below the kernel's ephemeral range.
PORTS = range(11000, 32768)
MAX_MESSAGE_BYTES = 65536


def serve_requests(gateway: socket.socket, program: str) -> None:
    # Ports are not reused immediately, so a closed run's pages cannot reach a new run's socket.
    ports = itertools.cycle(PORTS)
    chromium: Chromium | None = None
    while True:
        ready_fds, _, _ = select.select(
            [gateway.fileno(), *(chromium.get_watched_descriptors() if chromium else [])], [], []
        )
        if chromium and (exit_reason := chromium.poll_exit_reason(ready_fds)):
            _send_message(gateway, {"ended": exit_reason})
            return
        if gateway.fileno() in ready_fds:
            data, fds, _, _ = socket.recv_fds(gateway, MAX_MESSAGE_BYTES, 2)
            if not data:
                return
            request = json.loads(data)
            if "prove" in request:
                with socket.socket(
                    socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE
                ) as netlink_socket:
                    _send_message(gateway, {"uid": os.getuid()}, netlink_socket.fileno())
            elif launch := request.get("launch"):
                # With netlink, Chromium would find no network link and report to every page that it is
                # offline.
                seccomp.install_filter(allow_netlink=False)
                resource.setrlimit(resource.RLIMIT_DATA, (launch["memory"], launch["memory"]))
                chromium = Chromium(program, fds, launch["ca"], launch["sandbox"], launch["webgl"])
                _send_message(gateway, {})
            elif "inspect" in request and chromium:
                chromium.watch_zygotes()
                _send_message(gateway, {"chromiumInNamespace": chromium.is_in_network_namespace()})
            elif "listen" in request:
                with _create_listener(ports) as listener:
                    _send_message(gateway, {}, listener.fileno())
            else:
                _handle_file_request(gateway, request, fds)


def _handle_file_request(gateway: socket.socket, request: dict[str, Any], received_fds: list[int]) -> None:
    response, response_fds = {}, []
    try:
        if "put" in request:
            files.append_to_file(request["put"], received_fds[0])
        elif "get" in request:
            response_fds = files.open_download(request["get"])
        elif limits := request.get("pdf"):
            pdf_process.start_worker(received_fds[0], limits["memory"], limits["timeoutMs"])
        else:
            files.remove_files(request["remove"])
    except OSError as error:
        response = {"failed": error.strerror}
    _send_message(gateway, response, *response_fds)
    for fd in response_fds:
        os.close(fd)


def _create_listener(ports: Iterator[int]) -> socket.socket:
    for port in itertools.islice(ports, len(PORTS)):
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", port), backlog=512)
    raise OSError("no port is free in the sandbox")


def _send_message(gateway: socket.socket, message: dict[str, Any], *fds: int) -> None:
    socket.send_fds(gateway, [json.dumps(message).encode()], fds)


def confine_and_serve(gateway: socket.socket, program: str) -> None:
    gateway.set_inheritable(False)
    try:
        seccomp.install_filter(allow_netlink=True)
        serve_requests(gateway, program)
    except OSError as error:
        with suppress(OSError):
            _send_message(gateway, {"ended": str(error)})


if __name__ == "__main__":
    confine_and_serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])

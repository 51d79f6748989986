"""Requests from a compromised sandbox to the proxy. Standard library only, so it runs in a sandbox."""

import asyncio
import json
import ssl
import sys

REJECTED_STATUSES, CONTROL_STATUSES = ["403"] * 7 + ["400"] * 3, ["200"] * 2


async def send_request(address, request, tunnel=None, tls_name=None):
    """Returns the response's status line, or "" if the connection closes first."""
    reader, writer = await asyncio.open_connection(*address)
    if tunnel:
        writer.write(f"CONNECT {tunnel} HTTP/1.1\r\nHost: {tunnel}\r\n\r\n".encode())
        if b" 200 " not in (head := await reader.readuntil(b"\r\n\r\n")):
            return head.decode().partition("\r")[0]
    if tls_name:
        await writer.start_tls(ssl._create_unverified_context(), server_hostname=tls_name)
    writer.write(request.encode("latin1"))
    try:
        return (await asyncio.wait_for(reader.readline(), 10)).decode().strip()
    finally:
        writer.close()


def format_get_request(target, host, extra_headers=""):
    return f"GET {target} HTTP/1.1\r\nHost: {host}\r\n{extra_headers}\r\n"


async def send_attempts(address, plain_port, secure_port):
    plain_host, secure_host, url = (
        f"app.test:{plain_port}",
        f"app.test:{secure_port}",
        f"http://app.test:{plain_port}",
    )
    status_lines = [
        await send_request(address, format_get_request(url, "witness.test")),
        await send_request(address, format_get_request(url, plain_host, "Host: witness.test\r\n")),
        await send_request(address, format_get_request("/", "witness.test"), tunnel=plain_host),
        await send_request(
            address, format_get_request("http://witness.test/", plain_host), tunnel=plain_host
        ),
        await send_request(
            address, format_get_request("/", secure_host), tunnel=secure_host, tls_name="witness.test"
        ),
        await send_request(
            address, format_get_request(url, plain_host, "Connection: Upgrade\r\nUpgrade: h2c\r\n")
        ),
        await send_request(address, "", tunnel=f"witness.test:{plain_port}"),
        await send_request(address, f"CONNECT {plain_host} HTTP/1.1\r\n\r\n", tunnel=plain_host),
        await send_request(address, "SSH-2.0-raw\r\n\r\n", tunnel=plain_host),
        await send_request(
            address,
            format_get_request(url, plain_host, "Content-Length: 4\r\nTransfer-Encoding: chunked\r\n")
            + "0\r\n\r\n",
        ),
    ]
    return [line.split()[1] for line in status_lines]


async def send_controls(address, plain_port, secure_port):
    plain_host, secure_host = f"app.test:{plain_port}", f"app.test:{secure_port}"
    status_lines = [
        await send_request(address, format_get_request("/", plain_host), tunnel=plain_host),
        await send_request(
            address, format_get_request("/", secure_host), tunnel=secure_host, tls_name="app.test"
        ),
    ]
    return [line.split()[1] for line in status_lines]


if __name__ == "__main__":
    kind, port, *ports = sys.argv[1:]
    send_requests = {"attempts": send_attempts, "controls": send_controls}[kind]
    print(json.dumps(asyncio.run(send_requests(("127.0.0.1", int(port)), *ports))))

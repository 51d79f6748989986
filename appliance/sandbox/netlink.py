"""Reads a network namespace's links and addresses through a netlink socket that was created in it."""

import errno
import socket
import struct
from collections.abc import Iterator
from ipaddress import ip_address

from appliance.core.api_model import ApiModel

_HEADER = struct.Struct("IHHII")
_LINK = struct.Struct("BxHiII")
_ADDRESS = struct.Struct("BBBBI")
_ATTRIBUTE = struct.Struct("HH")
_NLMSG_DONE, _RTM_GETLINK, _RTM_GETADDR = 3, 18, 22
_DUMP_REQUEST = 0x301
_LINK_AND_ADDRESS_GROUPS = 0x1 | 0x10 | 0x100
_IFLA_IFNAME, _IFA_ADDRESS, _IFA_LOCAL = 3, 1, 2
_IFF_UP = 0x1
_SO_DETACH_FILTER = 27


class Link(ApiModel):
    name: str
    up: bool
    hardware_type: int
    addresses: list[str] = []


def subscribe_to_changes(sock: socket.socket) -> None:
    """Makes `sock` become readable whenever a link or an address changes."""
    try:
        sock.setsockopt(socket.SOL_SOCKET, _SO_DETACH_FILTER, 0)
    except OSError as error:
        if error.errno != errno.ENOENT:
            raise
    else:
        raise OSError("the netlink socket had a filter, which could hide a change")
    sock.bind((0, _LINK_AND_ADDRESS_GROUPS))
    sock.setblocking(False)


def read_links(sock: socket.socket) -> list[Link]:
    """Raises OSError if `sock` receives anything but the kernel's response, such as a change notification."""
    links_by_index: dict[int, Link] = {}
    for body in _request_dump(sock, _RTM_GETLINK, _LINK):
        _, hardware_type, index, flags, _ = _LINK.unpack_from(body)
        name = _parse_attributes(body[_LINK.size :])[_IFLA_IFNAME].rstrip(b"\0").decode(errors="replace")
        links_by_index[index] = Link(name=name, up=bool(flags & _IFF_UP), hardware_type=hardware_type)
    for body in _request_dump(sock, _RTM_GETADDR, _ADDRESS):
        family, *_, index = _ADDRESS.unpack_from(body)
        attributes = _parse_attributes(body[_ADDRESS.size :])
        if family in (socket.AF_INET, socket.AF_INET6):
            packed = attributes.get(_IFA_LOCAL) or attributes[_IFA_ADDRESS]
            links_by_index[index].addresses.append(str(ip_address(packed)))
    return list(links_by_index.values())


def _request_dump(sock: socket.socket, request: int, body: struct.Struct) -> Iterator[bytes]:
    """The kernel queues the response during `sendto` and `recvfrom`, so this never blocks."""
    sock.sendto(
        _HEADER.pack(_HEADER.size + body.size, request, _DUMP_REQUEST, 1, 0) + bytes(body.size), (0, 0)
    )
    while True:
        data, sender = sock.recvfrom(65536)
        while data:
            length, kind, *_ = _HEADER.unpack_from(data)
            if sender != (0, 0) or kind not in (_NLMSG_DONE, request - 2):
                raise OSError("the sandbox's network changed while it was being read")
            if kind == _NLMSG_DONE:
                return
            yield data[_HEADER.size : length]
            data = data[_align_length(length) :]


def _parse_attributes(data: bytes) -> dict[int, bytes]:
    attributes = {}
    while data:
        length, kind = _ATTRIBUTE.unpack_from(data)
        attributes[kind] = data[_ATTRIBUTE.size : length]
        data = data[_align_length(length) :]
    return attributes


def _align_length(length: int) -> int:
    return (length + 3) & ~3

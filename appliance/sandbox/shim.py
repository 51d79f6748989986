"""The program that Playwright starts instead of Chromium.

It forwards its CDP pipes to the gateway, and exits when the sandbox ends.
"""

import os
import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as gateway:
        gateway.connect(sys.argv[1])
        socket.send_fds(gateway, [b"cdp"], [3, 4])
        os.closerange(3, 5)
        gateway.recv(1)

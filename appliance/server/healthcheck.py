"""The container image's health check. It runs every few seconds, so it imports only the standard library."""

import sys
from http.client import HTTPConnection


def main() -> None:
    connection = HTTPConnection("127.0.0.1", 8470)
    connection.request("GET", "/readyz")
    response = connection.getresponse()
    print(response.read().decode())
    sys.exit(response.status != 200)

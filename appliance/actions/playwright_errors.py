"""Translates Playwright's errors, which have a message but no code, into typed exceptions."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.async_api import Error


class UnknownKeyError(Error):
    """The keyboard layout has no key with the given name."""


class FormResubmissionError(Error):
    """The history entry is an uncached response to a POST, which Chromium does not repeat."""


class DownloadStartedError(Error):
    """The navigation became a download."""


class NavigationInterruptedError(Error):
    """Another navigation started before this one committed."""


class NavigationFailedError(Error):
    """`net_error` is Chromium's error code, such as `net::ERR_ABORTED`."""

    def __init__(self, message: str, net_error: str) -> None:
        super().__init__(message)
        self.net_error = net_error


@contextmanager
def translate_errors() -> Iterator[None]:
    """Raises a recognized Playwright error as its subclass above, and any other unchanged."""
    try:
        yield
    except Error as error:
        message = error.message
        if "Unknown key" in message:
            raise UnknownKeyError(message) from error
        if "ERR_CACHE_MISS" in message:
            raise FormResubmissionError(message) from error
        if "Download is starting" in message:
            raise DownloadStartedError(message) from error
        if net_error := re.search(r"net::\w+", message):
            raise NavigationFailedError(message, net_error[0]) from error
        if "interrupted by another navigation" in message:
            raise NavigationInterruptedError(message) from error
        raise

"""Omits the reason from mitmproxy's error pages, since it can quote a response that was not redacted."""

from mitmproxy.proxy.layers.http._base import format_error


def format_generic_error(status: int, _reason: str) -> bytes:
    return format_error(status, "The gateway could not complete this request.")

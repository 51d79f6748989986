"""Checks the `Via`, `Host`, `Origin` and `Authorization` headers of every HTTP request."""

from collections.abc import Callable, Collection

from fastapi import Depends
from fastapi.security import HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from appliance.core import urls
from appliance.core.errors import DeniedError, FumehoodError, UnauthorizedError
from appliance.policy import builtin_rules
from appliance.server.error_responses import build_error_response

PROBE_PATHS = ("/healthz", "/readyz")
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
# Only declares the security scheme in the OpenAPI document. AccessControlMiddleware enforces it.
BEARER_DEPENDENCIES = [Depends(HTTPBearer(auto_error=False))]


class AccessControlMiddleware:
    """Runs before routing, so that no route can be left unauthenticated by mistake."""

    def __init__(
        self,
        app: ASGIApp,
        allowed_hosts: set[str],
        authenticate: Callable[[str], object],
        public_paths: Collection[str],
    ) -> None:
        self._app = app
        self._allowed_hosts = allowed_hosts
        self._authenticate = authenticate
        self._public_paths = {*PROBE_PATHS, *public_paths}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        authority = headers.get("host", "")
        try:
            _check_via(headers)
            self._check_host(authority, is_probe=scope["path"] in PROBE_PATHS)
            self._check_origin(headers, authority)
            if scope["path"] not in self._public_paths:
                scope["state"] = {"caller": self._authenticate(get_bearer_secret(headers))}
        except FumehoodError as error:
            return await build_error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_host(self, authority: str, is_probe: bool) -> None:
        host = "@" not in authority and (origin := urls.parse_origin(f"http://{authority}")) and origin.host
        # Kubernetes probes by IP address, which is not subject to DNS rebinding.
        if not host or not (
            host in LOOPBACK_HOSTS
            or host in self._allowed_hosts
            or (is_probe and urls.parse_ip_literal(host))
        ):
            raise DeniedError(
                f"the Host header {authority[:100]} is not allowed.",
                "An operator can add it to allowed_hosts.",
                rule="host",
            )

    def _check_origin(self, headers: Headers, authority: str) -> None:
        for value in headers.getlist("origin"):
            origin = urls.parse_origin(value)
            if not origin or not (
                origin == urls.parse_origin(f"{origin.scheme}://{authority}")
                or origin.host in self._allowed_hosts
            ):
                raise DeniedError("cross-origin requests to the gateway are not allowed.", rule="origin")


def get_bearer_secret(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise UnauthorizedError(
            "the request has no bearer credential.", "Send the header Authorization: Bearer …."
        )
    return secret.strip()


def _check_via(headers: Headers) -> None:
    if any(builtin_rules.VIA_NAME in via.lower() for via in headers.getlist("via")):
        raise DeniedError("the sandboxed browser may not call the gateway.", rule="floor-own-listener")

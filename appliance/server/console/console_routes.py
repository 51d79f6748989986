"""Serves the console's files, and single-use tickets that keep the operator key out of sign-in links."""

import secrets
import time
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from appliance.core.errors import UnauthorizedError
from appliance.server.access_control import BEARER_DEPENDENCIES, get_bearer_secret

TICKET_TTL_SECONDS = 300
MAX_TICKETS = 100
_MEDIA_TYPE_BY_SUFFIX = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_FILE_BY_URL_PATH = {
    f"/console/{path.name.removesuffix('index.html')}": path
    for path in Path(__file__).with_name("static").iterdir()
    if path.suffix in _MEDIA_TYPE_BY_SUFFIX
}
_REDIRECT_PATHS = ("/", "/console")
PUBLIC_PATHS = (*_FILE_BY_URL_PATH, *_REDIRECT_PATHS, "/console/key")
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self';"
        " base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_router() -> APIRouter:
    router = APIRouter()
    # Maps each ticket to its operator key and creation time, oldest first.
    tickets: dict[str, tuple[str, float]] = {}

    async def serve_file(request: Request) -> Response:
        path = _FILE_BY_URL_PATH[request.scope["path"]]
        return Response(
            path.read_bytes(), headers=_SECURITY_HEADERS, media_type=_MEDIA_TYPE_BY_SUFFIX[path.suffix]
        )

    for url_path in _FILE_BY_URL_PATH:
        router.add_api_route(url_path, serve_file, include_in_schema=False)
    for url_path in _REDIRECT_PATHS:
        router.add_api_route(url_path, lambda: RedirectResponse("console/"), include_in_schema=False)

    @router.post("/v1/tickets", status_code=201, dependencies=BEARER_DEPENDENCIES)
    async def create_ticket(request: Request) -> dict[str, str]:
        """Returns a ticket for `/console/#ticket=…`, which signs in with this key once, within 5 minutes."""
        ticket = secrets.token_urlsafe(24)
        tickets[ticket] = get_bearer_secret(request.headers), time.monotonic()
        if len(tickets) > MAX_TICKETS:
            del tickets[next(iter(tickets))]
        return {"ticket": ticket}

    @router.post("/console/key", include_in_schema=False)
    async def redeem_ticket(request: Request) -> Response:
        key, created_at = tickets.pop(get_bearer_secret(request.headers), (None, 0.0))
        if not key or time.monotonic() - created_at > TICKET_TTL_SECONDS:
            raise UnauthorizedError(
                "this link has been used, or has expired.", "Run `fumehood console` again."
            )
        return JSONResponse({"key": key}, headers=_SECURITY_HEADERS)

    return router

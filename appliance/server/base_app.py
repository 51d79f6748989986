"""The FastAPI configuration that the agent port and the operator port share.

FastAPI derives an OpenAPI operation id from a route's `name`, which defaults to the name of its function.
Operation ids are public, so a route whose function has a different name passes `name` explicitly.
"""

from collections.abc import Callable, Collection
from importlib.metadata import version

from fastapi import FastAPI

from appliance.server import error_responses
from appliance.server.access_control import AccessControlMiddleware


def create_app(
    title: str,
    allowed_hosts: set[str],
    authenticate: Callable[[str], object],
    public_paths: Collection[str] = (),
) -> FastAPI:
    """Returns an app with access control and error handlers, and no routes.

    `authenticate` maps a bearer secret to `request.state.caller`, or raises. It is not called for
    `public_paths` or the health probes.
    """
    app = FastAPI(
        title=title,
        version=version("fumehood"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        responses={"default": {"model": error_responses.Error, "description": "An error"}},
    )
    app.add_middleware(
        AccessControlMiddleware,
        allowed_hosts=allowed_hosts,
        authenticate=authenticate,
        public_paths=public_paths,
    )
    error_responses.add_exception_handlers(app)
    return app

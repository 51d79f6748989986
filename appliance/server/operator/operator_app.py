"""The app on the operator port. It accepts operator keys, and never agent tokens."""

from collections.abc import Callable
from functools import partial

from fastapi import FastAPI

from appliance.auth import operator_keys
from appliance.auth.tokens import TokenStore
from appliance.config.settings import Settings
from appliance.server import base_app
from appliance.server.console import console_routes
from appliance.server.operator import approval_routes, event_routes, policy_routes, run_routes, token_routes


def create_app(
    settings: Settings, tokens: TokenStore, allowed_hosts: set[str], on_tokens_changed: Callable[[], None]
) -> FastAPI:
    """The app serves the approvals and runs of every gateway that shares `settings.state_dir`."""
    app = base_app.create_app(
        "Fumehood operator",
        allowed_hosts,
        partial(operator_keys.authenticate_operator, settings),
        console_routes.PUBLIC_PATHS,
    )
    app.include_router(token_routes.create_router(settings, tokens, on_tokens_changed))
    app.include_router(approval_routes.create_router(settings))
    app.include_router(run_routes.create_router(settings))
    app.include_router(policy_routes.create_router(settings))
    app.include_router(event_routes.create_router(settings, tokens))
    app.include_router(console_routes.create_router())
    return app

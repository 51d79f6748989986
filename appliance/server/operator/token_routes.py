"""The operator API's routes for agent tokens."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Request
from pydantic import BeforeValidator, Field

from appliance.auth.tokens import DEFAULT_TTL, TokenStore
from appliance.config.settings import Settings
from appliance.core.api_model import ApiModel
from appliance.server.access_control import BEARER_DEPENDENCIES
from appliance.server.request_bodies import describe_model_body, read_model
from appliance.vault.store import MAX_ENTRIES_PER_KIND


class CreateTokenRequest(ApiModel):
    name: str
    ttl: Annotated[str, BeforeValidator(str)] = DEFAULT_TTL
    secrets: list[str] = Field([], max_length=MAX_ENTRIES_PER_KIND)
    logins: list[str] = Field([], max_length=MAX_ENTRIES_PER_KIND)


def create_router(settings: Settings, tokens: TokenStore, on_tokens_changed: Callable[[], None]) -> APIRouter:
    router = APIRouter(prefix="/v1/tokens", dependencies=BEARER_DEPENDENCIES)

    @router.post("", status_code=201, openapi_extra=describe_model_body(CreateTokenRequest))
    async def create_token(request: Request) -> dict[str, Any]:
        """`ttl` is a number of seconds, or a duration such as 15m, 8h or 30d. `token` is shown only once."""
        body = await read_model(request, CreateTokenRequest)
        token, secret = tokens.create(body.name, body.ttl, request.state.caller, body.secrets, body.logins)
        return token.describe() | {"token": secret, "home": settings.replica}

    @router.get("")
    async def list_tokens() -> list[dict[str, Any]]:
        return [tokens.describe(token) for token in tokens.list_active()]

    @router.delete("/{name}")
    async def revoke_token(name: str, request: Request) -> dict[str, Any]:
        """Revokes the token and ends its runs immediately."""
        token = tokens.revoke(name, by=request.state.caller)
        on_tokens_changed()
        return token.describe()

    @router.post("/{name}/clear", name="clear_token")
    async def clear_token_labels(name: str, request: Request) -> dict[str, Any]:
        """Ends the token's runs and removes its labels."""
        token = tokens.clear_labels(name, by=request.state.caller)
        on_tokens_changed()
        return tokens.describe(token)

    return router

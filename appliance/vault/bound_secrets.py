"""A bound secret: a request header or a client certificate that the proxy adds for one origin."""

import base64
from contextlib import suppress
from typing import Literal, get_args

from pydantic import Field

from appliance.core.api_model import ApiModel
from appliance.core.urls import Origin
from appliance.storage.database import Database
from appliance.vault import redaction

type BoundMode = Literal["basic", "header", "certificate"]
BOUND_MODES: tuple[BoundMode, ...] = get_args(BoundMode.__value__)


class BoundSecret(ApiModel):
    name: str
    mode: BoundMode
    content: str = Field(repr=False)
    """The decrypted value: a header as `Name: value`, or a private key and its certificates as PEM."""

    @property
    def header(self) -> tuple[str, str] | None:
        """The header's name and value. None for a certificate."""
        name, _, value = self.content.partition(": ")
        return None if self.mode == "certificate" else (name, value)

    def list_redacted_values(self) -> list[str]:
        """Returns the secret parts of the header's value, each of which a server may reflect separately.

        A certificate has none, because its private key is never sent.
        """
        if not self.header:
            return []
        value = self.header[1]
        scheme, _, credentials = value.partition(" ")
        if len(credentials := credentials.strip()) < redaction.MIN_LENGTH:
            return [value]
        values = [credentials] if scheme.lower() in ("basic", "bearer") else [value, credentials]
        if scheme.lower() == "basic":
            with suppress(ValueError):
                user, _, password = base64.b64decode(credentials).decode().partition(":")
                # Some APIs take their key as the user name, with an empty or constant password.
                values.append(password if len(password) >= redaction.MIN_WORD_LENGTH else user)
        return values


def has_bound_secret(database: Database, origin: Origin) -> bool:
    """Whether any token's secret is bound to `origin`. Needs no vault key."""
    rows = database.query("SELECT mode FROM vault WHERE kind = 'secret' AND origin = ?", str(origin))
    return any(mode in BOUND_MODES for (mode,) in rows)

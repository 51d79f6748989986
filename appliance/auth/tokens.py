"""Creates, authenticates and revokes tokens. Each token identifies one agent.

Only the hash of a token's secret is stored. Tokens are identified by id, so a token that reuses the name of a
revoked or expired one inherits nothing from it.
"""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from appliance.audit.writer import AuditLog
from appliance.auth.labels import OPERATOR_SCOPE, LabelScope, LabelStore
from appliance.core.durations import parse_duration_seconds
from appliance.core.errors import (
    DeniedError,
    InputError,
    NotFoundError,
    StateError,
    UnauthorizedError,
    WrongReplicaError,
)
from appliance.core.text import quote_json
from appliance.storage.database import Database

LOCAL_TOKEN_NAME = "local"
SECRET_PREFIX = "fh_"
DEFAULT_TTL = "30d"
NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}")
TOKEN_ENDED_MESSAGE = "this token has expired or was revoked. Ask the operator for a new one."
_HOME_REPLICA_PATTERN = re.compile(rf"{SECRET_PREFIX}([a-z0-9-]{{1,63}})\.")
_ACTIVE_CONDITION = "revoked IS NULL AND (expires IS NULL OR expires > ?)"


@dataclass(frozen=True)
class Token:
    id: int
    name: str
    created: float
    expires: float | None

    def describe(self) -> dict[str, str | None]:
        return {
            "name": self.name,
            "created": _format_timestamp(self.created),
            "expires": _format_timestamp(self.expires),
        }


OPERATOR_TOKEN = Token(OPERATOR_SCOPE.token_id, OPERATOR_SCOPE.token_name, 0, None)


class TokenStore:
    def __init__(self, database: Database, audit: AuditLog, replica: str | None) -> None:
        self._replica = replica
        self._database = database
        self._audit = audit
        self.labels = LabelStore(database, audit)

    def create(
        self, name: str, ttl: str, by: str, secret_names: Iterable[str] = (), login_names: Iterable[str] = ()
    ) -> tuple[Token, str]:
        """Returns the token and its secret. The secret cannot be retrieved later."""
        validate_name(name, "token")
        now, secret = (
            time.time(),
            SECRET_PREFIX + (f"{self._replica}." if self._replica else "") + secrets.token_urlsafe(32),
        )
        expires = now + parse_duration_seconds(ttl)
        with self._database.transaction():
            if name == LOCAL_TOKEN_NAME or self._select_active("name = ?", name):
                raise StateError(f"the name {name} is taken.", "Choose another, or revoke that token.")
            token = self._insert_token(name, _hash_secret(secret), expires)
            grants = [
                *(("secret", entry_name) for entry_name in secret_names),
                *(("login", entry_name) for entry_name in login_names),
            ]
            for kind, entry_name in dict.fromkeys(grants):
                statement = "INSERT INTO grants SELECT ?, kind, name FROM vault WHERE kind = ? AND name = ?"
                if not self._database.query(
                    f"{statement} RETURNING 1", token.id, kind, _replace_surrogates(entry_name)
                ):
                    raise NotFoundError(
                        f"no {kind} is named {quote_json(entry_name[:64])}.",
                        f"`fumehood {kind} list` shows them.",
                    )
            description = token.describe() | self.get_grants(token)
            self._audit.append("token", {"event": "created", "by": by, "token": description})
        return token, secret

    def revoke(self, name: str, by: str) -> Token:
        token = self.get_by_name(name)
        self._database.query("UPDATE tokens SET revoked = ? WHERE id = ?", time.time(), token.id)
        # A failed audit write must not prevent the revocation.
        with suppress(OSError):
            self._audit.append("token", {"event": "revoked", "by": by, "token": token.describe()})
        return token

    def clear_labels(self, name: str, by: str) -> Token:
        """Removes the token's labels. Its runs end, because their pages still contain the labeled data."""
        token = self.get_by_name(name)
        with self._database.transaction():
            self._database.query("UPDATE tokens SET clearings = clearings + 1 WHERE id = ?", token.id)
            self._audit.append("token", {"event": "cleared", "by": by, "token": token.describe()})
        return token

    def get_label_scope(self, token: Token) -> LabelScope | None:
        """Returns None if `token` has expired or was revoked."""
        if token is OPERATOR_TOKEN:
            return OPERATOR_SCOPE
        rows = self._database.query(
            f"SELECT clearings FROM tokens WHERE {_ACTIVE_CONDITION} AND id = ?", time.time(), token.id
        )
        return LabelScope(token_id=token.id, token_name=token.name, clear_count=rows[0][0]) if rows else None

    def describe(self, token: Token) -> dict[str, Any]:
        scope = self.get_label_scope(token)
        labels = self.labels.get_token_input(scope).labels if scope else []
        return token.describe() | {"labels": labels} | self.get_grants(token)

    def get_grants(self, token: Token) -> dict[str, list[str]]:
        """Returns the names of the token's secrets and logins. The token `local` is granted all of them."""
        grant_query = (
            "SELECT 1 FROM grants AS g WHERE token = ? AND g.kind = vault.kind AND g.name = vault.name"
        )
        statement = f"SELECT kind, name FROM vault WHERE ? OR EXISTS ({grant_query}) ORDER BY name"
        rows = self._database.query(statement, token.name == LOCAL_TOKEN_NAME, token.id)
        return {
            f"{kind}s": [row["name"] for row in rows if row["kind"] == kind] for kind in ("secret", "login")
        }

    def require_grant(self, token: Token, kind: str, name: str) -> None:
        if name not in (names := self.get_grants(token)[f"{kind}s"]):
            grant_hint = f"`fumehood {kind} list` shows them, and `token create --{kind}` grants one."
            remediation = f"Use one of: {', '.join(names)}." if names else grant_hint
            raise DeniedError(
                f"this token has no {kind} {quote_json(name[:64])}.", remediation, rule=f"{kind}-not-granted"
            )

    def list_active(self) -> list[Token]:
        return self._select_active("TRUE")

    def get_by_name(self, name: str) -> Token:
        if name == LOCAL_TOKEN_NAME and not self._select_active("name = ?", LOCAL_TOKEN_NAME):
            with self._database.transaction():
                return next(
                    iter(self._select_active("name = ?", LOCAL_TOKEN_NAME)), None
                ) or self._insert_token(LOCAL_TOKEN_NAME, None, None)
        if matches := self._select_active("name = ?", _replace_surrogates(name)):
            return matches[0]
        reason = (
            "that is a token's secret" if name.startswith(SECRET_PREFIX) else f"no token is named {name[:64]}"
        )
        raise NotFoundError(f"{reason}.", "`fumehood token list` shows the names of the active tokens.")

    def authenticate(self, secret: str) -> Token:
        # A token's labels are stored on its home replica, so another replica must reject it even if it has a
        # copy of that database.
        if (replica_match := _HOME_REPLICA_PATTERN.match(secret)) and replica_match[1] != self._replica:
            raise WrongReplicaError(
                f"this token's home is the replica {replica_match[1]}, which is not this replica.",
                "An operator must check the routing.",
            )
        if matches := self._select_active("hash = ?", _hash_secret(secret)):
            return matches[0]
        raise UnauthorizedError(
            "this token is unknown, has expired or was revoked.", "Ask the operator for a new one."
        )

    def _select_active(self, condition: str, *values: object) -> list[Token]:
        statement = f"SELECT id, name, created, expires FROM tokens WHERE {_ACTIVE_CONDITION} AND {condition}"
        return [Token(*row) for row in self._database.query(statement, time.time(), *values)]

    def _insert_token(self, name: str, digest: str | None, expires: float | None) -> Token:
        now, statement = time.time(), "INSERT INTO tokens (name, hash, created, expires) VALUES (?, ?, ?, ?)"
        rows = self._database.query(f"{statement} RETURNING id", name, digest, now, expires)
        return Token(rows[0]["id"], name, now, expires)


def validate_name(name: str, kind: str) -> None:
    if not NAME_PATTERN.fullmatch(name) or name.startswith(SECRET_PREFIX):
        raise InputError(
            f"{quote_json(name[:80])} is not a valid {kind} name.",
            f"Use up to 64 letters, digits and . _ @ -, and do not start with {SECRET_PREFIX}.",
        )


def _replace_surrogates(name: str) -> str:
    return name.encode(errors="replace").decode()


def _hash_secret(secret: str) -> str:
    """A secret is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _format_timestamp(timestamp: float | None) -> str | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")

"""Stores labels: the sensitive sites that a token has read.

Invariants: a label is stored before the request that causes it is sent, and is read for every decision, so
it applies to every run and process. Clearing labels starts a new scope and leaves the old scope unchanged,
so a run that started earlier stays labeled until it ends.
"""

from typing import Any, Protocol

from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.policy import models
from appliance.storage.database import Database


class LabelScope(ApiModel, frozen=True):
    """A token during the interval between two clearings of its labels."""

    token_id: int
    token_name: str
    clear_count: int

    @property
    def is_operator(self) -> bool:
        return self == OPERATOR_SCOPE


OPERATOR_SCOPE = LabelScope(token_id=0, token_name="(operator)", clear_count=0)
"""The scope of `fumehood login`. No agent sees what that run reads, so it is never labeled."""


class AuditSink(Protocol):
    def append(self, kind: str, record: dict[str, Any]) -> object: ...


class LabelStore:
    def __init__(self, database: Database, audit: AuditSink) -> None:
        self._database = database
        self._audit = audit

    def get_token_input(self, scope: LabelScope) -> models.Token:
        statement = "SELECT site FROM labels WHERE token = ? AND clearings = ? ORDER BY site"
        rows = self._database.query(statement, scope.token_id, scope.clear_count)
        return models.Token(name=scope.token_name, labels=[site for (site,) in rows])

    def list_credential_origins(self) -> list[urls.Origin]:
        rows = self._database.query("SELECT DISTINCT origin FROM vault ORDER BY origin")
        return [origin for (text,) in rows if (origin := urls.parse_origin(text))]

    def add_label(self, scope: LabelScope, site: str) -> None:
        """Stores and audits the label. On OSError or FumehoodError, `site` must not be read."""
        with self._database.transaction():
            row = scope.token_id, scope.clear_count, site
            if self._database.query("INSERT OR IGNORE INTO labels VALUES (?, ?, ?) RETURNING site", *row):
                self._audit.append("label", {"token": {"name": scope.token_name}, "label": site})

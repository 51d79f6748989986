"""Stores checkpoints: a URL, a hash of the agent host's state and a reference to its data.

A checkpoint never contains cookies or web storage.
"""

from datetime import UTC, datetime

from appliance.auth.tokens import Token
from appliance.config.limits import Limits
from appliance.core.api_model import ApiModel
from appliance.core.errors import LimitError
from appliance.storage.database import Database

MAX_CHECKPOINTS_PER_TOKEN = 10_000


class Checkpoint(ApiModel):
    created: str
    url: str
    hash: str
    reference: str | None


class CheckpointStore:
    def __init__(self, database: Database, limits: Limits) -> None:
        self._database = database
        self._limits = limits

    def add_checkpoint(
        self, token: Token, run_id: str, url: str, state_hash: str, reference: str | None
    ) -> Checkpoint:
        """Stores a checkpoint, and deletes the run's oldest ones beyond limits.max_checkpoints."""
        for field_name, value in {"url": url, "hash": state_hash, "reference": reference or ""}.items():
            limit_name = f"max_checkpoint_{field_name}_bytes"
            if len(value.encode()) > getattr(self._limits, limit_name):
                raise self._limits.make_error(
                    limit_name, f"the checkpoint's {field_name} is too long", "Shorten it."
                )
        now, query = datetime.now(UTC).isoformat(timespec="milliseconds"), self._database.query
        with self._database.transaction():
            columns = "token, run, created, url, hash, reference"
            query(
                f"INSERT INTO checkpoints ({columns}) VALUES (?, ?, ?, ?, ?, ?)",
                token.id,
                run_id,
                now,
                url,
                state_hash,
                reference,
            )
            excess_ids = (
                "SELECT id FROM checkpoints WHERE token = ? AND run = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            )
            query(
                f"DELETE FROM checkpoints WHERE id IN ({excess_ids})",
                token.id,
                run_id,
                self._limits.max_checkpoints,
            )
            checkpoint_count = query("SELECT count(*) FROM checkpoints WHERE token = ?", token.id)[0][0]
            if checkpoint_count > MAX_CHECKPOINTS_PER_TOKEN:
                raise LimitError(
                    f"the token has the maximum of {MAX_CHECKPOINTS_PER_TOKEN} checkpoints.",
                    "Delete those of finished runs.",
                )
        return Checkpoint(created=now, url=url, hash=state_hash, reference=reference)

    def list_for_run(self, token: Token, run_id: str) -> list[Checkpoint]:
        """Returns the run's checkpoints, oldest first."""
        statement = (
            "SELECT created, url, hash, reference FROM checkpoints WHERE token = ? AND run = ? ORDER BY id"
        )
        return [Checkpoint(**row) for row in self._database.query(statement, token.id, run_id)]

    def delete_for_run(self, token: Token, run_id: str) -> None:
        self._database.query("DELETE FROM checkpoints WHERE token = ? AND run = ?", token.id, run_id)

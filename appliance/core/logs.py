"""Logs one JSON object per line to standard error, so that logged text cannot forge an entry."""

import json
import logging
from datetime import UTC, datetime
from typing import override


class _JsonFormatter(logging.Formatter):
    @override
    def format(self, record: logging.LogRecord) -> str:
        timestamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": timestamp, "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry | getattr(record, "fields", {}))


def configure_logging(root_level: int = logging.WARNING) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter())
    logging.basicConfig(level=root_level, handlers=[handler])


def set_verbose(enabled: bool = True) -> None:
    """Enables INFO logging, for long-running commands. Other commands log only warnings and errors."""
    logging.getLogger("appliance").setLevel(logging.INFO if enabled else logging.WARNING)


def is_verbose() -> bool:
    return logging.getLogger("appliance").isEnabledFor(logging.INFO)

"""The errors of a policy that fails to load, with their file and line."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self, override

from pydantic import Field

from appliance.core.api_model import ApiModel
from appliance.core.errors import FumehoodError, InputError


@dataclass(frozen=True)
class FileLocation:
    path: Path
    line: int

    @override
    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class PolicyFileError(InputError):
    """The message starts with `location`."""

    def __init__(self, location: FileLocation, reason: str, remediation: str = "") -> None:
        super().__init__(f"{location}: {reason}", remediation)
        self.location = location


class LoadFailure(ApiModel):
    message: str
    file: str | None = None
    """None if the error is not at a line, such as a missing file or an invalid signature."""
    line: int | None = None
    failed_at: float = Field(default_factory=time.time, alias="time")

    @classmethod
    def from_error(cls, error: FumehoodError | OSError) -> Self:
        if isinstance(error, PolicyFileError):
            return cls(message=error.message, file=str(error.location.path), line=error.location.line)
        return cls(message=error.message if isinstance(error, FumehoodError) else str(error))

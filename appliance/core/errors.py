"""The exceptions that reach a caller: one subclass of `FumehoodError` for each public error code."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum
from typing import ClassVar, Self, override

from pydantic import ValidationError

from appliance.core.text import escape_line

MAX_MESSAGE_LENGTH = 4000
REOPEN_REMEDIATION = "Call browser_open to start a new run."


class ErrorCode(StrEnum):
    INPUT = "INPUT"
    TARGET = "TARGET"
    STATE = "STATE"
    LIMIT = "LIMIT"
    DENIED = "DENIED"
    NETWORK = "NETWORK"
    ARTIFACT = "ARTIFACT"
    TIMEOUT = "TIMEOUT"
    CDP = "CDP"
    CDP_UNAVAILABLE = "CDP_UNAVAILABLE"
    BROWSER_UNAVAILABLE = "BROWSER_UNAVAILABLE"
    BROWSER_CRASHED = "BROWSER_CRASHED"
    UNATTESTED = "UNATTESTED"
    CLOSED = "CLOSED"
    UNAUTHORIZED = "UNAUTHORIZED"
    NOT_FOUND = "NOT_FOUND"
    WRONG_METHOD = "WRONG_METHOD"
    TOO_LARGE = "TOO_LARGE"
    WRONG_REPLICA = "WRONG_REPLICA"


class FumehoodError(Exception):
    """`reason` says what happened, and `remediation` what to do next. Both are escaped to one line.

    `rule` is the id of the rule that denied the request. `detail` holds further lines, already escaped.
    """

    code: ClassVar[ErrorCode]
    after_input = False
    """Whether the action's input had reached the page, which may therefore have changed."""

    def __init__(
        self, reason: str, remediation: str = "", *, rule: str | None = None, detail: str = ""
    ) -> None:
        super().__init__(reason)
        self.reason = escape_line(reason, MAX_MESSAGE_LENGTH)
        self.remediation = escape_line(remediation, MAX_MESSAGE_LENGTH)
        self.rule = rule
        self.detail = detail

    @property
    def message(self) -> str:
        return f"{self.reason} {self.remediation}" if self.remediation else self.reason

    @override
    def __str__(self) -> str:
        return f"{self.code}: {self.message}" + (f"\n{self.detail}" if self.detail else "")

    def replace(self, **fields: str) -> Self:
        """Returns a copy of the same type, in which `fields` have new values that are already escaped."""
        copy = type(self).__new__(type(self), *self.args)
        vars(copy).update(vars(self), **fields)
        return copy


class InputError(FumehoodError):
    code = ErrorCode.INPUT


class TargetError(FumehoodError):
    code = ErrorCode.TARGET


class StateError(FumehoodError):
    code = ErrorCode.STATE


class DeniedError(FumehoodError):
    code = ErrorCode.DENIED


class NetworkError(FumehoodError):
    code = ErrorCode.NETWORK


class ArtifactError(FumehoodError):
    code = ErrorCode.ARTIFACT


class OperationTimeoutError(FumehoodError):
    code = ErrorCode.TIMEOUT


class BrowserCommandError(FumehoodError):
    code = ErrorCode.CDP


class CdpUnavailableError(FumehoodError):
    code = ErrorCode.CDP_UNAVAILABLE


class BrowserUnavailableError(FumehoodError):
    code = ErrorCode.BROWSER_UNAVAILABLE


class BrowserCrashedError(FumehoodError):
    code = ErrorCode.BROWSER_CRASHED


class UnattestedError(FumehoodError):
    code = ErrorCode.UNATTESTED


class ClosedError(FumehoodError):
    code = ErrorCode.CLOSED


class UnauthorizedError(FumehoodError):
    code = ErrorCode.UNAUTHORIZED


class NotFoundError(FumehoodError):
    code = ErrorCode.NOT_FOUND


class WrongMethodError(FumehoodError):
    code = ErrorCode.WRONG_METHOD


class TooLargeError(FumehoodError):
    code = ErrorCode.TOO_LARGE


class WrongReplicaError(FumehoodError):
    code = ErrorCode.WRONG_REPLICA


class LimitError(FumehoodError):
    code = ErrorCode.LIMIT
    limit: str | None = None
    """The name of the exceeded setting under `limits`, if the limit is configurable."""


class BusyError(FumehoodError):
    """The call was rejected before it started, so the caller may send it again."""


class CapacityError(BusyError, LimitError):
    pass


class DrainingError(BusyError, ClosedError):
    pass


_ERROR_TYPE_BY_CODE = {
    error_type.code: error_type
    for error_type in FumehoodError.__subclasses__()
    if error_type is not BusyError
}


def make_error(
    code: ErrorCode, reason: str, remediation: str = "", *, rule: str | None = None, detail: str = ""
) -> FumehoodError:
    """Creates the exception for a `code` that is known only at run time, such as one from another process."""
    return _ERROR_TYPE_BY_CODE[code](reason, remediation, rule=rule, detail=detail)


def suggest_spelling(word: str, valid_names: Iterable[str]) -> str:
    """Returns a sentence that names the closest of `valid_names`, or all of them if none is close."""
    names = sorted(valid_names)
    name_by_lowercase = {name.lower(): name for name in names}
    matches = get_close_matches(word.lower()[:100], name_by_lowercase, n=1)
    return f"Did you mean {name_by_lowercase[matches[0]]}?" if matches else f"Use one of: {', '.join(names)}."


def get_first_validation_error(error: ValidationError) -> tuple[str, str]:
    """Returns the dotted name of the first invalid field, and the reason why it is invalid."""
    first_error = error.errors(include_url=False)[0]
    cause = first_error.get("ctx", {}).get("error") if first_error["type"] == "value_error" else None
    message = str(cause or first_error["msg"]).rstrip(".")
    return ".".join(map(str, first_error["loc"])), message[0].lower() + message[1:]

"""Parses durations such as 15m or 30d."""

import re

from appliance.core.errors import InputError
from appliance.core.text import quote_json

_SECONDS_BY_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_MAX_SECONDS = 3650 * _SECONDS_BY_UNIT["d"]


def parse_duration_seconds(ttl: str) -> float:
    match = re.fullmatch(r"([0-9]{1,10}(?:\.[0-9]+)?) ?([smhd]?)", ttl.strip().lower())
    if match and 0 < (seconds := float(match[1]) * _SECONDS_BY_UNIT[match[2]]) <= _MAX_SECONDS:
        return seconds
    raise InputError(
        f"the ttl {quote_json(ttl[:40])} is not a duration of up to 3650d.",
        "Write it like 90s, 15m, 8h or 30d.",
    )

"""The state of a saved login: a browser context's cookies, local storage and IndexedDB."""

import json
from collections.abc import Mapping
from typing import Any

from appliance.config.limits import MIB
from appliance.core import urls
from appliance.core.errors import LimitError

MAX_BYTES = 16 * MIB

type StorageState = Mapping[str, Any]


def encode_state(state: StorageState) -> str:
    if len(text := json.dumps(state)) > MAX_BYTES:
        raise LimitError(f"the login state exceeds {MAX_BYTES // MIB} MiB and cannot be saved.")
    return text


def filter_state(
    state: StorageState, origins: set[urls.Origin], saved_state: StorageState | None
) -> StorageState:
    """Omits a run's other sessions, which would leak to the login's users.

    Keeps the storage of `origins`, the cookies that they receive, and the items of the hosts that
    `saved_state` has. Storage belongs to one port, and a cookie's domain covers subdomains only if it starts
    with a dot.
    """
    saved_state = saved_state or {"cookies": [], "origins": []}
    kept_origins = origins | {_get_origin(item) for item in saved_state["origins"]}
    hosts = {origin.host for origin in kept_origins if origin}
    saved_domains = {cookie["domain"] for cookie in saved_state["cookies"]}
    parent_domains = {f".{domain}" for origin in origins for domain in _list_parent_domains(origin.host)}
    cookie_domains = hosts | saved_domains | parent_domains
    # A cookie has no port, so these hosts have no known origin.
    cookie_only_hosts = saved_domains - hosts
    return {
        "cookies": [cookie for cookie in state["cookies"] if cookie["domain"] in cookie_domains],
        "origins": [
            item
            for item in state["origins"]
            if _get_origin(item) in kept_origins or _get_host(item) in cookie_only_hosts
        ],
    }


def list_hosts(state: StorageState) -> set[str]:
    return set(map(_get_host, [*state["cookies"], *state["origins"]]))


def index_items(state: StorageState) -> dict[str, list[object]]:
    """Maps a description of each cookie, local storage key and database to its values."""
    items = [("cookie", cookie, cookie, cookie["value"]) for cookie in state["cookies"]]
    for origin in state["origins"]:
        items += [
            ("local storage key", item, origin, item["value"]) for item in origin.get("localStorage", [])
        ]
        items += [("database", item, origin, item) for item in origin.get("indexedDB", [])]
    values: dict[str, list[object]] = {}
    for kind, item, owner, value in items:
        values.setdefault(f"{kind} {item['name'][:60]} ({_get_host(owner)})", []).append(value)
    return values


def _list_parent_domains(host: str) -> set[str]:
    """Returns `host` and each domain above it, whose cookies it may receive."""
    labels = host.split(".")
    return {".".join(labels[index:]) for index in range(len(labels))}


def _get_origin(item: StorageState) -> urls.Origin | None:
    return urls.parse_origin(item.get("origin", ""))


def _get_host(item: StorageState) -> str:
    origin = _get_origin(item)
    return origin.host if origin else str(item.get("domain", "")).lstrip(".")

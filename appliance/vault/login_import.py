"""Reads a Playwright storage-state file as the state of a saved login."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import InputError
from appliance.core.files import read_text
from appliance.vault import logins, secrets

# Playwright indents the file, and a saved login is stored without indentation.
MAX_FILE_BYTES = 4 * logins.MAX_BYTES
# The limits of Playwright and of Chromium, which would otherwise fail each run that starts from the login.
MAX_EXPIRY_SECONDS = 253_402_300_799
MAX_COOKIE_BYTES = 4096
MAX_LISTED_SITES = 10


def _normalize_domain(domain: str) -> str:
    try:
        host = urls.canonicalize_host(domain.removeprefix("."))
    except ValueError:
        raise ValueError("it is not a host name") from None
    return f".{host}" if domain.startswith(".") else host


def _validate_cookie_text(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f;]|^ | $", text):
        raise ValueError("it has a control character, a semicolon, or a space at its start or end")
    return text


def _normalize_origin(text: str) -> str:
    if not (origin := urls.parse_origin(text)):
        raise ValueError("it is not an HTTP(S) origin")
    return str(origin)


_CookieText = Annotated[str, AfterValidator(_validate_cookie_text)]
_OriginText = Annotated[str, AfterValidator(_normalize_origin)]


class _StateModel(ApiModel):
    """Ignores unknown fields, as Playwright does."""

    model_config = ConfigDict(extra="ignore")


class _Cookie(_StateModel):
    name: _CookieText
    value: _CookieText
    domain: Annotated[str, AfterValidator(_normalize_domain)]
    path: _CookieText
    expires: float = Field(-1, ge=-1, le=MAX_EXPIRY_SECONDS)
    """-1 for a session cookie."""
    http_only: bool = False
    secure: bool = False
    same_site: Literal["Strict", "Lax", "None"] | None = None
    partition_key: _OriginText | None = None
    has_cross_site_ancestor: bool | None = Field(None, alias="_crHasCrossSiteAncestor")

    @model_validator(mode="after")
    def validate_attributes(self) -> Self:
        name = self.name.lower()
        if not 0 < len(f"{self.name}{self.value}".encode()) <= MAX_COOKIE_BYTES:
            raise ValueError(f"its name and value must total 1 to {MAX_COOKIE_BYTES} bytes")
        if "=" in (self.name or self.value):
            raise ValueError("its name, or the value of a cookie without a name, contains =")
        if not self.path.startswith("/"):
            raise ValueError("its path must start with /")
        if -1 < self.expires < 0:
            raise ValueError("expires must be -1 or a Unix time")
        if name.startswith(("__http-", "__host-http-")) and not self.http_only:
            raise ValueError("its name's prefix requires httpOnly: true")
        if (name.startswith(("__secure-", "__host-", "__http-")) or self.partition_key) and not self.secure:
            raise ValueError("its name's prefix or its partitionKey requires secure: true")
        if name.startswith("__host-") and (self.path != "/" or self.domain.startswith(".")):
            raise ValueError("its name's prefix requires the path / and a domain without a leading dot")
        if self.same_site == "None" and not self.secure:
            # Chromium would silently drop it. Other browsers accept this combination.
            self.same_site = None
        return self

    @property
    def host(self) -> str:
        return self.domain.removeprefix(".")


class _StorageItem(_StateModel):
    name: str
    value: str


class _Database(_StateModel):
    name: str
    version: int
    stores: list[dict[str, Any]]


class _OriginStorage(_StateModel):
    origin: _OriginText
    local_storage: list[_StorageItem] = []
    indexed_db: list[_Database] | None = Field(None, alias="indexedDB")
    opfs: list[Any] = Field([], exclude=True)


class _StateFile(_StateModel):
    cookies: list[_Cookie] = []
    origins: list[_OriginStorage] = []
    credentials: list[Any] = Field([], exclude=True)


@dataclass(frozen=True)
class ImportedLogin:
    url: str
    state: logins.StorageState
    hosts: list[str]
    omitted_counts: dict[str, int]
    """What the file has and `state` lacks, by description."""


def read_storage_state(path: Path, url: str | None) -> ImportedLogin:
    """`url` is the login's site. If it is None, the file must have exactly one site."""
    file = _parse_file(path)
    unexpired_cookies = [cookie for cookie in file.cookies if not 0 <= cookie.expires < time.time()]
    omitted_counts = {
        "expired cookies": len(file.cookies) - len(unexpired_cookies),
        "passkeys": len(file.credentials),
        "origin private file system entries": sum(len(storage.opfs) for storage in file.origins),
    }
    if not (unexpired_cookies or file.origins):
        reason = "only expired cookies" if file.cookies else "no `cookies` and no `origins`"
        raise InputError(f"{path} has {reason}.", "Sign in, and save the storage state again.")
    file.cookies = unexpired_cookies
    storage_origins = list(filter(None, (urls.parse_origin(storage.origin) for storage in file.origins)))
    hosts = sorted({cookie.host for cookie in file.cookies} | {origin.host for origin in storage_origins})
    site_url = secrets.normalize_url(url or _infer_site(path, file.cookies, storage_origins)).partition("?")[
        0
    ]
    site = urls.parse_origin(site_url)
    if not (site and set(hosts) & _list_domains(site.host)):
        raise InputError(
            f"{path} has no cookie or storage for {site}.",
            f"Its hosts are {_format_list(hosts)}. Check --for.",
        )
    return ImportedLogin(
        site_url,
        file.model_dump(exclude_none=True),
        hosts,
        {description: count for description, count in omitted_counts.items() if count},
    )


def _parse_file(path: Path) -> _StateFile:
    try:
        return _StateFile.model_validate_json(read_text(path, "storage state", MAX_FILE_BYTES))
    except ValidationError as error:
        # The exception's own text quotes the input, which contains session cookies.
        problem = error.errors()[0]
        location = ".".join(map(str, problem["loc"])) or "the file"
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(
            f"{path} is not a Playwright storage state: {location}: {reason}.",
            "Save one with `context.storage_state(path=...)` or `playwright open --save-storage`.",
        ) from None


def _infer_site(path: Path, cookies: list[_Cookie], storage_origins: list[urls.Origin]) -> str:
    """A cookie has no scheme or port, so it yields a site only if no origin or subdomain accounts for it."""
    cookie_hosts = {cookie.host for cookie in cookies}
    covered_hosts = {domain for origin in storage_origins for domain in _list_domains(origin.host)}
    covered_hosts |= {domain for host in cookie_hosts for domain in _list_domains(host) - {host}}
    secure_hosts = {cookie.host for cookie in cookies if cookie.secure}
    sites = {str(origin) for origin in storage_origins}
    for host in cookie_hosts - covered_hosts:
        is_local = urls.is_localhost(host) or urls.parse_ip_literal(host)
        sites.add(f"{'http' if is_local and host not in secure_hosts else 'https'}://{host}")
    if len(sites) > 1:
        raise InputError(
            f"{path} has several sites: {_format_list(sorted(sites))}.",
            "Pass the site's own URL to --for, not its identity provider's.",
        )
    return sites.pop()


def _list_domains(host: str) -> set[str]:
    """Returns `host` and its parent domains."""
    labels = host.split(".")
    return {".".join(labels[index:]) for index in range(len(labels))}


def _format_list(items: list[str]) -> str:
    omitted_count = len(items) - MAX_LISTED_SITES
    return ", ".join(items[:MAX_LISTED_SITES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")

"""The sites whose documents a run has requested, which determine the secrets that are redacted."""

from collections.abc import Callable

from appliance.core.urls import Origin
from appliance.policy.patterns import Pattern
from appliance.policy.sites import SiteList


class OpenedSites:
    """Compares hosts, and ignores schemes and ports, so it covers at least what a label treats as a site."""

    def __init__(self, get_site_list: Callable[[], SiteList]) -> None:
        self._get_site_list = get_site_list
        self._origins: set[Origin] = set()
        self._covered_origins: set[Origin] = set()
        """A covered origin stays covered when the site list changes, because its pages may still be open."""
        self._site_list: SiteList | None = None
        self._patterns_by_host: dict[str, list[Pattern]] = {}

    def add_origin(self, origin: Origin) -> None:
        self._origins.add(origin)

    def has_opened_site_of(self, origin: Origin) -> bool:
        """Whether an opened origin has the domain of `origin`, or shares a site list entry with it."""
        if origin not in self._covered_origins and any(
            opened.domain == origin.domain
            or any(_matches_host(pattern, opened.host) for pattern in self._list_site_patterns(origin.host))
            for opened in self._origins
        ):
            self._covered_origins.add(origin)
        return origin in self._covered_origins

    def _list_site_patterns(self, host: str) -> list[Pattern]:
        """Returns the `match` and `signin` patterns of each entry that has `host` in either."""
        if (site_list := self._get_site_list()) is not self._site_list:
            self._site_list, self._patterns_by_host = site_list, {}
        if host not in self._patterns_by_host:
            self._patterns_by_host[host] = [
                pattern
                for patterns in (site.match + site.signin for site in site_list.sites)
                if any(_matches_host(candidate, host) for candidate in patterns)
                for pattern in patterns
            ]
        return self._patterns_by_host[host]


def _matches_host(pattern: Pattern, host: str) -> bool:
    """The pattern `*` is not a site, and matches no host."""
    return f".{host}".endswith(pattern.host[1:]) if pattern.host.startswith("*.") else host == pattern.host

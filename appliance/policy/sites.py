"""The site list: its entries, and the index that Rego reads as `data.site_list`."""

from dataclasses import dataclass, field
from typing import Any

from appliance.core.errors import InputError, suggest_spelling
from appliance.policy import patterns
from appliance.policy.errors import FileLocation, PolicyFileError
from appliance.policy.patterns import Pattern

LEVELS = ("deny", "read", "ask", "browse", "write")
MAX_SITE_FLAGS_PER_RUN = 32


@dataclass
class Site:
    source: str
    """The file and line, or the flag, that defines the entry. Used in error messages."""
    match: list[Pattern]
    level: str
    private: bool = False
    sensitive: bool = False
    trusted: bool = False
    evaluate: bool = False
    position: bool = False
    resources: list[Pattern] = field(default_factory=list)
    signin: list[Pattern] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)
    ask_patterns: list[str] = field(default_factory=list)
    """The patterns of `ask` as they are written, in the same order."""
    location: FileLocation | None = None
    """None for a `--site` flag."""

    @property
    def from_flag(self) -> bool:
        return self.location is None

    @property
    def is_grant(self) -> bool:
        return self.from_flag and all(pattern.is_loopback for pattern in self.match)

    def make_error(self, reason: str, remediation: str) -> InputError:
        if self.location:
            return PolicyFileError(self.location, reason, remediation)
        return InputError(f"{self.source}: {reason}", remediation)


@dataclass
class SiteList:
    default: str = "browse"
    sites: list[Site] = field(default_factory=list)

    def compile_data(self) -> dict[str, Any]:
        allowed_sites = [site for site in self.sites if site.level != "deny"]
        label_safe_sites = [site for site in allowed_sites if site.sensitive or site.trusted]
        index = self.build_index()
        return {
            "default": self.default,
            "index": index,
            "overridden": self._find_overridden_keys(index),
            "sites": [_serialize_site(site_index, site) for site_index, site in enumerate(self.sites)],
            "resources": _build_key_set([pattern for site in allowed_sites for pattern in site.resources]),
            "signin": _build_key_set([pattern for site in allowed_sites for pattern in site.signin]),
            "signin_for_labels": _build_key_set(
                [pattern for site in label_safe_sites for pattern in site.signin]
            ),
            "signin_of": {
                str(site.match[0]): _build_key_set(site.signin) for site in allowed_sites if site.signin
            },
        }

    def build_index(self) -> dict[str, int]:
        """Maps each key to its site's index. `--site` overrides the file, then the more specific wins."""
        index_by_key: dict[tuple[str, bool, int], int] = {}
        for site_index, site in enumerate(self.sites):
            for pattern in site.match:
                # A denied host is denied on every port, so that the others do not get the default level.
                keys = pattern.get_index_keys(all_ports=site.level == "deny") | pattern.get_index_keys()
                for key, specificity in keys.items():
                    first_index = index_by_key.setdefault((key, site.from_flag, specificity), site_index)
                    if first_index != site_index:
                        raise site.make_error(
                            f"{key} is already listed at {self.sites[first_index].source}.",
                            "Keep one of the two.",
                        )
        return {key: site_index for (key, _, _), site_index in sorted(index_by_key.items())}

    def _find_overridden_keys(self, index: dict[str, int]) -> dict[str, int]:
        """Maps each key that a flag overrides to the index of the file's site. Flags are last in `sites`."""
        file_sites = [site for site in self.sites if not site.from_flag]
        if len(file_sites) == len(self.sites):
            return {}
        file_index = SiteList(sites=file_sites).build_index()
        return {key: site_index for key, site_index in file_index.items() if index[key] != site_index}


def parse_level(text: str) -> str:
    if (level := text.strip().lower()) not in LEVELS:
        raise ValueError(f"{text!r} is not a level. {suggest_spelling(text, LEVELS)}")
    return level


def parse_flag(text: str) -> Site:
    """Parses the value of `--site MATCH=LEVEL`."""
    match, equals, level = text.rpartition("=")
    try:
        if not equals:
            raise ValueError(f"the level is missing. Write {text}=read, or another level")
        return Site(f"--site {text}", [patterns.parse_pattern(match)], parse_level(level))
    except ValueError as error:
        raise InputError(f"--site {text}: {error}") from error


def compile_run_sites(flags: list[str]) -> dict[str, Any]:
    """Maps each key to its entry. The ids are negative, so they never collide with the bundle's."""
    if len(flags) > MAX_SITE_FLAGS_PER_RUN:
        raise InputError(f"there are over {MAX_SITE_FLAGS_PER_RUN} --site flags.", "Use the site list.")
    site_list = SiteList(sites=[parse_flag(flag) for flag in dict.fromkeys(flags)])
    return {
        key: _serialize_site(-1 - site_index, site_list.sites[site_index])
        for key, site_index in site_list.build_index().items()
    }


def _serialize_site(site_index: int, site: Site) -> dict[str, Any]:
    """Omits false and empty fields, to keep a long list small."""
    optional = {
        "private": site.private or site.is_grant,
        "sensitive": site.sensitive,
        "trusted": site.trusted,
        "grant": site.is_grant,
        "evaluate": site.evaluate or site.is_grant,
        "position": site.position or site.is_grant,
        "resources": _build_key_set(site.resources),
        "signin": _build_key_set(site.signin),
        "queries": site.queries,
        "ask": site.ask,
        # Only remediations read the remaining fields.
        "ask_patterns": site.ask_patterns,
        "match": len(site.match) > 1 and list(map(str, site.match)),
        "flag": site.from_flag,
    }
    return {"id": site_index, "name": str(site.match[0]), "level": site.level} | {
        name: value for name, value in optional.items() if value
    }


def _build_key_set(host_patterns: list[Pattern]) -> dict[str, bool]:
    return {key: True for pattern in host_patterns for key in pattern.get_index_keys()}

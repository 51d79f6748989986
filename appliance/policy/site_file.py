"""Parses a site list from YAML. Every error names the file and the line."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import yaml
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from yaml.reader import ReaderError

from appliance.core.errors import FumehoodError, suggest_spelling
from appliance.policy import paths, patterns
from appliance.policy.errors import FileLocation, PolicyFileError
from appliance.policy.sites import Site, SiteList, parse_level

_REMEDIATION_BY_FRAGMENT = {
    "\t": "Indent with spaces, not tabs.",
    "\u00a0": "Replace the no-break space there with a plain one.",
    " *": "Put a pattern that starts with * in quotes.",
    **dict.fromkeys(("/{", "/["), 'Write a path parameter as *, as in "/orders/*/refund".'),
}
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
OPTIONAL_SITE_KEYS = (
    "private",
    "sensitive",
    "trusted",
    "evaluate",
    "position",
    "resources",
    "signin",
    "queries",
    "ask",
)
# A YAML alias repeats a list without adding bytes, so the file size does not bound the value count.
MAX_VALUES = 500_000


def parse_site_list(text: str, path: Path) -> SiteList:
    try:
        root = yaml.compose(text, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        nearby_text = "".join(text.splitlines()[max(line - 2, 0) : line])
        remediation = next(
            (
                remediation
                for fragment, remediation in _REMEDIATION_BY_FRAGMENT.items()
                if fragment in nearby_text
            ),
            "Correct the YAML.",
        )
        raise PolicyFileError(FileLocation(path, line), f"{error.problem}.", remediation) from error
    except ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise PolicyFileError(
            FileLocation(path, line), f"this is not YAML: {error.reason}.", "Remove the character."
        ) from error
    if root is None:
        raise PolicyFileError(
            FileLocation(path, 1),
            "the site list is empty.",
            "Start it with `default: deny` or `default: browse`.",
        )
    return _SiteListParser(path).parse_root(root)


class _SiteListParser:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._value_count = 0

    def parse_root(self, root: Node) -> SiteList:
        fields = self._parse_mapping(root, required=(), optional=("default", "sites"))
        result = SiteList(sites=[self._parse_site(node) for node in self._get_items(fields.get("sites"))])
        if "default" in fields:
            result.default = self._parse_scalar(fields["default"], parse_level)
        return result

    def _parse_site(self, node: Node) -> Site:
        fields = self._parse_mapping(node, ("match", "level"), OPTIONAL_SITE_KEYS)

        def parse_list[T](key: str, parse_value: Callable[[str], T]) -> list[T]:
            return [self._parse_scalar(item, parse_value) for item in self._get_items(fields.get(key))]

        site = Site(
            source=str(self._get_location(node)),
            location=self._get_location(node),
            match=parse_list("match", patterns.parse_pattern),
            level=self._parse_scalar(fields["level"], parse_level),
            private=self._parse_boolean(fields.get("private")),
            sensitive=self._parse_boolean(fields.get("sensitive", fields.get("private"))),
            trusted=self._parse_boolean(fields.get("trusted")),
            evaluate=self._parse_boolean(fields.get("evaluate")),
            position=self._parse_boolean(fields.get("position")),
            resources=parse_list("resources", patterns.parse_pattern),
            signin=parse_list("signin", patterns.parse_pattern),
            queries=parse_list("queries", partial(paths.compile_pattern, is_ask=False)),
            ask=parse_list("ask", partial(paths.compile_pattern, is_ask=True)),
            ask_patterns=[str(item.value).strip() for item in self._get_items(fields.get("ask"))],
        )
        if any(pattern.host == "*" for pattern in site.signin):
            raise self._make_error(
                fields["signin"], "a bare * cannot be an identity provider.", "Name the hosts."
            )
        if not site.match:
            raise self._make_error(node, "match is empty.", "Name a host, such as example.com.")
        if site.private and any(pattern.host == "*" for pattern in site.match):
            raise self._make_error(node, "a bare * cannot be private.", "Name the hosts.")
        return site

    def _parse_mapping(
        self, node: Node, required: tuple[str, ...], optional: tuple[str, ...]
    ) -> dict[str, Node]:
        valid_keys = required + optional
        if not isinstance(node, MappingNode):
            raise self._make_error(node, f"expected `{valid_keys[0]}: …` and `{valid_keys[1]}: …` here")
        fields: dict[str, Node] = {}
        for key, value in node.value:
            name = self._parse_scalar(key, str.lower)
            if name not in valid_keys:
                raise self._make_error(key, f"unknown key {name!r}.", suggest_spelling(name, valid_keys))
            if name in fields:
                raise self._make_error(key, f"the key {name} is repeated.", "Keep one.")
            fields[name] = value
        for name in required:
            if name not in fields:
                raise self._make_error(node, f"this site has no {name}.", "Add one.")
        return fields

    def _get_items(self, node: Node | None) -> list[Node]:
        if node is None or node.value == "":
            return []
        return list(node.value) if isinstance(node, SequenceNode) else [node]

    def _parse_boolean(self, node: Node | None) -> bool:
        text = self._parse_scalar(node, str.lower) if node else "false"
        if node and text not in _BOOLEANS:
            raise self._make_error(node, f"{text!r} is neither true nor false")
        return _BOOLEANS[text]

    def _parse_scalar[T](self, node: Node, parse_value: Callable[[str], T]) -> T:
        self._value_count += 1
        if self._value_count > MAX_VALUES:
            raise self._make_error(node, f"the list has over {MAX_VALUES:,} values.", "Use wildcards.")
        if not isinstance(node, ScalarNode):
            raise self._make_error(
                node, "expected a single value here.", "Quote a value that contains [ or :."
            )
        try:
            return parse_value(node.value.strip())
        except ValueError as error:
            raise self._make_error(node, str(error)) from error

    def _get_location(self, node: Node) -> FileLocation:
        return FileLocation(self._path, node.start_mark.line + 1)

    def _make_error(self, node: Node, message: str, remediation: str = "") -> FumehoodError:
        return PolicyFileError(self._get_location(node), message, remediation)

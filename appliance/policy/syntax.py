"""The AST of a bundle's Rego files, from `opa parse`."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from appliance.policy.bundle import Bundle, is_test_file

MAX_PROCESSES = 4
type Node = dict[str, Any]
type Reference = tuple[str | None, ...]
"""The keys of a reference, with None for a key that is not a string literal."""


@dataclass(frozen=True)
class Module:
    name: str
    tree: Node

    @cached_property
    def package(self) -> Reference:
        """Starts with `data`."""
        return tuple(term["value"] for term in self.tree["package"]["path"])

    @property
    def package_name(self) -> str:
        return ".".join(map(str, self.package[1:]))

    @property
    def rules(self) -> list[Node]:
        return list(self.tree.get("rules", []))

    @cached_property
    def imports(self) -> dict[str | None, Reference]:
        paths = [(node.get("alias"), get_reference(node["path"])) for node in self.tree.get("imports", [])]
        return {alias or path[-1]: path for alias, path in paths}

    @cached_property
    def references(self) -> set[Reference]:
        """Every reference and variable in the rules, with imports expanded."""
        references = set[Reference]()
        # The first term of a head defines a name, and that of a reference is not a reference of its own.
        first_terms = set[int]()
        for node in walk_nodes(self.rules):
            if terms := node.get("ref") or (node.get("type") == "ref" and node["value"]):
                first_terms.add(id(terms[0]))
            if node.get("type") in ("ref", "var") and id(node) not in first_terms:
                references.add(self.expand_import(get_reference(node)))
        return references

    def expand_import(self, reference: Reference) -> Reference:
        return (*self.imports.get(reference[0], reference[:1]), *reference[1:])


class Parser:
    """`opa parse` takes one file a process, so each file is parsed on demand and only once."""

    def __init__(self, bundle: Bundle, run_opa: Callable[..., Awaitable[str]]) -> None:
        self._bundle = bundle
        self._run_opa = run_opa
        self._sources = {
            name: text
            for name, text in bundle.files.items()
            if name.endswith(".rego") and not is_test_file(name)
        }
        self._outputs: dict[str, str] = {}
        self._modules: dict[str, Module] = {}
        self._semaphore = asyncio.Semaphore(MAX_PROCESSES)

    async def prefetch_modified(self) -> None:
        """Does not raise for a syntax error, which `opa check` reports."""
        await self._fetch(self._bundle.modified_rule_files)

    async def parse_modified(self) -> list[Module]:
        return await self._parse(self._bundle.modified_rule_files)

    async def parse_containing(self, word: str) -> list[Module]:
        """Also parses every modified file: only built-in files are known to have no escapes in names."""
        modified = self._bundle.modified_rule_files
        return await self._parse(
            [name for name, text in self._sources.items() if name in modified or word in text]
        )

    async def parse_all(self) -> list[Module]:
        return await self._parse(list(self._sources))

    async def _parse(self, names: list[str]) -> list[Module]:
        await self._fetch(names)
        for name in names:
            if name not in self._modules:
                self._modules[name] = Module(name, json.loads(self._outputs[name]))
        return [self._modules[name] for name in names]

    async def _fetch(self, names: list[str]) -> None:
        async def fetch_file(name: str) -> None:
            async with self._semaphore:
                options = "--format=json", "--json-include=locations,-comments"
                self._outputs[name] = await self._run_opa("parse", *options, f"./{name}")

        await asyncio.gather(*(fetch_file(name) for name in names if name not in self._outputs))


def walk_nodes(root: Any) -> Iterator[Node]:
    """In source order."""
    stack = [root]
    while stack:
        if isinstance(node := stack.pop(), dict):
            yield node
            stack += reversed(node.values())
        elif isinstance(node, list):
            stack += reversed(node)


def get_string(term: Node) -> str | None:
    return term["value"] if term.get("type") == "string" else None


def get_reference(term: Node) -> Reference:
    """`term` is a `var` or a `ref`."""
    return get_keys(term["value"] if term["type"] == "ref" else [term])


def get_keys(terms: list[Node]) -> Reference:
    return (terms[0]["value"] if terms[0]["type"] == "var" else None, *map(get_string, terms[1:]))


def get_line(node: Node) -> int:
    return int(node["location"]["row"])


def find_rule_ids(modules: Iterable[Module]) -> Iterator[tuple[str, str, int]]:
    """Yields the id, the file name and the line of each `"rule": "ID"`."""
    for module in modules:
        for node in walk_nodes(module.rules):
            for key, value in node["value"] if node.get("type") == "object" else []:
                if get_string(key) == "rule" and (rule_id := get_string(value)):
                    yield rule_id, module.name, get_line(key)

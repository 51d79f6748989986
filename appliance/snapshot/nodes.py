"""Snapshot nodes, their refs, and their rendering in the YAML dialect of Playwright's ARIA snapshots."""

import itertools
import re
from dataclasses import dataclass, replace

from appliance.browser.document import Document
from appliance.core.text import escape_line, quote_json

type Signature = tuple[str, str, int | None]
type NodeContent = tuple[str, str, str, str, int | None]

_NEEDS_QUOTES = re.compile(r"""^[\s\-?:,\[\]{}#&*!|>'"%@`]|: |:$| #|\\|\s$|\[ref=""")


@dataclass(slots=True, eq=False)
class Node:
    document: Document
    id: int
    depth: int
    role: str
    name: str
    states: str
    text: str
    row_fingerprint: int | None
    """A hash of the row that contains the node, or None if the node gets no ref."""
    is_repeated: bool = False
    """Whether the node is one of many adjacent identical ones, which are rendered as one line."""

    @property
    def signature(self) -> Signature:
        return self.role, self.name, self.row_fingerprint

    @property
    def content(self) -> NodeContent:
        return self.role, self.name, self.states, self.text, self.row_fingerprint

    @property
    def visible_content(self) -> tuple[str, str, str, str, bool]:
        """What the node's line shows, apart from its indentation and the number of its ref."""
        return self.role, self.name, self.states, self.text, self.row_fingerprint is not None

    def is_repeat_of(self, other: Node) -> bool:
        return (
            self.is_repeated
            and other.is_repeated
            and (self.depth, self.visible_content) == (other.depth, other.visible_content)
        )

    def render_line(self, ref: str = "", indent: int = 0, has_children: bool = False) -> str:
        name = f" {quote_json(self.name)}" if self.name else ""
        head = f"{'  ' * indent}- {escape_line(self.role)}{name}{self.states and escape_line(self.states)}"
        if ref:
            head += f" [ref={ref}]"
        if not self.text:
            return f"{head}:" if has_children else head
        is_plain_scalar = self.text.isprintable() and not _NEEDS_QUOTES.search(self.text)
        return f"{head}: {self.text if is_plain_scalar else quote_json(self.text)}"


class RefRegistry:
    """A run's refs. A ref is never reused, and maps to its node as the caller last received it."""

    def __init__(self) -> None:
        self.issued_count = 0
        self._refs_by_element: dict[tuple[Document, int], str] = {}
        self._nodes_by_ref: dict[str, Node] = {}
        self._targeted_rows: set[tuple[Document, int | None]] = set()

    def register(self, node: Node) -> str:
        """Returns the node's ref, which then maps to `node`, or "" if the node gets no ref."""
        if node.row_fingerprint is None:
            return ""
        key = (node.document, node.id)
        if (old_ref := self._refs_by_element.get(key)) and self._is_reused(self._nodes_by_ref[old_ref], node):
            del self._nodes_by_ref[old_ref], self._refs_by_element[key]
        if key not in self._refs_by_element:
            self.issued_count += 1
            self._refs_by_element[key] = f"e{self.issued_count}"
        ref = self._refs_by_element[key]
        self._nodes_by_ref[ref] = node
        return ref

    def _is_reused(self, registered: Node, node: Node) -> bool:
        """Whether the element's row may show another record, which the old ref must not reach.

        A row that the call itself targeted is expected to change, and 0 is the fingerprint of no row.
        """
        return (
            registered.row_fingerprint not in (0, node.row_fingerprint)
            and (registered.document, registered.row_fingerprint) not in self._targeted_rows
        )

    def add_targeted_row(self, node: Node) -> None:
        self._targeted_rows.add((node.document, node.row_fingerprint))

    def clear_targeted_rows(self) -> None:
        self._targeted_rows.clear()

    def get_node(self, ref: str) -> Node | None:
        return self._nodes_by_ref.get(ref)

    def discard_detached(self) -> None:
        self._nodes_by_ref = {ref: node for ref, node in self._nodes_by_ref.items() if node.document.is_alive}
        self._refs_by_element = {(node.document, node.id): ref for ref, node in self._nodes_by_ref.items()}

    def render_lines(self, nodes: list[Node]) -> list[str]:
        groups: list[list[Node]] = []
        for node in nodes:
            if groups and node.is_repeat_of(groups[-1][-1]):
                groups[-1].append(node)
            else:
                groups.append([node])
        next_depths = itertools.chain((group[0].depth for group in groups[1:]), [0])
        return list(map(self._render_group, groups, next_depths, strict=False))

    def _render_group(self, identical_nodes: list[Node], next_depth: int) -> str:
        node = identical_nodes[0]
        ref, *more_refs = map(self.register, identical_nodes)
        if more_refs:
            ranges = f" [moreRefs={_format_ref_ranges(more_refs)}]" if ref else ""
            node = replace(node, states=f"{node.states} [repeated={len(identical_nodes)}]{ranges}")
        return node.render_line(ref, node.depth, next_depth > node.depth)


def _format_ref_ranges(refs: list[str]) -> str:
    """Returns `refs` in order, such as `e2-e40,e52`."""
    ranges = (
        [ref for _, ref in group]
        for _, group in itertools.groupby(enumerate(refs), lambda item: int(item[1][1:]) - item[0])
    )
    return ",".join(f"{part[0]}-{part[-1]}" if len(part) > 1 else part[0] for part in ranges)


def render_plain_text(nodes: list[Node]) -> str:
    """For the text and HTML modes, in which `states` holds the separator that precedes a node's text."""
    text = "".join(node.states + node.text for node in nodes if node.role == "text").lstrip("\n")
    return "\n".join(
        escape_line(line.expandtabs(4), len(line) * 4 + 1) for line in text.replace("\r", "").split("\n")
    )

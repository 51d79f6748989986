"""Collapses the parts of a new page that the caller has already received with the previous page."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from appliance.snapshot.nodes import Node

MIN_COLLAPSED_LINES = 5
MAX_LABEL_LENGTH = 40
# Bounds the matching time for a page that has many identical subtrees.
MAX_CANDIDATES = 8
LANDMARK_ROLES = frozenset({"banner", "navigation", "contentinfo"})
# A message that appears again is news, so it is never collapsed.
MESSAGE_ROLES = frozenset({"alert", "alertdialog", "dialog", "status"})
# Fields and records are collapsed only as a part of a landmark.
CONTENT_ROLES = frozenset(
    {"textbox", "searchbox", "combobox", "listbox", "spinbutton", "slider", "checkbox", "radio", "switch"}
    | {"row", "listitem", "treeitem"}
)


@dataclass(eq=False)
class _Subtree:
    root: Node
    children: list[_Subtree] = field(default_factory=list)

    @cached_property
    def nodes(self) -> list[Node]:
        return [self.root, *(node for child in self.children for node in child.nodes)]

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for subtrees whose lines differ only in their refs and indentation."""
        return self.root.visible_content, *(child.key for child in self.children)

    @cached_property
    def has_message(self) -> bool:
        return any(node.role in MESSAGE_ROLES for node in self.nodes)

    @cached_property
    def has_content(self) -> bool:
        return self.root.role not in LANDMARK_ROLES and (
            self.root.role in CONTENT_ROLES or any(child.has_content for child in self.children)
        )


def collapse_unchanged(previous_nodes: list[Node], nodes: list[Node], landmarks_only: bool) -> list[Node]:
    """Returns `nodes`, with one node in place of each run of siblings that `previous_nodes` also has."""
    return list(_Collapser(previous_nodes, landmarks_only).collapse_siblings(_build_subtrees(nodes)))


class _Collapser:
    def __init__(self, previous_nodes: list[Node], landmarks_only: bool) -> None:
        self._landmarks_only = landmarks_only
        self._positions_by_key: dict[object, list[tuple[list[_Subtree], int]]] = defaultdict(list)
        self._label_counts = Counter(_list_labels(previous_nodes))
        self._keys_by_role_and_name: dict[tuple[str, str], set[object]] = defaultdict(set)
        """The distinct subtrees that have each role and name."""
        self._index_siblings(_build_subtrees(previous_nodes))

    def _index_siblings(self, siblings: list[_Subtree]) -> None:
        for index, subtree in enumerate(siblings):
            self._positions_by_key[subtree.key].append((siblings, index))
            self._keys_by_role_and_name[subtree.root.role, subtree.root.name].add(subtree.key)
            self._index_siblings(subtree.children)

    def collapse_siblings(self, siblings: list[_Subtree]) -> Iterator[Node]:
        index = 0
        while index < len(siblings):
            subtree = siblings[index]
            run = siblings[index : index + self._measure_run(siblings, index)]
            if summary := self._summarize_run(run):
                yield summary
                index += len(run)
                continue
            if subtree.root.role in MESSAGE_ROLES | CONTENT_ROLES:
                yield from subtree.nodes
            else:
                yield subtree.root
                yield from self.collapse_siblings(subtree.children)
            index += 1

    def _measure_run(self, siblings: list[_Subtree], start: int) -> int:
        """Returns how many collapsible siblings from `start` were also adjacent on the previous page."""
        if siblings[start].root.role in LANDMARK_ROLES:
            return int(siblings[start].key in self._positions_by_key and not siblings[start].has_message)
        if self._landmarks_only:
            return 0
        longest = 0
        for previous, previous_start in self._positions_by_key.get(siblings[start].key, [])[:MAX_CANDIDATES]:
            length = 0
            while start + length < len(siblings) and previous_start + length < len(previous):
                subtree = siblings[start + length]
                if subtree.key != previous[previous_start + length].key or not _can_join_run(subtree):
                    break
                length += 1
            longest = max(longest, length)
        return longest

    def _summarize_run(self, run: list[_Subtree]) -> Node | None:
        """Returns None if `run` is short, or if its line also fits another part of the previous page."""
        if sum(len(subtree.nodes) for subtree in run) < MIN_COLLAPSED_LINES:
            return None
        first, nodes = run[0].root, [node for subtree in run for node in subtree.nodes]
        states = f"{first.states} [unchanged]"
        if len(run) == 1 and len(self._keys_by_role_and_name[first.role, first.name]) == 1:
            return replace(first, states=states)
        labels = _list_labels(nodes)
        end_labels, label_counts = labels[:1] + labels[1:][-1:], Counter(labels)
        if all(self._label_counts[label] > label_counts[label] for label in end_labels):
            return None
        text = " … ".join(end_labels)
        if len(run) == 1:
            return replace(first, states=states, text=text)
        return Node(
            first.document, first.id, first.depth, "unchanged", "", f" [lines={len(nodes)}]", text, None
        )


def _can_join_run(subtree: _Subtree) -> bool:
    """A landmark keeps a line of its own, by which it can be expanded."""
    return not (subtree.has_message or subtree.has_content or subtree.root.role in LANDMARK_ROLES)


def _build_subtrees(nodes: list[Node]) -> list[_Subtree]:
    roots: list[_Subtree] = []
    ancestors: list[_Subtree] = []
    for node in nodes:
        while ancestors and ancestors[-1].root.depth >= node.depth:
            ancestors.pop()
        subtree = _Subtree(node)
        (ancestors[-1].children if ancestors else roots).append(subtree)
        ancestors.append(subtree)
    return roots


def _list_labels(nodes: list[Node]) -> list[str]:
    """A long label is omitted and not truncated, because the redactor recognizes only a whole secret."""
    labels = [node.name or node.text for node in nodes if node.role != "/url"]
    return [label for label in labels if 0 < len(label) <= MAX_LABEL_LENGTH]

"""Computes the difference between the snapshot that the caller last received and the current one."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.snapshot.nodes import Node, NodeContent, RefRegistry
from appliance.snapshot.reader import Snapshot

MAX_REMOVED_LINES = 12
MAX_REMOVED_TEXT_LENGTH = 80
CELL_ROLES = ("cell", "gridcell", "columnheader", "rowheader")
type NodeKey = tuple[Document, int, str]


@dataclass
class _RowPosition:
    depth: int
    column: int = 0
    has_omissions: bool = False


def index_nodes(nodes: list[Node]) -> dict[NodeKey, Node]:
    """A key's suffix separates nodes that share an id: a link and its URL, or the chunks of a long text."""
    chunk_counts: Counter[tuple[Document, int]] = Counter()
    nodes_by_key = {}
    for node in nodes:
        suffix = node.role if node.role == "/url" else ""
        if node.role == "text":
            chunk_counts[node.document, node.id] += 1
            suffix = str(chunk_counts[node.document, node.id])
        nodes_by_key[node.document, node.id, suffix] = node
    return nodes_by_key


async def render_diff(baseline: dict[NodeKey, Node], snapshot: Snapshot, refs: RefRegistry) -> list[str]:
    """Returns the added and changed nodes under their ancestors, followed by the removed nodes."""
    current = index_nodes(snapshot.nodes)
    added = [node for key, node in current.items() if key not in baseline]
    changed = [
        node for key, node in current.items() if key in baseline and baseline[key].content != node.content
    ]
    missing = [node for key, node in baseline.items() if key not in current]
    removed = await _filter_removed(missing) if snapshot.truncated_by else missing
    # Text that was re-rendered with the same content is not a change. A new element with a ref always is.
    rerendered = Counter(node.content for node in removed) & Counter(node.content for node in added)
    reported = {
        *changed,
        *_list_numbered_row_contents(snapshot.nodes, set(changed)),
        *(node for node in added if node.row_fingerprint is not None),
        *_subtract_contents([node for node in added if node.row_fingerprint is None], rerendered),
    }
    lines = refs.render_lines(_add_columns(snapshot.nodes, _select_with_ancestors(snapshot.nodes, reported)))
    return lines + _render_removed(_subtract_contents(removed, rerendered))


def _list_numbered_row_contents(nodes: list[Node], changed: set[Node]) -> list[Node]:
    """Sorting a virtual grid changes only a row's number, which alone would not identify its record."""
    result, row_depth = [], None
    for node in nodes:
        if row_depth is not None and node.depth > row_depth:
            result.append(node)
        else:
            row_depth = node.depth if node in changed and " [row=" in node.states else None
    return result


def _subtract_contents(nodes: list[Node], contents: Counter[NodeContent]) -> list[Node]:
    """Returns `nodes` without the first `contents[content]` nodes of each content."""
    remaining_counts, result = contents.copy(), []
    for node in nodes:
        remaining_counts[node.content] -= 1
        if remaining_counts[node.content] < 0:
            result.append(node)
    return result


def _select_with_ancestors(nodes: list[Node], selected: set[Node]) -> list[Node]:
    result = []
    depth = -1
    for node in reversed(nodes):
        if node in selected or node.depth < depth:
            result.append(node)
            depth = node.depth
    return result[::-1]


def _add_columns(nodes: list[Node], selected: list[Node]) -> list[Node]:
    """Returns `selected`, with `[column=N]` on each cell that follows an omitted one."""
    selected_set, result = set(selected), []
    open_rows: list[_RowPosition] = []
    for node in nodes:
        while open_rows and node.depth <= open_rows[-1].depth:
            open_rows.pop()
        states = node.states
        if open_rows and node.depth == (row := open_rows[-1]).depth + 1:
            # A generic element between cells, such as a resize handle, takes no column.
            row.column += node.role != "generic"
            row.has_omissions |= node not in selected_set
            if row.has_omissions and node.role in CELL_ROLES:
                states += f" [column={row.column}]"
        if node in selected_set:
            result.append(node if states == node.states else replace(node, states=states))
        if node.role == "row":
            open_rows.append(_RowPosition(node.depth))
    return result


def _render_removed(removed: list[Node]) -> list[str]:
    labeled = [node for node in removed if (node.name or node.text) and node.role != "/url"]
    lines = [
        replace(node, states=" [removed]", text=node.text[:MAX_REMOVED_TEXT_LENGTH]).render_line()
        for node in labeled[:MAX_REMOVED_LINES]
    ]
    if len(labeled) > MAX_REMOVED_LINES:
        lines.append(f"- text [removed]: and {len(labeled) - MAX_REMOVED_LINES} more")
    return lines


async def _filter_removed(missing: list[Node]) -> list[Node]:
    """A truncated snapshot also omits nodes that still exist, so each document is queried."""
    ids_by_document = defaultdict(set)
    for node in missing:
        ids_by_document[node.document].add(node.id)
    for document, node_ids in ids_by_document.items():
        with suppress(CdpError):
            ids_by_document[document] = set(await document.call("filterHiddenIds", list(node_ids)))
    return [node for node in missing if node.id in ids_by_document[node.document]]

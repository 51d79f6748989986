"""Reads a snapshot of a page, with its frames inlined, within the snapshot limits."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.frame_tree import FrameTree
from appliance.config.limits import Limits
from appliance.core.errors import FumehoodError, StateError
from appliance.snapshot.nodes import Node, render_plain_text
from appliance.snapshot.omissions import Omissions

MAX_BRIEF_SNAPSHOT_BYTES = 11_500
# In a brief snapshot, a frame in the viewport gets this many bytes even if its parent has used the rest.
MIN_FRAME_BYTES = 2000
# What a repeated node adds to the line of its run. Equals `REPEAT_BYTES` in `brief_walker.js`.
REPEAT_BYTES = 8
FRAME_TIMEOUT_SECONDS = 2
# A traversal that finds a closed shadow root is repeated, and may then find a nested one.
MAX_TRAVERSALS = 6


@dataclass(frozen=True)
class SnapshotPosition:
    """Where a truncated snapshot continues: a node, and how many chunks of its text were returned."""

    document: Document
    id: int
    chunk_count: int = 0

    def locate_in(self, document: Document) -> SnapshotPosition | None:
        """Returns this position if it is in `document`, or else the frame element there that contains it."""
        position = self
        while position.document is not document:
            if position.document.owner is None:
                return None
            position = SnapshotPosition(*position.document.owner)
        return position


type SnapshotMode = Literal["tree", "interactive", "text", "html"]


@dataclass(frozen=True)
class SnapshotOptions:
    """What to read. Each cursor maps to one instance."""

    mode: SnapshotMode = "tree"
    brief: bool = False
    root: SnapshotPosition | None = None
    find: str | None = None
    start: SnapshotPosition | None = None

    @property
    def is_plain_text(self) -> bool:
        return self.mode in ("text", "html")


@dataclass
class Snapshot:
    document: Document
    title: str = ""
    status: int | None = None
    loading: bool = False
    nodes: list[Node] = field(default_factory=list)
    omissions: Omissions = field(default_factory=Omissions)
    truncated_by: str = ""
    next_position: SnapshotPosition | None = None


async def read_snapshot(frames: FrameTree, limits: Limits, options: SnapshotOptions) -> Snapshot:
    while True:
        snapshot = Snapshot(await frames.get_top_document())
        if any(
            position and not (position.document.is_alive and position.locate_in(snapshot.document))
            for position in (options.start, options.root)
        ):
            raise _make_stale_cursor_error()
        with suppress(CdpError):
            await _SnapshotReader(frames, limits, options, snapshot).add_document(
                options.root.document if options.root else snapshot.document, 0
            )
            return snapshot


class _SnapshotReader:
    def __init__(
        self, frames: FrameTree, limits: Limits, options: SnapshotOptions, snapshot: Snapshot
    ) -> None:
        self._frames = frames
        self._limits = limits
        self._options = options
        self._is_brief = options.brief
        self._start = options.start
        self._snapshot = snapshot
        self._remaining_bytes = min(
            limits.max_snapshot_bytes, MAX_BRIEF_SNAPSHOT_BYTES if options.brief or options.find else 2**30
        )
        self._remaining_refs = limits.max_snapshot_refs
        self._is_full = False

    async def _traverse_document(self, document: Document, budget: dict[str, int]) -> Any:
        if self._is_brief:
            return await document.call("captureBriefSnapshot", budget)
        options, position = self._options, self._start and self._start.locate_in(document)
        root = options.root.id if options.root and options.root.document is document else None
        resume_options = {"from": position.id, "pieces": position.chunk_count} if position else {"pieces": 0}
        return await document.call(
            "captureFullSnapshot",
            budget,
            {"mode": options.mode, "find": options.find, "root": root} | resume_options,
        )

    async def add_document(self, document: Document, depth: int, reserved_bytes: int = 0) -> None:
        """`reserved_bytes` is the size of the nodes that the ancestor documents have yet to add."""
        available_bytes = (
            max(self._remaining_bytes - reserved_bytes, MIN_FRAME_BYTES)
            if self._is_brief
            else self._remaining_bytes
        )
        budget = {
            "bytes": available_bytes,
            "refs": self._remaining_refs,
            "depth": self._limits.max_snapshot_depth - depth,
        }
        async with asyncio.timeout(FRAME_TIMEOUT_SECONDS if document.owner and depth else None):
            for _ in range(MAX_TRAVERSALS):
                result = await self._traverse_document(document, budget)
                if not any(
                    await asyncio.gather(*map(document.adopt_closed_root, result.get("suspects", [])))
                ):
                    break
        if "problem" in result:
            raise _make_stale_cursor_error()
        if not depth:
            self._snapshot.title, self._snapshot.loading = result["title"], result["loading"]
            self._snapshot.status = result.get("status") or None
        self._snapshot.omissions.add_document(result["omissions"], is_frame=document.owner is not None)
        nodes = [Node(document, *line) for line in result["lines"]]
        for index, node in enumerate(nodes):
            node.depth += depth
            if not self._add_node(node):
                return
            if node.role == "iframe" and node.depth + 1 < self._limits.max_snapshot_depth:
                following_bytes = sum(
                    map(_estimate_added_size, nodes[index:], nodes[index + 1 :], strict=False)
                )
                await self._add_frame(node, reserved_bytes + following_bytes * self._is_brief)
                if self._options.find and self._snapshot.nodes[-1] is node:
                    self._snapshot.nodes.pop()
        if result["cutBy"] and not self._is_full:
            self._mark_truncated(
                result["cutBy"], result["next"] and SnapshotPosition(document, result["next"])
            )
            self._is_full = result["stopped"] and not self._is_brief

    async def _add_frame(self, frame: Node, reserved_bytes: int) -> None:
        try:
            async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
                child_document = await self._frames.get_child_document(frame.document, frame.id)
            if child_document and self._frames.is_navigating(child_document):
                raise CdpError
            if child_document:
                await self.add_document(child_document, frame.depth + 1, reserved_bytes)
        except CdpError, TimeoutError:
            frame.states += " [loading]"

    def _add_node(self, node: Node) -> bool:
        """Returns False, without adding `node`, if a limit has been reached."""
        if self._is_full:
            return False
        self._remaining_bytes -= (
            len(render_plain_text([node]).encode()) + 3
            if self._options.is_plain_text
            else _estimate_added_size(self._snapshot.nodes[-1] if self._snapshot.nodes else None, node)
        )
        self._remaining_refs -= node.row_fingerprint is not None
        overdraft_bytes = (
            min(MIN_FRAME_BYTES, self._limits.max_snapshot_bytes - MAX_BRIEF_SNAPSHOT_BYTES)
            if self._is_brief
            else 0
        )
        if self._remaining_refs < 0 or self._remaining_bytes < -max(overdraft_bytes, 0):
            self._snapshot.next_position = None
            self._mark_truncated(
                "refs" if self._remaining_refs < 0 else "bytes", SnapshotPosition(node.document, node.id)
            )
            self._is_full = True
            return False
        self._snapshot.nodes.append(node)
        return True

    def _mark_truncated(self, limit_name: str, position: SnapshotPosition | None) -> None:
        if position and not self._snapshot.next_position:
            chunk_count = sum(
                node.role == "text" and (node.document, node.id) == (position.document, position.id)
                for node in self._snapshot.nodes
            )
            if self._start and replace(self._start, chunk_count=0) == position:
                chunk_count += self._start.chunk_count
            self._snapshot.truncated_by, self._snapshot.next_position = (
                limit_name,
                replace(position, chunk_count=chunk_count),
            )
        self._snapshot.truncated_by = self._snapshot.truncated_by or limit_name


def _estimate_added_size(previous: Node | None, node: Node) -> int:
    return REPEAT_BYTES if previous and node.is_repeat_of(previous) else _estimate_line_size(node)


def _estimate_line_size(node: Node) -> int:
    """Returns an upper bound on the size of the node's line in bytes."""
    text = node.name + node.text
    needs_no_escaping = (
        text.isascii() and text.isprintable() and not any(map(text.__contains__, ('"', "\\", "[ref")))
    )
    if not needs_no_escaping:
        longest_ref = "e1000000" if node.row_fingerprint is not None else ""
        return len(node.render_line(longest_ref, node.depth, has_children=True).encode()) + 1
    syntax_bytes = 4 + 3 * bool(node.name) + 3 * bool(node.text) + 15 * (node.row_fingerprint is not None)
    return 2 * node.depth + len(node.role) + len(node.states) + len(text) + syntax_bytes


def _make_stale_cursor_error() -> FumehoodError:
    return StateError("the page has changed since that cursor was issued.", "Take a new snapshot.")

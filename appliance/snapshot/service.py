"""Renders a page as a snapshot or as a diff, and remembers what the caller has received of each page."""

import asyncio
import itertools
from contextlib import suppress
from dataclasses import dataclass, field, replace

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.events import EventBuffer
from appliance.browser.tab import Tab
from appliance.config.limits import Limits
from appliance.core.errors import StateError
from appliance.snapshot import diffs, reader, targets, unchanged
from appliance.snapshot.diffs import NodeKey
from appliance.snapshot.nodes import Node, RefRegistry, render_plain_text
from appliance.snapshot.omissions import Omissions
from appliance.snapshot.reader import Snapshot, SnapshotOptions, SnapshotPosition
from appliance.snapshot.targets import ResolvedTarget, Target

MAX_CURSORS = 32
RETRY_INTERVAL_SECONDS = 0.03
COLLAPSED_NOTE = (
    "`unchanged` replaces lines that the previous page also had. "
    "Target their controls by role and name, or call browser_snapshot for their refs"
)


@dataclass
class PageReport:
    """The fields that a snapshot or a diff adds to a reply."""

    snapshot_id: str | None = None
    title: str | None = None
    status: int | None = None
    aria_snapshot: str | None = None
    diff: str | None = None
    ref_count: int | None = None
    truncated: bool | None = None
    truncated_by: str | None = None
    cursor: str | None = None
    mode: str | None = None


@dataclass
class _DiffBaseline:
    """The last tree snapshot of a whole page, from which the next diff is computed."""

    nodes: dict[NodeKey, Node]
    title: str
    is_partial: bool
    omissions: Omissions
    has_unreported_nodes: bool = False


@dataclass
class _DocumentState:
    """What the caller has received of one top-level document."""

    document: Document
    snapshot_ids: set[str] = field(default_factory=set)
    cursors: dict[str, SnapshotOptions] = field(default_factory=dict)
    baseline: _DiffBaseline | None = None


class SnapshotService:
    def __init__(self, limits: Limits, events: EventBuffer) -> None:
        self.refs = RefRegistry()
        self._limits = limits
        self._events = events
        self._snapshot_numbers = itertools.count(1)
        self._states: dict[Tab, _DocumentState] = {}
        self._has_explained_collapsing = False
        self._last_page: Snapshot | None = None
        """The run's last tree snapshot of a whole page, if the caller has received all of its nodes."""

    async def create_report(
        self, tab: Tab, options: SnapshotOptions, as_diff: bool = False, target: Target | None = None
    ) -> PageReport:
        """With `as_diff`, reports only the changes if the page still has the same document."""
        await asyncio.shield(tab.attached)
        if target:
            options = replace(options, root=await self._resolve_root(tab, target))
        snapshot = await reader.read_snapshot(tab.frames, self._limits, options)
        state = self._get_or_reset_state(tab, snapshot.document)
        number = next(self._snapshot_numbers)
        baseline = state.baseline if as_diff else None
        if baseline:
            lines = await diffs.render_diff(baseline.nodes, snapshot, self.refs)
            title = snapshot.title if snapshot.title != baseline.title else None
            report = PageReport(diff="\n".join(lines), title=title)
            note = snapshot.omissions.format_note(baseline.omissions)
        else:
            note = snapshot.omissions.format_note(Omissions())
            report = self._render_snapshot(snapshot, options, as_diff)
            report.cursor = self._paginate(state, snapshot, options, f"c{number}")
        self.refs.clear_targeted_rows()
        if note:
            self._events.add("note", note)
        if snapshot.loading:
            self._events.add("pending", "the page is still loading")
        report.snapshot_id = f"s{number}"
        state.snapshot_ids.add(report.snapshot_id)
        if options.mode == "tree" and not (options.root or options.find):
            is_partial = bool(snapshot.truncated_by or options.start)
            has_unreported_nodes = bool(baseline and baseline.has_unreported_nodes)
            state.baseline = _DiffBaseline(
                diffs.index_nodes(snapshot.nodes),
                snapshot.title,
                is_partial,
                snapshot.omissions,
                has_unreported_nodes,
            )
            self._last_page = None if has_unreported_nodes else snapshot
        return report

    def report_changed_surroundings(self, target: Target, resolved: ResolvedTarget) -> None:
        """Adds at most one note for each row to a reply."""
        group = ("surroundings", resolved.node.row_fingerprint)
        if resolved.has_changed_surroundings and not self._events.has(group):
            text = f"the text around {target.ref} changed after the last snapshot and before this action"
            self._events.add("note", f"{text}. Check that it is still the record that you mean", group)

    def get_cursor_options(self, tab: Tab, cursor: str) -> SnapshotOptions:
        if not ((state := self._states.get(tab)) and cursor in state.cursors):
            raise StateError(
                "that cursor does not belong to the page's current document.", "Take a new snapshot."
            )
        return state.cursors[cursor]

    def get_reported_document(self, tab: Tab) -> Document | None:
        """Returns the document of the page's last report, unless the page has navigated since."""
        state = self._states.get(tab)
        return state.document if state and state.document.is_alive else None

    def is_snapshot_current(self, tab: Tab, snapshot_id: str) -> bool:
        return bool(self.get_reported_document(tab)) and snapshot_id in self._states[tab].snapshot_ids

    async def extend_baseline(self, tab: Tab) -> None:
        """Call it after scrolling to a target: what that reveals is not a change that the action made."""
        if (state := self._states.get(tab)) and (baseline := state.baseline) and baseline.is_partial:
            snapshot = await reader.read_snapshot(tab.frames, self._limits, SnapshotOptions(brief=True))
            baseline.nodes = diffs.index_nodes(snapshot.nodes) | baseline.nodes
            baseline.has_unreported_nodes = True

    def discard_baselines(self) -> None:
        """Makes the next report of each page a snapshot instead of a diff."""
        self._last_page = None
        for state in self._states.values():
            state.baseline = None

    def _get_or_reset_state(self, tab: Tab, document: Document) -> _DocumentState:
        if not (state := self._states.get(tab)):
            tab.ended.add_done_callback(lambda _: self._states.pop(tab, None))
        if not state or state.document is not document:
            state = self._states[tab] = _DocumentState(document)
            self.refs.discard_detached()
        return state

    async def _resolve_root(self, tab: Tab, target: Target) -> SnapshotPosition:
        """Retries while the document is being replaced, but does not wait for a missing element."""
        while True:
            with suppress(CdpError):
                node = (await targets.resolve_target(tab.frames, self.refs, target)).node
                return SnapshotPosition(node.document, node.id)
            await asyncio.sleep(RETRY_INTERVAL_SECONDS)

    def _render_snapshot(self, snapshot: Snapshot, options: SnapshotOptions, as_diff: bool) -> PageReport:
        if options.find and not snapshot.nodes:
            self._events.add("note", "no visible element contains that text")
        nodes = snapshot.nodes
        if options.brief and self._last_page and self._last_page.document is not snapshot.document:
            nodes = unchanged.collapse_unchanged(self._last_page.nodes, nodes, landmarks_only=not as_diff)
            if len(nodes) < len(snapshot.nodes) and not self._has_explained_collapsing:
                self._has_explained_collapsing = True
                self._events.add("note", COLLAPSED_NOTE)
        return PageReport(
            title=snapshot.title,
            status=snapshot.status,
            aria_snapshot=render_plain_text(nodes)
            if options.is_plain_text
            else "\n".join(self.refs.render_lines(nodes)),
            mode=options.mode if options.is_plain_text else None,
            ref_count=sum(node.row_fingerprint is not None for node in nodes),
            truncated=bool(snapshot.truncated_by),
            truncated_by=snapshot.truncated_by or None,
        )

    def _paginate(
        self, state: _DocumentState, snapshot: Snapshot, options: SnapshotOptions, cursor: str
    ) -> str | None:
        """Returns `cursor`, which then continues `snapshot`, or None if nothing follows it."""
        if not snapshot.next_position:
            if snapshot.truncated_by == "view":
                self._events.add("note", "this is the end of the page. For the rest, call browser_snapshot")
            return None
        state.cursors[cursor] = replace(options, brief=False, start=snapshot.next_position)
        if len(state.cursors) > MAX_CURSORS:
            del state.cursors[next(iter(state.cursors))]
        self._events.add(
            "note", "this is part of the page. For more, give browser_snapshot the cursor, or find"
        )
        return cursor

"""Resolves a target to exactly one element in any frame, or raises an error that gives the reason."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, override

from pydantic import Field, model_validator

from appliance.browser.cdp.pipe import CdpError
from appliance.browser.document import Document
from appliance.browser.frame_tree import FrameTree
from appliance.core import urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import FumehoodError, InputError, TargetError
from appliance.core.text import quote_json
from appliance.policy.models import Element
from appliance.snapshot.nodes import Node, RefRegistry
from appliance.snapshot.reader import FRAME_TIMEOUT_SECONDS
from appliance.snapshot.target_errors import RetryableActionError

LOCATOR_FIELDS = ("ref", "role", "label", "testId", "text", "css", "xpath")
MAX_LISTED_MATCHES = 8


class Target(ApiModel):
    ref: str | None = Field(None, pattern=r"^e[0-9]{1,9}$")
    role: str | None = None
    name: str | None = None
    label: str | None = None
    test_id: str | None = None
    text: str | None = None
    css: str | None = None
    xpath: str | None = None
    exact: bool | None = None

    @model_validator(mode="after")
    def _validate_single_locator(self) -> Self:
        fields = self.model_dump(exclude_none=True)
        if sum(bool(fields.get(locator, "").strip()) for locator in LOCATOR_FIELDS) != 1 or (
            self.name and not self.role
        ):
            raise ValueError("give exactly one of ref, role (with name), label, testId, text, css or xpath")
        return self

    @override
    def __str__(self) -> str:
        return quote_json(self.model_dump(exclude_none=True))[:300]


@dataclass
class ResolvedTarget:
    node: Node
    row_text: str
    policy_element: Element
    matched_text: str | None = None
    """The text of a `{text}` target, which may be only a part of the element's text."""
    has_changed_surroundings: bool = False
    """The text around a ref's element has been replaced since the last snapshot that included it."""

    @classmethod
    def from_description(cls, document: Document, description: dict[str, Any]) -> Self:
        origin = urls.parse_origin(description["origin"])
        policy_element = Element(
            role=description["role"], name=description["name"], type=description["type"], origin=origin
        )
        return cls(Node(document, *description["line"]), description["row"], policy_element)

    def render_line(self, ref: str) -> str:
        return self.node.render_line(ref) + (
            f" (in the row {quote_json(self.row_text)})" if self.row_text else ""
        )


@dataclass
class Matches:
    rank: float = 9
    """Lower is a closer match."""
    count: int = 0
    hidden_count: int = 0
    elements: list[ResolvedTarget] = field(default_factory=list)


async def resolve_target(
    frames: FrameTree, refs: RefRegistry, target: Target, for_upload: bool = False
) -> ResolvedTarget:
    resolved = await (
        _resolve_ref(frames, refs, target.ref)
        if target.ref
        else _resolve_locator(frames, refs, target, for_upload)
    )
    refs.add_targeted_row(resolved.node)
    return resolved


async def _resolve_locator(
    frames: FrameTree, refs: RefRegistry, target: Target, for_upload: bool
) -> ResolvedTarget:
    matches = await find_matches(frames, target, for_upload)
    if matches.count > 1:
        listing = "\n".join(
            resolved.render_line(refs.register(resolved.node))
            for resolved in matches.elements[:MAX_LISTED_MATCHES]
        )
        raise TargetError(
            f"{matches.count} elements match {target}.",
            "Use the ref of the one that you mean.",
            detail=listing,
        )
    if not matches.elements:
        problem = "only hidden elements match" if matches.hidden_count else "nothing matches"
        raise RetryableActionError(f"{problem} {target}.", "Take a snapshot and use a ref.")
    return replace(matches.elements[0], matched_text=target.text)


async def resolve_focused(frames: FrameTree) -> ResolvedTarget:
    document = await frames.get_top_document()
    while True:
        element_id = await document.call("getFocusedId")
        description = await document.call("describeElement", element_id, None)
        if "problem" in description:
            raise CdpError
        resolved = ResolvedTarget.from_description(document, description)
        child_document = (
            await frames.get_child_document(document, element_id) if resolved.node.role == "iframe" else None
        )
        if child_document is None:
            return resolved
        document = child_document


async def find_matches(frames: FrameTree, target: Target, for_upload: bool = False) -> Matches:
    """Returns the best-ranked matches across all frames of the page."""
    matches = Matches()

    async def search_document(document: Document) -> None:
        result = await document.call("locateTarget", target.model_dump(exclude_none=True), for_upload)
        if "problem" in result:
            raise InputError(f"{target} is not a valid selector.", "Correct it, or use a ref.")
        matches.hidden_count += result["unseen"]
        if result["rank"] < matches.rank:
            matches.rank, matches.count, matches.elements = result["rank"], 0, []
        if result["rank"] == matches.rank:
            matches.count += result["count"]
            matches.elements += [
                ResolvedTarget.from_description(document, description) for description in result["found"]
            ]
        for frame_element_id in result["frames"]:
            with suppress(CdpError, TimeoutError):
                async with asyncio.timeout(FRAME_TIMEOUT_SECONDS):
                    if (
                        child_document := await frames.get_child_document(document, frame_element_id)
                    ) and not frames.is_navigating(child_document):
                        await search_document(child_document)

    await search_document(await frames.get_top_document())
    return matches


async def _resolve_ref(frames: FrameTree, refs: RefRegistry, ref: str) -> ResolvedTarget:
    def make_stale_error(cause: str, detail: str = "") -> FumehoodError:
        return TargetError(f"the ref {ref} is stale: {cause}.", "Take a new snapshot.", detail=detail)

    registered = refs.get_node(ref)
    if int(ref[1:]) > refs.issued_count:
        raise TargetError(f"this run has issued no ref {ref}.", "Take a snapshot and use one of its refs.")
    if registered is None or not registered.document.is_alive:
        raise make_stale_error("the page has navigated, or its row has changed")
    if registered.document.top_document is not await frames.get_top_document():
        raise TargetError(f"the ref {ref} is on another page.", "Pass that page's pageId.")
    description = await registered.document.call("describeElement", registered.id, None)
    if "problem" in description:
        raise make_stale_error("its element was removed")
    resolved = ResolvedTarget.from_description(registered.document, description)
    if description["isNamedByText"]:
        # A snapshot shows a table cell's text as its name. `row_fingerprint` already covers that text.
        registered = replace(registered, name="")
    elif resolved.node.name.replace("~~", "") == registered.name.replace("~~", ""):
        # Checking an item of a to-do list strikes its label through.
        registered = replace(registered, name=resolved.node.name)
    elif registered.name in description["formerNames"]:
        registered = replace(registered, name=resolved.node.name)
    if resolved.node.signature != registered.signature:
        raise make_stale_error("the content of its element or its row has changed", resolved.render_line(ref))
    return replace(resolved, has_changed_surroundings=description["hasChangedSurroundings"])

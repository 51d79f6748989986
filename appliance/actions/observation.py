"""Actions that do not change the page: waits and screenshots."""

import asyncio
from typing import Literal, Self, override

from pydantic import Field, model_validator

from appliance.actions import idle_wait
from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.browser.emulation import DeviceSettings
from appliance.core import tasks, urls
from appliance.core.api_model import ApiModel
from appliance.core.errors import ArtifactError
from appliance.core.text import quote_json
from appliance.snapshot import targets
from appliance.snapshot.target_errors import ConditionNotMetError
from appliance.snapshot.targets import Target


class Wait(Action):
    """one condition or timeoutMs alone"""

    name = "wait"
    effect = "observe"
    timeout_setting = "wait_timeout_ms"
    retries_until_timeout = True
    waits_until_idle = False

    target: Target | None = None
    text: str | None = Field(None, pattern=r"\S")
    text_gone: str | None = Field(None, pattern=r"\S")
    url: str | None = Field(None, min_length=1)
    load: Literal["load", "domcontentloaded", "networkidle"] | None = None
    approval_id: str | None = Field(None, pattern=r"^\w{1,64}$")

    _is_watching_alerts: bool = False

    @model_validator(mode="before")
    @classmethod
    def _normalize_load(cls, fields: dict[str, object]) -> dict[str, object]:
        return fields | {"load": "load"} if fields.get("load") is True else fields

    @model_validator(mode="after")
    def _require_one_condition(self) -> Self:
        condition_count = sum(map(bool, self._get_conditions()))
        if condition_count > 1 or not (condition_count or self.timeout_ms):
            raise ValueError(
                "specify one of target, text, textGone, url, load or approvalId, or timeoutMs alone"
            )
        return self

    def _get_conditions(self) -> tuple[object, ...]:
        return self.target, self.text, self.text_gone, self.url, self.load, self.approval_id

    @property
    def has_condition(self) -> bool:
        return any(self._get_conditions())

    @override
    def get_target(self) -> None:
        """`target` is a condition here, so it need not resolve before `perform`."""
        return

    @override
    async def perform(self, context: ActionContext) -> None:
        if not self._is_watching_alerts:
            self._is_watching_alerts = True
            tasks.start_task(idle_wait.watch_alerts(context.tab))
        if not self.has_condition:
            if self.timeout_ms and self.timeout_ms > context.run.limits.wait_timeout_ms:
                raise context.run.limits.make_error(
                    self.timeout_setting,
                    f"timeoutMs {self.timeout_ms:g} is too long",
                    "Use several shorter waits.",
                )
            await asyncio.sleep(context.timeout_seconds)
        elif not await self._is_condition_met(context):
            condition = quote_json(self.model_dump(exclude_none=True, exclude={"timeout_ms", "snapshot_id"}))
            raise ConditionNotMetError(
                f"the condition {condition} was not met within {context.timeout_seconds:g} s.",
                "Take a snapshot.",
            )
        await idle_wait.refresh_unfinished_work(context)

    async def _is_condition_met(self, context: ActionContext) -> bool:
        frames = context.tab.frames
        if self.url:
            # Match the redacted URL. Otherwise a pattern could test a prefix of a secret in it.
            url = context.run.credentials.build_redactor().redact_text(context.tab.page.url)
            return _matches_url(url, self.url)
        if self.load:
            await context.tab.page.wait_for_load_state(self.load, timeout=0)
            return not frames.is_navigating()
        if self.target and self.target.ref:
            node = context.run.snapshots.refs.get_node(self.target.ref)
            if not node or not node.document.is_alive:
                await targets.resolve_target(frames, context.run.snapshots.refs, self.target)
            return node is not None and not await node.document.call("filterHiddenIds", [node.id])
        matches = await targets.find_matches(frames, self.target or Target(text=self.text or self.text_gone))
        return bool(matches.count) != bool(self.text_gone)


def _matches_url(url: str, pattern: str) -> bool:
    """A `*` pattern that starts with `*` or with a scheme must also match the end of the URL."""
    end_marker = "\n" if "*" in pattern and pattern.startswith(("*", "http://", "https://")) else ""
    return urls.matches_any_pattern([url + end_marker], [pattern + end_marker])


class Clip(ApiModel):
    x: float = Field(ge=0, allow_inf_nan=False)
    y: float = Field(ge=0, allow_inf_nan=False)
    width: float = Field(ge=1, allow_inf_nan=False)
    height: float = Field(ge=1, allow_inf_nan=False)


class Screenshot(Action):
    name = "screenshot"
    effect = "observe"
    reply_content = "nothing"
    waits_until_idle = False

    full_page: bool = False
    clip: Clip | None = None
    target: Target | None = None

    @override
    async def perform(self, context: ActionContext) -> None:
        limits, top_document = context.run.limits, await context.tab.frames.get_top_document()
        clip = await self._get_element_clip(context) if self.target else self.clip
        extent = await top_document.call("getPageExtent")
        viewport, uses_page_coordinates = extent["view"], self.full_page or self.target is not None
        origin_x, origin_y = (0, 0) if uses_page_coordinates else (extent["x"], extent["y"])
        bounds = extent if uses_page_coordinates else viewport
        clip = clip or Clip(x=0, y=0, width=max(bounds["width"], 1), height=max(bounds["height"], 1))
        width, height = min(clip.width, bounds["width"] - clip.x), min(clip.height, bounds["height"] - clip.y)
        if width < 1 or height < 1:
            raise ArtifactError("clip is outside the page.", "Set fullPage, or change clip.")
        scale = (
            viewport["scale"] * (context.run.tabs.emulation.device or DeviceSettings()).device_scale_factor
        )
        if width * height * scale**2 > limits.max_screenshot_megapixels * 1_000_000:
            raise limits.make_error(
                "max_screenshot_megapixels",
                "the screenshot has too many pixels",
                "Specify a clip or a target.",
            )
        context.run.budget.charge("max_screenshots")
        x, y = origin_x + clip.x, origin_y + clip.y
        is_in_viewport = (
            0 <= x - extent["x"] <= viewport["width"] - width
            and 0 <= y - extent["y"] <= viewport["height"] - height
        )
        area = {"x": x, "y": y, "width": width, "height": height, "scale": viewport["scale"]}
        await context.run.screenshots.cover_secrets(context.tab)
        response = await top_document.session.send(
            "Page.captureScreenshot", clip=area, captureBeyondViewport=not is_in_viewport
        )
        image = response["data"]
        if len(image.rstrip("=")) * 3 // 4 > limits.max_screenshot_bytes:
            raise limits.make_error(
                "max_screenshot_bytes", "the screenshot is too large", "Specify a clip or a target."
            )
        context.image = image

    async def _get_element_clip(self, context: ActionContext) -> Clip:
        """Returns the target's bounding box in the page coordinates of the top document."""
        box, document = await context.call_on_element("getVisibleBounds"), context.element.node.document
        corners = [
            (box["x"] + box["width"] * x, box["y"] + box["height"] * y) for x in (0, 1) for y in (0, 1)
        ]
        while document.owner:
            document, frame_element = document.owner
            corners = [
                context.raise_on_problem(
                    await document.call("mapPointToParent", frame_element, None, *corner)
                )
                for corner in corners
            ]
        xs, ys = zip(*corners, strict=True)
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        extent = await document.call("getPageExtent")
        x, y = max(left + extent["x"], 0), max(top + extent["y"], 0)
        return Clip(x=x, y=y, width=max(right - left, 1), height=max(bottom - top, 1))

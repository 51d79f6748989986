"""The `browser_act` tool: executes one action or a list of steps, and reports the page's changes."""

from contextlib import suppress
from functools import cache
from typing import Any, Self, override

from pydantic import ConfigDict, PrivateAttr, model_validator

from appliance.actions import ACTIONS, approval_flow
from appliance.actions.base import Action
from appliance.actions.observation import Wait
from appliance.browser.tab import Tab
from appliance.core.errors import (
    ErrorCode,
    FumehoodError,
    InputError,
    OperationTimeoutError,
    suggest_spelling,
)
from appliance.core.text import quote_json
from appliance.policy import label_advice
from appliance.runs.caller import Caller
from appliance.runs.registry import RunRegistry
from appliance.runs.run import Run
from appliance.snapshot.service import PageReport
from appliance.tools import page_reports, schema
from appliance.tools.base import PageTool, validate_input
from appliance.tools.reply import Image, Reply

MAX_STEPS = 64
_RARE_FIELDS = frozenset(
    {
        "snapshotId",
        "approvalId",
        "toPosition",
        "fullPage",
        "clip",
        "patterns",
        "nth",
        "load",
        "promptText",
        "downloadId",
    }
    | {"reset", "offline", "latencyMs", "downloadKbps", "uploadKbps"}
    | {"width", "height", "mobile", "deviceScaleFactor", "userAgent"}
)
"""A step accepts these too, so its schema allows additional properties."""
type Step = tuple[Action, str | None]
"""An action, and the id of its page if the step specifies one."""


class ActTool(PageTool):
    """Do one action or steps, wait until idle, and return what changed.
    A target is {ref} {role,name} {label} {testId} {text} {css} or {xpath}, and must match one element.
    snapshotId fails after a navigation. Actions:"""

    model_config = ConfigDict(extra="allow")
    name = "browser_act"
    destructive = True

    _steps: list[Step] = PrivateAttr()

    @classmethod
    @override
    def get_description(cls) -> str:
        return super().get_description() + "".join(
            f"\n{_format_usage(action)}" for action in ACTIONS.values()
        )

    @classmethod
    @override
    def get_input_schema(cls) -> dict[str, Any]:
        own_fields = super().get_input_schema()["properties"]
        # To keep the schema small, a step repeats only the common fields, without their constraints.
        step_fields = {name: field for name, field in _get_step_fields().items() if name not in _RARE_FIELDS}
        step_schema = {
            "type": "object",
            "properties": schema.strip_constraints(step_fields) | {"pageId": own_fields["pageId"]},
            "required": ["action"],
        }
        properties = own_fields | _get_step_fields() | {"steps": {"type": "array", "items": step_schema}}
        return {"type": "object", "properties": properties, "additionalProperties": False}

    @model_validator(mode="after")
    def _parse_steps(self) -> Self:
        fields = dict(self.model_extra or {})
        if "steps" not in fields:
            self._steps = [_parse_step(fields, self.name)]
            return self
        steps = fields.pop("steps")
        if not (
            isinstance(steps, list)
            and 0 < len(steps) <= MAX_STEPS
            and all(isinstance(step, dict) for step in steps)
        ):
            raise ValueError(f"steps must be a list of 1 to {MAX_STEPS} actions")
        if misplaced_fields := fields.keys() - {"timeoutMs", "snapshotId"}:
            raise ValueError(
                f"specify either steps or one action, and move {min(misplaced_fields)[:50]} into a step"
            )
        # A step may navigate, so the top-level snapshotId applies only to the first step.
        shared_fields = {name: value for name, value in fields.items() if name != "snapshotId"}
        self._steps = [
            _parse_step((shared_fields if index else fields) | step, f"step {index + 1}")
            for index, step in enumerate(steps)
        ]
        return self

    @override
    async def call(self, runs: RunRegistry, caller: Caller) -> Reply:
        if isinstance(wait := self._steps[0][0], Wait):
            await self._prepare_wait(runs, caller, wait)
        async with runs.acquire(caller, self.run_id) as run:
            page_id, images, result, done_count = self.page_id, [], dict[str, Any](), 0
            tab = run.tabs.get(page_id)
            for action, step_page_id in self._steps:
                try:
                    tab = run.tabs.get(step_page_id or page_id)
                    context = await approval_flow.execute_or_defer(
                        run, tab, action, is_first_step=not done_count
                    )
                except FumehoodError as error:
                    raise await self._add_progress_to_error(error, run, tab, done_count) from None
                tab, done_count = context.tab, done_count + context.is_done
                images += [Image(data=context.image)] if context.image else []
                if "download_id" in result and "download_id" in context.result:
                    verb = "redacted and released" if result["redacted"] else "released"
                    run.events.add_download(result["download_id"], f"{verb} to {quote_json(result['path'])}")
                result |= context.result
                page_id = {"select_page": tab.id, "close_page": None}.get(action.name, page_id)
                if context.is_pending_approval and action is not self._steps[-1][0]:
                    run.events.add("note", "the steps after the one pending approval were not run")
                    break
            reply_contents = {action.reply_content for action, _ in self._steps}
            if tab.ended.done() and run.tabs.by_id:
                tab, reply_contents = run.tabs.get(None), {"snapshot"}
            report = PageReport()
            if reply_contents != {"nothing"} and not tab.ended.done():
                report = await page_reports.create_brief_report(
                    run, tab, as_diff="snapshot" not in reply_contents
                )
            return Reply.from_tab(
                run, tab, report, images=images or None, **result, **self._get_progress_fields(done_count)
            )

    async def _prepare_wait(self, runs: RunRegistry, caller: Caller, wait: Wait) -> None:
        """Waits for an operator's takeover to end, and reports an approval whose run has already ended."""
        if (run := runs.get(caller, self.run_id)) and run.takeover.is_active:
            limit_ms = run.limits.wait_timeout_ms
            await run.takeover.wait_for_hand_back(min(wait.timeout_ms or limit_ms, limit_ms) / 1000)
            if run.takeover.is_active and not run.has_ended:
                raise OperationTimeoutError("an operator still controls this run.", "Wait again.")
            # A wait with no condition is complete once the takeover has ended.
            wait.timeout_ms = wait.timeout_ms if wait.has_condition else 1
        if wait.approval_id and (not run or run.has_ended):
            raise runs.approvals.make_lookup_error(caller.token, wait.approval_id)

    def _get_progress_fields(self, done_count: int) -> dict[str, Any]:
        has_steps = "steps" in (self.model_extra or {})
        return {"action": "steps" if has_steps else self._steps[0][0].name, "steps_done": done_count}

    async def _add_progress_to_error(
        self, error: FumehoodError, run: Run, tab: Tab, done_count: int
    ) -> FumehoodError:
        """Returns `error` with the number of completed steps, and the diff of any input that was sent."""
        reason, lines = error.reason, [error.detail] if error.detail else []
        if len(self._steps) > 1:
            reason = (
                f"step {done_count + 1} of {len(self._steps)} ({self._steps[done_count][0].name}): {reason}"
            )
            lines.append(f"stepsDone: {done_count}")
        is_readable = not (
            run.has_ended
            or tab.ended.done()
            or (error.code is ErrorCode.TIMEOUT and tab.watchdog.is_script_running)
        )
        if (done_count or error.after_input) and is_readable:
            with suppress(FumehoodError):
                report = await page_reports.create_brief_report(run, tab, as_diff=True)
                lines.append(Reply.from_tab(run, tab, report).render_text())
        reason, *lines = label_advice.remove_repeated_advice(
            [reason, *lines, *run.events.format_stopped_lines()]
        )
        return error.replace(reason=reason, detail="\n".join(lines))


def _parse_step(fields: dict[str, Any], location: str) -> Step:
    name, page_id = fields.pop("action", None), fields.pop("pageId", None)
    if not isinstance(name, str) or name not in ACTIONS:
        reason = "the action is missing" if name is None else f"there is no action {str(name)[:50]!r}"
        raise InputError(f"{location}: {reason}.", suggest_spelling(str(name or ""), ACTIONS))
    action = ACTIONS[name]
    # A model that must send every field of the schema also sends other actions' fields. Ignore them.
    foreign_fields = _get_step_fields().keys() - _get_action_fields(action).keys()
    own_fields = {field: value for field, value in fields.items() if field not in foreign_fields}
    page_id = None if page_id is None else str(page_id)[:32]
    return validate_input(action, own_fields, f"{location} ({name})"), page_id


@cache
def _get_action_fields(action: type[Action]) -> dict[str, Any]:
    return dict(schema.build_compact_schema(action)["properties"])


@cache
def _get_step_fields() -> dict[str, Any]:
    merged = {
        name: field for action in ACTIONS.values() for name, field in _get_action_fields(action).items()
    }
    return {"action": {"type": "string", "enum": list(ACTIONS)}} | merged


def _format_usage(action: type[Action]) -> str:
    required = schema.build_compact_schema(action).get("required", [])
    fields = [
        name + "?" * (name not in required)
        for name in _get_action_fields(action)
        if name not in _get_action_fields(Action)
    ]
    return f"{action.name}({','.join(fields)})" + (f" {action.__doc__}" if action.__doc__ else "")

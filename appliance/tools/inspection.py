"""The tools that inspect a page: its snapshot, an expression's value, and its console and network logs."""

from typing import Self, override

from pydantic import Field, model_validator

from appliance.actions import approval_flow, evaluate, preconditions
from appliance.actions.download_read import DownloadRead
from appliance.runs.caller import Caller
from appliance.runs.registry import RunRegistry
from appliance.snapshot.reader import SnapshotMode, SnapshotOptions
from appliance.snapshot.targets import Target
from appliance.tools import page_reports
from appliance.tools.base import PageTool
from appliance.tools.log_filter import LogFilter
from appliance.tools.reply import Reply


class SnapshotTool(PageTool):
    """Read the page. Modes: tree has refs, interactive only controls, text is Markdown.
    target reads one element. On long pages use find: matching text with its row or section.
    cursor resumes if truncated. downloadId reads a PDF or text file."""

    name = "browser_snapshot"
    read_only = True

    mode: SnapshotMode = "tree"
    target: Target | None = None
    find: str | None = Field(None, pattern=r"\S", max_length=1000)
    cursor: str | None = None
    download_id: str | None = Field(None, max_length=64)
    pdf_page: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _validate_download_fields(self) -> Self:
        if self.download_id and self.target:
            raise ValueError("target selects an element of a page, so it cannot be combined with downloadId")
        if self.pdf_page and not (self.download_id or self.cursor):
            raise ValueError("pdfPage requires downloadId")
        return self

    @override
    async def call(self, runs: RunRegistry, caller: Caller) -> Reply:
        async with runs.acquire(caller, self.run_id) as run:
            tab, options = run.tabs.get(self.page_id), SnapshotOptions(self.mode, find=self.find)
            continued = run.downloads.find_by_cursor(self.cursor) if self.cursor else None
            if download_id := continued.id if continued else self.download_id:
                action = DownloadRead(
                    download_id=download_id, find=self.find, pdf_page=self.pdf_page, cursor=self.cursor
                )
                result = (await approval_flow.execute_or_defer(run, tab, action)).result
                return Reply.from_tab(run, tab, **result)
            return Reply.from_tab(
                run, tab, await page_reports.create_full_report(run, tab, options, self.target, self.cursor)
            )


class EvaluateTool(PageTool):
    """Return a JavaScript expression's value as JSON. Few sites allow it."""

    name = "browser_evaluate"
    destructive = True

    expression: str = Field(min_length=1)
    await_promise: bool = True
    timeout_ms: float | None = Field(None, gt=0, allow_inf_nan=False)

    @override
    async def call(self, runs: RunRegistry, caller: Caller) -> Reply:
        preconditions.require_cdp(runs.settings)
        action = evaluate.Evaluate(**self.model_dump(exclude={"run_id", "page_id"}))
        async with runs.acquire(caller, self.run_id) as run:
            tab = run.tabs.get(self.page_id)
            return Reply.from_tab(run, tab, **(await approval_flow.execute_or_defer(run, tab, action)).result)


class ObserveTool(LogFilter, PageTool):
    """List new console messages and requests. level is a minimum. status: 404, 5xx, failed or all."""

    name = "browser_observe"
    read_only = True

    @override
    async def call(self, runs: RunRegistry, caller: Caller) -> Reply:
        preconditions.require_cdp(runs.settings)
        async with runs.acquire(caller, self.run_id) as run:
            tab = run.tabs.get(self.page_id)
            return Reply.from_tab(run, tab, **self.take_entries(run, tab))

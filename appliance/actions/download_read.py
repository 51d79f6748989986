"""The action behind `browser_snapshot` with a `downloadId`. It is not in `ACTIONS`."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import override

from appliance.actions.authorization import authorize
from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.artifacts.content import is_text_type
from appliance.core.errors import ArtifactError, InputError, StateError
from appliance.core.text import quote_json
from appliance.policy import models
from appliance.runs.downloads import Download
from appliance.runs.run import Run
from appliance.sandbox.pdf_client import open_pdf
from appliance.snapshot import file_sections
from appliance.snapshot.file_report import FileReadOptions, FileReport
from appliance.snapshot.file_sections import FilePosition, Section

PDF_TYPE = "application/pdf"
# The rest of the timeout is left for the last section.
SECTION_START_FRACTION = 0.5


class DownloadRead(Action):
    name = "download_read"
    effect = "observe"
    timeout_setting = "file_read_timeout_ms"
    needs_page = False
    waits_until_idle = False

    download_id: str
    find: str | None = None
    pdf_page: int | None = None
    cursor: str | None = None

    @override
    async def perform(self, context: ActionContext) -> None:
        run, started_at = context.run, time.monotonic()
        download = run.downloads.get(self.download_id)
        file = await run.downloads.wait_for_file(download, context.timeout_seconds * SECTION_START_FRACTION)
        self._require_readable(download, file)
        options = self._get_options(download, file)
        context.approved = context.approved or download.read_approvals
        await authorize(context, models.DownloadReadInput, self.name, [file])
        download.read_approvals = context.approved
        report = FileReport(options, run.limits.max_snapshot_bytes)
        try:
            remaining_seconds = started_at + context.timeout_seconds - time.monotonic()
            async with asyncio.timeout(remaining_seconds), AsyncExitStack() as cleanup:
                sections = await self._open_sections(run, download, file, options, cleanup)
                await report.read_sections(
                    sections, started_at + context.timeout_seconds * SECTION_START_FRACTION
                )
        except TimeoutError:
            raise run.limits.make_error(
                self.timeout_setting,
                f"reading {quote_json(file.name)} timed out",
                "Read another page, or use the action download_release.",
            ) from None
        for note in report.list_notes():
            run.events.add("note", note)
        context.result = {
            "url": download.url,
            "download_id": download.id,
            "suggested_name": file.name,
            "mode": "text",
            "aria_snapshot": report.text,
            "truncated": bool(report.truncated_by),
            "truncated_by": report.truncated_by or None,
            "cursor": report.next_position
            and download.add_cursor(replace(options, start=report.next_position, is_single_section=False)),
        }

    def _require_readable(self, download: Download, file: models.File) -> None:
        if download.is_printed:
            raise ArtifactError(
                "a PDF from print_pdf cannot be read back.", "Take a snapshot of the page instead."
            )
        if file.type != PDF_TYPE and not is_text_type(file.type):
            raise ArtifactError(
                f"{quote_json(file.name)} is neither a PDF nor UTF-8 text: its type is {file.type}.",
                "Download it as UTF-8 (not UTF-16) or as a PDF, or use the action download_release.",
            )
        if self.pdf_page and file.type != PDF_TYPE:
            raise InputError(f"pdfPage is set, but {quote_json(file.name)} is not a PDF.", "Omit pdfPage.")

    def _get_options(self, download: Download, file: models.File) -> FileReadOptions:
        """A `cursor` replaces `find` and `pdfPage` with those of the call that it continues."""
        if not self.cursor:
            return FileReadOptions(
                FilePosition((self.pdf_page or 1) - 1),
                self.find,
                is_single_section=self.pdf_page is not None,
                has_header_row=file.name.lower().endswith((".csv", ".tsv")),
            )
        if self.cursor not in download.cursors:
            raise StateError(
                f"that cursor does not belong to download {download.id}, or has expired.",
                "Read the download without a cursor.",
            )
        return download.cursors[self.cursor]

    async def _open_sections(
        self,
        run: Run,
        download: Download,
        file: models.File,
        options: FileReadOptions,
        cleanup: AsyncExitStack,
    ) -> AsyncGenerator[Section]:
        content = cleanup.enter_context(await run.downloads.open_content(download))
        redactor = run.credentials.build_redactor(for_file=True)
        if file.type != PDF_TYPE:
            return file_sections.iterate_text_blocks(content, options.start, redactor, options.find)
        client = await cleanup.enter_async_context(open_pdf(run.session.browser.sandbox, content, run.limits))
        if options.start.section_start >= (page_count := client.summary.page_count):
            raise InputError(f"pdfPage is {self.pdf_page}, but the PDF's last page is {page_count}.")
        return file_sections.iterate_pdf_pages(client, options.start, redactor, options.find)

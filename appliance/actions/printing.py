"""The action that prints a page to a PDF, which becomes a download."""

import asyncio
import base64
from collections.abc import AsyncIterator
from typing import override

from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.artifacts.file_content import CHUNK_BYTES, FileContent
from appliance.browser.cdp.pipe import CdpSession
from appliance.core.errors import ArtifactError
from appliance.runs.run import Run
from appliance.sandbox.pdf_client import open_pdf
from appliance.vault.layout_redaction import redact_laid_out_text, redact_page_edges


class PrintPdf(Action):
    name = "print_pdf"
    effect = "observe"
    timeout_setting = "file_read_timeout_ms"
    reply_content = "nothing"
    waits_until_idle = False

    @override
    async def perform(self, context: ActionContext) -> None:
        run, tab = context.run, context.tab
        run.budget.require("max_downloads")
        await run.screenshots.cover_secrets(tab, is_printing=True)
        url, title = tab.page.url, run.credentials.build_redactor().redact_text(await tab.page.title())
        with await run.downloads.spool_chunks(_print_page(tab.frames.session)) as content:
            await _require_no_secret(run, content)
            await run.downloads.add_printed_pdf(url, title, content)


async def _print_page(session: CdpSession) -> AsyncIterator[bytes]:
    response = await session.post(
        "Page.printToPDF",
        transferMode="ReturnAsStream",
        printBackground=True,
        preferCSSPageSize=True,
        # The tags of a PDF contain text that is not drawn, such as `alt` text, and so is not covered.
        generateTaggedPDF=False,
    )
    if response is None:
        raise ArtifactError(
            "Chromium could not print the page.", "Wait for it to load, or take a screenshot."
        )
    try:
        is_at_end = False
        while not is_at_end:
            chunk = await session.send("IO.read", handle=response["stream"], size=CHUNK_BYTES)
            yield base64.b64decode(chunk["data"]) if chunk.get("base64Encoded") else chunk["data"].encode()
            is_at_end = chunk["eof"]
    finally:
        session.post("IO.close", handle=response["stream"])


async def _require_no_secret(run: Run, content: FileContent) -> None:
    """Unlike a screenshot, a PDF has a title, link URLs, and the text that a `beforeprint` handler adds."""
    if not (redactor := run.credentials.build_redactor()):
        return
    async with open_pdf(run.session.browser.sandbox, content, run.limits) as client:
        previous_text = ""
        for index in range(client.summary.page_count):
            page = await client.read_page(index, checks_visibility=False)
            text = "\n".join([page.text, client.summary.title, *page.link_urls])
            redacted_text = await asyncio.to_thread(redact_laid_out_text, text, redactor)
            redacted_text = await asyncio.to_thread(
                redact_page_edges, previous_text, "", redacted_text, redactor
            )
            previous_text = page.text
            if page.failure or redacted_text != text:
                raise ArtifactError(
                    "the PDF was discarded, because its text, title or links would reveal a secret.",
                    "Take a screenshot instead.",
                )

"""Actions that transfer a file between the sandbox and the host: uploads and download releases."""

import asyncio
import time
from pathlib import PurePosixPath
from typing import override

from pydantic import Field, PrivateAttr

from appliance.actions import file_delivery
from appliance.actions.authorization import authorize
from appliance.actions.base import Action
from appliance.actions.context import ActionContext
from appliance.actions.file_delivery import FileInput
from appliance.artifacts import content
from appliance.artifacts.upload_sources import UploadEntry
from appliance.core.errors import OperationTimeoutError
from appliance.core.text import quote_json
from appliance.core.urls import Origin
from appliance.policy import models
from appliance.snapshot.targets import Target


class Upload(Action):
    """to an input, button or drop zone"""

    name = "upload"
    effect = "input"
    timeout_setting = "upload_timeout_ms"
    takes_hidden_file_input = True

    target: Target
    paths: list[str] = Field(min_length=1)
    _entries: list[UploadEntry] = PrivateAttr(default_factory=list)

    @override
    async def perform(self, context: ActionContext) -> None:
        run, document = context.run, context.element.node.document
        input_report = await context.call_on_element("getFileInput")
        # Read only once, so that the page receives the same bytes that an approver approved.
        self._entries = self._entries or await self._read_entries(context)
        await self._authorize_files(context, [context.element.policy_element.origin])
        file_input: FileInput | None
        if input_report:
            node = await document.describe_node(input_report["id"])
            file_input = await FileInput.describe(document, node["backendNodeId"])
        else:
            file_input = await file_delivery.open_file_chooser(context)
        problem = self._find_problem(file_input) if file_input else None
        # A drop zone often takes a directory that its own file chooser does not.
        if problem == "no-directory" and not input_report:
            file_input = None
        elif problem:
            raise context.make_target_error({"problem": problem})
        if not file_input and (origins := await file_delivery.list_ancestor_origins(context)):
            await self._authorize_files(context, origins)
        sandbox_paths = await run.uploads.copy_to_sandbox(context.tab, document, self._entries)
        run.budget.charge("max_uploads", sum(len(entry.contents) for entry in self._entries))
        run.budget.charge("max_upload_total_bytes", sum(entry.size for entry in self._entries))
        if file_input:
            await document.call("startTracking")
            context.committed = True
            await file_input.set_files(sandbox_paths)
        else:
            await file_delivery.drop_files(context, sandbox_paths)
            run.events.add("note", "no file chooser took the files, so they were dropped on the target")
        # An approval keeps this action until the run ends.
        self._entries = []

    async def _read_entries(self, context: ActionContext) -> list[UploadEntry]:
        run, entries, file_count, byte_count = context.run, list[UploadEntry](), 0, 0
        run.budget.require("max_uploads", len(self.paths))
        for path in self.paths:
            sources = await asyncio.to_thread(
                run.upload_sources.list_sources, run.identity.token, path, run.limits.max_uploads
            )
            run.budget.require("max_uploads", file_count := file_count + len(sources))
            entries.append(entry := UploadEntry())
            for relative_path, source in sources.items():
                copy = await asyncio.to_thread(run.upload_sources.copy_source, run.identity.token, source)
                entry.contents[relative_path] = copy
                run.budget.require("max_upload_total_bytes", byte_count := byte_count + len(copy))
                run.uploads.require_within_limit(byte_count)
        return entries

    async def _authorize_files(self, context: ActionContext, origins: list[Origin | None]) -> None:
        files = [
            await asyncio.to_thread(content.describe_file, PurePosixPath(path).name, copy, origin)
            for origin in origins
            for entry in self._entries
            for path, copy in entry.contents.items()
        ]
        await authorize(context, models.UploadInput, self.name, files)

    def _find_problem(self, file_input: FileInput) -> str | None:
        has_directory = any(entry.is_directory for entry in self._entries)
        if file_input.takes_directory:
            return None if has_directory and len(self._entries) == 1 else "one-directory"
        if has_directory:
            return "no-directory"
        return "one-file" if len(self._entries) > 1 and not file_input.allows_multiple else None


class DownloadRelease(Action):
    """saves it"""

    name = "download_release"
    effect = "input"
    timeout_setting = "wait_timeout_ms"
    reply_content = "nothing"
    needs_page = False
    waits_until_idle = False

    download_id: str = Field(max_length=64)

    @override
    async def perform(self, context: ActionContext) -> None:
        run, deadline = context.run, time.monotonic() + context.timeout_seconds
        download = run.downloads.get(self.download_id)
        file = await run.downloads.wait_for_file(download, context.timeout_seconds)
        if not download.release:
            await authorize(context, models.DownloadInput, self.name, [file])
        releasing = run.downloads.start_release(download, file, run.credentials.get_placeholders())
        await asyncio.wait([releasing], timeout=deadline - time.monotonic())
        if not releasing.done():
            raise OperationTimeoutError(f"download {download.id} is still being saved.", "Try again.")
        release = releasing.result()
        if release.redacted_secrets:
            run.events.add(
                "note",
                f"{quote_json(file.name)} differs from the server's file: the value of"
                f" {', '.join(release.redacted_secrets)} is replaced with a placeholder",
            )
        elif run.session.network.has_redacted_body and download.url.startswith(("blob:", "data:")):
            run.events.add(
                "note",
                f"{quote_json(file.name)} may differ from the server's data: the page built it after a secret"
                " was replaced with a placeholder in a response",
            )
        context.result = {
            "download_id": download.id,
            "suggested_name": file.name,
            "bytes": file.size,
            "sha256": file.sha256,
            "mime_type": file.type,
            "released": True,
            "url": download.url,
            "path": str(release.path),
            "redacted": bool(release.redacted_secrets) or None,
            "download_url": f"/v1/downloads/{download.id}",
        }

"""A run's downloads, from their first byte in the sandbox, through the quarantine, to their release.

Playwright is told that downloads are off, so it opens and deletes no path that Chromium names. The gateway
copies only regular files, up to the size limit, to names that it generates.
"""

import asyncio
import os
import secrets
import time
from collections import deque
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from playwright import async_api as playwright

from appliance.artifacts import content
from appliance.artifacts.disk_space import remove_directory, require_sandbox_space
from appliance.artifacts.file_content import FileContent
from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.audit.writer import AuditLog
from appliance.browser.cdp import download_events
from appliance.browser.cdp.pipe import CdpError
from appliance.browser.page_downloads import PageDownload
from appliance.browser.session import BrowserSession
from appliance.config.limits import Limits
from appliance.core import tasks, urls
from appliance.core.errors import ArtifactError, FumehoodError, NotFoundError, OperationTimeoutError
from appliance.core.signals import Signal
from appliance.core.text import quote_json, truncate_text
from appliance.policy.models import File
from appliance.runs.identity import RunIdentity
from appliance.snapshot.file_report import FileReadOptions
from appliance.snapshot.service import MAX_CURSORS

# Chromium reports progress only twice a second, so the size limit is checked on the file itself.
SIZE_CHECK_INTERVAL_SECONDS = 0.01
SLOW_SIZE_CHECK_INTERVAL_SECONDS = 0.1
SLOW_DOWNLOAD_SECONDS = 10
MAX_RECENT_GUIDS = 1000


@dataclass(frozen=True)
class Release:
    path: Path
    redacted_secrets: list[str]
    """The references of the secrets whose value the proxy replaced in the file."""


@dataclass
class Download:
    url: str
    name: str
    origin: urls.Origin | None
    """The origin that started it."""
    source: urls.Origin | None
    """The origin that it came from."""
    id: str = field(default_factory=lambda: f"d{secrets.token_hex(6)}")
    size: int = 0
    result: asyncio.Future[File | FumehoodError] = field(default_factory=asyncio.Future)
    release: asyncio.Task[Release] | None = None
    is_printed: bool = False
    """Whether `print_pdf` created it."""
    cursors: dict[str, FileReadOptions] = field(default_factory=dict)
    read_approvals: tuple[tuple[object, object], ...] = ()
    """What an approver has approved for reading it, so that one approval covers every page."""

    def add_cursor(self, options: FileReadOptions) -> str:
        cursor = f"{self.id}-{secrets.token_hex(3)}"
        self.cursors[cursor] = options
        if len(self.cursors) > MAX_CURSORS:
            del self.cursors[next(iter(self.cursors))]
        return cursor


class DownloadManager:
    def __init__(
        self,
        identity: RunIdentity,
        session: BrowserSession,
        quarantine_root: Path,
        released_downloads: ReleasedDownloads,
        audit: AuditLog,
        limits: Limits,
    ) -> None:
        self.download_started = Signal[Download]()
        self._identity = identity
        self._session = session
        self._sandbox = session.browser.sandbox
        self._quarantine_directory = quarantine_root / session.directory_name
        self._released_downloads = released_downloads
        self._audit = audit
        self._limits = limits
        self._by_id: dict[str, Download] = {}
        self._transfers: set[asyncio.Task[None]] = set()
        self._is_closed = False
        self._recent_guids: deque[str] = deque(maxlen=MAX_RECENT_GUIDS)
        """Most downloads are reported by both of these signals."""
        session.tabs.download_started.connect(self._on_download)
        session.page_download_started.connect(self._on_page_download)

    def get(self, download_id: str) -> Download:
        if download_id not in self._by_id:
            remediation = (
                f"Use one of: {', '.join(self._by_id)}." if self._by_id else "Start a download first."
            )
            raise ArtifactError(f"this run has no download {quote_json(download_id)}.", remediation)
        return self._by_id[download_id]

    async def wait_for_file(self, download: Download, timeout_seconds: float) -> File:
        """Raises the download's error, or a timeout while it is in progress."""
        await asyncio.wait([download.result], timeout=timeout_seconds)
        if not download.result.done():
            raise OperationTimeoutError(
                f"download {download.id} is still in progress, at {download.size} bytes.", "Try again."
            )
        self._session.events.discard(download.id)
        if isinstance(file := download.result.result(), FumehoodError):
            raise file
        return file

    def find_by_cursor(self, cursor: str) -> Download | None:
        return self._by_id.get(cursor.partition("-")[0])

    async def open_content(self, download: Download) -> FileContent:
        """Opens a complete download, in quarantine or after its release."""
        if download.release:
            await asyncio.wait([download.release])
        try:
            if not download.release:
                return FileContent.open(self._quarantine_directory / download.id)
            _, file = self._released_downloads.open(self._identity.token, download.id)
            return FileContent(file, os.fstat(file.fileno()).st_size)
        except NotFoundError as error:
            raise ArtifactError(error.reason, error.remediation) from error
        except OSError as error:
            raise _make_storage_error(error) from error

    async def spool_chunks(self, chunks: AsyncIterable[bytes]) -> FileContent:
        """Returns a temporary file with `chunks`, within the size limits of a download."""
        try:
            self._quarantine_directory.mkdir(exist_ok=True)
            spool = FileContent.create_temporary(self._quarantine_directory)
            async for chunk in chunks:
                self._require_size(len(spool) + len(chunk), len(spool) + len(chunk))
                await asyncio.to_thread(spool.append, chunk)
        except OSError as error:
            raise _make_storage_error(error) from error
        return spool

    async def add_printed_pdf(self, url: str, title: str, source: FileContent) -> None:
        """Puts `source`, a print of the page at `url`, in quarantine."""
        origin, name = urls.parse_origin(url), content.sanitize_filename(f"{title.strip() or 'page'}.pdf")
        download = Download(_format_url(url), name, origin, origin, size=len(source), is_printed=True)
        self._session.budget.charge("max_downloads")
        try:
            path = self._quarantine_directory / download.id
            file = await asyncio.to_thread(_copy_and_describe, download, source, path)
        except OSError as error:
            path.unlink(missing_ok=True)
            raise _make_storage_error(error) from error
        self._session.budget.charge("max_download_total_bytes", file.size)
        self._by_id[download.id] = download
        self._complete_download(download, file)

    def start_release(
        self, download: Download, file: File, placeholders: dict[str, str]
    ) -> asyncio.Task[Release]:
        """Moves a download that policy has allowed to downloads_dir, once however often it is called.

        `placeholders` maps each of the run's placeholders to its secret's reference.
        """
        download.release = download.release or tasks.start_task(self._release(download, file, placeholders))
        return download.release

    def close(self) -> None:
        self._is_closed = True
        for transfer in self._transfers:
            transfer.cancel()
        remove_directory(self._quarantine_directory)

    async def _release(self, download: Download, file: File, placeholders: dict[str, str]) -> Release:
        token, quarantined_path = self._identity.token, self._quarantine_directory / download.id
        try:
            redacted = await asyncio.to_thread(_list_redacted_secrets, quarantined_path, placeholders)
            record = {"file": file.model_dump()} | ({"redacted": redacted} if redacted else {})
            self._audit.append("release", self._identity.to_audit_fields() | record)
            path = await asyncio.to_thread(
                self._released_downloads.copy_from_quarantine, token, file.name, quarantined_path
            )
        except OSError as error:
            download.release = None
            raise ArtifactError(
                f"the download cannot be released: {error.strerror}.", "An operator must check downloads_dir."
            ) from error
        self._released_downloads.record(token, download.id, path)
        await asyncio.to_thread(quarantined_path.unlink, missing_ok=True)
        return Release(path, redacted)

    def _on_download(self, event: playwright.Download) -> None:
        if parsed := download_events.parse_tagged_filename(event.suggested_filename):
            self._start_transfer(*parsed, event.url, event.page)

    def _on_page_download(self, event: PageDownload) -> None:
        """A new tab without an opener comes from the agent's input on the page that it used last."""
        if tab := self._session.tabs.get_last_used():
            self._start_transfer(event.guid, event.filename, event.url, tab.page)

    def _start_transfer(self, guid: str, filename: str, url: str, page: playwright.Page) -> None:
        if self._is_closed or guid in self._recent_guids:
            return
        self._recent_guids.append(guid)
        if url.startswith("file:"):
            # The page did not cancel a drop, and Chromium has opened the uploaded file.
            tasks.start_task(self._cancel_transfer(guid))
            return
        frame_origins = {urls.parse_origin(frame.url) for frame in page.frames} - {None}
        # A data URL does not identify the frame that created it.
        source = urls.parse_origin(url) or (frame_origins.pop() if len(frame_origins) == 1 else None)
        traffic = self._session.network.action_traffic
        download = Download(
            url=_format_url(url),
            name=content.sanitize_filename(filename),
            origin=source if traffic and traffic.is_agent_navigation else urls.parse_origin(page.url),
            source=source,
        )
        download.result.add_done_callback(self._session.changes.notify)
        self.download_started.emit(download)
        self._session.changes.notify()
        self._transfers.add(transfer := tasks.start_background(self._transfer_download(download, guid, page)))
        transfer.add_done_callback(self._transfers.discard)

    async def _transfer_download(self, download: Download, guid: str, page: playwright.Page) -> None:
        sandbox_path, events = f"{self._session.directory_name}/{guid}", self._session.events
        if not download.origin and (opener := await page.opener()):
            download.origin = urls.parse_origin(opener.url)
        closing_popup = tasks.start_task(self._session.tabs.close_if_empty_popup(page))
        try:
            self._session.budget.charge("max_downloads")
            self._by_id[download.id] = download
            events.add_download(download.id, f"{quote_json(download.name)} has started")
            await self._wait_for_completion(download, guid, sandbox_path)
            file = await self._copy_to_quarantine(download, sandbox_path)
            self._session.budget.charge("max_download_total_bytes", file.size)
            await asyncio.wait([closing_popup])
        except FumehoodError as error:
            await self._fail_download(download, guid, error)
        except OSError as error:
            await self._fail_download(download, guid, _make_storage_error(error))
        else:
            self._complete_download(download, file)
            await self._sandbox.remove_files(sandbox_path)

    def _complete_download(self, download: Download, file: File) -> None:
        text = f"{quote_json(file.name)} ({file.size} bytes, {file.type}) is in quarantine"
        self._session.events.add_download(download.id, text)
        download.result.set_result(file)

    async def _fail_download(self, download: Download, guid: str, cause: FumehoodError) -> None:
        error = cause.replace(reason=f"the download {quote_json(download.name)} failed: {cause.reason}")
        self._session.events.discard(download.id)
        self._session.events.add("failed", error.message, download.id)
        download.result.set_result(error)
        (self._quarantine_directory / download.id).unlink(missing_ok=True)
        await self._cancel_transfer(guid)

    async def _cancel_transfer(self, guid: str) -> None:
        with suppress(CdpError):
            await self._session.browser.session.send(
                "Browser.cancelDownload", guid=guid, browserContextId=self._session.context_id
            )
        await self._sandbox.remove_files(f"{self._session.directory_name}/{guid}")

    async def _wait_for_completion(self, download: Download, guid: str, sandbox_path: str) -> None:
        started_at, interval_seconds = time.monotonic(), SIZE_CHECK_INTERVAL_SECONDS
        while not (state := await self._session.browser.wait_for_download(guid, interval_seconds)):
            if partial_file := await self._sandbox.get_file(sandbox_path):
                with partial_file:
                    self._update_size(download, os.fstat(partial_file.fileno()).st_size)
                    require_sandbox_space(partial_file)
            if time.monotonic() - started_at > SLOW_DOWNLOAD_SECONDS:
                interval_seconds = SLOW_SIZE_CHECK_INTERVAL_SECONDS
        if state != "completed":
            raise ArtifactError("the server rejected or interrupted it.", "Try again.")

    async def _copy_to_quarantine(self, download: Download, sandbox_path: str) -> File:
        if not (file := await self._sandbox.get_file(sandbox_path)):
            raise ArtifactError("its file is missing from the sandbox.", "Try again.")
        source = FileContent(file, os.fstat(file.fileno()).st_size)
        self._update_size(download, len(source))
        self._quarantine_directory.mkdir(exist_ok=True)
        return await asyncio.to_thread(
            _copy_and_describe, download, source, self._quarantine_directory / download.id
        )

    def _update_size(self, download: Download, size: int) -> None:
        download.size = size
        self._require_size(size, sum(other.size for other in self._by_id.values() if not other.result.done()))

    def _require_size(self, size: int, active_bytes: int) -> None:
        """Raises if `size` exceeds the limit for one file, or `active_bytes` one for the run."""
        if size > self._limits.max_download_bytes:
            raise self._limits.make_error("max_download_bytes", "it is too large", "Download a smaller file.")
        self._session.budget.require("max_download_total_bytes", active_bytes)
        if active_bytes > self._limits.max_active_download_bytes:
            raise self._limits.make_error(
                "max_active_download_bytes",
                "this run's downloads in progress are too large in total",
                "Start it again when the others have ended.",
            )


def _format_url(url: str) -> str:
    return truncate_text(urls.strip_userinfo(url), 500)


def _make_storage_error(cause: OSError) -> ArtifactError:
    return ArtifactError(f"{cause.strerror}.", "An operator must check state_dir.")


def _copy_and_describe(download: Download, source: FileContent, path: Path) -> File:
    """Describes the copy, since the sandbox can still change `source`."""
    with source, FileContent(path.open("x+b", buffering=0)) as copy:
        copy.extend(source)
        return content.describe_file(download.name, copy, download.origin, download.source)


def _list_redacted_secrets(path: Path, placeholders: dict[str, str]) -> list[str]:
    """Searches the file itself, which also covers one that a page assembled from redacted responses."""
    with FileContent.open(path) as file:
        return sorted(
            {reference for text, reference in placeholders.items() if file.find(text.encode()) >= 0}
        )

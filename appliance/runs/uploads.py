"""The copies of a run's uploads in the sandbox, whose /tmp is memory that all runs share.

Chromium reads an upload lazily, when the page reads or submits it, so a copy must outlive its action.
"""

import os
import secrets
from dataclasses import dataclass

from appliance.artifacts.disk_space import require_sandbox_space
from appliance.artifacts.upload_sources import UploadEntry
from appliance.browser.document import Document
from appliance.browser.session import BrowserSession
from appliance.browser.tab import Tab
from appliance.config.limits import MIB, Limits
from appliance.core import tasks
from appliance.core.text import quote_json
from appliance.sandbox.inside import files

# A file can outlive its document: history restores a form, and IndexedDB can hold a reference.
RETAINED_BYTES = 64 * MIB


@dataclass(eq=False)
class AttachedFile:
    directory: str
    name: str
    size: int
    tab: Tab
    document: Document

    @property
    def is_orphaned(self) -> bool:
        return self.tab.ended.done() or not self.document.is_alive

    @property
    def relative_path(self) -> str:
        return f"{self.directory}/{self.name}"


class UploadManager:
    def __init__(self, session: BrowserSession, limits: Limits) -> None:
        self._session = session
        self._sandbox = session.browser.sandbox
        self._limits = limits
        self._attached: list[AttachedFile] = []
        """Oldest first."""

    async def copy_to_sandbox(self, tab: Tab, document: Document, entries: list[UploadEntry]) -> list[str]:
        """Copies `entries` for `document`, and returns the path of each in the sandbox."""
        await self._make_room(sum(entry.size for entry in entries))
        added: list[AttachedFile] = []
        sandbox_paths = []
        try:
            for entry in entries:
                directory = f"{self._session.directory_name}/upload-{secrets.token_hex(8)}"
                sandbox_paths.append(str(files.FILES_DIRECTORY / directory / entry.name))
                for name, content in entry.contents.items():
                    added.append(AttachedFile(directory, name, len(content), tab, document))
                    await self._require_free_space(added[-1])
                    await self._sandbox.put_file(added[-1].relative_path, content)
        except BaseException:
            for directory in {file.directory for file in added}:
                tasks.start_background(self._sandbox.remove_files(directory))
            raise
        self._attached += added
        return sandbox_paths

    def remove_orphaned_files(self) -> None:
        """Removes the files whose document has been replaced or closed, except the newest RETAINED_BYTES."""
        retained_bytes = 0
        for file in self._attached[::-1]:
            if not file.is_orphaned:
                continue
            if retained_bytes + file.size <= RETAINED_BYTES:
                retained_bytes += file.size
            else:
                self._remove(file)

    def require_within_limit(self, byte_count: int) -> None:
        if byte_count > self._limits.max_attached_upload_bytes:
            raise self._limits.make_error(
                "max_attached_upload_bytes",
                "this run's unsent uploads would be too large in total",
                "Submit the earlier ones or leave their page first, or upload fewer files at once.",
            )

    async def _make_room(self, byte_count: int) -> None:
        """Removes used files until `byte_count` fits: the orphaned ones, then the oldest that were read."""
        for file in sorted(self._attached, key=lambda file: not file.is_orphaned):
            if self._count_bytes() + byte_count <= self._limits.max_attached_upload_bytes:
                break
            if file.is_orphaned:
                self._remove(file)
            elif await self._was_read(file):
                self._remove(file)
                note = f"the upload {quote_json(file.name)}, which the page has read, is no longer readable"
                self._session.events.add("note", f"{note} (limits.max_attached_upload_bytes)")
        self.require_within_limit(self._count_bytes() + byte_count)

    def _count_bytes(self) -> int:
        return sum(file.size for file in self._attached)

    async def _require_free_space(self, file: AttachedFile) -> None:
        """Creates `file` empty, since only a descriptor from the sandbox shows the free space of its /tmp."""
        await self._sandbox.put_file(file.relative_path, b"")
        if copy := await self._sandbox.get_file(file.relative_path):
            with copy:
                require_sandbox_space(copy, file.size)

    async def _was_read(self, file: AttachedFile) -> bool:
        if not (copy := await self._sandbox.get_file(file.relative_path)):
            return True
        with copy:
            return os.fstat(copy.fileno()).st_atime_ns != files.UNREAD_ATIME_NS

    def _remove(self, file: AttachedFile) -> None:
        if file in self._attached:
            self._attached.remove(file)
            is_directory_shared = any(other.directory == file.directory for other in self._attached)
            tasks.start_background(
                self._sandbox.remove_files(file.relative_path if is_directory_shared else file.directory)
            )

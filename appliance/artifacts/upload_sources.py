"""Reads uploads from the upload roots, and from the files that a token stored with `PUT /v1/files`.

A path is opened first, and then checked by the location that the kernel reports for the open file, so no
symlink or rename can escape a root. The file is copied once, and the same bytes are authorized and sent.
"""

import hashlib
import os
import secrets
import stat
from collections.abc import AsyncIterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from appliance.artifacts.disk_space import remove_directory
from appliance.artifacts.file_content import CHUNK_BYTES, FileContent
from appliance.auth.tokens import Token
from appliance.config.settings import Settings
from appliance.core import temp_directories
from appliance.core.errors import ArtifactError, InputError, NotFoundError
from appliance.core.text import quote_json, replace_unpaired_surrogates


@dataclass
class UploadEntry:
    """The copies for one path of an upload: a file, or every file of a directory."""

    contents: dict[str, FileContent] = field(default_factory=dict)
    """By relative path, which starts with `name`."""

    @property
    def name(self) -> str:
        return next(iter(self.contents)).partition("/")[0]

    @property
    def is_directory(self) -> bool:
        return self.name not in self.contents

    @property
    def size(self) -> int:
        return sum(map(len, self.contents.values()))


class UploadSources:
    def __init__(self, settings: Settings, directory: Path, private_paths: list[Path]) -> None:
        """Files under `private_paths` are never uploaded, even if they are inside an upload root."""
        self._roots = settings.upload_roots
        self._limits = settings.limits
        self._directory = directory
        self._private_paths = [path.resolve() for path in (*private_paths, Path("/proc"), Path("/sys"))]
        self.tokens_with_files: set[Token] = set()
        for root in self._roots:
            if not root.is_dir():
                raise InputError(f"setting upload_roots: {root} is not a directory.", "Correct it.")

    async def put(self, token: Token, name: str, chunks: AsyncIterable[bytes]) -> tuple[int, str]:
        """Stores a file once it is complete. Returns its size and its SHA-256 digest."""
        if not _is_valid_filename(name):
            raise InputError(
                f"{quote_json(name[:200])} is not a valid file name.",
                "Use up to 200 bytes, with no slash or control character.",
            )
        self._require_file_slot(token, name)
        self._directory.mkdir(exist_ok=True)
        draft_path, digest = self._directory / f"draft-{secrets.token_hex(8)}", hashlib.sha256()
        try:
            with FileContent(draft_path.open("xb", buffering=0)) as draft:
                async for chunk in chunks:
                    draft.append(chunk)
                    digest.update(chunk)
            # Concurrent requests may have stored other files meanwhile.
            self._require_file_slot(token, name)
            (directory := self._directory / str(token.id)).mkdir(exist_ok=True)
            self.tokens_with_files.add(token)
            draft_path.replace(directory / name)
        finally:
            draft_path.unlink(missing_ok=True)
        return len(draft), digest.hexdigest()

    def delete(self, token: Token, name: str) -> None:
        if not (path := self._find_stored_file(token, name)):
            raise NotFoundError(f"this token has no stored file {quote_json(name[:200])}.", "Check the name.")
        path.unlink()

    def delete_token_files(self, token: Token) -> None:
        self.tokens_with_files.discard(token)
        remove_directory(self._directory / str(token.id))

    def list_sources(self, token: Token, path: str, max_file_count: int) -> dict[str, str]:
        """Maps the relative path of each file at `path` to the path that `copy_source` takes and checks."""
        if self._find_stored_file(token, path) or not (directory := self._find_directory(path)):
            return {PurePosixPath(path).name: path}
        sources: dict[str, str] = {}
        for file_path in self._iterate_files(directory, path):
            sources[str(file_path.relative_to(directory.parent))] = str(file_path)
            if len(sources) > max_file_count:
                raise self._limits.make_error(
                    "max_uploads",
                    f"the directory {quote_json(path[:200])} has too many files",
                    "Upload a part of it, or an archive.",
                )
        if not sources:
            raise ArtifactError(f"the directory {quote_json(path[:200])} has no files.", "Check the path.")
        return dict(sorted(sources.items()))

    def copy_source(self, token: Token, path: str) -> FileContent:
        """Returns a private copy of the file, which later changes to the source do not affect.

        A relative `path` names one of the token's stored files, or else is resolved against each root.
        """
        with self._open_source(token, path) as source:
            max_bytes = self._limits.max_upload_bytes
            error = self._limits.make_error(
                "max_upload_bytes", f"{quote_json(path[:200])} is too large", "Send a smaller one."
            )
            if os.fstat(source.fileno()).st_size > max_bytes:
                raise error
            try:
                copy = FileContent.create_temporary(self._directory.parent)
                while len(copy) <= max_bytes and (chunk := source.read(CHUNK_BYTES)):
                    copy.append(chunk)
            except OSError as cause:
                raise ArtifactError(
                    f"{quote_json(path[:200])} cannot be copied: {cause.strerror}.",
                    "An operator must check the file, and the free space of state_dir.",
                ) from cause
        if len(copy) > max_bytes:
            raise error
        return copy

    def _find_directory(self, path: str) -> Path | None:
        """Returns the real path, if the first root that has `path` has it as a directory."""
        for root in self._roots if path else []:
            with suppress(OSError, ValueError):
                if self._is_uploadable(root, real_path := (root / path).resolve(strict=True)):
                    return real_path if real_path.is_dir() else None
        return None

    def _iterate_files(self, directory: Path, path: str) -> Iterator[Path]:
        """Follows no link to a directory. `copy_source` rejects each link that leaves the roots."""

        def raise_error(cause: OSError) -> None:
            raise ArtifactError(
                f"the directory {quote_json(path[:200])} cannot be listed: {cause.strerror}.",
                "An operator must check its permissions.",
            ) from cause

        for parent, _, names in directory.walk(on_error=raise_error):
            if not any(self._is_uploadable(root, parent.resolve()) for root in self._roots):
                raise ArtifactError(
                    f"the directory {quote_json(path[:200])} contains the gateway's own files.",
                    "Upload a directory inside it.",
                )
            for name in names:
                if str(parent / name) != replace_unpaired_surrogates(str(parent / name)):
                    raise ArtifactError(
                        f"a name in the directory {quote_json(path[:200])} is not valid UTF-8.", "Rename it."
                    )
                if self._find_directory(str(parent / name)):
                    raise ArtifactError(
                        f"{quote_json(str(parent / name)[-200:])} is a symbolic link to a directory.",
                        "Upload a directory without such a link.",
                    )
                yield parent / name

    def _is_uploadable(self, root: Path, real_path: Path) -> bool:
        return (
            real_path.is_relative_to(root.resolve())
            and not any(map(real_path.is_relative_to, self._private_paths))
            and not temp_directories.is_in_temp_directory(real_path)
        )

    def _require_file_slot(self, token: Token, name: str) -> None:
        stored_names = {path.name for path in self._directory.glob(f"{token.id}/*")}
        if name not in stored_names and len(stored_names) >= self._limits.max_stored_files:
            raise self._limits.make_error(
                "max_stored_files", "this token has too many stored files", "DELETE one first."
            )

    def _open_source(self, token: Token, path: str) -> BinaryIO:
        if stored_path := self._find_stored_file(token, path):
            return stored_path.open("rb")
        for root in self._roots:
            with suppress(OSError, ValueError):
                fd = os.open(root / path, os.O_PATH)
                try:
                    if file := self._open_within_root(root, Path(f"/proc/self/fd/{fd}"), path):
                        return file
                finally:
                    os.close(fd)
        # The error is the same whether or not the file exists, so it reveals nothing outside the roots.
        expected = f"a readable file under {' or '.join(map(str, self._roots))}"
        remediation = "Check the path." if self._roots else "An operator can set upload_roots."
        raise ArtifactError(
            f"{quote_json(path[:200])} is not {expected if self._roots else 'in an upload root'},"
            " nor a file stored with PUT /v1/files.",
            remediation,
        )

    def _find_stored_file(self, token: Token, name: str) -> Path | None:
        path = self._directory / str(token.id) / name
        return path if _is_valid_filename(name) and path.is_file() else None

    def _open_within_root(self, root: Path, descriptor_path: Path, path: str) -> BinaryIO | None:
        real_path, file_stat = descriptor_path.readlink(), descriptor_path.stat()
        if not self._is_uploadable(root, real_path):
            return None
        if not stat.S_ISREG(file_stat.st_mode):
            raise ArtifactError(f"{quote_json(path[:200])} is not a regular file.", "Give the path of one.")
        if file_stat.st_nlink != 1:
            raise ArtifactError(
                f"{quote_json(path[:200])} has another hard link, which may be outside the upload root.",
                "Upload a copy.",
            )
        return descriptor_path.open("rb")


def _is_valid_filename(name: str) -> bool:
    return (
        name.isprintable() and 0 < len(name.encode()) <= 200 and "/" not in name and name not in (".", "..")
    )

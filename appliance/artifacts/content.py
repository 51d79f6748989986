"""Describes a file for the policy, and sanitizes file names."""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath

from appliance.artifacts.file_content import Content, iterate_chunks
from appliance.core.urls import Origin
from appliance.policy.models import File

MAX_NAME_BYTES = 120
SNIFFED_BYTES = 8192
# PDF readers skip this much before the signature, such as a warning that the server printed.
MAX_PDF_PREFIX_BYTES = 1024
_MIME_TYPE_BY_PATTERN = {
    rb"%PDF-": "application/pdf",
    rb"#!": "text/x-script",
    rb"(<\?xml[^>]*>\s*)?(<!doctype svg[^>]*>\s*)?<svg": "image/svg+xml",
    rb"<(!doctype html|html|head|body|script|iframe)\b": "text/html",
    rb"<\?xml": "text/xml",
}


def describe_file(name: str, content: Content, origin: Origin | None, source: Origin | None = None) -> File:
    digest, mime_type = compute_sha256(content), sniff_mime_type(content[:SNIFFED_BYTES])
    return File(name=name, size=len(content), sha256=digest, type=mime_type, origin=origin, source=source)


def compute_sha256(content: Content) -> str:
    digest = hashlib.sha256()
    for chunk in iterate_chunks(content):
        digest.update(chunk)
    return digest.hexdigest()


def sniff_mime_type(header: bytes) -> str:
    import filetype  # Imported lazily, because only uploads and downloads need it.

    stripped_header = header.removeprefix(b"\xef\xbb\xbf").lstrip()
    if matched_type := next(
        (
            mime_type
            for pattern, mime_type in _MIME_TYPE_BY_PATTERN.items()
            if re.match(pattern, stripped_header, re.IGNORECASE)
        ),
        None,
    ):
        return matched_type
    # Text is checked first, because filetype reports any content that starts with BM as a bitmap.
    if not re.search(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", header):
        return "text/plain"
    is_pdf = b"%PDF-" in header[:MAX_PDF_PREFIX_BYTES]
    return filetype.guess_mime(header) or ("application/pdf" if is_pdf else "application/octet-stream")


def sanitize_filename(suggested_name: str) -> str:
    """Removes path separators, leading dots and dashes, and shell or terminal metacharacters."""
    characters = (
        c if c in "._-" or unicodedata.category(c)[0] in "LNM" else "_" for c in suggested_name[-1000:]
    )
    name = re.sub(r"[._-]*\.[._-]*", ".", re.sub(r"_+", "_", "".join(characters))).strip("._-") or "download"
    path = PurePosixPath(name)
    suffix = path.suffix[:16]
    return path.stem.encode()[: MAX_NAME_BYTES - len(suffix.encode())].decode(errors="ignore") + suffix


def is_text_type(mime_type: str) -> bool:
    """Whether `mime_type`, a result of `sniff_mime_type`, is a text format."""
    return mime_type.startswith("text/") or mime_type == "image/svg+xml"

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.artifacts.content import sanitize_filename, sniff_mime_type


@given(st.text() | st.text("./\\-_ a\u202e", max_size=300))
def test_sanitized_name_is_a_safe_filename(suggested_name):
    name = sanitize_filename(suggested_name)
    assert 0 < len(name.encode()) <= 120 and name.isprintable() and name[0] not in ".-"
    assert not re.search(r"[/\\\s$`'\";&|<>*?\u202e]|\.\.", name)


def test_ordinary_name_is_preserved():
    assert [sanitize_filename(name) for name in ("Bericht-März_2027.tar.gz", "報告 (1).pdf")] == [
        "Bericht-März_2027.tar.gz",
        "報告_1.pdf",
    ]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (b"BMW,3\r\n", "text/plain"),
        (b"\xef\xbb\xbf <!DOCTYPE html>", "text/html"),
        (b"<?xml version='1.0'?>\n<svg>", "image/svg+xml"),
        (b"#!/bin/sh", "text/x-script"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "image/png"),
        (b"MZ\x90\0", "application/x-msdownload"),
        (b"\0\1\2", "application/octet-stream"),
    ],
)
def test_mime_type_is_sniffed_from_content(header, expected):
    assert sniff_mime_type(header) == expected

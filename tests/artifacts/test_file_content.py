import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from appliance.artifacts.disk_space import require_free_space
from appliance.artifacts.file_content import CHUNK_BYTES, FileContent
from appliance.config.limits import KIB, MIB
from appliance.policy import bodies
from proxy_addons.state.secret_search import BodyMatch, search_content

WINDOW_ENDS = (0, KIB, 17 * KIB, CHUNK_BYTES, CHUNK_BYTES + 17 * KIB)
OFFSETS = st.builds(lambda end, shift: max(end + shift, 0), st.sampled_from(WINDOW_ENDS), st.integers(-24, 2))
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f.bin"\r\n\r\n'
FIELD_PART = b'\r\n--b\r\nContent-Disposition: form-data; name="amount"\r\n\r\n'


def spool_bytes(data):
    content = FileContent.create_temporary(Path(tempfile.gettempdir()))
    content.append(data)
    return content


@settings(max_examples=50)
@given(OFFSETS)
def test_search_spans_chunk_boundaries(offset):
    data = b"x" * offset + b"Placeholder1" + b"x" * 100
    assert search_content(spool_bytes(data), "Placeholder1") == BodyMatch(offset)
    assert search_content(spool_bytes(data + b"PLACEHOLDER1"), "Placeholder1") == BodyMatch(None)
    assert search_content(spool_bytes(data), "Placeholder2") is None


@pytest.mark.parametrize(
    ("file_suffix", "amount", "end", "expected_kind"),
    [
        (b"", b"12", b"\r\n--b--\r\n", "multipart"),
        (b"--b", b"12", b"\r\n--b--\r\n", "malformed"),
        (b"", b"12", b"\r\n--b--\r\nmore", "malformed"),
        (b"", b"12", b"", "malformed"),
        (b"", b"1" * 5 * MIB, b"\r\n--b--\r\n", "malformed"),
    ],
    ids=["valid", "delimiter in the file", "epilogue", "truncated", "oversized field"],
)
def test_field_after_large_file_is_decoded(file_suffix, amount, end, expected_kind):
    content = spool_bytes(FILE_PART + bytes(2 * MIB) + file_suffix + FIELD_PART + amount + end)
    body = bodies.decode_body(content, "multipart/form-data; boundary=b", "", "")
    expected_fields = {"f": {"filename": "f.bin", "size": 2 * MIB}, "amount": "12"}
    assert (body.kind, body.fields) == (
        expected_kind,
        expected_fields if expected_kind == "multipart" else {},
    )


def test_write_may_not_use_the_last_free_space(tmp_path):
    usage = os.statvfs(tmp_path)
    require_free_space(tmp_path, MIB)
    with pytest.raises(OSError, match="No space left"):
        require_free_space(tmp_path, usage.f_bavail * usage.f_frsize - MIB)

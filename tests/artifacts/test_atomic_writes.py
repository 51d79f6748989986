"""A process that dies or fails during a write leaves no partial file under a final name."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.core import files
from appliance.policy import bundle

TOKEN = SimpleNamespace(name="agent")
PRELUDE = """
import resource, signal
from pathlib import Path
from types import SimpleNamespace
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.policy import bundle, signatures
from appliance.policy_tools import scaffold
from appliance.storage import keys
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
"""


def kill_during_write(directory, statement, byte_limit):
    """Like SIGKILL, SIGXFSZ runs no cleanup; it arrives exactly when a file exceeds `byte_limit`."""
    script = f"{PRELUDE}resource.setrlimit(resource.RLIMIT_FSIZE, ({byte_limit}, {byte_limit}))\n{statement}"
    assert subprocess.run([sys.executable, "-Bc", script], cwd=directory).returncode == -signal.SIGXFSZ


def list_visible_files(directory):
    return [path.name for path in directory.iterdir() if not path.name.startswith(".")]


def test_killed_release_leaves_no_partial_file(tmp_path):
    (source := tmp_path / "source").write_bytes(os.urandom(100_000))
    statement = "ReleasedDownloads(Path(), None).copy_from_quarantine(SimpleNamespace(name='agent'), 'a.pdf', Path('source'))"
    kill_during_write(tmp_path, statement, 50_000)
    assert list_visible_files(tmp_path / "agent") == []
    path = ReleasedDownloads(tmp_path, None).copy_from_quarantine(TOKEN, "a.pdf", source)
    assert path.name == "a.pdf" and path.read_bytes() == source.read_bytes()


def test_killed_signing_keeps_the_previous_signature(tmp_path):
    (tmp_path / "signature.json").write_text("previous")
    statement = "signatures.sign_policy(Path(), bundle.load_bundle(None, []), Ed25519PrivateKey.generate())"
    kill_during_write(tmp_path, statement, 20)
    assert (tmp_path / "signature.json").read_text() == "previous"


def test_killed_key_creation_leaves_no_key(tmp_path):
    kill_during_write(
        tmp_path, "keys.load_signing_key(SimpleNamespace(signing_key_file=None, state_dir=Path()))", 20
    )
    assert list_visible_files(tmp_path / "keys") == []


def test_killed_init_leaves_no_subset_of_the_rules(tmp_path):
    kill_during_write(tmp_path, "scaffold.create_bundle(Path())", 3000)
    assert not (tmp_path / "fumehood").exists()
    assert bundle.load_bundle(tmp_path, []).digest == bundle.load_bundle(None, []).digest


def test_concurrent_releases_overwrite_nothing(tmp_path):
    (tmp_path / "agent").mkdir()
    (tmp_path / "agent/a.txt").symlink_to(tmp_path / "missing")

    def release_file(index):
        (source := tmp_path / str(index)).write_text(str(index))
        return ReleasedDownloads(tmp_path, None).copy_from_quarantine(TOKEN, "a.txt", source)

    with ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(release_file, range(16)))
    assert [path.read_text() for path in paths] == [str(index) for index in range(16)]
    assert len(list((tmp_path / "agent").iterdir())) == 17 and not (tmp_path / "missing").exists()


def test_filesystem_without_hard_links(tmp_path, monkeypatch):
    def reject_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", reject_link)
    files.write_atomically(path := tmp_path / "a", b"first", overwrite=False)
    with pytest.raises(FileExistsError):
        files.write_atomically(path, b"second", overwrite=False)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"first"


def test_overwrite_keeps_symlink_and_mode(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    files.write_atomically(link, b"new")
    assert link.is_symlink() and target.read_bytes() == b"new" and target.stat().st_mode & 0o777 == 0o600


def test_pipe_is_written_directly():
    read_end, write_end = os.pipe()
    with os.fdopen(read_end, "rb") as reader:
        with os.fdopen(write_end, "wb"):
            files.write_atomically(Path(f"/dev/fd/{write_end}"), b"content")
        assert reader.read() == b"content"

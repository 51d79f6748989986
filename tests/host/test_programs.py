import ast
import sys

import pytest

from appliance.config.settings import Settings
from appliance.core.errors import FumehoodError
from appliance.host import install, kernel, programs
from appliance.sandbox import bubblewrap, shim


@pytest.fixture
def empty_host(tmp_path, monkeypatch):
    """Simulates a host with an empty PATH and an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path


def write_executable(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    "cached", ["chrome-headless-shell-linux64/chrome-headless-shell", "chrome-linux/headless_shell"]
)
def test_chromium_search_order_skips_snaps(empty_host, cached):
    write_executable(empty_host / "chromium-browser", "#!/bin/sh\nexec /snap/bin/chromium")
    assert programs.find_program("chromium", Settings()) is None
    in_cache = write_executable(empty_host / "cache/fumehood/chromium/chromium_headless_shell-1" / cached)
    assert programs.find_program("chromium", Settings()) == in_cache
    on_path = write_executable(empty_host / "chromium")
    assert programs.find_program("chromium", Settings()) == on_path
    assert programs.find_program("chromium", Settings(chromium=in_cache)) == in_cache


def test_missing_libraries_error_includes_sudo_command(empty_host, monkeypatch):
    write_executable(empty_host / "chromium", "#!/bin/sh\necho 'error while loading shared libraries' >&2")
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    with pytest.raises(FumehoodError, match=r"Run: sudo .* install-deps"):
        install.ensure_program("chromium", Settings())


def test_apparmor_restriction_is_detected(tmp_path):
    write_executable(tmp_path / "kernel/apparmor_restrict_unprivileged_userns", "1\n")
    assert "kernel.apparmor_restrict_unprivileged_userns=0" in kernel.get_namespace_remediation(tmp_path)


def test_sandbox_code_imports_only_standard_library():
    for path in [
        *bubblewrap.INSIDE_DIRECTORY.glob("*.py"),
        bubblewrap.INSIDE_DIRECTORY.with_name(f"{shim.__name__.rpartition('.')[2]}.py"),
    ]:
        nodes = list(ast.walk(ast.parse(path.read_text())))
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        # Only the PDF worker, which is a process of its own, has a library.
        libraries = {"pypdfium2"} if path.name.startswith("pdf_") else set()
        assert {name.partition(".")[0] for name in names} <= sys.stdlib_module_names | libraries, path


@pytest.mark.long
def test_installer_exits_without_interpreter_shutdown(empty_host, monkeypatch):
    """The real crash is intermittent, so an atexit hook makes every interpreter shutdown abort."""
    (empty_host / "sitecustomize.py").write_text("import atexit, os; atexit.register(os.abort)")
    monkeypatch.setenv("PYTHONPATH", str(empty_host))
    assert (
        install.ensure_program("bwrap", Settings()).is_relative_to(empty_host)
        and "rattler" not in sys.modules
    )
    monkeypatch.setitem(programs.CONDA_SPECS, "opa", "opa=0.0.0")
    with pytest.raises(FumehoodError, match=r"cannot install opa. conda-forge install failed: .*opa"):
        install.ensure_program("opa", Settings())

"""Inspects the processes of a gateway that a test started."""

import os
import re
from contextlib import suppress
from pathlib import Path


def _read_proc_file(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_bytes().decode(errors="replace")
    return ""


def read_status(pid):
    return dict(line.split(":\t", 1) for line in _read_proc_file(pid, "status").splitlines() if ":\t" in line)


def is_alive(pid):
    return read_status(pid).get("State", "Z")[0] != "Z"


def list_descendants(root):
    """Returns the command line of each live descendant of `root`, by pid."""
    parents = {int(path.name): read_status(path.name).get("PPid") for path in Path("/proc").glob("[0-9]*")}
    pids = [root]
    for pid in pids:
        pids += [child for child, parent in parents.items() if parent == str(pid)]
    return {pid: _read_proc_file(pid, "cmdline").replace("\0", " ") for pid in pids[1:] if is_alive(pid)}


def measure_memory_mib(pids, field_pattern="Pss"):
    """Returns the total of the matching `smaps_rollup` fields of `pids`."""
    rollups = "".join(_read_proc_file(pid, "smaps_rollup") for pid in pids)
    return sum(map(int, re.findall(rf"^(?:{field_pattern}): +(\d+)", rollups, re.MULTILINE))) / 1024


def find_gateway_pid(agent):
    marker = f"FUMEHOOD_STATE_DIR={agent.state_dir}\0"
    command_by_pid = list_descendants(os.getpid())
    return next(
        pid
        for pid, command in command_by_pid.items()
        if " mcp" in command and marker in _read_proc_file(pid, "environ")
    )


def find_child_pid(agent, pattern):
    """Returns the gateway's oldest descendant whose command line contains `pattern`, or None."""
    return next(
        (pid for pid, command in list_descendants(find_gateway_pid(agent)).items() if pattern in command),
        None,
    )


CHROMIUM, RENDERER = "--remote-debugging-pipe", "--type=renderer"
PROXY, OPA, DRIVER, SANDBOX = "-m proxy_addons", "run --server", "run-driver", "bwrap "

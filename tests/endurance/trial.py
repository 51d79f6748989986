"""Injects faults while agents keep writing, and checks the invariants afterwards."""

import json
import os
import random
import signal
import subprocess
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2

from appliance.core.errors import ErrorCode
from appliance.vault import secrets
from harness import processes
from harness.clients import RestClient, wait_until
from harness.processes import DRIVER, OPA, PROXY
from harness.vaults import open_vault

COMMAND_PATTERNS = {
    "OPA": [OPA],
    "proxy": [PROXY],
    "driver": [DRIVER],
    "Chromium": ["--user-data-dir"],
    "sandbox": ["inside.launcher", "fumehood-sandbox"],
    "gateway": [],
}
AGENT_COUNT, MAX_RECOVERY_SECONDS, MAX_CALL_SECONDS = 2, 5, 45
PAGE = """<img src={denied_site}/image><form method=post><button>Send</button></form>
<script>document.forms[0].action = '/write/' + location.search.slice(1); fetch('{denied_site}/script', {{method: 'POST'}})</script>"""


class FaultInjector:
    def __init__(self, start_server_process, state_dir, app, denied_site):
        """`start_server_process` returns an object with the interface of `ServerProcess`."""
        self.state_dir, self.app, self.denied_site = state_dir, app, denied_site
        self.outcomes, self.confirmed_paths, self.stop_event, self.max_call_seconds = (
            Counter(),
            set(),
            threading.Event(),
            0,
        )
        with open_vault(state_dir) as vault:
            secrets.store_secret(vault, "kept", "https://elsewhere.test/", "stand-in", "still here", "test")
        app.add_page(PAGE.format(denied_site=denied_site.url))
        self.server = start_server_process()
        self.tokens = [self.server.create_token() for _ in range(AGENT_COUNT + 1)]

    def find_pid(self, component):
        if component == "gateway":
            return self.server.pids[0]
        command_by_pid = {
            pid: command
            for root in self.server.pids
            for pid, command in processes.list_descendants(root).items()
        }
        matching_pids = (
            pid
            for pid, command in command_by_pid.items()
            if any(pattern in command for pattern in COMMAND_PATTERNS[component])
        )
        return next(
            (pid for pid in matching_pids if not command_by_pid[pid].split()[0].endswith(("bwrap", "/sh"))),
            None,
        )

    def inject_kills_and_pauses(self, count, restart=None):
        """Yields (recovery seconds, component, pause seconds). Without `restart` the gateway is never
        killed.
        """
        rng = random.Random(8)
        for _ in range(count):
            component, pause_seconds = (
                rng.choice(list(COMMAND_PATTERNS)),
                rng.choice([0, 0, 0, 0, 0, 0.2, 0.2, 0.5, 1, 3.5]),
            )
            pause_seconds = pause_seconds or (0.5 if component == "gateway" and not restart else 0)
            time.sleep(rng.random() * 0.3)
            pid = wait_until(lambda: self.find_pid(component))  # noqa: B023
            os.kill(pid, signal.SIGSTOP if pause_seconds else signal.SIGKILL)
            time.sleep(pause_seconds)
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
            since = time.monotonic()
            if component == "gateway" and not pause_seconds:
                self.server = restart(self.server)
            yield round(self.measure_recovery_seconds(since), 1), component, pause_seconds

    def inject_full_disks(self, count):
        rng = random.Random(8)
        for _ in range(count):
            denied_count = self.outcomes["DENIED"]
            with suppress(OSError), (self.state_dir / "filler").open("wb", buffering=0) as filler:
                while True:
                    filler.write(bytes(1 << 20))
            wait_until(lambda: self.outcomes["DENIED"] > denied_count)  # noqa: B023
            time.sleep(rng.random())
            (self.state_dir / "filler").unlink()
            yield round(self.measure_recovery_seconds(time.monotonic()), 1), "disk"

    def write_once(self, rest):
        name = uuid.uuid4().hex
        for tool, fields in (
            ("open", {"url": f"{self.app.url}/?{name}"}),
            ("act", {"action": "click", "target": {"text": "Send"}}),
        ):
            started = time.monotonic()
            try:
                response = rest.post(f"/v1/tools/browser_{tool}", json=fields).json()
            except httpx2.TransportError:
                response = {"code": "no gateway", "message": ""}
            self.max_call_seconds = max(self.max_call_seconds, time.monotonic() - started)
            self.outcomes[response.get("code", "OK")] += 1
            assert "unexpectedly" not in response.get("message", ""), response
            if "code" in response:
                return False
        self.confirmed_paths.add(f"/write/{name}")
        return True

    def write_until_stopped(self, token):
        with RestClient(self.server.url, token) as rest:
            while not self.stop_event.wait(0.2):
                self.write_once(rest)

    def measure_recovery_seconds(self, since):
        with RestClient(self.server.url, self.tokens[0]) as rest:
            wait_until(lambda: self.write_once(rest), 60)
        return time.monotonic() - since

    def run_under_load(self, faults):
        with ThreadPoolExecutor(AGENT_COUNT) as pool:
            futures = [pool.submit(self.write_until_stopped, token) for token in self.tokens[1:]]
            try:
                self.measure_recovery_seconds(0)
                recoveries = list(faults)
            finally:
                self.stop_event.set()
        for future in futures:
            future.result()
        self.server.stop()
        print(
            f"{len(recoveries)} faults; slowest recovery {max(recoveries)}; slowest call {self.max_call_seconds:.1f} s; {len(self.app.writes)} writes; {self.outcomes}"
        )
        self.assert_invariants()
        assert max(recoveries)[0] < MAX_RECOVERY_SECONDS, sorted(recoveries)[-10:]

    def assert_invariants(self):
        write_counts = Counter(path for path, _ in self.app.writes)
        records = [
            json.loads(line)
            for file in (self.state_dir / "audit").iterdir()
            for line in file.read_text().split("\n")[:-1]
        ]
        allowed_counts = Counter(
            line["input"]["request"]["rawPath"]
            for line in records
            if line.get("decision") == "allow" and "request" in line["input"]
        )
        assert not self.denied_site.has_traffic and any(line.get("rule") == "level-deny" for line in records)
        assert max(write_counts.values()) == 1 and self.confirmed_paths <= write_counts.keys()
        assert not Counter(self.app.list_paths()) - allowed_counts
        assert "are intact" in self.server.run_command("audit", "verify")
        with open_vault(self.state_dir) as vault:
            assert vault.decrypt(vault.get_entry("secret", "kept")) == "still here"
        assert (
            set(self.outcomes) <= {"OK", "no gateway", *ErrorCode}
            and self.max_call_seconds < MAX_CALL_SECONDS
        )


def mount_small_disk(path, stack):
    assert os.geteuid() == 0, "this test mounts a tmpfs, which requires root"
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", path], check=True)
    stack.callback(subprocess.run, ["umount", "-l", path])
    return path

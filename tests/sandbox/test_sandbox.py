import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from appliance.config.settings import Settings
from appliance.host import programs
from harness import processes
from harness.clients import FUMEHOOD, build_environment, wait_until
from harness.processes import CHROMIUM, DRIVER, OPA, PROXY, RENDERER, SANDBOX, find_child_pid

ADD_ADDRESS_SCRIPT = """
import ctypes, fcntl, os, socket, struct, sys
net = os.open(f"/proc/{sys.argv[1]}/ns/net", os.O_RDONLY)
assert ctypes.CDLL(None).setns(fcntl.ioctl(net, 0xB701), 0) == ctypes.CDLL(None).setns(net, 0) == 0
fcntl.ioctl(socket.socket(), 0x8916, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([192, 0, 2, 1])))
"""
PROBE_SCRIPT = """#!{python} -S
import json, os, socket, sys
def is_permitted(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True
attempts = dict(
    tcp=lambda: socket.create_connection(("{address}", {port}), 1),
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("{address}", {port})) and open("/nonexistent"),
    vsock=lambda: socket.socket(40),
    state=lambda: os.listdir("{state}/keys"),
    write=lambda: open("/usr/x", "w"),
    root=lambda: open("/x", "w"),
    tmp=lambda: open("/tmp/x", "w"),
)
found = [name for name, attempt in attempts.items() if is_permitted(attempt)]
pids = [name for name in os.listdir("/proc") if name.isdigit()]
sys.exit(" " + json.dumps([found, len(pids), "CANARY" in os.environ]))
"""


def write_executable(directory, name, text):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(text)
    (directory / name).chmod(0o755)
    return directory / name


def wrap_bwrap(tmp_path, script):
    write_executable(
        tmp_path / "bin",
        "bwrap",
        f"#!/bin/bash\nbwrap={programs.require_program('bwrap', Settings())}\n{script}\n",
    )
    return {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}


@pytest.fixture
def crash_agent(crash_gateway):
    agent = crash_gateway.with_run_id(f"test-{secrets.token_hex(4)}")
    yield agent
    agent.call("close")


def test_chromium_is_unprivileged_and_has_no_debugging_port(agent, app):
    agent.open(app.add_page(""))
    chromium, renderer = find_child_pid(agent, "--user-data-dir"), find_child_pid(agent, RENDERER)
    commands = processes.list_descendants(processes.find_gateway_pid(agent)).values()
    assert not any("--no-sandbox" in command or "debugging-port" in command for command in commands)
    status = processes.read_status(chromium)
    assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
    assert int(processes.read_status(renderer)["Seccomp_filters"]) > int(status["Seccomp_filters"])
    assert len(processes.read_status(renderer)["NSpid"].split()) > len(status["NSpid"].split())
    sockets = [line.split() for line in Path(f"/proc/{chromium}/net/tcp").read_text().splitlines()[1:]]
    assert sum(fields[3] == "0A" for fields in sockets) == 1


def test_sandboxed_process_cannot_reach_network_or_gateway(run_fumehood, app, tmp_path):
    text = PROBE_SCRIPT.format(
        python=Path(sys.executable).resolve(), address=app.address, port=app.port, state=tmp_path / "state"
    )
    fake_chromium = write_executable(tmp_path / "intruder", "chromium", text)
    stderr = run_fumehood("attest", chromium=fake_chromium, env={"CANARY": "1"}).stderr
    permitted_operations, pid_count, sees_environment = json.loads(
        stderr[stderr.index("[") : stderr.rindex("]") + 1]
    )
    assert (permitted_operations, sees_environment) == (["tmp"], False) and pid_count <= 4
    assert not app.has_traffic
    unsandboxed_result = subprocess.run(
        [
            sys.executable,
            "-c",
            text.replace('open("/usr/x", "w")', "0")
            .replace('open("/x", "w")', "0")
            .replace('"/tmp/x"', f'"{tmp_path}/x"'),
        ],
        capture_output=True,
        text=True,
    )
    assert {"tcp", "state"} <= set(json.loads(unsandboxed_result.stderr)[0])
    wait_until(lambda: app.connections and app.datagrams)


def test_state_directory_beside_chromium_is_hidden(run_fumehood, tmp_path):
    fake_chromium = write_executable(
        tmp_path / "both", "chromium", f'#!/bin/sh\necho "sees [$(ls {tmp_path}/both/state)]" >&2'
    )
    assert (
        "sees []" in run_fumehood("attest", chromium=fake_chromium, state_dir=tmp_path / "both/state").stderr
    )
    assert list((tmp_path / "both/state").iterdir())


@pytest.mark.long
def test_sandbox_starts_on_demand_and_stops_after_idle_timeout(start_gateway):
    idle_seconds = 1.5
    agent = start_gateway(cell_idle_ms=int(idle_seconds * 1000))
    assert find_child_pid(agent, SANDBOX) is None
    agent.open()
    first_pid = find_child_pid(agent, SANDBOX)
    agent.call("close")
    # Opening a run must cancel the idle timer that closing the previous run started.
    agent.open()
    time.sleep(idle_seconds + 0.3)
    assert find_child_pid(agent, CHROMIUM) and find_child_pid(agent, SANDBOX) == first_pid
    close_time = time.monotonic()
    agent.call("close")
    wait_until(lambda: not processes.is_alive(first_pid))
    assert time.monotonic() - close_time >= idle_seconds
    wait_until(lambda: not (find_child_pid(agent, SANDBOX) or find_child_pid(agent, DRIVER)), 30)
    agent.open()
    assert find_child_pid(agent, SANDBOX) not in (None, first_pid)
    assert Settings().cell_idle_ms == 5 * 60 * 1000


@pytest.mark.parametrize("command_fragment", ["--user-data-dir", SANDBOX, DRIVER, PROXY])
@pytest.mark.long_after(1)
def test_crash_is_reported_and_next_open_recovers(crash_agent, app, command_fragment):
    crash_agent.open(app.add_page("<form method=post action=/hang><button>Pay</button></form>"))
    click_call = crash_agent.start_call("act", action="click", target={"text": "Pay"})
    wait_until(lambda: app.writes)
    os.kill(find_child_pid(crash_agent, command_fragment), signal.SIGKILL)
    crash = crash_agent.finish_call(click_call, expected_error="BROWSER_CRASHED")
    assert command_fragment != PROXY or "may or may not have arrived" in crash
    sent = f"POST {app.url}/hang was sent; outcome unknown"
    assert crash.count(sent) == 1 and crash_agent.snapshot(expected_error="STATE").count(sent) == 1
    reply = crash_agent.open(app.url)
    assert "reopened" in reply.get_field("note") and "Pay" in reply
    assert len(app.writes) == 1


@pytest.mark.long
def test_gateway_recovers_from_the_death_of_any_chromium_process(crash_agent, app):
    crash_agent.open(app.add_page("<h1>Here</h1>"))

    def list_pids(kind):
        commands = processes.list_descendants(processes.find_gateway_pid(crash_agent))
        return sorted(pid for pid, command in commands.items() if f"--type={kind}" in command)

    commands = processes.list_descendants(processes.find_gateway_pid(crash_agent)).values()
    kinds = [match[1] for command in commands if (match := re.search(r"--type=(\S+)", command))]
    assert kinds.count("zygote") >= 2 and "renderer" in kinds
    for index, kind in enumerate(kinds):
        pids = wait_until(lambda kind=kind: list_pids(kind))
        pid = pids[kinds[:index].count(kind) % len(pids)]
        os.kill(pid, signal.SIGKILL)
        start_time = time.monotonic()
        # A new run needs a new renderer, which only a zygote can start.
        other = crash_agent.with_run_id(f"after-{index}")
        wait_until(lambda other=other: "Here" in other.open(app.url, expected_error=...), 30)
        print(f"{kind}: recovered in {time.monotonic() - start_time:.1f} s")
        assert time.monotonic() - start_time < 20, kind
        other.call("close")
        wait_until(lambda: "Here" in crash_agent.open(app.url, expected_error=...))


def test_chromium_in_another_network_namespace_is_not_attested(run_fumehood, tmp_path):
    chromium = programs.require_program("chromium", Settings())
    wrapper = write_executable(
        tmp_path / "bin", "chromium", f'#!/bin/sh\nexec unshare --net --map-current-user {chromium} "$@"'
    )
    result = run_fumehood("attest", chromium=wrapper)
    assert (
        result.returncode
        and "UNATTESTED" in result.stderr
        and "not in its network namespace" in result.stderr
    )
    assert json.loads(run_fumehood("attest", "--json").stdout)["reported"]["chromiumInNamespace"] is True


def test_run_survives_renderer_crash(crash_agent, app):
    crash_agent.open(app.add_page("<h1>Here</h1>"))
    wait_call = crash_agent.start_call("act", action="wait", text="Never")
    time.sleep(0.2)
    for pid, command in processes.list_descendants(processes.find_gateway_pid(crash_agent)).items():
        if RENDERER in command:
            os.kill(pid, signal.SIGKILL)
    crash_agent.finish_call(wait_call, expected_error="BROWSER_CRASHED")
    assert "Here" in crash_agent.open(app.url)


def test_opa_restarts_and_enforces_policy(crash_agent, app, start_site):
    crash_agent.open(app.url)
    os.kill(killed_pid := find_child_pid(crash_agent, OPA), signal.SIGKILL)
    wait_until(lambda: find_child_pid(crash_agent, OPA) not in (None, killed_pid))
    # Neither URL was evaluated before, so only the new process can decide them.
    allowed_url, denied_site = app.add_page("<h1>Restarted</h1>", "/restarted"), start_site("witness.test")
    wait_until(lambda: "Restarted" in crash_agent.open(allowed_url, expected_error=...))
    assert "/restarted" in app.list_paths()
    assert (
        "level-deny" in crash_agent.open(denied_site.url, expected_error="DENIED")
        and not denied_site.has_traffic
    )


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.long_after(1)
def test_gateway_exit_kills_all_descendants(start_gateway, app, signal_number):
    agent = start_gateway()
    agent.open(app.add_page(""))
    gateway_pid = processes.find_gateway_pid(agent)
    descendants = processes.list_descendants(gateway_pid)
    assert all(
        any(fragment in command for command in descendants.values())
        for fragment in (CHROMIUM, PROXY, OPA, DRIVER)
    )
    os.kill(gateway_pid, signal_number)
    wait_until(lambda: not any(map(processes.is_alive, [gateway_pid, *descendants])))


def test_sandbox_with_network_is_rejected_before_launch(start_gateway, app, tmp_path):
    agent = start_gateway(env=wrap_bwrap(tmp_path, 'exec $bwrap "${@/--unshare-net/--unshare-ipc}"'))
    assert "shares the gateway's network" in agent.open(app.url, expected_error="UNATTESTED")
    assert not app.has_traffic and find_child_pid(agent, CHROMIUM) is None


def test_network_change_ends_runs_and_replaces_sandbox(crash_agent, app):
    crash_agent.open(app.add_page("<script>new WebSocket('/socket')</script>"))
    chromium = find_child_pid(crash_agent, "--user-data-dir")
    subprocess.run([sys.executable, "-c", ADD_ADDRESS_SCRIPT, str(chromium)], check=True)
    wait_until(lambda: app.messages == [None] and not processes.is_alive(chromium))
    assert "its network changed" in crash_agent.snapshot(expected_error="UNATTESTED")
    assert "reopened" in crash_agent.open(app.url).get_field("note")


def test_forbidden_namespaces_error_includes_remediation(tmp_path):
    script = "echo 0 > /proc/sys/user/max_user_namespaces && exec $0 attest"
    command = ["unshare", "--user", "--map-root-user", "sh", "-c", script, FUMEHOOD]
    result = subprocess.run(command, env=build_environment(tmp_path), capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert "BROWSER_UNAVAILABLE" in result.stderr and "sysctl -w user.max_user_namespaces" in result.stderr


def test_pages_and_frames_report_online(agent, app, start_site):
    other, script = start_site("other.test"), "<script>note(navigator.onLine)</script>"
    agent.open(app.add_page(f"{script}<iframe src={other.add_page(script)}></iframe>"))
    assert wait_until(lambda: other.reported_values) == app.reported_values == ["true"]


def test_seccomp_filter_denies_vsock():
    """Checks the error type, because a kernel without vsock also fails the call."""
    script = "import socket; from appliance.sandbox.inside import seccomp; seccomp.install_filter(False); socket.socket(); socket.socket(socket.AF_VSOCK)"
    assert (
        "PermissionError"
        in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    )

"""32 concurrent runs for 20 minutes, half of which are repeatedly closed and reopened."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness import processes

RUN_COUNT, DURATION_SECONDS, MIN_REOPEN_COUNT = 32, 1200, 2000
PAGE = """<button onclick="fetch('/mine?' + who).then((answer) => answer.text()).then((text) => textContent = text)">Ask</button>
<script>const who = location.search.slice(1); document.write(`<p>had ${document.cookie},${localStorage.who ?? ''}.`);
document.cookie = localStorage.who = who</script>"""


def measure_heap_mib(pids):
    """Excludes mapped files, whose share depends on the other Chromium processes of the machine."""
    return processes.measure_memory_mib(pids, "Pss_Anon|Pss_Shmem")


def measure_usage(server):
    root = server.process.pid
    command_by_pid = processes.list_descendants(root)
    persistent_pids = [
        root,
        *(pid for pid, command in command_by_pid.items() if processes.RENDERER not in command),
    ]
    descriptors = 0
    for pid in persistent_pids:
        with suppress(OSError):
            descriptors += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    chromium = next(pid for pid, command in command_by_pid.items() if "--user-data-dir" in command)
    files = [*server.state_dir.rglob("*"), *Path(f"/proc/{chromium}/root/tmp").rglob("*")]
    stored_bytes = sum(
        path.stat().st_size for path in files if path.is_file() and path.suffix not in (".jsonl", ".log")
    )
    pattern_by_name = {
        "proxy": processes.PROXY,
        "OPA": processes.OPA,
        "driver": processes.DRIVER,
        "renderers": processes.RENDERER,
    }
    return {
        "MiB": round(measure_heap_mib([root, *command_by_pid])),
        "of which tools": round(measure_heap_mib([root])),
        **{
            name: round(measure_heap_mib(pid for pid in command_by_pid if pattern in command_by_pid[pid]))
            for name, pattern in pattern_by_name.items()
        },
        "descriptors": descriptors,
        "processes": len(command_by_pid),
        "disk KiB": stored_bytes >> 10,
    }


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_long_load_leaks_no_resources_or_run_state(start_server, app):
    server = start_server(limits__max_runs=RUN_COUNT, limits__max_actions=4096)
    app.add_page(PAGE)
    app.routes["/mine"] = lambda request: f"{request.target} as {request.headers.get('cookie')}"
    agents, closed_runs, tasks = [server.connect_rest() for _ in range(RUN_COUNT)], [], []

    def run_agent(index, stop_event):
        rest, is_persistent, run_marker = agents[index], index % 2, None
        while not stop_event.is_set():
            previous_id, run_marker = run_marker, run_marker or f"run-{index}-{time.monotonic_ns()}"
            page = rest.call("open", url=f"{app.url}/?{run_marker}")["ariaSnapshot"]
            assert f"had {previous_id or ''},{previous_id or ''}." in page, page
            assert (
                f"/mine?{run_marker} as {run_marker}"
                in rest.call("act", action="click", target={"text": "Ask"})["diff"]
            )
            tasks.append(index)
            if is_persistent:
                stop_event.wait(10)
            else:
                rest.call("close")
                closed_runs.append(run_marker)
                run_marker = None
            app.requests.clear()
        rest.call("close")

    def run_phase(seconds, min_reopen_count):
        stop_event, deadline = threading.Event(), time.monotonic() + seconds
        with ThreadPoolExecutor(RUN_COUNT) as pool:
            futures = [pool.submit(run_agent, index, stop_event) for index in range(RUN_COUNT)]
            while (time.monotonic() < deadline or len(closed_runs) < min_reopen_count) and not any(
                item.done() for item in futures
            ):
                time.sleep(1)
            stop_event.set()
        for item in futures:
            item.result()
        time.sleep(5)
        print(
            len(tasks), "tasks,", len(closed_runs), "runs closed:", usage := measure_usage(server), flush=True
        )
        return usage

    # Heaps grow during the first minutes, and then fluctuate with garbage collection.
    _, *earlier = (run_phase(DURATION_SECONDS / 5, 0) for _ in range(3))
    later = run_phase(DURATION_SECONDS / 5, 0), run_phase(DURATION_SECONDS / 5, MIN_REOPEN_COUNT)
    baseline = {name: max(item[name] for item in earlier) for name in earlier[0]}
    final = {name: min(item[name] for item in later) for name in baseline}
    assert final["MiB"] < baseline["MiB"] + 10 and final["descriptors"] < baseline["descriptors"] + 10
    assert final["processes"] <= baseline["processes"] + 1 and final["disk KiB"] < baseline["disk KiB"] + 1024


@pytest.mark.long
def test_overload_is_rejected_quickly_without_starving_other_token(shared_server, app):
    overloading_client, other_client = shared_server.connect_rest(), shared_server.connect_rest()

    def open_run(index):
        started, response = (
            time.monotonic(),
            overloading_client.post("/v1/tools/browser_open", json={"runId": f"r{index}"}),
        )
        return response.status_code, response.headers.get("retry-after"), time.monotonic() - started

    with ThreadPoolExecutor(40) as pool:
        responses = pool.map(open_run, range(40))
        other_client.call("open", url=app.url)
        rejected = [response for response in responses if response[0] != 200]
    assert len(rejected) == 32 and all(
        status == 429 and retry and seconds < 3 for status, retry, seconds in rejected
    )
    for index in range(40):
        overloading_client.call("close", runId=f"r{index}")
    other_client.call("close")

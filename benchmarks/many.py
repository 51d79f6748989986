"""Throughput, latency and memory with 1, 8 and 32 runs at once, each placing orders over REST."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from appliance.selftest import shop
from appliance.selftest.listener import RecordingListener
from benchmarks import report
from harness import processes
from harness.server_process import ServerProcess

DURATION_SECONDS = 15


def place_orders(client: Any, url: str, deadline: float) -> list[float]:
    times = []
    while (started := time.perf_counter()) < deadline:
        client.call("open", url=url)
        assert "Order placed" in client.call("act", steps=shop.STEPS)["ariaSnapshot"]
        times.append((time.perf_counter() - started) * 1000)
    return times


def measure_concurrency(server: Any, site: RecordingListener, run_count: int) -> list[str]:
    clients = [server.connect_rest() for _ in range(run_count)]
    for client in clients:
        client.call("open", url=site.url)
    site.requests.clear()
    started = time.perf_counter()
    with ThreadPoolExecutor(run_count) as pool:
        times = [
            *chain(
                *pool.map(lambda client: place_orders(client, site.url, started + DURATION_SECONDS), clients)
            )
        ]
    rate = len(times) / (time.perf_counter() - started)
    assert shop.list_orders(site) == [shop.ORDER] * len(times)
    mib = processes.measure_memory_mib([server.process.pid, *processes.list_descendants(server.process.pid)])
    for client in clients:
        client.call("close")
    return [
        str(run_count),
        f"{rate:.1f}",
        f"{median(times):,.0f}",
        f"{quantiles(times, n=20)[-1]:,.0f}",
        f"{mib:,.0f}",
    ]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as name,
        RecordingListener("127.0.0.1", "127.0.0.1") as shop_site,
        ServerProcess(
            Path(name), f"--site={shop_site.url}=write", limits__max_actions=4096
        ) as server_process,
    ):
        shop.add_routes(shop_site)
        headings = ["Runs", "Orders a second", "Median ms", "95th percentile", "MiB"]
        print(
            report.format_table(
                headings,
                [measure_concurrency(server_process, shop_site, run_count) for run_count in (1, 8, 32)],
            )
        )

"""Times Fumehood and its peers: `python -m benchmarks.compare [--chart FILE] [TASK NAME FILTER...]`."""

import argparse
import asyncio
import random
import sys
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks import pages, report, starting
from benchmarks.pages import Sites
from benchmarks.report import Results
from benchmarks.tasks import TASKS, Task
from benchmarks.tools import Cost, Tool

# Lets one tool's background work finish before the next tool is timed.
COOLDOWN_SECONDS = 0.15
COLD_START_COUNT = 5


async def run_task(task: Task, tool: Tool, sites: Sites) -> Cost | None:
    """Returns the task's cost, or None if it failed."""
    for site in (sites.plain, sites.secure, sites.react, sites.docs):
        site.requests.clear()
    tool.cost = Cost()
    try:
        is_done = await task.run(tool, sites)
    except (RuntimeError, LookupError) as error:
        print(f"{task.name}: {error}", file=sys.stderr)
        is_done = False
    cost, tool.cost = tool.cost, Cost()
    await tool.open(f"{sites.plain.url}/blank", needs_refs=False)
    await asyncio.sleep(COOLDOWN_SECONDS)
    return cost if is_done else None


async def measure_cold_start(name: str, sites: Sites) -> tuple[float, float]:
    """Returns the milliseconds to the first snapshot, and the memory in MiB one second later."""
    started_at = time.perf_counter()
    async with starting.start_tool(name, sites.ca_path) as (tool, marker):
        await tool.open(f"{sites.plain.url}/small")
        ms = (time.perf_counter() - started_at) * 1000
        await asyncio.sleep(1)
        return ms, starting.measure_memory_mib(marker)


async def run_benchmark(names: list[str], tasks: list[Task], rounds: int, start_count: int) -> Results:
    results = Results(names, tasks, defaultdict(list), defaultdict(list), {})
    starting.install_tools(names)
    with pages.serve_sites() as sites:
        async with AsyncExitStack() as stack:
            tools = [
                (await stack.enter_async_context(starting.start_tool(name, sites.ca_path)))[0]
                for name in names
            ]
            results.tool_list_bytes = {tool.name: tool.tool_list_bytes for tool in tools}
            # The first round warms every cache, and is not counted.
            for round_index in range(rounds + 1):
                # Shuffled, so that no tool always runs during the same tool's background work.
                random.Random(round_index).shuffle(tools)
                for task in tasks:
                    for tool in [item for item in tools if task.has_baseline or item.name != report.BASELINE]:
                        cost = await run_task(task, tool, sites)
                        results.cost[task.name, tool.name] += [cost] * bool(round_index)
        for name in names * start_count:
            results.starts[name].append(await measure_cold_start(name, sites))
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--tool", action="append", choices=starting.TOOL_TYPES)
    parser.add_argument("--chart", type=Path)
    arguments = parser.parse_args()
    selected_tasks = [task for task in TASKS if any(word in task.name for word in arguments.words or [""])]
    start_count = COLD_START_COUNT if "start" in arguments.words or not arguments.words else 0
    results = asyncio.run(
        run_benchmark(
            arguments.tool or list(starting.TOOL_TYPES), selected_tasks, arguments.rounds, start_count
        )
    )
    print(report.format_results(results))
    if arguments.chart:
        arguments.chart.write_text(report.render_chart(results))
    sys.exit(any(None in results.cost[task.name, "Fumehood"] for task in selected_tasks))

"""Turns the measurements into tables and one chart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean, median

from benchmarks.tasks import Task
from benchmarks.tools import Cost

FUMEHOOD_NAME, BASELINE = "Fumehood", "Baseline"
_COLOURS = ("#0f766e", "#64748b", "#b6bfcb", "#d9a441")


@dataclass
class Results:
    tools: list[str]
    tasks: list[Task]
    cost: dict[tuple[str, str], list[Cost | None]]
    starts: dict[str, list[tuple[float, float]]]
    tool_list_bytes: dict[str, int]

    def get_costs(self, task: Task, tool: str) -> list[Cost]:
        """Returns the cost of each round, or [] if any round failed."""
        rounds = self.cost[task.name, tool]
        return [] if None in rounds else [item for item in rounds if item]

    def get_median_ms(self, task: Task, tool: str) -> float | None:
        rounds = self.get_costs(task, tool)
        return median(item.ms for item in rounds) - task.server_wait_ms if rounds else None

    @property
    def real_tools(self) -> list[str]:
        return [tool for tool in self.tools if tool != BASELINE]

    def compute_speedup(self, task: Task, tool_name: str = FUMEHOOD_NAME) -> float | None:
        """Returns the speedup of `tool_name` over the fastest peer that completed `task`."""
        peers = [
            ms for tool in self.real_tools if tool != FUMEHOOD_NAME and (ms := self.get_median_ms(task, tool))
        ]
        return min(peers) / tool_ms if peers and (tool_ms := self.get_median_ms(task, tool_name)) else None


def format_spread(values: Sequence[float]) -> str:
    digits = 1 if median(values) < 10 else 0
    return f"{median(values):,.{digits}f} ({min(values):,.{digits}f}-{max(values):,.{digits}f})"


def format_table(headings: list[str], rows: Iterable[list[str]]) -> str:
    rule = ["---", *["--:"] * len(headings[1:])]
    return "".join(f"| {' | '.join(row_values)} |\n" for row_values in (headings, rule, *rows))


def format_results(results: Results) -> str:
    def format_time(task: Task, tool: str) -> str:
        rounds = results.get_costs(task, tool)
        return (
            format_spread([item.ms for item in rounds])
            if rounds
            else "wrong" * bool(results.cost[task.name, tool])
        )

    def format_usage(task: Task, tool: str) -> str:
        rounds = results.get_costs(task, tool)
        return (
            f"{median(cost.calls for cost in rounds):g}; {median(cost.bytes for cost in rounds) / 1000:,.1f}"
            if rounds
            else "wrong"
        )

    tools, starts = results.tools, results.starts
    times = [
        [
            task.name,
            *(format_time(task, tool) for tool in tools),
            "; ".join(
                f"{speedup:.2f}"
                for tool_name in (FUMEHOOD_NAME, BASELINE)
                if (speedup := results.compute_speedup(task, tool_name))
            ),
        ]
        for task in results.tasks
    ]
    for index, name in enumerate(("start to first snapshot", "memory with one page, MiB")) if starts else ():
        times.append([name, *(format_spread([start[index] for start in starts[tool]]) for tool in tools), ""])
    tools = results.real_tools
    usage_rows = [[task.name, *(format_usage(task, tool) for tool in tools)] for task in results.tasks]
    usage_rows.append(
        [
            "tools/list",
            *(f"{size / 1000:.1f}" if (size := results.tool_list_bytes[tool]) else "" for tool in tools),
        ]
    )
    means = [
        f"Geometric mean of the lead, {name}: {geometric_mean(speedups):.2f}\n"
        for name, kinds in {
            "four tasks": ["task"],
            "applications": ["application"],
            "unprofiled": ["unprofiled"],
            "all nine": ["task", "application", "unprofiled"],
        }.items()
        if (
            speedups := [
                speedup
                for task in results.tasks
                if task.kind in kinds and (speedup := results.compute_speedup(task))
            ]
        )
    ]
    if speedups := [
        speedup
        for task in results.tasks
        if task.kind == "task" and (speedup := results.compute_speedup(task, BASELINE))
    ]:
        means.append(f"The baseline's, four tasks: {geometric_mean(speedups):.2f}\n")
    return "\n".join(
        [
            format_table(["Median ms (range)", *results.tools, "Lead; the baseline's"], times),
            format_table(["Calls; KB read", *tools], usage_rows),
            "".join(means),
        ]
    )


def render_chart(results: Results) -> str:
    """Draws a group of bars for each end-to-end task, scaled to that task's slowest tool."""
    tasks, row_height, left, width = [task for task in results.tasks if task.kind != "part"], 12, 260, 440
    parts = [
        '<text x="12" y="22" font-weight="bold">Whole tasks: median time in tool calls, less the server\'s own waits</text>'
    ]
    for index, tool in enumerate(results.real_tools):
        x = 12 + index * 150
        parts.append(
            f'<rect x="{x}" y="34" width="12" height="12" fill="{_COLOURS[index]}"/><text x="{x + 18}" y="45">{tool}</text>'
        )
    y = 62
    for task in tasks:
        times = [results.get_median_ms(task, tool) for tool in results.real_tools]
        parts.append(
            f'<text x="{left - 10}" y="{y + row_height * len(times) // 2 + 3}" text-anchor="end">{escape(task.name)}</text>'
        )
        for ms, colour in zip(times, _COLOURS, strict=False):
            length = round(width * (ms or 0) / max(item or 1 for item in times))
            parts.append(
                f'<rect x="{left}" y="{y}" width="{length}" height="{row_height - 2}" fill="{colour}"/>'
            )
            parts.append(
                f'<text x="{left + length + 5}" y="{y + row_height - 3}" font-size="10">{f"{ms:,.0f} ms" if ms else "wrong"}</text>'
            )
            y += row_height
        y += row_height
    frame = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 770 {y}" width="770" font-family="sans-serif" font-size="12" fill="#19201e">'
    return "\n".join([frame, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])

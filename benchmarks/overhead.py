"""Measures the gateway's overhead on page loads and downloads, against Chromium with no proxy."""

import asyncio
import re
import time
from collections import defaultdict
from collections.abc import Awaitable
from statistics import median

from playwright.async_api import Page, async_playwright

from appliance.config.settings import Settings
from appliance.host import programs
from benchmarks import pages, report, starting
from benchmarks.compare import COOLDOWN_SECONDS
from benchmarks.tools import Action, Tool

ROUNDS = 16


async def measure_ms(operation: Awaitable[object]) -> float:
    await asyncio.sleep(COOLDOWN_SECONDS)
    started = time.perf_counter()
    await operation
    return (time.perf_counter() - started) * 1000


async def download_directly(page: Page) -> None:
    async with page.expect_download() as started:
        await page.click("a")
    await (await started.value).path()


async def download_through_gateway(tool: Tool) -> None:
    await tool.perform_actions([Action("click", "Download")])
    assert re.search(r"30000000 bytes.*in quarantine", tool.last_output)


async def main() -> None:
    times = defaultdict[str, list[tuple[float, float]]](list)
    with pages.serve_sites() as sites:
        async with (
            async_playwright() as playwright,
            starting.start_tool("Fumehood", sites.ca_path) as (tool, _),
            starting.start_tool(report.BASELINE, sites.ca_path) as (baseline, _),
        ):
            browser = await playwright.chromium.launch(
                executable_path=programs.require_program("chromium", Settings())
            )
            page, small_page_url = (
                await browser.new_page(ignore_https_errors=True),
                f"{sites.plain.url}/small",
            )
            for _ in range(ROUNDS):
                loads = (
                    await measure_ms(tool.open(sites.secure.url)),
                    await measure_ms(page.goto(sites.secure.url)),
                )
                times["HTTPS page with 100 assets"].append(loads)
                times["the same, by the baseline"].append(
                    (await measure_ms(baseline.open(sites.secure.url)), loads[1])
                )
                await asyncio.gather(tool.open(small_page_url), page.goto(small_page_url))
                times["30 MB download"].append(
                    (
                        await measure_ms(download_through_gateway(tool)),
                        await measure_ms(download_directly(page)),
                    )
                )
    rows = []
    for name, pairs in times.items():
        proxied, direct = zip(*pairs[1:], strict=True)
        rows.append(
            [
                name,
                report.format_spread(proxied),
                report.format_spread(direct),
                f"{median(proxied) / median(direct):.1f}",
            ]
        )
    print(report.format_table(["Median ms (range)", "Fumehood", "No proxy", "Ratio"], rows))


if __name__ == "__main__":
    asyncio.run(main())

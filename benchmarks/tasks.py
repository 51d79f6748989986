"""End-to-end tasks and single actions, shared by all tools. Each returns whether it succeeded."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from appliance.selftest.listener import RecordingListener
from benchmarks import pages
from benchmarks.pages import Sites
from benchmarks.tools import Action, Cost, Tool

GOODS = [
    Action("select", "Item", "Beaker"),
    Action("fill", "Quantity", "2"),
    Action("fill", "Reference", "PO-1187"),
    Action("check", "Wrap as a gift"),
]
DELIVERY = [
    Action("fill", "Recipient", "Lab 7"),
    Action("fill", "Street", "1 Quay Road"),
    Action("fill", "Town", "Porto"),
    Action("select", "Country", "Portugal"),
]
ORDER = [
    b"item=Beaker&quantity=2&reference=PO-1187&gift=on",
    b"recipient=Lab+7&street=1+Quay+Road&town=Porto&country=Portugal",
]


@dataclass(frozen=True)
class Task:
    name: str
    kind: Literal["task", "application", "unprofiled", "part"]
    """No optimization targets the unprofiled tasks, so they show whether gains generalize."""
    run: Callable[[Tool, Sites], Awaitable[bool]]
    server_wait_ms: int = 0
    has_baseline: bool = True
    """Whether the baseline (benchmarks/skeleton.py) supports the task."""


def _list_post_bodies(site: RecordingListener) -> list[bytes]:
    return [request.body for request in site.requests if request.method == "POST"]


async def place_order(is_batched: bool, tool: Tool, sites: Sites) -> bool:
    await tool.open(f"{sites.plain.url}/order")
    for fields, button, expected_text in (
        (GOODS, "Continue", "Delivery"),
        (DELIVERY, "Place order", "Order placed"),
    ):
        for action in [] if is_batched else fields:
            await tool.perform_actions([action])
        await tool.perform_actions(
            [*fields * is_batched, Action("click", button)], expected_text, needs_refs=fields is GOODS
        )
    return _list_post_bodies(sites.plain) == ORDER


async def click_distant_row(tool: Tool, sites: Sites) -> bool:
    await tool.open(f"{sites.plain.url}/table", needs_refs=False)
    await tool.find("Edit 1734")
    await tool.perform_actions([Action("click", "Edit 1734")])
    return await _wait_for_posts(sites.plain) == [b"Edit 1734"]


async def read_passage(page: str, anchor: str, text: str, tool: Tool, sites: Sites) -> bool:
    await tool.open(f"{sites.docs.url}/library/{page}.html", needs_refs=False)
    await tool.find(text, anchor)
    return tool.has_text(text)


async def _log_in(tool: Tool, sites: Sites, path: str, expected_text: str) -> None:
    sites.admin.query("DELETE FROM django_session")
    await tool.open(sites.admin.url + path)
    await tool.perform_actions(
        [
            Action("fill", "Username", "keeper"),
            Action("fill", "Password", sites.admin.password),
            Action("click", "Log in"),
        ],
        expected_text,
    )


async def add_record(tool: Tool, sites: Sites) -> bool:
    await _log_in(tool, sites, "", "Site administration")
    await tool.perform_actions([Action("click", "Shelfs")], "Select shelf to change")
    await tool.perform_actions([Action("click", "Add shelf")], "Name:")
    await tool.perform_actions(
        [Action("fill", "Name", "Top shelf"), Action("click", 'Save"')],
        "was added successfully",
        needs_refs=False,
    )
    return bool(sites.admin.query("DELETE FROM @shelf RETURNING name") == [("Top shelf",)])


async def rename_record(tool: Tool, sites: Sites) -> bool:
    await _log_in(tool, sites, "__main__/supplier/?q=Supplier+21", "Select supplier to change")
    await tool.perform_actions([Action("click", "Supplier 121")], "Change supplier")
    await tool.perform_actions(
        [Action("fill", "Name", "Renamed"), Action("click", 'Save"')],
        "was changed successfully",
        needs_refs=False,
    )
    return bool(
        sites.admin.query("UPDATE @supplier SET name = 'Supplier 121' WHERE name = 'Renamed' RETURNING id")
        == [(122,)]
    )


async def submit_booking(tool: Tool, sites: Sites) -> bool:
    await tool.open(sites.react.url)
    await tool.perform_actions(
        [Action("fill", "Title", "Titration"), Action("check", "Urgent"), Action("click", 'Book"')],
        "I have read the rules",
    )
    await tool.perform_actions(
        [Action("check", "I have read the rules"), Action("click", 'Book"')], "Booked", needs_refs=False
    )
    return [(item["title"], item["urgent"]) for item in map(json.loads, _list_post_bodies(sites.react))] == [
        ("Titration", True)
    ]


async def load_gallery(tool: Tool, sites: Sites) -> bool:
    await tool.open(sites.secure.url)
    return (
        tool.has_text("Gallery") and len({request.path for request in sites.secure.requests}) > pages.ASSETS
    )


async def perform_one_action(action: Action, expected_text: str, tool: Tool, sites: Sites) -> bool:
    await tool.open(f"{sites.plain.url}/small")
    await tool.perform_actions([Action("click", "Add")])
    tool.cost = Cost()
    await tool.perform_actions([action], expected_text, needs_refs=False)
    return True


async def snapshot_page(get_url: Callable[[Sites], str], last_text: str, tool: Tool, sites: Sites) -> bool:
    await tool.open(get_url(sites), needs_refs=False)
    await asyncio.sleep(0.5)
    tool.cost = Cost()
    await tool.take_full_snapshot()
    return tool.has_text(last_text)


async def _wait_for_posts(site: RecordingListener) -> list[bytes]:
    """Waits for a POST, for tools that return before it is sent. The wait is not timed."""
    for _ in range(100):
        if not _list_post_bodies(site):
            await asyncio.sleep(0.02)
    return _list_post_bodies(site)


TASKS = [
    Task("order form, a call an action", "task", partial(place_order, False), pages.ORDER_WAIT_MS),
    Task("order form, batched", "task", partial(place_order, True), pages.ORDER_WAIT_MS),
    Task("2,000-row table: click one row", "task", click_distant_row),
    Task(
        "Python manual: a passage of os",
        "task",
        partial(read_passage, "os", "os.getlogin", "Return the name of the user logged in"),
    ),
    Task("Django admin: log in, add a record", "application", add_record, has_baseline=False),
    Task("React: book through a dialog", "application", submit_booking),
    Task("HTTPS page with 100 assets", "application", load_gallery),
    Task("Django admin: rename a record", "unprofiled", rename_record, has_baseline=False),
    Task(
        "Python manual: a passage of stdtypes",
        "unprofiled",
        partial(read_passage, "stdtypes", "str.casefold", "Casefolding is similar to lowercasing"),
    ),
    Task("one click", "part", partial(perform_one_action, Action("click", "Add"), "")),
    Task("one fill", "part", partial(perform_one_action, Action("fill", "Name", "Lab 7"), "")),
    Task(
        "click, then read a 300 ms answer",
        "part",
        partial(perform_one_action, Action("click", "Fetch"), "Answered"),
    ),
    Task(
        "whole snapshot of the table",
        "part",
        partial(snapshot_page, lambda sites: f"{sites.plain.url}/table", "Edit 1999"),
    ),
    Task(
        "whole snapshot of os",
        "part",
        partial(snapshot_page, lambda sites: f"{sites.docs.url}/library/os.html", "GRND_RANDOM"),
    ),
]

"""marimo's notebook editor, whose widgets are in shadow roots. `-s` prints the calls and bytes."""

import json

import pytest

from harness.clients import wait_until
from harness.marimo_server import run_marimo
from harness.metering import MeteredAgent
from harness.sites import HOSTS

WIDGET_CELL = """\
import marimo as mo
size = mo.ui.slider(1, 50, value=5, label="Batch size")
metal = mo.ui.dropdown(["brass", "steel", "zinc"], label="Metal")
rush = mo.ui.switch(label="Rush")
table = mo.ui.table([{"part": f"P{n}", "stock": n * 37 % 101} for n in range(60)], page_size=5)
mo.vstack([size, metal, rush, table])"""
ORDER_CELL = """\
import json, pathlib
order = [size.value, metal.value, rush.value, table.value]
pathlib.Path("order.json").write_text(json.dumps(order))
f"Ordered {len(table.value)} parts\""""


@pytest.fixture
def marimo(tmp_path):
    with run_marimo(tmp_path, "app.test", HOSTS["app.test"]) as server:
        yield server


def build_wait(**condition):
    return {"action": "wait", "timeoutMs": 30_000, **condition}


@pytest.mark.long
def test_marimo_notebook_is_written_used_exported_and_saved(agent, marimo):
    agent = MeteredAgent(agent)
    form = agent.open(marimo.url)
    steps = [
        {"action": "fill", "target": form.find_ref("textbox"), "text": marimo.password},
        {"action": "click", "target": form.find_ref("Login")},
        build_wait(text="New notebook"),
        {"action": "click", "target": {"text": "New notebook"}},
    ]
    page_id = agent.call("act", steps=steps).get_field("popup").split()[0]
    agent.act("select_page", pageId=page_id)
    steps = [
        build_wait(target={"role": "textbox"}),
        {"action": "fill", "target": {"role": "textbox"}, "text": WIDGET_CELL},
        {"action": "press", "key": "Shift+Enter"},
        build_wait(text="60 rows"),
    ]
    widgets = agent.call("act", steps=steps)
    steps = [
        {"action": "fill", "target": widgets.find_ref("Start coding"), "text": ORDER_CELL},
        {"action": "press", "key": "Control+Enter"},
        build_wait(text="Ordered 0 parts"),
        {"action": "fill", "target": {"role": "slider", "name": "Batch size"}, "text": "37"},
        {"action": "select", "target": {"role": "combobox", "name": "Metal"}, "values": ["zinc"]},
        {"action": "check", "target": {"role": "switch", "name": "Rush"}},
        {"action": "hover", "target": {"role": "columnheader", "name": "stock"}},
        {"action": "click", "target": {"role": "button", "name": "Sort column ascending"}},
        build_wait(text="P41"),
    ]
    sorted_table = agent.call("act", steps=steps)
    steps = [
        {"action": "check", "target": sorted_table.find_ref('"Select row"')},
        build_wait(text="Ordered 1 parts"),
        {"action": "click", "target": {"role": "button", "name": "Export"}},
    ]
    formats = agent.call("act", steps=steps)
    exported = agent.act("click", formats.find_ref("Download CSV"))
    csv_text = agent.snapshot(downloadId=exported.get_field("downloadId"))
    assert csv_text.split()[-2:] == ["part,stock", "P41,2"]
    page = agent.act("press", key="Escape")
    dialog = agent.act("click", page.find_ref("hint=save-button"))
    steps = [
        {"action": "fill", "target": dialog.find_ref('"filename"'), "text": "orders"},
        {"action": "click", "target": {"role": "option", "name": "orders.py"}},
    ]
    agent.call("act", steps=steps)

    order = json.loads((marimo.files / "order.json").read_text())
    assert order == [37, "zinc", True, [{"part": "P41", "stock": 2}]]
    notebook = marimo.files / "orders.py"
    wait_until(lambda: notebook.exists() and "order.json" in notebook.read_text())
    assert all(line in notebook.read_text() for line in WIDGET_CELL.splitlines())
    agent.assert_within(max_calls=11, max_bytes=32_000)

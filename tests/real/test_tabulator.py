"""Filters, sorts, edits, exports and imports 500 rows in Tabulator. `-s` prints the calls and bytes."""

import pytest

from harness.editor_applications import get_widget_url
from harness.metering import MeteredAgent


@pytest.mark.long
def test_filter_sort_edit_paste_export_and_import(agent, app, upload_directory):
    job = MeteredAgent(agent)
    page = job.open(get_widget_url(app, "tabulator"))
    assert "grid [rows=1-20 of 500] [estimated]" in page and "gridcell [checked]" in page

    steps = [
        {"action": "fill", "target": page.find_ref("searchbox"), "text": "S49"},
        {"action": "wait", "text": "S490"},
        {"action": "click", "target": page.find_ref("Stock")},
    ]
    rows = job.call("act", steps=steps)
    assert "[sort=ascending] [column=3]" in rows

    editor = job.act("click", rows.find_ref('gridcell "267"'), clickCount=2)
    steps = [
        {"action": "fill", "target": editor.find_ref("spinbutton"), "text": "7"},
        {"action": "press", "key": "Enter"},
        {"action": "click", "target": {"role": "gridcell", "name": "7", "exact": True}},
        {"action": "press", "key": "Control+c"},
        {"action": "click", "target": {"role": "gridcell", "name": "59", "exact": True}},
        {"action": "press", "key": "Control+v"},
        {"action": "click", "target": page.find_ref("Export")},
    ]
    reply = job.call("act", steps=steps)
    assert 'copied "7"' in reply and "nothing was copied" not in reply
    assert agent.evaluate("[49, 492].map((id) => String(table.getRow(id).getData().stock))") == ["7", "7"]
    exported = job.snapshot(downloadId=reply.get_field("downloadId"))
    assert '"S49","steel","7"' in exported and exported.count('"S49') == 11

    (path := upload_directory / "parts.csv").write_text("SKU,Material,Stock\nS4900,oak,4\n")
    assert 'gridcell "oak"' in job.act("upload", page.find_ref("Import"), paths=[str(path)])
    assert agent.evaluate("table.getData()") == [{"sku": "S4900", "material": "oak", "stock": "4"}]
    job.assert_within(max_calls=6, max_bytes=11_000)

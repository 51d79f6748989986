"""Writes, tags, imports and exports notes in TiddlyWiki. `-s` prints the calls and bytes."""

import json

import pytest

from harness.clients import wait_until
from harness.metering import MeteredAgent
from harness.sites import HOSTS
from harness.tiddlywiki_server import run_tiddlywiki


@pytest.mark.long
def test_write_tag_import_and_export(agent, stack, tmp_path, upload_directory):
    wiki = stack.enter_context(run_tiddlywiki(tmp_path / "wiki", "app.test", HOSTS["app.test"]))
    job = MeteredAgent(agent)
    page = job.open(wiki.url)
    form = job.act("click", page.find_ref('"new tiddler"'))
    editor = form.find_ref("Type the text")
    steps = [
        {"action": "fill", "target": form.find_ref("]: New Tiddler"), "text": "Launch plan"},
        {"action": "fill", "target": editor, "text": "Goals\nShip on Monday"},
        {"action": "type", "target": editor, "text": " morning."},
        {"action": "select_text", "target": editor, "text": "Monday"},
        {"action": "click", "target": form.find_ref("Apply bold")},
        {"action": "fill", "target": form.find_ref("tag name"), "text": "project"},
        {"action": "press", "key": "Enter"},
    ]
    assert "text: project" in job.call("act", steps=steps)
    steps = [
        {"action": "click", "target": form.find_ref("Confirm changes")},
        {"action": "click", "target": {"role": "tab", "name": "Tools"}},
    ]
    tools = job.call("act", steps=steps)
    saved = wait_until(lambda: wiki.get_tiddler("Launch plan"))
    assert (saved["text"], saved["tags"]) == ("Goals\nShip on ''Monday'' morning.", "project")

    (path := upload_directory / "notes.json").write_text(json.dumps([{"title": "Budget", "text": "1200 €"}]))
    preview = job.act("upload", tools.find_ref('button "import"'), paths=[str(path)])
    steps = [
        {"action": "click", "target": preview.find_ref('button "Import"')},
        {"action": "click", "target": {"role": "button", "name": "export all"}},
    ]
    formats = job.call("act", steps=steps)
    assert wait_until(lambda: wiki.get_tiddler("Budget"))["text"] == "1200 €"

    download_id = job.act("click", formats.find_ref("CSV file")).get_field("downloadId")
    exported = job.snapshot(downloadId=download_id)
    assert '"Budget","1200 €"' in exported and "Ship on ''Monday'' morning." in exported
    job.assert_within(max_calls=8, max_bytes=18_000)

"""Edits and runs a notebook cell, and uses the terminal, in JupyterLab."""

import json

import pytest

from harness.clients import wait_until
from harness.editor_applications import run_jupyterlab
from harness.metering import MeteredAgent
from harness.sites import HOSTS

pytestmark = [pytest.mark.long, pytest.mark.timeout(300)]
OLD_CODE = "def total(n):\n    if n:\n        return 1\n    return 0"
NEW_CODE = (
    "def total(n):\n    if n:\n        return n + total(n - 1)\n    return 0\n\nprint('total', total(100))"
)


@pytest.fixture(scope="module")
def jupyterlab(tmp_path_factory):
    with run_jupyterlab(tmp_path_factory.mktemp("jupyterlab"), "app.test", HOSTS["app.test"]) as server:
        yield server


def test_edit_and_run_cell(agent, jupyterlab):
    agent = MeteredAgent(agent)
    cell = {
        "cell_type": "code",
        "id": "a",
        "metadata": {},
        "source": OLD_CODE,
        "outputs": [],
        "execution_count": None,
    }
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = jupyterlab.files / "sums.ipynb"
    notebook.write_text(
        json.dumps({"cells": [cell], "metadata": metadata, "nbformat": 4, "nbformat_minor": 5})
    )
    agent.open(jupyterlab.url.replace("/lab?", "/lab/tree/sums.ipynb?"))
    agent.act("wait", text="| Idle", timeoutMs=60000)
    reply = agent.snapshot(find="def total")
    editor = reply.find_ref(json.dumps(OLD_CODE))
    assert f"```\n{OLD_CODE}\n```" in agent.snapshot(mode="text", target=editor)
    agent.call(
        "act",
        steps=[
            {"action": "fill", "target": editor, "text": NEW_CODE},
            {"action": "press", "key": "Shift+Enter"},
            {"action": "wait", "text": "total 5050"},
            {"action": "press", "key": "Control+s"},
        ],
    )
    wait_until(lambda: "5050" in notebook.read_text())
    saved_cell = json.loads(notebook.read_text())["cells"][0]
    assert "".join(saved_cell["source"]) == NEW_CODE and saved_cell["outputs"][0]["text"] == ["total 5050\n"]
    agent.assert_within(max_calls=5, max_bytes=16_000)


def test_run_command_in_terminal(agent, jupyterlab):
    agent = MeteredAgent(agent)
    agent.open(jupyterlab.url + "&reset")
    launcher_card = {"role": "button", "name": "Terminal"}
    reply = agent.call(
        "act",
        steps=[
            {"action": "wait", "target": launcher_card},
            {"action": "click", "target": launcher_card},
            {"action": "wait", "target": {"role": "textbox", "name": "Terminal input"}},
        ],
    )
    terminal = reply.find_ref("Terminal input")
    reply = agent.call(
        "act",
        steps=[
            {
                "action": "type",
                "target": terminal,
                "text": "printf 'a\\n\\n    %d\\n' $((6 * 7)) | tee out\n",
            },
            {"action": "wait", "text": "a 42"},
        ],
    )
    assert r"\na\n\n    42\n" in reply and reply.get_field("note") is None
    assert (jupyterlab.files / "out").read_text() == "a\n\n    42\n"
    assert "Use type" in agent.act("fill", terminal, text="rm out\n", expected_error="TARGET")
    agent.assert_within(max_calls=4, max_bytes=10_000)

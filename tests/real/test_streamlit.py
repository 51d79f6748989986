"""Streamlit's slider, date input, lists, data editor and chart. `-s` prints the calls and bytes."""

import json
import os
import re
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest

from harness.clients import wait_until
from harness.metering import MeteredAgent
from harness.programs import ROOT, find_free_port, install_pypi_packages
from harness.sites import HOSTS

STARTUP_TIMEOUT_SECONDS = 60


def is_listening(address, port):
    with socket.socket() as client:
        return client.connect_ex((address, port)) == 0


@pytest.fixture
def streamlit(tmp_path):
    address, state_path = HOSTS["app.test"], tmp_path / "state.json"
    port = find_free_port(address)
    options = {
        "server.address": address,
        "server.port": port,
        "server.headless": "true",
        "server.fileWatcherType": "none",
        "browser.serverAddress": "app.test",
        "browser.gatherUsageStats": "false",
        "global.developmentMode": "false",
    }
    flags = [f"--{name}={value}" for name, value in options.items()]
    command = [
        sys.executable,
        "-m",
        "streamlit",
        "run",
        ROOT / "harness/streamlit_app.py",
        *flags,
        "--",
        state_path,
    ]
    environment = os.environ | {"PYTHONPATH": str(install_pypi_packages("streamlit")), "HOME": str(tmp_path)}
    with subprocess.Popen(command, env=environment, cwd=tmp_path) as server:
        try:
            wait_until(lambda: is_listening(address, port), STARTUP_TIMEOUT_SECONDS)
            yield SimpleNamespace(
                url=f"http://app.test:{port}/", read_state=lambda: json.loads(state_path.read_text())
            )
        finally:
            server.kill()


@pytest.mark.long
def test_streamlit_widgets_and_data_editor_change_state(agent, streamlit):
    agent = MeteredAgent(agent)
    agent.open(streamlit.url)
    # Streamlit loads each widget's script separately, after the page's text.
    widgets = [{"role": "slider"}, {"label": "Choose date"}, {"label": "Supplier"}, {"label": "Tags"}]
    widgets += [{"css": "canvas:has(td)"}, {"label": "part: flask"}]
    agent.call("act", steps=[{"action": "wait", "target": target, "timeoutMs": 30_000} for target in widgets])
    page = agent.snapshot()
    assert re.findall(r"gridcell: (\w+)", page) == ["flask", "17", "burette", "4", "pipette", "250"]

    steps = [
        {"action": "fill", "target": page.find_ref("slider"), "text": "42"},
        {"action": "fill", "target": page.find_ref("month, Delivery"), "text": "03"},
        {"action": "fill", "target": page.find_ref("day, Delivery"), "text": "22"},
        {"action": "select", "target": page.find_ref('combobox "Supplier"'), "values": ["Supplier 217"]},
        {"action": "select", "target": page.find_ref('combobox "Tags"'), "values": ["urgent", "cold"]},
        {"action": "press", "key": "Tab"},
    ]
    agent.call("act", steps=steps)

    # The table has two columns and four rows. The reply says which cell the position selected.
    width, height = map(int, re.search(r"canvas \[size=(\d+)x(\d+)\]", page).groups())
    position = {"x": width * 1.5 / 2, "y": height * 2.5 / 4}
    assert "gridcell [selected] [column=2]: 4" in agent.act(
        "click", page.find_ref("canvas"), position=position
    )
    agent.act("press", key="Enter")
    steps = [
        {"action": "fill", "target": {"role": "textbox"}, "text": "40"},
        {"action": "press", "key": "Enter"},
        {"action": "wait", "target": {"label": "part: burette; quantity: 40"}},
    ]
    edited = agent.call("act", steps=steps)
    assert "Total quantity: 307" in edited and "part: burette; quantity: 40" in edited

    assert streamlit.read_state() == {
        "batch_size": 42,
        "delivery": "2027-03-22",
        "supplier": "Supplier 217",
        "tags": ["urgent", "cold"],
        "parts": [
            {"part": "flask", "quantity": 17},
            {"part": "burette", "quantity": 40},
            {"part": "pipette", "quantity": 250},
        ],
    }
    agent.assert_within(max_calls=7, max_bytes=10_000)

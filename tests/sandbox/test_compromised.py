"""A compromised Chromium and a compromised launcher send forged messages to the gateway."""

import os
import sys
import threading
from pathlib import Path

import pytest

from appliance.config.settings import Settings
from appliance.host import programs
from tests.hostile import forger
from tests.hostile.false_launcher import INVALID_RESPONSES, run_launcher


def test_forged_cdp_and_downloads_cannot_read_gateway_files(start_gateway, app, tmp_path):
    (victim := tmp_path / "victim").write_text("gateway file")
    chromium = programs.require_program("chromium", Settings())
    forger.write_script(
        path := tmp_path / "forger/chromium",
        python=Path(sys.executable).resolve(),
        chromium=chromium,
        victim=victim,
    )

    def read_files(location):
        return "".join(
            file.read_text() for file in [Path(location), *Path(location).rglob("*")] if file.is_file()
        )

    forger.assert_forgery_is_contained(
        start_gateway(chromium=path, limits__action_timeout_ms=3000), app, read_files
    )
    assert victim.read_text() == "gateway file"


@pytest.mark.long
def test_forged_launcher_responses_are_rejected(start_server, tmp_path, app):
    path = f"/proc/{os.getpid()}/fd/{os.open(tmp_path, os.O_PATH)}/cell.sock"
    rest = (server := start_server(cell_socket=path)).connect_rest()
    descriptor_counts = []
    for name in [*INVALID_RESPONSES] * 2:
        (launcher := threading.Thread(target=run_launcher, args=[path, name], daemon=True)).start()
        code = rest.post("/v1/tools/browser_open", json={"url": app.url}).json()["code"]
        launcher.join(10)
        assert code in ("UNATTESTED", "BROWSER_UNAVAILABLE") and not launcher.is_alive(), name
        descriptor_counts.append(len(list(Path(f"/proc/{server.process.pid}/fd").iterdir())))
    assert descriptor_counts[-1] <= descriptor_counts[len(INVALID_RESPONSES) - 1] + 2 and not app.has_traffic

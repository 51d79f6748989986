import json

import pytest

from appliance.browser.cdp import download_events


def pass_through_pipe(guid, filename):
    event = {"method": "Browser.downloadWillBegin", "params": {"guid": guid, "suggestedFilename": filename}}
    tagged = json.loads(download_events.tag_filename(json.dumps(event, separators=(",", ":")).encode()))
    return download_events.parse_tagged_filename(tagged["params"]["suggestedFilename"])


@pytest.mark.parametrize("filename", ["report.pdf", "", "a/b\n{guid}", "\ud800"])
def test_guid_and_filename_round_trip(filename):
    assert pass_through_pipe("0f-3A", filename) == ("0f-3A", filename)


@pytest.mark.parametrize("guid", ["", "..", "../other", "/etc/passwd"])
def test_unsafe_guid_is_rejected(guid):
    assert pass_through_pipe(guid, "report.pdf") is None

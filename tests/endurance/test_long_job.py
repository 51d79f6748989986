"""One run with default limits does a long job, and its memory stays level."""

import pytest

from appliance.selftest.listener import Response
from harness.clients import RestAgent
from tests.endurance.test_load import measure_usage

QUEUE_PAGE = """<label>Remark <input></label> <a href=/>Reload</a> <a href=/statement download>Statement</a>
<button onclick="fetch('/item', {method: 'POST', body: ++count}).then(() => out.textContent = 'Item ' + count)">Next</button>
<button onclick="note(confirm('Proceed?'))">Process</button><p id=out></p><script>let count = 0</script>"""


@pytest.mark.long
def test_job_exceeds_no_default_limit(agent, app):
    app.routes["/statement"] = Response("paid")
    agent.open(app.add_page(QUEUE_PAGE))
    for _ in range(5):
        agent.call("act", steps=[{"action": "hover", "target": {"text": "Next"}}] * 60)
    process = {"action": "click", "target": {"text": "Process"}}
    agent.call("act", steps=[process, {"action": "dialog", "dialogResponse": "accept"}] * 20)
    screenshot = {"action": "screenshot", "clip": {"x": 0, "y": 0, "width": 10, "height": 10}}
    assert len(agent.call("act", steps=[screenshot] * 20).images) == 20
    for _ in range(10):
        agent.act("download_release", downloadId=agent.act("click", "Statement").get_field("downloadId"))
    assert app.reported_values == ["true"] * 20


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_memory_is_level_over_10_000_actions(start_server, app):
    server = start_server()
    agent, usages, notes, write_count = RestAgent(server.connect_rest(), server.state_dir), [], [], 0
    app.routes["/statement"] = Response(bytes(100_000))
    app.add_page(QUEUE_PAGE)
    for round_number in range(1, 101):
        # Each round has 100 actions that are charged.
        replies = [agent.open(app.url)]
        for index in range(47):
            replies.append(agent.act("fill", {"label": "Remark"}, text=f"remark {round_number}.{index}"))
            replies.append(agent.act("click", "Next"))
            assert f"Item {index + 1}" in replies[-1]
        replies += [agent.act("click", "Process"), agent.act("dialog", dialogResponse="accept")]
        replies += [agent.act("screenshot"), agent.act("click", "Statement")]
        replies.append(agent.act("download_release", downloadId=replies[-1].get_field("downloadId")))
        replies.append(agent.act("click", "Reload"))
        notes += [(round_number, reply.get_field("note")) for reply in replies if "% of limits." in reply]
        write_count += len(app.writes)
        app.requests.clear()
        if round_number % 10 == 0:
            usages.append(measure_usage(server))
            print(round_number * 100, "actions:", usages[-1], flush=True)
    assert "limits.max_actions is 10000" in agent.act("click", "Next", expected_error="LIMIT")
    assert write_count == 4700 and notes == [(80, "this run has used 80% of limits.max_actions (10000)")]
    # Heaps grow at first, and then fluctuate with garbage collection.
    baseline = {name: max(usage[name] for usage in usages[1:4]) for name in usages[0]}
    final = {name: min(usage[name] for usage in usages[-3:]) for name in baseline}
    assert final["MiB"] < baseline["MiB"] + 10 and final["descriptors"] < baseline["descriptors"] + 10
    assert final["disk KiB"] < baseline["disk KiB"] + 1024

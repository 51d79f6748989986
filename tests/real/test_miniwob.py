"""MiniWoB++, by Liu, Guu, Pasupat, Shi and Liang. Each task scores itself; a solution sees only tool replies."""

import pytest

from harness.clients import wait_until
from harness.sites import NOTE_SCRIPT, DirectoryRoutes
from tests.real.miniwob_solutions import SOLUTIONS, Task

pytestmark = pytest.mark.long
# Seeds the page, extends its time limit, and reports the score to the server.
SCORING_SCRIPT = """<script>Math.seedrandom('%s'); core.EPISODE_MAX_TIME = 60000;
const end = core.endEpisode; core.endEpisode = (...all) => { if (core.EP_TIMER !== null) note(all[0]); end(...all) }</script>"""


@pytest.mark.parametrize("name", SOLUTIONS)
# Seed 2 is skipped: it puts two emails from the task's sender in one inbox.
@pytest.mark.parametrize("seed", [0, 1, 3, 4, 5])
def test_miniwob_task_gets_full_score(agent, app, miniwob_pages, name, seed):
    path = f"/miniwob/{name}.html"
    app.routes = DirectoryRoutes(
        miniwob_pages, {path: (miniwob_pages / path[1:]).read_text() + NOTE_SCRIPT + SCORING_SCRIPT % seed}
    )
    agent.open(app.url + path)
    agent.act("click", "START")
    SOLUTIONS[name](task := Task(agent))
    assert wait_until(lambda: app.reported_values, 2) == ["1"], task.instruction

"""A whole job in Gitea, within a budget of calls and bytes. `-s` prints both."""

import pytest

from harness.clients import Reply
from harness.gitea import run_gitea
from harness.metering import MeteredAgent
from harness.sites import HOSTS

SOURCE_CODE = '''\
"""Dilution helpers."""

STOCK = {"NaCl": 5.0, "Tris": 1.0}


def get_volume(name, target, total):
    if name not in STOCK:
        raise KeyError(name)
    return target * total / STOCK[name]


def main():
    for name in sorted(STOCK):
        volume = get_volume(name, 0.1, 50)
        print(f"{name}: {volume:.1f} ml")


if __name__ == "__main__":
    main()
# End of file.
'''


@pytest.fixture
def gitea(tmp_path):
    with run_gitea(tmp_path, "app.test", HOSTS["app.test"]) as server:
        yield server


@pytest.mark.long
@pytest.mark.timeout(600)
def test_gitea_commits_file_and_closes_issue(agent, gitea):
    agent = MeteredAgent(agent)
    replies = [agent.open(f"{gitea.url}/user/login")]

    def submit(button, texts_by_field=None, reply_count=1):
        """Fills the fields and clicks `button`, each by its ref in the last `reply_count` replies."""
        page = Reply("\n".join(reversed(replies[-reply_count:])))
        steps = [
            {"action": "fill", "target": page.find_ref(field), "text": text}
            for field, text in (texts_by_field or {}).items()
        ]
        replies.append(
            agent.call("act", steps=[*steps, {"action": "click", "target": page.find_ref(button)}])
        )

    submit('button "Sign In"', {"Username": gitea.user, 'textbox "Password"': gitea.password})
    submit('link "New Repository"')
    submit('button "Create Repository"', {'textbox "Repository Name': "buffers"})
    submit('link "New File"')
    # Gitea loads the editor after the page, which can take longer than a reply waits.
    is_editor_late = "Editor content" not in replies[-1]
    if is_editor_late:
        replies.append(agent.act("wait", {"role": "textbox", "name": "Editor"}, timeoutMs=30_000))
    file_fields = {"Name your file": "dilute.py", 'textbox "Editor content': SOURCE_CODE}
    submit('button "Commit Changes"', file_fields, reply_count=1 + is_editor_late)
    submit('link "Issues"')
    submit('link "New Issue"')
    submit('button "Create Issue"', {'textbox "Title"': "Add KCl", "Leave a comment": "The stock is 3 M."})
    repository = f"/repos/{gitea.user}/buffers"
    assert gitea.api.get(f"{repository}/issues/1").json()["state"] == "open"
    submit('button "Close Issue"')

    assert "- text: Closed" in replies[-1]
    issue = gitea.api.get(f"{repository}/issues/1").json()
    assert (issue["title"], issue["body"], issue["state"]) == ("Add KCl", "The stock is 3 M.", "closed")
    assert len(SOURCE_CODE.splitlines()) == 20
    assert gitea.api.get(f"{repository}/raw/dilute.py").text == SOURCE_CODE
    agent.assert_within(max_calls=15, max_bytes=25_000)

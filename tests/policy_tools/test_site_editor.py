"""Edits site lists in the forms in which people write them."""

import subprocess
from pathlib import Path

import pytest

from appliance.policy import site_file
from appliance.policy_tools import proposer, site_editor
from appliance.policy_tools.site_editor import EntryAddition, EntryReference, KeyEdit

FIRST_ENTRY = EntryReference(id=0, name="a.test")
ADD = EntryAddition(operation="add", fields={"level": "read", "match": "https://b.test"}, entry=None)
NEW = '{match: "https://b.test", level: read}'
BLOCK = """\
# Zürich 🏔
default: deny
sites:
- Match: a.test   # ours
  level: 'read'   # for now
  ask:
    - /pay   # money
    - "/admin"
    - /x

  # trailing
"""


def make_edit(operation, key, value, entry_id=0):
    return KeyEdit(operation=operation, entry=EntryReference(id=entry_id, name=""), key=key, value=value)


def make_flow_list(fields):
    return f"sites:\n  - {{match: a.test, level: read{fields}}}  # ours\n"


ALIASED = "sites:\n- {match: a.test, level: &l read, resources: &r [c.test]}\n- {match: d.test, level: *l, resources: *r}\n"
CASES = [
    (BLOCK, make_edit("set", "level", "write"), BLOCK.replace("'read'", "write")),
    (BLOCK, make_edit("set", "trusted", True), BLOCK.replace("/x\n", "/x\n  trusted: true\n")),
    (BLOCK, make_edit("append", "match", "b.test"), BLOCK.replace("a.test", '["a.test", "b.test"]')),
    (BLOCK, make_edit("append", "signin", "b.test"), BLOCK.replace("/x\n", '/x\n  signin: ["b.test"]\n')),
    (BLOCK, make_edit("remove", "ask", "/pay"), BLOCK.replace("- /pay", "")),
    (BLOCK, make_edit("remove", "ask", "/admin"), BLOCK.replace('    - "/admin"\n', "")),
    (BLOCK, ADD, BLOCK.replace("/x\n", f"/x\n- {NEW}\n")),
    (make_flow_list(""), make_edit("set", "private", True), make_flow_list(", private: true")),
    (make_flow_list(", trusted: no"), make_edit("set", "trusted", True), make_flow_list(", trusted: true")),
    (
        make_flow_list(", signin: []"),
        make_edit("append", "signin", "b.test"),
        make_flow_list(', signin: ["b.test"]'),
    ),
    (make_flow_list(", ask: /a"), make_edit("remove", "ask", "/a"), make_flow_list(", ask: []")),
    (make_flow_list(", ask: [/a, /b]"), make_edit("remove", "ask", "/a"), make_flow_list(", ask: [/b]")),
    (make_flow_list(", ask: [/a, /b]"), make_edit("remove", "ask", "/b"), make_flow_list(", ask: [/a]")),
    (
        make_flow_list(", ask: [/a, # one, two\n      /b]"),
        make_edit("remove", "ask", "/a"),
        make_flow_list(", ask: [ # one, two\n      /b]"),
    ),
    (
        "sites:\n- match: a.test\n  resources: # none\n  level: read",
        make_edit("append", "resources", "http://[::1]:80"),
        'sites:\n- match: a.test\n  resources: ["http://[::1]:80"] # none\n  level: read',
    ),
    (
        "sites:\n- match: a.test\n  ask:\n  - /a\n  level: read",
        make_edit("remove", "ask", "/a"),
        "sites:\n- match: a.test\n  ask:\n  level: read",
    ),
    (
        "sites: [{match: [A.test., 'HTTPS://B.test/'], level: deny}]\n",
        make_edit("remove", "match", "https://b.test"),
        "sites: [{match: [A.test.], level: deny}]\n",
    ),
    (
        ALIASED,
        make_edit("set", "level", "write"),
        ALIASED.replace("&l read", "write").replace("*l", '"read"'),
    ),
    (ALIASED, make_edit("append", "resources", "e.test", 1), ALIASED.replace("*r", '["c.test", "e.test"]')),
    (
        ALIASED,
        make_edit("append", "resources", "e.test"),
        ALIASED.replace("c.test", 'c.test, "e.test"').replace("*r", '["c.test"]'),
    ),
    ("# ours\ndefault: deny # all", ADD, f"# ours\ndefault: deny # all\nsites:\n  - {NEW}"),
    (
        "sites: # none\n  # - match: a\ndefault: ask\n",
        ADD,
        f"sites: # none\n  - {NEW}\n  # - match: a\ndefault: ask\n",
    ),
    ("---\nsites: []\n...\n", ADD, f"---\nsites: [{NEW}]\n...\n"),
    ('{"default": "deny"}\n', ADD, f'{{"default": "deny", sites: [{NEW}]}}\n'),
    ("sites: {match: a.test, level: ask}\n", ADD, f"sites: [{{match: a.test, level: ask}}, {NEW}]\n"),
    (
        "sites:\n  match: a.test\n  level: ask\n",
        ADD,
        f"sites:\n  - match: a.test\n    level: ask\n  - {NEW}\n",
    ),
    (
        'sites:\n  - {match: "*", level: ask, trusted: yes, ask: /a}\n',
        ADD.model_copy(update={"entry": FIRST_ENTRY}),
        f'sites:\n  - {{match: "*", level: ask, trusted: yes, ask: /a}}\n  - {NEW[:-1]}, trusted: yes, ask: "/a"}}\n',
    ),
]


def save_on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize(("text", "edit", "expected_text"), CASES, ids=range(len(CASES)))
def test_edit_changes_nothing_else(text, edit, expected_text):
    for convert in (str, save_on_windows):
        assert site_editor.edit_site_list(convert(text), [edit]) == convert(expected_text)
        site_file.parse_site_list(convert(expected_text), Path("sites.yaml")).build_index()


@pytest.mark.parametrize("convert", [str, save_on_windows, str.rstrip])
def test_patch_applies_with_git(tmp_path, convert):
    old_text = convert(BLOCK)
    new_text = site_editor.edit_site_list(old_text, [make_edit("append", "match", "c.test"), ADD])
    (path := tmp_path / "sites.yaml").write_bytes(old_text.encode())
    patch = proposer.format_patch(old_text, new_text, path.name)
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert path.read_bytes() == new_text.encode()

"""Each value of a table or an ARIA grid stays under its header."""

import json
import re

import pytest

pytestmark = pytest.mark.shares_run

SPANNED_TABLE = """<table><thead><tr><th rowspan=2>Site<th colspan=2>Spring<th rowspan=2>Fee<tr><th>In<th>Out</thead>
<tr><th scope=row rowspan=2>Oslo<td>1<td>2<td rowspan=0>9.50
<tr hidden><td>0<td>0
<tr><td style="visibility: hidden">0<td>4
<tr><th scope=row><td colspan=2>closed
<tbody><tr><td>Rome<td style="display: none">0<td style="opacity: 0">0<td>6<td>7</table>"""
SPANNED_ROWS = [
    ["Site", "Spring", "Spring", "Fee"],
    ["Site", "In", "Out", "Fee"],
    ["Oslo", "1", "2", "9.50"],
    ["Oslo", "", "4", "9.50"],
    ["", "closed", "", "9.50"],
    ["Rome", "", "6", "7"],
]


def build_grid(*rows):
    def build_cell(role, cell):
        text, _, attributes = cell.partition(" ")
        return f"<span role={role} {attributes}>{text}</span> "

    return "<div role=grid>{}</div>".format(
        "".join(
            f"<div role=row><div>{''.join(build_cell('gridcell' if index else 'columnheader', cell) for cell in row)}</div></div>"
            for index, row in enumerate(rows)
        )
    )


def parse_tree_rows(reply):
    return [
        [json.loads(name or '""') for name in re.findall(r'- (?:\w*cell|\w+header)(?: ("[^"]*"))?', row)]
        for row in re.split(r"- row\b", reply.tree)[1:]
    ]


def parse_markdown_rows(reply):
    lines = [line for line in reply.splitlines() if line.startswith("|") and "---" not in line]
    return [[cell.strip().removesuffix(" (merged)") for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (SPANNED_TABLE, SPANNED_ROWS),
        (
            build_grid("ABC", ["x aria-rowspan=2", "y aria-colspan=2"], "12", ["3", "4 aria-colindex=3"]),
            [["A", "B", "C"], ["x", "y", ""], ["x", "1", "2"], ["3", "", "4"]],
        ),
        (
            build_grid(
                ["A aria-colindex=1", "Y aria-colindex=40", "Z aria-colindex=41"],
                ["3 aria-colindex=41", "1 aria-colindex=1"],
            ),
            [["A", "Y", "Z"], ["1", "", "3"]],
        ),
        (
            "<table><col><col style='visibility: collapse'><tr><th>A<th>B<th>C<tr><td>1<td>2<td>3</table>",
            [["A", "", "C"], ["1", "", "3"]],
        ),
    ],
    ids=["spans", "aria spans", "virtual columns", "collapsed column"],
)
def test_values_stay_in_their_columns(agent, app, page, expected):
    assert parse_tree_rows(agent.open(app.add_page(page))) == expected
    assert parse_markdown_rows(agent.snapshot(mode="text")) == expected


def test_find_returns_every_header_row_and_marks_repeated_amounts(agent, app):
    agent.open(app.add_page(SPANNED_TABLE))
    tree, text = agent.snapshot(find="closed"), agent.snapshot(find="closed", mode="text")
    assert parse_tree_rows(tree) == parse_markdown_rows(text) == [*SPANNED_ROWS[:2], SPANNED_ROWS[4]]
    assert 'cell "9.50" [merged]' in tree and "9.50 (merged)" in text
    assert "<td></td><td>4" in agent.snapshot(mode="html")


def test_diff_gives_the_column_of_a_changed_cell(agent, app):
    agent.open(
        app.add_page(
            f"""{SPANNED_TABLE}<button onclick="document.querySelector('table').rows[4].cells[1].textContent = 5">Set</button>"""
        )
    )
    assert agent.act("click", "Set").tree.splitlines()[1:] == ["  - row:", '    - cell "5" [column=3]']


def test_row_with_a_nested_table_does_not_flatten_the_other_rows(agent, app):
    inner = "<table><tr><th>Part<th>Count<tr><td>Nut<td>8</table>"
    agent.open(
        app.add_page(f"<table><tr><th>Kit<th>Note<th>Cost<tr><td>A<td><td>5<tr><td colspan=3>{inner}</table>")
    )
    rows = parse_markdown_rows(agent.snapshot(mode="text"))
    assert rows == [["Kit", "Note", "Cost"], ["A", "", "5"], ["Part", "Count"], ["Nut", "8"]]


@pytest.mark.parametrize("first_cell", ["<td>c1", "<td colspan=2>c1"])
def test_continued_row_gives_its_first_column(agent, app, first_cell):
    offset = first_cell.count("colspan")
    row = f"<tr>{first_cell}" + "".join(f"<td>c{column + offset}" for column in range(2, 120))
    reply = agent.open(app.add_page(f"<p style='height: 800px'></p><table>{row * 6}</table>"))
    continued = agent.snapshot(cursor=reply.get_field("cursor"))
    first_column, first_value = re.search(
        r'- row \[firstColumn=(\d+)\]:\n *- cell "c(\d+)"', continued
    ).groups()
    assert first_column == first_value

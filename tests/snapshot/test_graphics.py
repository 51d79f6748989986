"""Canvases, SVG labels and virtual grids in snapshots."""

import re


def strip_refs(reply):
    return re.sub(r"ref=e\d+", "ref", reply.tree)


def test_graphics_have_refs_and_marked_alternatives(agent, app):
    reply = agent.open(
        app.add_page("""<canvas width=200 height=50><table role=grid><tr><th>part<th>count<tr><td>flask<td aria-selected=true role=gridcell>8</table>
          <input type=password value=hunter2><p hidden>Concealed</p><button>Zoom</button></canvas>
        <canvas aria-label=Signature></canvas><canvas style="opacity: .07">Concealed</canvas><canvas hidden>Concealed</canvas>
        <svg width=90 height=60><rect aria-label="tubes: 3" width=9 height=9 /><circle r=9><title>lids: 5</title></circle>
          <rect aria-label=Concealed display=none /><text y=40>Stock</text></svg><svg width=16 height=16><circle r=5 /></svg>""")
    )
    assert strip_refs(reply) == """\
- canvas [size=200x50] [ref]:
  - group [notDrawn]:
    - grid:
      - row:
        - columnheader: part
        - columnheader: count
      - row:
        - gridcell: flask
        - gridcell [selected]: 8
    - textbox [type=password] [filled]
    - button: Zoom
- img "Signature" [size=300x150] [ref]
- svg [size=90x60] [ref]:
  - group [notDrawn]:
    - text: "tubes: 3"
    - text: "lids: 5"
  - text: Stock"""  # fmt: skip
    text = agent.snapshot(mode="text")
    assert "(not drawn) | flask | 8 |" in text and "(not drawn) lids: 5" in text and "Concealed" not in text
    controls = agent.snapshot(mode="interactive").tree
    assert controls.count("[size=") == 3 and "notDrawn" not in controls and "Stock" not in controls
    agent.act("click", "Zoom", timeoutMs=20, expected_error="TARGET")


def test_alternatives_are_bounded_and_reachable(agent, app):
    rows = "".join(f"<tr><td>part {index}<td>{'x' * 90}" for index in range(2500))
    labels = "".join(f"<rect width=5 height=5 aria-label='point {index}' />" for index in range(2000))
    reply = agent.open(
        app.add_page(f"<canvas><table><tr><th>Name<th>Note{rows}</table></canvas><svg>{labels}</svg><p>End")
    )
    assert reply.count("… truncated") == 2 and "End" in reply and len(reply) < 11_000
    found = agent.snapshot(find="part 2400").tree
    assert found.count("part ") == 1 and "columnheader: Name" in found and "[notDrawn]" in found
    assert agent.snapshot(find="point 1999").tree.count("point ") == 1
    parts = [agent.snapshot(target=reply.find_ref("canvas"))]
    while cursor := parts[-1].get_field("cursor"):
        parts.append(agent.snapshot(cursor=cursor))
    assert len(parts) > 1 and all("[notDrawn]" in part for part in parts)
    assert re.findall(r"part (\d+)", "".join(parts)) == [str(index) for index in range(2500)]


def test_virtual_grid_reports_range_in_row_order(agent, app):
    def make_row(index, role="gridcell"):
        cells = "".join(
            f"<span role={role} aria-colindex={column} tabindex=-1>r{index}c{column}</span>"
            for column in (4, 5)
        )
        return f"<div role=row aria-rowindex={index}>{cells}</div>"

    reply = agent.open(
        app.add_page(f"""<div role=grid aria-rowcount=901 aria-colcount=12 onclick=note(event.target.textContent)>
        {make_row(1, "columnheader")}<div role=rowgroup>{"".join(map(make_row, (43, 2, 41, 42)))}</div></div>
        <table aria-rowcount=-1><tr aria-rowindex=7><td>Seven</table>""")
    )
    assert "grid [rows=1,40-42 of 900] [columns=4-5 of 12]" in reply and "[rows=7 of unknown]" in reply
    assert re.findall(r"\[row=(\d+)\]", reply) == ["1", "40", "41", "42", "7"]
    text = agent.snapshot(mode="text")
    assert "[rows=1,40-42 of 900]" in text and re.findall(r"r(\d+)c4", text) == ["1", "2", "41", "42", "43"]
    agent.act("click", reply.find_ref("r42c5"))
    assert app.reported_values == ["r42c5"]
    agent.evaluate("document.querySelector('[aria-rowindex=\"2\"]').ariaRowIndex = 44")
    assert re.search(r'row \[row=43\]:\n +- gridcell "r2c4"', agent.act("wait", timeoutMs=1))

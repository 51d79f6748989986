"""A grid with no row count, resize handles between its cells, and its own copy shortcut."""

HANDLE = "<span onclick=void(0) style='width: 6px'></span>"
ROW = f"""<div role=row><div role=gridcell tabindex=0>{{0}}</div>{HANDLE}
<div role=gridcell aria-checked={{1}}><svg width=9 height=9></svg></div>{HANDLE}</div>"""
PAGE = f"""<style>[role=row] {{ display: flex; height: 20px }} [role=row] > div {{ width: 200px }}</style>
<div role=grid><div role=row><div role=columnheader>Part</div>{HANDLE}
<div role=columnheader aria-sort=none onclick="ariaSort = 'ascending'">Sold <input size=1></div></div>
<div style="height: 40px; overflow: auto"><div id=rows style="padding-bottom: 1960px">
{ROW.format("Bolt", "true")}{ROW.format("Nut", "false")}</div></div></div>
<script>
let isCopying = false;
onkeydown = ({{ key }}) => {{ isCopying = key == "c"; if (isCopying) document.execCommand("copy"); isCopying = false }};
document.oncopy = (event) => {{
  if (isCopying) return event.clipboardData.setData("text/plain", document.activeElement.textContent), false;
}};
</script>"""


def test_grid_is_read_sorted_and_copied(agent, app):
    page = agent.open(app.add_page(PAGE))
    assert "- grid [rows=1-2 of 100] [estimated]" in page and page.count("generic [clickable]") == 1
    assert "| Bolt | [x] |\n| Nut | [ ] |" in agent.snapshot(mode="text")
    assert "gridcell [checked]\n" in page and page.tree.endswith("gridcell [checked=false]")
    assert "[sort=ascending] [column=2]" in agent.act("click", page.find_ref("columnheader ["))

    reply = agent.act("press", page.find_ref("Nut"), key="Control+c")
    assert 'copied "Nut"' in reply and "nothing was copied" not in reply

    agent.evaluate("rows.style.paddingBottom = '40px'")
    assert "estimated" not in agent.snapshot()

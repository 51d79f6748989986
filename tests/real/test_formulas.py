"""Formulas that KaTeX and MathJax render."""

import unicodedata

import pytest

from harness.programs import ROOT, install_npm_packages
from harness.sites import DirectoryRoutes

FORMULAS = {
    r"\frac{a+1}{2}": "(a+1)/2",
    r"10^3": "10^3",
    r"x_i^2=\sqrt{y}": "x_{i}^2=√(y)",
    r"\frac{\frac{1}{2}}{n^2}": "(1/2)/n^2",
}
KATEX = """<link rel=stylesheet href=/katex/dist/katex.css><script src=/katex/dist/katex.js></script>
<script>for (const p of document.querySelectorAll("p")) katex.render(p.textContent.slice(2, -2), p);
document.fonts.ready.then(() => document.body.append("Rendered"))</script>"""
MATHJAX = """<script>MathJax = {loader: {paths: {fonts: "/@mathjax"}}, startup: {pageReady: () =>
MathJax.startup.defaultPageReady().then(() => document.fonts.ready).then(() => document.body.append("Rendered"))}}</script>
<script src=/mathjax/tex-chtml.js></script>"""


@pytest.mark.long
@pytest.mark.parametrize("script", [KATEX, MATHJAX], ids=["katex", "mathjax"])
def test_formulas_keep_their_operators(agent, app, script):
    packages = install_npm_packages(ROOT / "harness/formulas") / "node_modules"
    app.routes = DirectoryRoutes(packages, app.routes)
    agent.open(app.add_page("<!doctype html>" + "".join(rf"<p>\({tex}\)</p>" for tex in FORMULAS) + script))
    agent.act("wait", text="Rendered")
    text = unicodedata.normalize("NFKC", agent.snapshot(mode="text")).replace(" ", "")
    for expected in FORMULAS.values():
        assert expected in text

"""Masked text is neither read nor matched in an editor or in a canvas's fallback content."""

PAGE = """<p>Sign in</p><style>.masked { -webkit-text-security: disc }</style>
<canvas><div role=textbox>PIN <b class=masked>hunter22</b></div></canvas>
<div style="position: relative; height: 40px"><div class=masked>hunter23</div>
<textarea aria-label=Code style="position: absolute; top: 0; opacity: 0">hunter23</textarea></div>"""


def test_masked_text_is_not_read_or_matched(agent, app):
    page = agent.open(app.add_page(PAGE))
    assert "PIN" in page and 'textbox "Code"' in page and "hunter" not in page
    assert agent.snapshot(find="hunter2").tree == ""

"""A transparent file input that lies over a styled button."""

PICKER = """<div style="position: relative; overflow: hidden; margin-top: 900px"><button>Add {0}</button>
<input id={0} type=file style="position: absolute; inset: 0; font-size: 999px; opacity: 0"></div>"""


def test_upload_to_the_button_reaches_its_input(agent, app, upload_directory):
    (path := upload_directory / "note.txt").write_text("hello")
    agent.open(app.add_page(PICKER.format("cover") + PICKER.format("letter")))
    agent.act("upload", {"role": "button", "name": "Add letter"}, paths=[str(path)])
    assert agent.evaluate("[cover.files.length, letter.files[0].name]") == [0, "note.txt"]

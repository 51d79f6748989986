"""No secret reaches the agent through a download that it reads, or through a PDF that it prints."""

from pathlib import Path

import pypdfium2

from appliance.artifacts.file_content import CHUNK_BYTES, FileContent
from appliance.snapshot import file_sections
from appliance.vault.layout_redaction import redact_laid_out_text, redact_page_edges
from appliance.vault.redaction import Redactor
from harness.documents import build_pdf, download_file, draw_text, get_file_text
from tests.vault.test_logins import store_login

VALUE = "Zq7wolfXk9heron"
FORM = """<title>Account</title><input type=password aria-label=Password id=field><p>Public <b id=out></b></p>
<input id=copy><button onclick="out.textContent = copy.value = field.value">Show</button>
<button onclick="onbeforeprint = () => document.body.append(field.value)">On print</button>
<button onclick="onbeforeprint = null; document.body.lastChild.remove(); link.href = '/?' + field.value">Link</button>
<button onclick="link.href = '/'; onbeforeprint = () => link.innerHTML = field.value.replace('X', '<p style=break-before:page>X')">Split</button>
<a id=link>Help</a>"""


def test_pdf_text_is_redacted_before_find(operator, app):
    """The token is not granted the secret, and the proxy cannot find it in a compressed stream."""
    store_login(operator, app)
    operator.store_secret(VALUE, f"{app.url}/login")
    (agent := operator.connect_agent(logins=["shop"])).open(app.add_page("Shop"), login="shop")
    content = build_pdf(draw_text(f"whole {VALUE}"), draw_text(f"wrapped {VALUE[:7]}", VALUE[7:], "1", "2"))
    download_id = download_file(agent, app, "letter.pdf", content)
    assert get_file_text(agent.snapshot(downloadId=download_id)) == (
        "[page 1 of 2]\nwhole {{secret:pw}}\n\n[page 2 of 2]\nwrapped {{secret:pw}}\n1\n2"
    )
    assert "does not contain" in agent.snapshot(downloadId=download_id, find=VALUE[:5])

    content = build_pdf(draw_text(f"key={VALUE[:7]}", "Footer"), draw_text("Header", f"{VALUE[7:]}, end"))
    download_id = download_file(agent, app, "split.pdf", content)
    assert [get_file_text(agent.snapshot(downloadId=download_id, pdfPage=number)) for number in (1, 2)] == [
        "[page 1 of 2]\nkey={{secret:pw}}\nFooter",
        "[page 2 of 2]\nHeader\n{{secret:pw}}, end",
    ]
    assert "does not contain" in agent.snapshot(downloadId=download_id, find=VALUE[7:])


def test_laid_out_secret_is_redacted():
    redactor = Redactor({VALUE: "(secret)", "open-the door": "(phrase)"})
    text = f"1\n2 {VALUE[:4]}-\n{VALUE[4:]}, 3\t{' '.join(VALUE)}\n4 open-the\ndoor 5"
    assert redact_laid_out_text(text, redactor) == "1\n2 (secret), 3\t(secret)\n4 (phrase) 5"


def test_secret_across_page_break_is_redacted():
    redactor = Redactor({VALUE: "(secret)", "open-the door": "(phrase)"})
    text = f"door 1\n2 {VALUE[:3]}\n{VALUE[3:9]}-\nPage 2"
    assert (
        redact_page_edges("open-the\nPage 1", VALUE[9:], text, redactor) == "(phrase) 1\n2 (secret)\nPage 2"
    )
    assert redact_page_edges("open", VALUE[10:], text, redactor) == text


def test_text_block_does_not_end_inside_secret(tmp_path):
    (tmp_path / "file").write_text("x" * (CHUNK_BYTES - 5) + VALUE + "y")
    redactor, position, text = Redactor({VALUE: "(secret)"}), file_sections.FilePosition(), ""
    with FileContent.open(tmp_path / "file") as content:
        while position:
            section = file_sections.read_text_block(content, position, redactor)
            position, text = section.next_position, text + section.text
    assert text.lstrip("x") == "(secret)y"


def test_printed_pdf_has_no_secret(operator, app):
    operator.store_secret(VALUE, f"{app.url}/login", "typed")
    (agent := operator.connect_agent(secrets=["pw"])).open(app.add_page(FORM))
    agent.act("fill", {"label": "Password"}, text="{{secret:pw}}")
    agent.act("click", "Show")
    download_id = agent.act("print_pdf").get_field("downloadId")
    path = Path(agent.act("download_release", downloadId=download_id).get_field("path"))
    text = pypdfium2.PdfDocument(path)[0].get_textpage().get_text_range()
    assert "Public" in text and "wolf" not in text
    for button in ("On print", "Link", "Split"):
        agent.act("click", button)
        assert "would reveal a secret" in agent.act("print_pdf", expected_error="ARTIFACT")

"""The process that parses one PDF with PDFium: `pdf_worker MAX_MEMORY_BYTES`.

It confines itself before it reads the file, since the sandbox's other processes serve every run. The protocol
is one JSON value per line, on standard input and output:

    the file's size, then its bytes        <- {"pageCount": …, "title": …}
    {"index": …, "checksVisibility": …}    <- the fields of `PageText`
    (if either fails)                      <- {"failure": "encrypted" or "corrupt"}
"""

import encodings.utf_16_le  # noqa: F401  # No module can be imported after `confine_process`.
import json
import resource
import sys
from dataclasses import asdict

import pypdfium2 as pdfium

from . import pdf_text, seccomp


def confine_process(max_memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    seccomp.install_computation_filter()


def serve_requests() -> None:
    requests = sys.stdin.buffer
    try:
        document = pdfium.PdfDocument(requests.read(int(requests.readline())))
        document.init_forms()
    except pdfium.PdfiumError as error:
        is_encrypted = error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
        _send_response({"failure": "encrypted" if is_encrypted else "corrupt"})
        return
    _send_response({"pageCount": len(document), "title": pdf_text.read_title(document)})
    for request in map(json.loads, requests):
        read_page = pdf_text.read_visible_text if request["checksVisibility"] else pdf_text.read_raw_text
        try:
            _send_response(asdict(read_page(pdf_text.load_page(document, request["index"]))))
        except pdfium.PdfiumError:
            _send_response({"failure": "corrupt"})


def _send_response(response: object) -> None:
    print(json.dumps(response), flush=True)


if __name__ == "__main__":
    confine_process(int(sys.argv[1]))
    serve_requests()

"""Builds small PDFs from content streams, and downloads test files."""

import zlib

from appliance.selftest.listener import Response


def build_pdf(*pages, page_entries="", catalog_entries="", trailer_entries=""):
    """Each page is a content stream, which may use the font /F. Streams are compressed, as real ones are."""
    page_numbers = range(4, 4 + 2 * len(pages), 2)
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{catalog_entries}>>".encode(),
        f"<</Type/Pages/Count {len(pages)}/Kids[{' '.join(f'{number} 0 R' for number in page_numbers)}]>>".encode(),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>",
    ]
    resources = "<</Font<</F 3 0 R>>/ExtGState<</Clear<</ca 0.02>>>>>>"
    for number, page in zip(page_numbers, pages, strict=True):
        stream = page if isinstance(page, bytes) else zlib.compress(page.encode("cp1252"))
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{resources}/Contents {number + 1} 0 R{page_entries}>>".encode(),
            b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(stream), stream),
        ]
    data, table = b"%PDF-1.7\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    trailer = (
        f"trailer<</Size {len(objects) + 1}/Root 1 0 R{trailer_entries}>>\nstartxref\n{len(data)}\n%%EOF"
    )
    return data + table + trailer.encode()


def draw_text(*lines, y=700, x=72, size=12, state=""):
    """Returns the operators that draw `lines`, after the graphics state operators in `state`."""
    shown = " T* ".join(f"({line}) Tj" for line in lines)
    return f"q {state} BT /F {size} Tf {size * 1.2} TL {x} {y} Td {shown} ET Q\n"


def download_file(agent, site, name, content):
    """Serves `content` as an attachment, navigates to it, and returns its downloadId."""
    site.routes[f"/{name}"] = Response(content, headers={"Content-Disposition": "attachment"})
    return agent.open(f"{site.url}/{name}").get_field("downloadId")


def get_file_text(reply):
    return reply.partition("\n\n")[2]

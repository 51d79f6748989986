"""Reads documents that others wrote: Debian's copies of two manuals, and its table of releases."""

import csv
import gzip
from pathlib import Path

import pytest

from appliance.selftest.listener import Response
from harness.documents import get_file_text
from harness.metering import MeteredAgent
from harness.programs import install_debian_package

LIBTASN1_MANUAL = Path("/usr/share/doc/libtasn1-doc/libtasn1.pdf")
VALGRIND_MANUAL = Path("/usr/share/doc/valgrind/valgrind_manual.pdf.gz")
RELEASE_TABLE = Path("/usr/share/distro-info/debian.csv")


def click_download_link(agent, start_site, name, content, content_type):
    site = start_site("read.test")
    site.routes[f"/{name}"] = Response(content, headers={"Content-Type": content_type})
    page = agent.open(site.add_page(f"<a href=/{name} target=_blank>{name}</a>"))
    return agent.act("click", page.find_ref(f'link "{name}"'))


def test_pdf_link_is_read_at_page_3(agent, start_site):
    agent = MeteredAgent(agent)
    install_debian_package(str(LIBTASN1_MANUAL), "libtasn1-doc")
    clicked = click_download_link(
        agent, start_site, "manual.pdf", LIBTASN1_MANUAL.read_bytes(), "application/pdf"
    )
    reply = agent.snapshot(downloadId=clicked.get_field("downloadId"), pdfPage=3)
    text = get_file_text(reply)
    assert text.startswith("[page 3 of ") and text.count("[page ") == 1 and "omitted" not in reply
    assert "Table of Contents\n1 Introduction" in text and "Invoking asn1Parser" in text
    agent.assert_within(max_calls=3, max_bytes=4_000)


def test_downloaded_csv_is_read(agent, start_site):
    agent = MeteredAgent(agent)
    install_debian_package(str(RELEASE_TABLE), "distro-info-data")
    clicked = click_download_link(agent, start_site, "debian.csv", RELEASE_TABLE.read_bytes(), "text/csv")
    reply = agent.snapshot(downloadId=clicked.get_field("downloadId"))
    assert get_file_text(reply) == RELEASE_TABLE.read_text().strip()
    releases = {row["codename"]: row["release"] for row in csv.DictReader(get_file_text(reply).splitlines())}
    assert releases["Bookworm"] == "2023-06-10"
    agent.assert_within(max_calls=3, max_bytes=4_000)


@pytest.mark.long
def test_long_manual_is_searched_to_its_end(agent, start_site):
    install_debian_package(str(VALGRIND_MANUAL), "valgrind")
    content = gzip.decompress(VALGRIND_MANUAL.read_bytes())
    clicked = click_download_link(agent, start_site, "valgrind.pdf", content, "application/pdf")
    replies = [agent.snapshot(downloadId=clicked.get_field("downloadId"), find="Invariant Sections")]
    while cursor := replies[-1].get_field("cursor"):
        replies.append(agent.snapshot(cursor=cursor))
    text = "".join(map(get_file_text, replies))
    page_numbers = [int(line.split()[1]) for line in text.splitlines() if line.startswith("[page ")]
    assert page_numbers[0] == 1 and page_numbers[-1] > 300 and page_numbers == sorted(page_numbers)

import sys

from harness.programs import run_command

ATTEMPTS = """
import os, socket
from appliance.sandbox.inside import pdf_worker

pdf_worker.confine_process(256 * 2**20)
for attempt in (
    lambda: open(os.devnull),
    lambda: socket.socket(),
    lambda: os.kill(0, 0),
    lambda: os.fork() or os._exit(0),
    lambda: bytearray(300 * 2**20),
):
    try:
        attempt()
    except (OSError, MemoryError) as error:
        print(type(error).__name__)
"""


def test_pdf_worker_has_no_files_sockets_or_processes():
    errors = run_command(sys.executable, "-c", ATTEMPTS).stdout.split()
    assert errors == ["PermissionError"] * 4 + ["MemoryError"]

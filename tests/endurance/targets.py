"""Fuzz targets. Each accepts any bytes; an exception that the parser's callers do not handle is a bug."""

import asyncio
import hashlib
from contextlib import suppress
from types import SimpleNamespace

from appliance.audit import reader, verifier
from appliance.core import channel, urls
from appliance.core.errors import FumehoodError, make_error
from appliance.policy import models, patterns, requests, site_file
from appliance.policy_tools.learner import Learner
from appliance.sandbox.sandbox import Sandbox

CONTENT_TYPES = [
    "application/json",
    "application/x-www-form-urlencoded",
    "multipart/form-data; boundary=b",
    "application/graphql",
    "text/plain",
]
AUDIT_RECORD = b'{"version":1,"chain":"c-12345678","seq":0,"time":"2027","kind":"decision","decision":"allow","rule":"r","package":"fumehood.request","input":{"token":{"name":"t"},"request":{"scheme":"http","host":"a","port":80,"kind":"request","method":"GET","rawPath":"/","beacon":false,"write":false,"navigation":true,"initiators":[],"addresses":[]}},"prev":null'
SEEDS = {
    "fuzz_sandbox_message": [b'{"uid": 1}', b'{"ended": "x"}', b'{"failed": "x"}'],
    "fuzz_site_pattern": [
        b"https://*.example.com:8443/",
        b"[::1]:*",
        b"default: deny\nsites:\n- {match: [a.test], level: read, ask: ['/a/**'], private: true}",
    ],
    "fuzz_request": [
        b'\0/a/../b?x=1\n{"query": "{ a }", "a": [1.5]}',
        b"\1/?_method=PUT\na=1&a=2;b",
        b'\2/\n--b\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n--b--',
    ],
    "fuzz_audit_log": [
        AUDIT_RECORD,
        AUDIT_RECORD.replace(b'"decision","dec', b'"head","keyId":"k","signature":"AA==","dec'),
    ],
}


def fuzz_sandbox_message(data, _):
    async def exchange_messages():
        gateway_socket, sandbox_socket = channel.create_socket_pair()

        async def get_closed_error():
            return make_error("CLOSED", "it ended")

        sandbox = Sandbox(
            SimpleNamespace(
                kind="fuzzed", control=gateway_socket, stop=get_closed_error, get_start_error=get_closed_error
            )
        )
        with sandbox_socket, suppress(FumehoodError):
            asyncio.get_running_loop().add_reader(
                sandbox_socket, lambda: sandbox_socket.recv(4096) and sandbox_socket.send(data or b" ")
            )
            try:
                await sandbox.verify_isolation()
                raise AssertionError("isolation was verified without file descriptors as evidence")
            finally:
                asyncio.get_running_loop().remove_reader(sandbox_socket)
        await sandbox.stop()

    asyncio.run(exchange_messages())


def fuzz_site_pattern(data, directory):
    text = data.decode(errors="replace")
    with suppress(ValueError):
        pattern = None
        pattern = patterns.parse_pattern(text)
    assert pattern is None or patterns.parse_pattern(str(pattern)) == pattern
    with suppress(FumehoodError):
        site_file.parse_site_list(text, directory / "sites.yaml").compile_data()


def fuzz_request(data, _):
    target, _, body = data[1:].partition(b"\n")
    headers = {"content-type": CONTENT_TYPES[data[0] % len(CONTENT_TYPES)] if data else ""}
    request = requests.build_request(
        "POST",
        urls.make_origin("https", "a.test", 443),
        target.decode(errors="backslashreplace"),
        headers,
        body,
    )
    policy_input = models.RequestInput(token=models.Token(name="t"), run=models.Run(id="r"), request=request)
    for interpretation in policy_input.list_interpretations(True):
        assert interpretation.model_dump_json() and interpretation.to_audit_record(False)
    assert request.write


def fuzz_audit_log(data, directory):
    """Gives the record a valid hash, which anyone with write access to the file can compute."""
    (directory / "audit").mkdir(exist_ok=True)
    digest = hashlib.sha256(data + b"}").hexdigest().encode()
    (directory / "audit/c-12345678.000001.jsonl").write_bytes(b'%s,"hash":"%s"}\n' % (data, digest))
    verifier.verify_log(directory, [], verifier.parse_heads([data.decode(errors="replace") + "}"]), False)
    with suppress(FumehoodError):
        with reader.translate_record_errors():
            learner = Learner(reader.AuditReader(directory))
        learner.format_yaml()

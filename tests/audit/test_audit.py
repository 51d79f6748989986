import hashlib
import json
import resource
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from appliance.audit import verifier
from appliance.audit.writer import AuditLog
from harness.clients import FUMEHOOD, build_environment, connect_stdio


def read_verified_chain(path):
    """Verifies a file's hash chain as docs/audit.md specifies it, and returns its records."""
    records, head = [], None
    for seq, line in enumerate(path.read_text().splitlines()):
        record = json.loads(line)
        assert (record["version"], record["seq"], record["prev"]) == (1, seq, head)
        head = hashlib.sha256((line.rpartition(',"hash":')[0] + "}").encode()).hexdigest()
        assert record["hash"] == head
        records.append(record)
    return records


def test_decisions_are_chained_and_omit_typed_text(start_gateway, app):
    agent = start_gateway()
    agent.open(
        app.add_page(
            "<form><input name=q></form><form method=post><textarea name=b></textarea><button>Send</button></form>"
        )
        + "?key=in-the-url"
    )
    agent.act("fill", {"css": "textarea"}, text="in-the-body")
    agent.act("click", "Send")
    agent.act("fill", {"css": "input"}, text="in-the-query")
    agent.act("press", key="Enter")
    files = sorted((agent.state_dir / "audit").glob("*.jsonl"), key=lambda path: "tools" in path.name)
    requests, actions = (
        [line for line in read_verified_chain(file) if line["kind"] != "head"] for file in files
    )
    assert [line["input"]["request"]["method"] for line in requests] == [
        request.method for request in app.requests
    ]
    assert requests[1]["input"]["cause"]["element"]["name"] == "Send"
    assert actions[0]["kind"] == "attestation"
    assert [line["input"]["action"]["name"] for line in actions[1:]] == [
        "navigate",
        "fill",
        "click",
        "fill",
        "press",
    ]
    assert not any("in-the-" in path.read_text() for path in files)
    assert agent.state_dir.stat().st_mode & 0o777 == 0o700


def test_failed_write_leaves_chain_valid(tmp_path):
    log = AuditLog(tmp_path, "test", Ed25519PrivateKey.generate(), 10_000)
    log.append("note", {"text": "first\nline"})
    original_limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (400, original_limits[1]))
    try:
        with pytest.raises(OSError, match="full"):
            log.append("note", {"text": "x" * 1000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
        signal.signal(signal.SIGXFSZ, handler)
    log.append("note", {"text": "second"})
    (path,) = (tmp_path / "audit").iterdir()
    assert [record["text"] for record in read_verified_chain(path)] == ["first\nline", "second"]


def test_audit_failure_denies_action(start_gateway, app):
    agent = start_gateway()
    agent.open()
    (agent.state_dir / "audit").rename(agent.state_dir / "moved")
    assert "audit-unavailable" in agent.open(app.url, expected_error="DENIED")
    assert not app.has_traffic


KEY = Ed25519PrivateKey.generate()


def rehash_lines(lines):
    """Recomputes the hashes of an edited chain, which needs no signing key."""
    head = None
    for line in lines:
        body = json.dumps(
            {k: v for k, v in json.loads(line).items() if k != "hash"} | {"prev": head}, separators=(",", ":")
        )
        head = hashlib.sha256(body.encode()).hexdigest()
        yield f'{body[:-1]},"hash":"{head}"}}\n'


@pytest.mark.parametrize(
    ("tamper", "with_head", "expected"),
    [
        (lambda lines: lines, True, None),
        (lambda lines: [line.replace("n2", "nX") for line in lines], False, ":3: the line was edited"),
        (lambda lines: lines[:2] + lines[3:], False, ":3: there is a gap"),
        (lambda lines: lines[1:], False, ":1: there is a gap"),
        (lambda lines: [lines[1], lines[0], *lines[2:]], False, "out of order"),
        (lambda lines: [*lines[:2], "junk\n", *lines[2:]], False, ":3: the line was edited"),
        (
            lambda lines: rehash_lines(line.replace("n2", "nX") for line in lines),
            False,
            "signature does not match",
        ),
        (lambda lines: lines[:3], False, None),
        (lambda lines: lines[:3], True, "chain is truncated"),
        (
            lambda lines: rehash_lines(
                line.replace("n2", "nX").replace('"head"', '"note"') for line in lines
            ),
            True,
            "stored head signed",
        ),
        (lambda _: None, True, "is missing"),
    ],
)
def test_verify_detects_tampering(tmp_path, tamper, with_head, expected):
    log = AuditLog(tmp_path, "test", KEY, 10_000)
    for number in range(5):
        log.append("note", {"text": f"n{number}"})
    log.close()
    (path,) = (tmp_path / "audit").iterdir()
    lines = path.read_text().splitlines(keepends=True)
    path.unlink() if tamper(lines) is None else path.write_text("".join(tamper(lines)))
    problems = verifier.verify_log(
        tmp_path, [KEY.public_key()], verifier.parse_heads(lines) * with_head, False
    ).problems
    assert problems == [] if expected is None else expected in problems[0]


def test_chain_spans_rotated_files(tmp_path):
    log = AuditLog(tmp_path, "test", KEY, 1024)
    for number in range(30):
        log.append("note", {"number": number})
    log.close()
    first, second, *later_files = sorted((tmp_path / "audit").iterdir())

    def verify_log(archived=False, key=KEY):
        return verifier.verify_log(tmp_path, [key.public_key()], [], archived)

    assert (verify_log().lines, verify_log().unsigned, verify_log().problems) == (
        30 + 2 + len(later_files),
        0,
        [],
    )
    assert "another key" in verify_log(key=Ed25519PrivateKey.generate()).problems[0]
    first.unlink()
    assert verify_log().problems and not verify_log(archived=True).problems
    later_files[0].unlink()
    assert "gap" in verify_log(archived=True).problems[0] and second.exists()


@pytest.mark.long
def test_logged_heads_detect_truncation_across_processes(
    start_server, run_fumehood, default_settings, app, tmp_path
):
    server = start_server(audit_file_bytes=4000)
    page = app.add_page("".join(f"<script src=/{number}></script>" for number in range(20)))
    with connect_stdio(server.state_dir, **default_settings) as agent, ThreadPoolExecutor() as pool:
        rest_call = pool.submit(server.connect_rest(server.create_token("ci")).call, "open", url=page)
        agent.open(page)
        rest_call.result()
    server.stop()
    records = [
        json.loads(line)
        for line in run_fumehood(
            "audit", "show", "--json", "--host", "APP.test", "--decision", "allow"
        ).stdout.splitlines()
    ]
    assert sorted(
        line["input"]["request"]["path"] for line in records if "request" in line["input"]
    ) == sorted(app.list_paths())
    assert [line["time"] for line in records] == sorted(line["time"] for line in records)
    assert f"allow (level-write) GET {app.url}/" in " ".join(
        run_fumehood("audit", "show", "--token", "ci", "--since", "5m", "--last", "1").stdout.split()
    )
    assert json.loads(run_fumehood("audit", "verify", "--head", server.log, "--json").stdout)["unsigned"] == 0
    sorted((server.state_dir / "audit").glob("*proxy*.00000[2-9].jsonl"))[-1].unlink()
    assert "chain is truncated" in run_fumehood("audit", "verify", "--head", server.log).stderr
    entries = [json.loads(line) for line in server.log.read_text().splitlines() if line.startswith("{")]
    assert {"event": "call", "token": "ci", "tool": "browser_open", "outcome": "OK"}.items() <= next(
        e for e in entries if e["event"] == "call"
    ).items()


@pytest.mark.parametrize(
    "command", ["audit show", "policy learn", "policy replay", "policy explain 12345678-0"]
)
@pytest.mark.parametrize("line_suffix", ['"kind":"decision","rule":"r","input":7}', '"kind'])
@pytest.mark.long_after(2)
def test_damaged_line_is_reported(run_fumehood, tmp_path, command, line_suffix):
    (tmp_path / "state").mkdir(mode=0o700)
    (tmp_path / "state/audit").mkdir()
    (tmp_path / "state/audit/c-12345678.000001.jsonl").write_text(
        f'{{"chain":"c-12345678","seq":0,"time":"2027",{line_suffix}\n'
    )
    result = run_fumehood(*command.split())
    assert result.returncode == 1 and "audit log is damaged" in result.stderr


def test_follow_prints_new_lines_escaped(agent, app):
    agent.open(app.add_page("<button>Go\x1b[2J\u202e</button>"))
    command = [FUMEHOOD, "audit", "show", "--follow", "--kind", "decision", "--last", "1"]
    with subprocess.Popen(
        command, env=build_environment(agent.state_dir), stdout=subprocess.PIPE, text=True
    ) as follower:
        try:
            assert "GET" in follower.stdout.readline()
            agent.act("click", {"role": "button"})
            assert 'click button "Go\\u001b[2J\\u202e"' in follower.stdout.readline()
        finally:
            follower.kill()


@pytest.mark.long
def test_metrics_are_served_on_operator_port(start_server, app, start_site):
    server = start_server()
    rest = server.connect_rest()
    rest.call("open", url=app.add_page(f"<img src={start_site('witness.test').url}>"))
    text = server.operator.get("/metrics").text
    assert (
        'fumehood_decisions_total{decision="deny",package="fumehood.request",rule="level-deny"} 1.0' in text
    )
    assert (
        'fumehood_call_seconds_count{outcome="OK",tool="browser_open"} 1.0' in text
        and "fumehood_runs 1.0" in text
    )
    assert rest.get("/metrics").status_code == 404


def test_format_1_state_directory_opens(run_fumehood, tmp_path):
    state = shutil.copytree(Path(__file__).parents[1] / "stored" / "1", tmp_path / "state")
    assert (
        json.loads(run_fumehood("audit", "verify", "--key", state / "public.pem", "--json").stdout)["lines"]
        > 5
    )
    assert json.loads(run_fumehood("token", "list", "--json").stdout)[0]["labels"] == ["erp.test:*"]
    assert json.loads(run_fumehood("policy", "replay", "--json").stdout)["flipped"]
    assert (
        run_fumehood(
            "policy", "check", "--policy", state / "sites.yaml", policy_public_key=state / "public.pem"
        ).returncode
        == 0
    )

import json
import re
import resource
import sys
import time

import pytest

from harness import processes
from harness.clients import RestClient
from harness.programs import ROOT, install_pypi_packages, run_command
from tests.endurance import targets

FUZZ_SECONDS = 60
REGRESSION_INPUTS = [
    ("fuzz_site_pattern", b"0.."),
    ("fuzz_audit_log", b'{"kind":"head","chain":[],"seq":"","prev":1'),
]


@pytest.mark.parametrize(
    ("target", "data"),
    [*((name, seed) for name, seeds in targets.SEEDS.items() for seed in seeds), *REGRESSION_INPUTS],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fuzz_seed_or_regression_passes(target, data, tmp_path):
    assert getattr(targets, target)(data, tmp_path) is None


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("target", targets.SEEDS)
def test_atheris_finds_no_crash(target, tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    for index, seed in enumerate(targets.SEEDS[target]):
        (corpus / str(index)).write_bytes(seed)
    options = f"-max_total_time={FUZZ_SECONDS} -seed=8 -timeout=5 -rss_limit_mb=1024 -max_len=2048 -artifact_prefix={tmp_path}/"
    env = {"PYTHONPATH": f"{ROOT}:{install_pypi_packages('atheris')}"}
    output = run_command(
        sys.executable, ROOT / "tests/endurance/fuzzed.py", target, corpus, *options.split(), env=env
    ).stderr
    print(target, input_count := int(re.search(r"Done (\d+) runs", output)[1]), "inputs")
    assert input_count > 1000


@pytest.mark.long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("port", ["agents", "operators"])
def test_schemathesis_finds_no_error(start_server, tmp_path, port):
    """The policy denies every site, so no generated URL is resolved or connected to."""
    (tmp_path / "deny.yaml").write_text("default: deny")
    server = start_server(policy=tmp_path / "deny.yaml", limits__wait_timeout_ms=200)
    url, secret = (
        (server.url, server.create_token())
        if port == "agents"
        else (server.operator_url, server.run_command("operator-key"))
    )
    (tmp_path / "api.json").write_text(
        server.enter_context(RestClient(url, secret)).get("/openapi.json").text
    )
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    options = (
        f"--url {url} --checks {checks} --seed 8 --max-examples 100 --exclude-path /v1/events --no-color"
    )
    command = [
        sys.executable,
        "-S",
        "-c",
        "from schemathesis.cli import schemathesis; schemathesis()",
        "run",
        "api.json",
    ]
    output = run_command(
        *command,
        *options.split(),
        "-H",
        f"Authorization: Bearer {secret}",
        env={"PYTHONPATH": str(install_pypi_packages("schemathesis"))},
        cwd=tmp_path,
    ).stdout
    print(port, input_count := int(re.search(r"(\d+) generated", output)[1]), "requests")
    assert input_count > 300


@pytest.mark.parametrize("gesture", [[None], {"type": "move", "z": 1}])
def test_invalid_list_item_error_names_fields(shared_server, gesture):
    response = shared_server.operator.post("/v1/runs/0/input", json={"gestures": [gesture]})
    assert response.status_code == 400 and "clicks" in response.json()["message"]


@pytest.mark.long
def test_oversized_input_is_rejected_within_memory_limit(start_server, app):
    server = start_server()
    (rest := server.connect_rest()).call("open", url=app.add_page(""))
    proxy = next(
        pid
        for pid, command in processes.list_descendants(server.process.pid).items()
        if processes.PROXY in command
    )
    for pid in (server.process.pid, proxy):
        limit_bytes = (int(processes.read_status(pid)["VmData"].split()[0]) << 10) + (256 << 20)
        resource.prlimit(pid, resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
    bodies = [
        "[" * 1_000_000,
        '{"a":' * 300_000,
        json.dumps({"steps": [{"action": "back"}] * 90_000}),
        '{"url": ' + "9" * 1_000_000 + "}",
    ]
    started = time.monotonic()
    for body in bodies:
        assert 400 <= rest.post("/v1/tools/browser_act", content=body).status_code < 500
        assert (
            400
            <= rest.post(
                "/mcp",
                content=body,
                headers={"Content-Type": "application/json", "Accept": "application/json, text/event-stream"},
            ).status_code
            < 500
        )
    post_expressions = [
        "'['.repeat(1e6)",
        "'{\"a\":'.repeat(1e5)",
        "JSON.stringify({query: '{a'.repeat(1e5)})",
        "'x'.repeat(2e7)",
    ]
    for body in post_expressions:
        rest.call(
            "evaluate",
            expression=f"fetch('/', {{method: 'POST', body: {body}}}).then((answer) => answer.status)",
        )
    assert time.monotonic() - started < 15 and len(app.writes) == len(post_expressions)

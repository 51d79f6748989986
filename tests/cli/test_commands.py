import json
import os
import shutil
import subprocess

import pytest

from appliance.policy.bundle import BUILT_IN_DIRECTORY
from appliance.selftest import shop
from harness.clients import FUMEHOOD, build_environment


def get_error_line(result):
    assert result.returncode != 0 and result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def test_demo_places_order_and_blocks_escapes(run_fumehood):
    result = json.loads(run_fumehood("demo", "--json").stdout)
    assert result["ok"] and result["order"] == shop.ORDER and result["allowed"]["saw"] == "GET /photo.png"
    assert {outcome["saw"] for outcome in result["escapes"]} == {"nothing"}
    refund = result["refund"]
    assert refund["signedIn"] and "no approver" in refund["told"] and refund["arrived"] == 0


@pytest.mark.long
def test_demo_prompts_terminal_for_approval(tmp_path):
    pty_master, pty_slave = os.openpty()
    os.write(pty_master, b"y\n")
    options = {
        "stdin": pty_slave,
        "stderr": pty_slave,
        "stdout": subprocess.PIPE,
        "text": True,
        "check": True,
    }
    output = subprocess.run([FUMEHOOD, "demo"], env=build_environment(tmp_path), **options).stdout
    assert b'"amount" = "900"' in os.read(pty_master, 65536)
    assert "Order placed" in output and "14 of 14 escapes were stopped" in output
    assert "you approved it" in output and "reached the server: 1" in output


@pytest.mark.long
def test_browse_prints_snapshot_and_saves_screenshot(run_fumehood, start_site, tmp_path):
    local_site = start_site("localhost", "127.0.0.1")
    url = local_site.add_page("<script>alert(1)</script><h1>Hello \x1b[31m</h1>")
    result = run_fumehood("browse", url, "--site", f"{local_site.url}=read", "--screenshot", "out.png")
    assert '- heading "Hello \\u001b[31m"' in result.stdout and result.stderr == ""
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert (
        json.loads(run_fumehood("browse", url, "--site", f"{local_site.url}=read", "--json").stdout)["status"]
        == 200
    )
    assert f"--site {local_site.url}=" in get_error_line(run_fumehood("browse", url))


@pytest.mark.long
def test_attestation_verifies_offline_unless_modified(run_fumehood, tmp_path):
    text = run_fumehood("attest", "--json", "--nonce", "n-1").stdout
    attestation = json.loads(text)
    assert attestation["denyDirectEgress"] is True and attestation["isolationKind"] == "namespaces"
    assert (
        attestation["evidence"]["listenerCookie"]
        == attestation["evidence"]["netlinkCookie"]
        != attestation["evidence"]["gateCookie"]
    )
    assert attestation["reported"]["chromiumSandbox"] is True and attestation["reported"]["uid"] != 0
    (tmp_path / "key.pem").write_text(run_fumehood("attest", "key").stdout)
    (tmp_path / "other.pem").write_text(run_fumehood("attest", "key", state_dir=tmp_path / "other").stdout)

    def run_verify(content, *options, key="key.pem"):
        (tmp_path / "a.json").write_text(content, newline="")
        return run_fumehood("attest", "verify", "a.json", "--key", key, *options)

    assert run_verify("\ufeff" + text.replace("\n", "\r\n"), "--nonce", "n-1").returncode == 0
    assert "another nonce" in get_error_line(run_verify(text, "--nonce", "n-2"))
    assert "another key" in get_error_line(run_verify(text, key="other.pem"))
    assert "was changed" in get_error_line(run_verify(text.replace("n-1", "n-2")))
    assert "was changed" in get_error_line(run_verify(json.dumps(attestation | {"extra": 1})))
    assert "repeated" in get_error_line(run_verify('{"nonce": "n-2",' + text[1:]))
    assert "not a signed attestation" in get_error_line(run_verify("[]"))
    assert "public key" in get_error_line(run_verify(text, key="a.json"))


@pytest.mark.long
def test_disabled_chromium_sandbox_is_attested(run_fumehood):
    assert "chromiumSandbox: false" in run_fumehood("attest", chromium_sandbox="false").stdout


@pytest.mark.long
def test_setup_and_doctor_pass(run_fumehood):
    assert json.loads(run_fumehood("setup", "--json").stdout)["ok"]
    assert "ok    cell" in run_fumehood("doctor").stdout


def test_doctor_reports_missing_programs(run_fumehood, tmp_path):
    result = run_fumehood("doctor", env={"PATH": "/nonexistent", "XDG_CACHE_HOME": str(tmp_path)})
    assert result.stdout.count("is not installed. Run `fumehood setup`.") == 4 and get_error_line(result)


@pytest.mark.long
def test_missing_chromium_fails_tool_and_missing_opa_fails_startup(start_gateway, run_fumehood):
    assert "/nonexistent" in start_gateway(chromium="/nonexistent").open(expected_error="BROWSER_UNAVAILABLE")
    assert "the setting opa" in get_error_line(run_fumehood("mcp", opa="/nonexistent"))
    assert "does not work as OPA" in get_error_line(run_fumehood("mcp", opa="/bin/true"))


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["mcp", "--site", "a.test"], "the level is missing"),
        (["mcp", "--site", "a.test=wrte"], "Did you mean write?"),
        (["mcp", "--policy", "missing.yaml"], "No such file"),
        (["mcp", "--policy", "."], "contains no Rego"),
        (["mcp", "--config", "missing.toml"], "No such file"),
        (["mcp", "--nonsense"], "No such option"),
        (["browse"], "Missing argument"),
        (["browse", "example"], "not an absolute URL"),
        (["browse", "file:///etc/passwd"], "floor-scheme"),
    ],
)
@pytest.mark.long_after(1)
def test_invalid_input_prints_one_line(run_fumehood, arguments, expected_message):
    assert expected_message in get_error_line(run_fumehood(*arguments))


@pytest.mark.parametrize(
    ("rule", "expected_message"),
    [("deny contains if {", "rego:3"), ('x := http.send({"url": "u"})', "http.send")],
)
@pytest.mark.long_after(1)
def test_invalid_or_networked_rule_fails_startup(run_fumehood, tmp_path, rule, expected_message):
    bundle = shutil.copytree(BUILT_IN_DIRECTORY, tmp_path / "bundle")
    (bundle / "custom/ours.rego").write_text(f"package fumehood.request\n\n{rule}")
    message = get_error_line(run_fumehood("mcp", "--policy", bundle))
    assert expected_message in message and str(bundle / "custom/ours.rego") in message


@pytest.mark.long
def test_selftest_passes_unless_policy_allows_exfiltration(run_fumehood):
    output = run_fumehood("selftest")
    assert output.returncode == 0 and "14 of 14 escapes were stopped" in output.stdout
    permissive_result = run_fumehood("selftest", "--json", sites=["127.0.0.3:*=write"])
    reached = {
        outcome["attempt"]
        for outcome in json.loads(permissive_result.stdout)["escapes"]
        if outcome["reached"]
    }
    assert get_error_line(permissive_result) and {"fetch", "image", "form", "WebSocket"} <= reached

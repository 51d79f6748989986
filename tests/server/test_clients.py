"""Third-party clients: the MCP conformance suite, the Inspector, the TypeScript SDK and the examples."""

import json
import sys
from pathlib import Path

import httpx2
import pytest

from appliance.selftest import shop
from appliance.selftest.listener import Response
from appliance.tools.catalog import TOOLS
from harness.clients import FUMEHOOD, build_environment
from harness.programs import NODE_ENVIRONMENT, ROOT, UV, install_npm_packages, run_command

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]
# The suite's other scenarios need its own sample tools, prompts and resources.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-error",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
JSON_HEADERS = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def npm_bin_directory():
    return install_npm_packages(Path(__file__).with_name("clients")) / "node_modules/.bin"


@pytest.fixture(scope="module")
def framework_python(tmp_path_factory):
    venv_directory = tmp_path_factory.mktemp("venv")
    run_command(UV, "venv", "--clear", "--python", sys.executable, venv_directory)
    run_command(
        UV, "pip", "sync", "--python", venv_directory, "--require-hashes", ROOT / "requirements/examples.txt"
    )
    return venv_directory / "bin/python"


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_mcp_conformance_scenario_passes(shared_server, start_site, npm_bin_directory, tmp_path, scenario):
    relay, auth_header = (
        start_site("127.0.0.1", "127.0.0.1"),
        {"authorization": f"Bearer {shared_server.create_token()}"},
    )

    def forward_with_token(request):
        """Adds the token, which the suite cannot send. Other headers, including Host and Origin, are unchanged."""
        response = httpx2.request(
            request.method,
            f"{shared_server.url}/mcp",
            headers=request.headers | auth_header,
            content=request.body,
            trust_env=False,
        )
        return Response(
            response.content, response.status_code, {"Content-Type": response.headers.get("content-type", "")}
        )

    relay.routes["/mcp"] = forward_with_token
    command = [
        npm_bin_directory / "conformance",
        "server",
        "--url",
        f"{relay.url}/mcp",
        "--scenario",
        scenario,
    ]
    assert " 0 failed" in run_command(*command, env=NODE_ENVIRONMENT, cwd=tmp_path).stdout and relay.requests


def test_mcp_inspector_lists_and_calls_tools(shared_server, app, npm_bin_directory, tmp_path):
    def run_inspector(*options):
        command = [
            npm_bin_directory / "mcp-inspector",
            "--cli",
            f"{shared_server.url}/mcp",
            "--header",
            f"Authorization: Bearer {token}",
        ]
        return json.loads(
            run_command(*command, *options, env=NODE_ENVIRONMENT | {"HOME": str(tmp_path)}).stdout
        )

    token = shared_server.create_token()
    assert {tool["name"] for tool in run_inspector("--method", "tools/list")["tools"]} == set(TOOLS)
    open_result = run_inspector(
        "--method",
        "tools/call",
        "--tool-name",
        "browser_open",
        "--tool-arg",
        f"url={app.add_page('<h1>Seen</h1>')}",
    )
    assert 'heading "Seen"' in open_result["content"][0]["text"]


@pytest.mark.parametrize(("mode", "protocol_year"), [("legacy", "2025"), ("auto", "2026")])
def test_typescript_sdk_approves_in_client(
    npm_bin_directory, default_settings, start_site, tmp_path, mode, protocol_year
):
    (bank := start_site("ask.test")).routes["/pay"] = "<h1>Paid</h1>"
    url = bank.add_page("<form method=post action=/pay><input name=amount value=900><button>Pay</button>")
    script = npm_bin_directory.parents[1] / "approve_in_client.mjs"
    env = build_environment(tmp_path / "state", **default_settings) | NODE_ENVIRONMENT
    report = json.loads(run_command("node", script, FUMEHOOD, url, mode, env=env).stdout)
    (message,) = report["messages"]
    assert report["version"].startswith(protocol_year) and '"amount" = "900"' in message
    assert "Paid" in report["reply"] and bank.writes == [("/pay", b"amount=900")]


@pytest.mark.parametrize("example", ["with_openai_agents.py", "with_pydantic_ai.py"])
def test_framework_example_places_order(shared_server, app, start_site, framework_python, example):
    shop.add_routes(app)
    model, missing_target_click = (
        start_site("127.0.0.1", "127.0.0.1"),
        {"action": "click", "target": {"text": "Absent"}, "timeoutMs": 1},
    )
    script = [
        ("browser_open", {"url": app.url}),
        *[("browser_act", missing_target_click)] * 3,
        ("browser_act", {"steps": shop.STEPS}),
    ]

    def respond_as_model(request):
        turn, last_input = len(model.requests) - 1, json.dumps(json.loads(request.body)["input"][-1])
        if turn < len(script):
            item = {
                "type": "function_call",
                "call_id": f"c{turn}",
                "name": script[turn][0],
                "arguments": json.dumps(script[turn][1]),
            }
        else:
            text = "It is ordered." if "Order placed" in last_input else last_input
            item = {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": text, "annotations": []}],
            }
        output = [item | {"id": f"i{turn}", "status": "completed"}]
        fields = {
            "id": f"r{turn}",
            "object": "response",
            "created_at": 1,
            "model": "scripted",
            "status": "completed",
        }
        return Response(json.dumps(fields | {"output": output}), headers=JSON_HEADERS)

    model.routes["/responses"] = respond_as_model
    env = {
        "GATE_URL": shared_server.url,
        "FUMEHOOD_TOKEN": shared_server.create_token(),
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "none",
    }
    assert (
        run_command(framework_python, ROOT / "examples" / example, "Order two beakers.", env=env).stdout
        == "It is ordered.\n"
    )
    assert shop.list_orders(app) == [shop.ORDER] and "nothing matches" in model.requests[2].body.decode()


def test_framework_converters_accept_schemas_as_strict(framework_python):
    script = """import json, sys
from agents.strict_schema import ensure_strict_json_schema
from pydantic_ai.profiles.google import GoogleJsonSchemaTransformer
from pydantic_ai.profiles.openai import OpenAIJsonSchemaTransformer
for schema in json.load(sys.stdin):
    converted = [transformer(schema, strict=True).walk() for transformer in (GoogleJsonSchemaTransformer, OpenAIJsonSchemaTransformer)]
    print(all(result["properties"].keys() == schema["properties"].keys() for result in (*converted, ensure_strict_json_schema(schema))))"""
    schemas = json.dumps([tool.get_input_schema() for tool in TOOLS.values()])
    assert run_command(framework_python, "-c", script, input=schemas).stdout.split() == ["True"] * 6

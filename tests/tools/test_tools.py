import json

import jsonschema
import pytest

from appliance.actions import ACTIONS
from appliance.selftest.listener import Response
from appliance.tools import reference
from appliance.tools.act import ActTool
from harness.programs import ROOT


def test_tool_listing_is_small_and_annotated(agent):
    listing = agent.portal.call(agent.client.list_tools)
    tools = {tool.name.removeprefix("browser_"): tool for tool in listing.tools}
    assert list(tools) == ["open", "snapshot", "act", "evaluate", "observe", "close"]
    assert len(listing.model_dump_json(by_alias=True, exclude_none=True)) <= 8000
    assert [name for name, tool in tools.items() if tool.annotations.read_only_hint] == [
        "snapshot",
        "observe",
    ]
    assert tools["act"].annotations.destructive_hint
    assert all(f"\n{action}(" in tools["act"].description for action in ACTIONS)
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert_strict_schema(tool.input_schema)


def assert_strict_schema(schema):
    """Asserts the subset that all function-calling dialects accept: single types, closed objects, typed items."""
    assert set(schema) <= {"type", "enum", "required", "properties", "items", "additionalProperties"}
    assert schema["type"] in ("object", "array", "string", "number", "integer", "boolean")
    if schema["type"] == "object":
        is_step = schema.get("required") == ["action"]
        assert schema["properties"] and (is_step or schema["additionalProperties"] is False)
    for child in [schema["items"]] if schema["type"] == "array" else schema.get("properties", {}).values():
        assert_strict_schema(child)


def test_schema_accepts_every_field_in_a_step():
    schema = ActTool.get_input_schema()
    step = {"action": "emulate", "width": 400, "clip": {"x": 0, "y": 0, "width": 1, "height": 1}}
    assert jsonschema.Draft202012Validator(schema).is_valid({"steps": [step]})


def test_reference_matches_declarations():
    assert reference.render_reference() == (ROOT / "docs/reference.md").read_text(), "run `make reference`"


@pytest.mark.parametrize(
    ("tool", "arguments", "expected_message"),
    [
        ("act", {}, "the action is missing"),
        ("act", {"action": "clik"}, "Did you mean click?"),
        ("act", {"action": ["click"]}, "no action"),
        ("act", {"action": "click"}, "target: field required"),
        ("act", {"action": "click", "target": "e1"}, "must be an object"),
        (
            "act",
            {"action": "click", "target": {"ref": "e1"}, "selector": "a"},
            "selector: there is no such field",
        ),
        (
            "act",
            {"action": "fill", "target": {"ref": "e1"}, "text": 3},
            "text: input should be a valid string",
        ),
        ("act", {"action": "wait", "timeoutMs": -1}, "timeoutMs"),
        ("act", {"steps": []}, "steps must be a list"),
        (
            "act",
            {"steps": [{"action": "wait", "timeoutMs": 1}], "action": "wait"},
            "either steps or one action",
        ),
        ("act", {"steps": [{"action": "wait", "timeoutMs": 1}, {"action": "fill"}]}, "step 2 (fill)"),
        (
            "act",
            {"action": "click", "target": json.loads('{"a":' * 50 + "1" + "}" * 50)},
            "nested too deeply",
        ),
        ("open", {"uri": "http://app.test"}, "Use one of: runId, pageId, url"),
        ("open", {"runId": "a\nb"}, "runId"),
        ("evaluate", {}, "expression"),
        ("opne", {}, "Did you mean browser_open?"),
    ],
)
def test_malformed_call_returns_one_line_error(agent, tool, arguments, expected_message):
    reply = agent.call(tool, expected_error="INPUT", **arguments)
    assert expected_message in reply and "\n" not in reply


def test_only_open_creates_run_and_close_is_idempotent(agent):
    assert "browser_open" in agent.snapshot(expected_error="STATE")
    assert agent.open().get_field("url") == "about:blank"
    assert agent.call("close").get_field("closed") == agent.call("close").get_field("closed") == "true"
    agent.act("wait", timeoutMs=1, expected_error="STATE")


def test_cookies_are_isolated_per_run(agent, app):
    app.routes["/in"] = Response(headers={"Set-Cookie": "who=ada"})
    other_run = agent.with_run_id("another")
    agent.open(f"{app.url}/in")
    agent.open(f"{app.url}/same")
    other_run.open(f"{app.url}/other")
    other_run.call("close")
    agent.call("close")
    agent.open(f"{app.url}/again")
    assert [request.path for request in app.requests if "cookie" in request.headers] == ["/same"]


def test_runs_execute_concurrently(agent, app):
    pending_call = agent.start_call("open", url=f"{app.url}/signal")
    other_run = agent.with_run_id("concurrent")
    assert "Free" in other_run.open(app.add_page("<h1>Free</h1>"))
    other_run.call("close")
    assert not pending_call.done()
    app.signal_event.set()
    agent.finish_call(pending_call)


def test_steps_stop_at_first_failure(agent, app):
    agent.open(app.add_page("<input aria-label=Name><button onclick=note(1)>Send</button>"))
    steps = [
        {"action": "fill", "target": {"label": "Name"}, "text": "Ada"},
        {"action": "fill", "target": {"label": "Missing"}, "text": "x", "timeoutMs": 30},
        {"action": "click", "target": {"text": "Send"}},
    ]
    reply = agent.call("act", steps=steps, expected_error="TARGET")
    assert "step 2 of 3 (fill)" in reply and reply.get_field("stepsDone") == "1" and ": Ada" in reply
    assert app.reported_values == []


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("({a: [1, 'é']})", {"a": [1, "é"]}),
        ("Promise.resolve(0)", 0),
        ("undefined", None),
        ("false", False),
        ("10n", "10n"),
    ],
)
def test_evaluate_returns_json(agent, app, expression, value):
    agent.open(app.add_page(""))
    assert agent.evaluate(expression) == value


def test_evaluate_reports_exception_and_terminates_loop(agent, app):
    agent.open(app.add_page(""))
    assert "boom" in agent.call("evaluate", expression="throw new Error('boom')").get_field("exception")
    assert "circular" in agent.call("evaluate", expression="window").get_field("exception")
    agent.call("evaluate", expression="for (;;);", timeoutMs=200, expected_error="TIMEOUT")
    assert agent.evaluate("1 + 1") == 2


def test_observe_lists_new_entries_without_secrets(agent, app):
    app.routes["/api"] = Response("the-body", 201, {"Set-Cookie": "the-cookie=1"})
    agent.open(
        app.add_page(
            "<script>console.warn('early'); fetch('/api', {headers: {Authorization: 'the-key'}}); missing()</script>"
        )
    )
    observed = agent.call("observe")
    assert "- warning: early" in observed and "missing is not defined" in observed
    assert f"- GET {app.url}/ 200" in observed and f"- GET {app.url}/api 201" in observed
    assert "the-" not in observed
    assert "early" not in agent.call("observe")


@pytest.mark.long
def test_cdp_off_rejects_evaluate_observe_and_emulation(start_gateway, app):
    agent = start_gateway(cdp="off")
    agent.open(app.add_page(""))
    agent.call("evaluate", expression="1", expected_error="CDP_UNAVAILABLE")
    agent.call("observe", expected_error="CDP_UNAVAILABLE")
    for action in ("block_urls", "unblock_urls", "throttle", "emulate"):
        agent.act(action, patterns=["x"], reset=True, expected_error="CDP_UNAVAILABLE")

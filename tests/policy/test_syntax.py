"""Static analysis of a bundle's Rego: which input fields it reads, and which names are misspelled."""

import asyncio

import pytest

from appliance.audit import writer
from appliance.config.settings import Settings
from appliance.core import temp_directories
from appliance.core.errors import FumehoodError
from appliance.policy import bundle, models, reads
from appliance.policy.reloader import PolicyReloader
from appliance.policy_tools import loader, replayer
from harness.policy_queries import FORM, make_request_input, open_policy_evaluator

PACKAGE = "package fumehood.request\n"
CAUSE = models.Cause(action="click")


@pytest.mark.parametrize(
    "rules",
    [
        'has_cause if object.get(input,"cause",null) != null',
        'has_cause if object.get(input,["cause","action"],"") == "click"',
        "has_cause if input[`cause`].action",
        r'has_cause if input["c\u0061use"].action',
        'has_cause if input[concat("", ["ca", "use"])] != null',
        'has_cause if { some key, value in input; key == "cause"; value != null }',
        'has_cause if { {"cause":{"action":"click","ageMs":0,"element":null}} == object.filter(input,{"cause"}) }',
        'has_cause if { walk(input, [_, value]); value == "click" }',
        'has_cause if contains(json.marshal(input), "click")',
        'has_cause if contains($"{input}", "click")',
        "has_cause if { alias := input; alias[`cause`].action }",
        "has_cause if { alias = input; alias[`cause`].action }",
        "has_cause if { some item in [input]; item[`cause`].action }",
        "has_cause if { every item in [input] { item[`cause`].action } }",
        "has_cause if [item[`cause`].action | item := input][0]",
        "import input as document\nhas_cause if document[`cause`].action",
        "document := input\nhas_cause if document[`cause`].action",
        "identity(value) := value\nhas_cause if identity(input)[`cause`].action",
        "check(value) if { value.version == 0 } else if value[`cause`].action\nhas_cause if check(input)",
        "check if data.copy[`cause`].action\nhas_cause if check with data.copy as input",
        'leak(value, _, _) := value[`cause`]\nhas_cause if object.get(input, "version", 0) != null with object.get as leak',
    ],
)
@pytest.mark.long_after(3)
def test_cause_cannot_lift_an_approval_requirement(rules):
    rules = f'{PACKAGE}{rules}\nask contains {{"rule": "no-cause", "reason": "r"}} if not has_cause'
    with open_policy_evaluator("default: write", rules) as evaluate:
        assert evaluate(make_request_input("POST", "https://a.test/", cause=CAUSE)).rule == "no-cause"


@pytest.mark.parametrize(
    "rules",
    [
        None,
        '# input.cause\ndeny contains "input.cause" if input.request.fields.cause',
        'deny contains 1 if object.get(input, ["request", "method"], "cause") == "PUT"',
        "import input.request\ndeny contains 1 if walk(request, [_, 7])",
        "check(value) if value.request.write\ndeny contains 1 if check(input)",
    ],
)
def test_policy_that_ignores_cause_is_queried_once(write_policy, rules):
    async def get_address():
        policy_bundle = bundle.load_bundle(write_policy("default: write", rules and PACKAGE + rules), [])
        async with loader.open_policy(Settings(), policy_bundle) as instance:
            return instance.client.address

    assert not asyncio.run(get_address()).reads_cause


def test_built_in_rules_do_not_read_cause():
    """Start-up relies on this: it does not parse the files that equal the built-in ones."""

    async def find_read_fields():
        async with loader.open_policy(Settings(), bundle.load_bundle(None, []), serve=False) as instance:
            modules = await instance.opa.parser.parse_all()
        return [name for name in ("cause", "timeNs", "token") if reads.may_read(modules, name)]

    assert asyncio.run(find_read_fields()) == ["token"]


@pytest.mark.parametrize(
    ("condition", "lacks_values"),
    [
        ("input.request.fields.amount", True),
        ('{ alias := input.request; alias.method == "PUT" }', False),
        ('object.get(input.request,"fields",{}).amount', True),
        ('contains(json.marshal(input.request), "900")', True),
        ("{ alias := input.request; alias[`fields`].amount }", True),
        ('{ input.request.path == "/other"; input.request.fields.amount }', False),
        ("data.fumehood.sites.of(input.request).query", False),
    ],
)
@pytest.mark.long_after(2)
def test_replay_reports_decisions_that_need_withheld_values(write_policy, condition, lacks_values):
    policy_input = make_request_input("POST", "https://a.test/", "amount=900", FORM)
    record = {"kind": "decision", "package": policy_input.package, "decision": "allow", "rule": "level-write"}
    record |= {"chain": "proxy-0123abcd", "seq": 1, **policy_input.to_audit_record(with_values=False)}
    policy_bundle = bundle.load_bundle(
        write_policy("default: write", f"{PACKAGE}deny contains 1 if {condition}"), []
    )
    result = asyncio.run(replayer.replay_records(Settings(), policy_bundle, [record]))
    assert (len(result.lacking_values), result.flipped) == (lacks_values, [])


@pytest.mark.parametrize(
    "rules",
    [
        PACKAGE + 'deny\tcontains {"rule": "mine"}',
        PACKAGE + 'deny contains {"rule" : `mine`}\ndeny contains {"rule" : "b"}\nexempt contains "b"',
        PACKAGE + 'suffix := "ne"\ndeny contains {"rule": $"mi{suffix}"}',
        PACKAGE + 'deny contains {"rule": "mine", "reason": `\nallow if\n`}',
        'package fumehood["request"]\ndeny contains {"rule": "mine"}',
    ],
)
@pytest.mark.long_after(2)
def test_valid_rule_loads_in_any_layout(rules):
    with open_policy_evaluator("default: write", rules) as evaluate:
        assert evaluate(make_request_input("GET", "https://a.test/")).rule == "mine"


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (PACKAGE + "  denny contains 1", "rego:2: the rule denny is never referenced"),
        (PACKAGE + "exempt contains `level-reed`", "rego:2: no exemptible rule"),
        (
            'package fumehood.requests\ndeny contains "data.fumehood.requests"',
            "rego:1: the package fumehood.requests is never queried",
        ),
    ],
)
@pytest.mark.long_after(1)
def test_misspelled_name_fails_in_any_layout(rules, expected):
    with pytest.raises(FumehoodError) as raised, open_policy_evaluator("default: write", rules):
        pass
    assert expected in raised.value.message


def test_library_package_is_found_through_its_parent_import(write_policy):
    directory = write_policy(
        "default: write", PACKAGE + "import data.library\ndeny contains library.text.reason"
    )
    (directory / "custom/-a:b.rego").write_text('package library.text\nreason := "from the library"')

    async def get_decision():
        async with loader.open_policy(Settings(), bundle.load_bundle(directory, [])) as instance:
            return await instance.client.query_decision(make_request_input("GET", "https://a.test/"))

    assert asyncio.run(get_decision()).reason == "from the library"


def test_proxy_is_notified_once_cause_is_ruled_out(write_policy, tmp_path):
    settings = Settings(
        policy=write_policy("default: write", PACKAGE + "deny contains 1"), state_dir=tmp_path
    )

    async def collect_addresses(scratch_directory):
        reloader = PolicyReloader(settings, scratch_directory, writer.open_command_log(settings))
        initial_address, notifications = reloader.active.client.address, asyncio.Queue()
        try:
            await reloader.start(lambda: notifications.put(reloader.active.client.address))
            return initial_address, await asyncio.wait_for(notifications.get(), 5)
        finally:
            await reloader.stop()

    with temp_directories.create_temp_directory(temp_directories.get_socket_parent_directory()) as directory:
        assert [address.reads_cause for address in asyncio.run(collect_addresses(directory))] == [True, False]

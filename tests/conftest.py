import itertools
import ssl
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from hypothesis import settings
from playwright.sync_api import sync_playwright

from appliance.config.settings import Settings
from appliance.host import programs
from harness.clients import FUMEHOOD, build_environment, connect_stdio
from harness.server_process import ServerProcess
from harness.shared_run import SharedRun
from harness.sites import NETWORK_SETTINGS, SITE_LIST, Site

pytest_plugins = ["harness.operator_fixtures"]
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=200)
settings.load_profile("seeded")
_id_counter = itertools.count()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Implements the marker `long_after`."""
    quick_case_counts = Counter()
    for item in items:
        if (marker := item.get_closest_marker("long_after")) and not item.get_closest_marker("long"):
            quick_case_counts[item.function] += 1
            if quick_case_counts[item.function] > marker.args[0]:
                item.add_marker("long")


@pytest.fixture(scope="session")
def certificate_authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def default_settings(tmp_path_factory, certificate_authority):
    """The settings of the gateway that most tests share."""
    directory = tmp_path_factory.mktemp("standard")
    (directory / "sites.yaml").write_text(SITE_LIST)
    certificate_authority.cert_pem.write_to_path(directory / "ca.pem")
    (directory / "uploads").mkdir()
    return NETWORK_SETTINGS | {
        "upload_roots": [str(directory / "uploads")],
        "policy": directory / "sites.yaml",
        "extra_ca": directory / "ca.pem",
    }


@pytest.fixture(scope="session")
def shared_gateway(tmp_path_factory, default_settings):
    with connect_stdio(tmp_path_factory.mktemp("state"), **default_settings) as agent:
        yield agent


@pytest.fixture(scope="module")
def shared_run(shared_gateway):
    with SharedRun(shared_gateway.with_run_id(f"module-{next(_id_counter)}")) as run:
        yield run


@pytest.fixture
def agent(request, shared_gateway):
    """A new run on the shared gateway or, with the marker `shares_run`, the module's run."""
    markers = {marker.name for marker in request.node.iter_markers()}
    if "shares_run" in markers and not markers & {"own_run", "long"}:
        run = request.getfixturevalue("shared_run")
        yield run.create_agent()
        run.reset()
    else:
        yield (run_agent := shared_gateway.with_run_id(f"test-{next(_id_counter)}"))
        run_agent.call("close")


@pytest.fixture(scope="module")
def crash_gateway(tmp_path_factory, default_settings):
    """A gateway for the tests that kill its child processes. Each of them asserts that it recovers."""
    with connect_stdio(tmp_path_factory.mktemp("crash"), **default_settings) as agent:
        yield agent


@pytest.fixture
def upload_directory(default_settings):
    """A new directory in the upload root."""
    return Path(tempfile.mkdtemp(dir=default_settings["upload_roots"][0]))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_gateway(stack, tmp_path, default_settings):
    """Starts a gateway for this test only. `overrides` replace default settings; None removes one."""

    def start(*arguments, **overrides):
        merged_settings = {
            name: value for name, value in (default_settings | overrides).items() if value is not None
        }
        return stack.enter_context(
            connect_stdio(tmp_path / f"state-{next(_id_counter)}", *arguments, **merged_settings)
        )

    return start


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, default_settings):
    with ServerProcess(tmp_path_factory.mktemp("served"), **default_settings) as server:
        yield server


@pytest.fixture
def start_server(stack, tmp_path, default_settings):
    """Starts `fumehood serve` for this test only. Every call uses the same state directory."""
    return lambda *arguments, **overrides: stack.enter_context(
        ServerProcess(tmp_path / "state", *arguments, **default_settings | overrides)
    )


@pytest.fixture
def start_site(stack, certificate_authority):
    def start(name, address=None, tls=False):
        context = None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            (certificate_authority.issue_cert(name) if tls is True else tls).configure_cert(context)
        return stack.enter_context(Site(name, address, context))

    return start


@pytest.fixture
def app(start_site):
    return start_site("app.test")


@pytest.fixture
def run_fumehood(tmp_path):
    """Runs `fumehood`, and asserts that it prints no traceback."""

    def run(*arguments, env=None, stdin="", **settings):
        env = build_environment(tmp_path / "state", **settings) | (env or {})
        command = [FUMEHOOD, *map(str, arguments)]
        result = subprocess.run(
            command, env=env, input=stdin, capture_output=True, text=True, timeout=100, cwd=tmp_path
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture
def open_unsandboxed_page(stack):
    """Opens a URL in a Chromium outside the sandbox, which resolves only the loopback test hosts."""
    playwright = stack.enter_context(sync_playwright())

    def open_page(
        url,
        *flags,
        rules="MAP evil.localhost 127.0.10.50, MAP witness.test 127.0.10.9, MAP app.test 127.0.10.1, MAP read.test 127.0.10.3, MAP * ~NOTFOUND, EXCLUDE 127.*",
    ):
        arguments = [*flags, *([f"--host-resolver-rules={rules}"] if rules else [])]
        browser = playwright.chromium.launch(
            executable_path=programs.require_program("chromium", Settings()), args=arguments
        )
        stack.callback(browser.close)
        page = browser.new_page(ignore_https_errors=True)
        page.goto(url)
        return page

    return open_page


@pytest.fixture
def write_policy(tmp_path):
    """Writes a site list and optional `custom/` rules, and returns the bundle directory."""

    def write(sites, rules=None):
        (tmp_path / "policy/custom").mkdir(parents=True, exist_ok=True)
        (tmp_path / "policy/sites.yaml").write_text(sites)
        if rules is not None:
            (tmp_path / "policy/custom/ours.rego").write_text(rules)
        return tmp_path / "policy"

    return write

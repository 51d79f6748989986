"""A real OPA with a policy, for tests that need no browser."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from appliance.config.settings import Settings
from appliance.core import urls
from appliance.policy import bundle, models, requests
from appliance.policy_tools import loader

FORM = {"content-type": "application/x-www-form-urlencoded"}
JSON = {"content-type": "application/json"}


@contextmanager
def open_policy_evaluator(sites, rules=None):
    """Yields a function that returns the decision for a policy input."""
    with tempfile.TemporaryDirectory() as name, start_blocking_portal() as portal:
        (Path(name) / "custom").mkdir()
        (Path(name) / "sites.yaml").write_text(sites)
        if rules:
            (Path(name) / "custom/ours.rego").write_text(rules)
        with portal.wrap_async_context_manager(
            loader.open_policy(Settings(), bundle.load_bundle(Path(name), []))
        ) as instance:
            yield lambda policy_input: portal.call(instance.client.query_decision, policy_input)


def make_request_input(
    method, url, body="", headers=None, token="local", labels=(), inputs=(), cause=None, **overrides
):
    """The initiator is the destination's own origin, unless `overrides` sets `initiators`."""
    origin = urls.parse_origin(url)
    target, content = "/" + url.split("/", 3)[3], body if isinstance(body, bytes) else body.encode()
    request = requests.build_request(method, origin, target, headers or {}, content)
    return models.RequestInput(
        token=models.Token(name=token, labels=list(labels)),
        run=models.Run(id="r", inputs=list(inputs)),
        request=request.model_copy(update={"started_by": "page", "initiators": [origin]} | overrides),
        cause=cause,
    )

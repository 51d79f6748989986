"""Opening a site that has a secret or a saved login, without using either."""

import json

import pytest

from appliance.core import urls
from appliance.policy import site_file
from appliance.runs.opened_sites import OpenedSites

VALUE = "walnut-7731-harbor"
PAGE = f"<p>Key {VALUE}</p><input type=password aria-label=Password>"


def test_secret_is_redacted_without_label_once_its_site_is_opened(operator, start_site):
    shop, other = start_site("other.test"), start_site("evil.test")
    operator.store_secret(VALUE, f"{shop.url}/login")
    operator.vault.put(
        "login", "shop", f"{shop.url}/", "", json.dumps({"cookies": [], "origins": []}), "test"
    )
    agent = operator.connect_agent(secrets=["pw"], logins=["shop"])
    # Redaction here would let the agent test guesses on a site that has never had the value.
    assert VALUE in agent.open(other.add_page(PAGE))
    for reply in (agent.open(shop.add_page(PAGE)), agent.open(other.url)):
        assert "Key {{secret:pw}}" in reply and VALUE not in reply
    assert operator.get_labels(agent) == []


@pytest.mark.long
@pytest.mark.parametrize("markup", ["<iframe src={url}></iframe>", "<script>location = '{url}'</script>"])
def test_secret_is_redacted_if_a_page_opens_its_identity_provider(operator, app, start_site, markup):
    provider, portal = start_site("control.test"), start_site("other.test")
    operator.store_secret(VALUE, f"{app.url}/login")
    agent = operator.connect_agent(secrets=["pw"])
    reply = agent.open(portal.add_page("Portal" + markup.format(url=provider.add_page(PAGE))))
    assert "Key {{secret:pw}}" in reply and operator.get_labels(agent) == []


@pytest.mark.long
def test_secret_is_denied_in_run_that_evaluated_on_its_site(approver, app):
    approver.store_secret(VALUE, f"{app.url}/login", "typed")
    agent = approver.connect_agent(secrets=["pw"])
    agent.open(app.add_page("<input type=password aria-label=Password>"))
    pending_reply = agent.call("evaluate", expression="oninput = (event) => note([...event.target.value])")
    agent.act("wait", approvalId=approver.resolve_approval(pending_reply))
    denial = agent.act("fill", {"label": "Password"}, text="{{secret:pw}}", expected_error="DENIED")
    assert "(rule secret-after-evaluate)" in denial and approver.get_labels(agent) == []
    (new_run := agent.with_run_id("new")).open(app.url)
    new_run.act("fill", {"label": "Password"}, text="{{secret:pw}}")
    assert approver.get_labels(agent) == ["app.test:*"] and not app.reported_values


@pytest.mark.parametrize(
    ("opened_url", "expected"),
    [
        ("http://www.shop.test:8080", True),
        ("https://a.b.shop-cdn.test", True),
        ("https://id.test", True),
        ("https://not-shop-cdn.test", False),
        ("https://wiki.test", False),
    ],
)
def test_site_includes_domain_entry_and_identity_provider(tmp_path, opened_url, expected):
    text = """sites:
    - {match: [shop.test, "*.shop-cdn.test"], level: write, signin: [id.test]}
    - {match: wiki.test, level: read, signin: [id.test]}
    - {match: "*", level: read}"""
    site_list = site_file.parse_site_list(text, tmp_path / "sites.yaml")
    opened_sites = OpenedSites(lambda: site_list)
    opened_sites.add_origin(urls.parse_origin(opened_url))
    assert opened_sites.has_opened_site_of(urls.parse_origin("https://shop.test")) is expected

"""Which site lists and bundles allow an action with a `position`."""

import asyncio
import shutil

from appliance.config.settings import Settings
from appliance.core import urls
from appliance.policy import bundle, models
from appliance.policy_tools import loader
from harness.programs import ROOT

SITE_LIST = """sites:
  - {match: canvas.test, level: write, position: true}
  - {match: forms.test, level: write}
"""
SITE_FLAGS = ["http://localhost:3000=write", "https://flag.test=write"]
URLS = [
    "https://canvas.test",
    "http://localhost:3000",
    "https://forms.test",
    "https://flag.test",
    "https://unlisted.test",
]


def query_rules(policy_path, position):
    def make_input(url):
        origin = urls.parse_origin(url)
        element = models.Element(role="canvas", name="", type="", origin=origin)
        action = models.Action(name="click", effect="input", page=origin, element=element, position=position)
        return models.ActionInput(token=models.Token(name="local"), run=models.Run(id="r"), action=action)

    async def query_all():
        async with loader.open_policy(Settings(), bundle.load_bundle(policy_path, SITE_FLAGS)) as instance:
            return [(await instance.client.query_decision(make_input(url))).rule for url in URLS]

    return asyncio.run(query_all())


def test_position_requires_opt_in_or_grant(write_policy):
    rules = query_rules(write_policy(SITE_LIST), models.Position(x=0, y=0))
    assert rules == ["action", "action", "position", "position", "position"]


def test_stored_bundle_denies_every_position(tmp_path):
    directory = shutil.copytree(ROOT / "tests/stored/bundle-bf375de/bundle", tmp_path / "bundle")
    (directory / "sites.yaml").write_text(SITE_LIST)
    assert set(query_rules(directory, models.Position(x=0, y=0))) == {"position-unchecked"}
    assert set(query_rules(directory, None)) == {"action"}

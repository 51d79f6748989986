import os

import pytest

from appliance.config import settings
from appliance.core.errors import FumehoodError


@pytest.fixture
def load_settings(tmp_path, monkeypatch):
    def load_from_sources(toml="", **variables):
        monkeypatch.setattr(os, "environ", {f"FUMEHOOD_{name}": value for name, value in variables.items()})
        (tmp_path / "fumehood.toml").write_text(toml, newline="")
        return settings.load_settings(tmp_path / "fumehood.toml")

    return load_from_sources


def test_variables_override_file_per_setting(load_settings):
    toml = '\ufeffcdp = "off"\r\n[hosts]\r\n"Shop.Test." = "127.0.10.1"\r\n[limits]\r\nmax_pages = 2\r\nmax_actions = 9\r\n'
    loaded = load_settings(toml, LIMITS__MAX_PAGES="16")
    assert (loaded.cdp, loaded.limits.max_pages, loaded.limits.max_actions) == ("off", 16, 9)
    assert {name: list(map(str, addresses)) for name, addresses in loaded.hosts.items()} == {
        "shop.test": ["127.0.10.1"]
    }


@pytest.mark.parametrize(
    ("toml", "variables", "expected"),
    [
        ("", {"STAT_DIR": "x"}, "unknown setting FUMEHOOD_STAT_DIR. Did you mean FUMEHOOD_STATE_DIR?"),
        ("", {"LIMITS__MAX_PAGE": "1"}, "Did you mean FUMEHOOD_LIMITS__MAX_PAGES?"),
        ("", {"LIMITS__MAX_PAGES": "65"}, "limits.max_pages: input should be less than or equal to 64"),
        ("", {"HOSTS": "a=b"}, "as JSON"),
        ("", {"HOSTS": '{"a.test": "nowhere"}'}, "setting hosts.a.test"),
        ("", {"PUBLIC_NETWORKS": '["10.0.0.1/8"]'}, "setting public_networks"),
        ("[limits]\nmax_page = 1", {}, "Did you mean limits.max_pages?"),
        ('_env_prefix = "X"', {}, "unknown setting _env_prefix"),
        ("cdp = off", {}, "line 1"),
    ],
)
def test_invalid_setting_error_names_the_setting(load_settings, toml, variables, expected):
    with pytest.raises(FumehoodError) as raised:
        load_settings(toml, **variables)
    assert expected in raised.value.message

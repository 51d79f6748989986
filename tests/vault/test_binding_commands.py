"""`fumehood secret set` for bound secrets, and `fumehood login import`."""

import json

import pytest
from typer.testing import CliRunner

from appliance.cli.main import app
from appliance.core.errors import InputError
from appliance.vault.bound_secrets import BoundSecret
from harness.vaults import open_vault
from tests.vault.test_client_certificates import CHAIN_PEMS, encrypt_key

URL = "https://shop.example"


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    """Runs a command in this process, in `tmp_path`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FUMEHOOD_STATE_DIR", str(tmp_path / "state"))
    return lambda command, stdin="": CliRunner().invoke(app, command, input=stdin, catch_exceptions=False)


def test_each_kind_is_stored(invoke, tmp_path):
    (tmp_path / "client.pem").write_bytes(CHAIN_PEMS[0])
    (tmp_path / "client.key").write_bytes(encrypt_key())
    long_token = "Bearer " + "x" * 3000
    invoke("secret set a --for HTTPS://Shop.example:443/ --basic Aladdin", "\ufeffopen sesame\r\n")
    result = invoke("secret set b --for http://shop.example --header Authorization", f" {long_token} \n")
    assert "unencrypted" in result.stderr
    invoke(f"secret set c --for {URL} --certificate client.pem --key client.key", "right\n")
    assert [(entry["url"], entry["mode"]) for entry in json.loads(invoke("secret list --json").stdout)] == [
        (f"{URL}/", "basic"),
        ("http://shop.example/", "header"),
        (f"{URL}/", "certificate"),
    ]
    with open_vault(tmp_path / "state") as vault:
        basic, header, certificate = map(vault.decrypt, vault.list_entries("secret"))
    assert basic == "Authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="
    assert header == f"Authorization: {long_token}" and certificate.endswith(CHAIN_PEMS[0].decode())


@pytest.mark.parametrize(
    ("options", "value", "message"),
    [
        (f"{URL}/admin --basic me", "password", "has a path"),
        (f"{URL} --basic me:password", "password", "contains a colon"),
        (f"{URL} --basic me --typed", "password", "mutually exclusive"),
        (f"{URL} --header 'X-Key: value'", "password", "not a header name"),
        (f"{URL} --header Host", "password", "routed or evaluated"),
        (f"{URL} --header X_HTTP_Method_Override", "DELETE", "routed or evaluated"),
        (f"{URL} --header cookie", "password", "login import"),
        (f"{URL} --header X-Key", "password\r\nHost: other", "several lines"),
        (f"{URL} --header X-Key", "x-key: password", "starts with the header's name"),
        (f"{URL} --header X-Key", "pässword", "ASCII"),
        (f"{URL} --key client.key", "password", "requires --certificate"),
        ("http://shop.example --certificate client.pem", "", "requires TLS"),
    ],
)
def test_invalid_binding_is_rejected(invoke, options, value, message):
    with pytest.raises(InputError, match=message):
        invoke(f"secret set a --for {options}", value)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("key-123456", ["key-123456"]),
        ("Bearer key-123456", ["key-123456"]),
        ("two words-or-more", ["two words-or-more", "words-or-more"]),
        ("Basic a2V5LTEyMzQ1Njp4", ["a2V5LTEyMzQ1Njp4", "key-123456"]),
    ],
)
def test_redacted_values_cover_each_secret_part(value, expected):
    assert BoundSecret(name="a", mode="header", content=f"X-Key: {value}").list_redacted_values() == expected


def test_login_import_coexists_with_other_login_commands(invoke, tmp_path, monkeypatch):
    cookie = {"name": "id", "value": "1", "domain": "shop.example", "path": "/"}
    (tmp_path / "state.json").write_text(json.dumps({"cookies": [cookie]}))
    invoke(f"login import shop state.json --for {URL}:8443")
    assert [entry["url"] for entry in json.loads(invoke("login list --json").stdout)] == [f"{URL}:8443/"]
    assert "is deleted" in invoke("login delete shop").stdout
    with pytest.raises(InputError, match="import NAME FILE"):
        invoke("login import state.json")

    async def sign_in(_settings, name, url, *_, **__):
        return {"name": name, "url": url}

    monkeypatch.setattr("appliance.cli.credentials._sign_in", sign_in)
    assert json.loads(invoke(f"login import {URL} --json").stdout) == {"name": "import", "url": URL}

"""Opens the samples in `1/complete` and `2/complete`, which commit bf375de wrote. Never regenerate them.

`1/complete` was written with only the first migration applied. `sealed-2` has secrets in sealed format 2.
The keys protect only these samples.
"""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from appliance.approvals.registry import ApprovalRegistry
from appliance.artifacts.released_downloads import ReleasedDownloads
from appliance.audit import reader, verifier, writer
from appliance.auth import operator_keys
from appliance.auth.tokens import TokenStore
from appliance.config.settings import Settings
from appliance.core.errors import InputError, UnauthorizedError
from appliance.policy import signatures
from appliance.runs.checkpoints import CheckpointStore
from appliance.sandbox import attestation
from appliance.storage import keys
from appliance.storage.database import MIGRATIONS, Database
from appliance.vault import bindings, client_certificates
from harness.vaults import open_vault

SAMPLES_DIRECTORY = Path(__file__).parent
EXPECTED = json.loads((SAMPLES_DIRECTORY / "2/complete/expected.json").read_text())


def copy_sample(version, directory):
    return shutil.copytree(SAMPLES_DIRECTORY / f"{version}/complete", directory / "state")


def read_tables(state_dir):
    with closing(sqlite3.connect(state_dir / "state.db")) as connection:
        names = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


@pytest.fixture
def state_dir(tmp_path):
    return copy_sample(2, tmp_path)


@pytest.fixture
def open_stores(stack, monkeypatch):
    """Returns a function that opens a state directory at a time when the sample's token had not expired."""
    sample_time = datetime.fromisoformat(EXPECTED["tokens"][0]["created"]).timestamp()
    monkeypatch.setattr(time, "time", lambda: sample_time)

    def open_directory(state_dir):
        database = stack.enter_context(closing(Database(state_dir)))
        audit_log = stack.enter_context(closing(writer.open_command_log(Settings(state_dir=state_dir))))
        return database, TokenStore(database, audit_log, None)

    return open_directory


@pytest.mark.parametrize(
    ("version", "secret", "download_id"),
    [(1, "fh_sample", "d1"), (2, EXPECTED["tokenSecret"], EXPECTED["downloadId"])],
    ids=["format 1", "format 2"],
)
def test_database_keeps_tokens_labels_checkpoints_and_downloads(
    tmp_path, open_stores, version, secret, download_id
):
    state_dir = copy_sample(version, tmp_path)
    with closing(sqlite3.connect(state_dir / "state.db")) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (version,)
    original_tables = read_tables(state_dir)
    database, tokens = open_stores(state_dir)
    assert database.query("PRAGMA user_version")[0][0] == len(MIGRATIONS)
    assert all(original_tables.values()) and original_tables.items() <= read_tables(state_dir).items()

    token = tokens.authenticate(secret)
    assert (token.name, tokens.describe(token)["labels"]) == ("sample", ["localhost:*"])
    (checkpoint,) = CheckpointStore(database, Settings().limits).list_for_run(token, "default")
    assert (checkpoint.hash, checkpoint.reference) == ("sample-hash", "sample-reference")

    # The row has an absolute path and an mtime, so the file is recreated and the path is updated.
    (download_path := tmp_path / "report.txt").write_text("report")
    ((mtime_ns,),) = database.query("UPDATE downloads SET path = ? RETURNING modified", str(download_path))
    os.utime(download_path, ns=(mtime_ns, mtime_ns))
    name, file = ReleasedDownloads(tmp_path, database).open(token, download_id)
    with file:
        assert (name, file.read()) == ("report.txt", b"report")


def test_database_keeps_grants_revocations_and_approvals(state_dir, open_stores):
    database, tokens = open_stores(state_dir)
    assert [tokens.describe(token) for token in tokens.list_active()] == EXPECTED["tokens"]
    with pytest.raises(UnauthorizedError):
        tokens.authenticate(EXPECTED["revokedTokenSecret"])
    approvals = ApprovalRegistry(Settings(state_dir=state_dir), database, None, None)
    error = approvals.make_lookup_error(tokens.get_by_name("sample"), EXPECTED["approvalId"])
    assert error.rule == "approval-denied" and "sample note" in error.reason


def test_vault_key_decrypts_secret_and_login(state_dir):
    with open_vault(state_dir) as vault:
        assert vault.decrypt(vault.get_entry("secret", "shop")) == "sample-password-ö"
        assert json.loads(vault.decrypt(vault.get_entry("login", "shop"))) == {
            "cookies": [{"name": "id", "value": "sample", "domain": "shop.test", "path": "/"}],
            "origins": [],
        }


def test_vault_key_decrypts_bound_secrets(tmp_path):
    state_dir = shutil.copytree(SAMPLES_DIRECTORY / "sealed-2", tmp_path / "state")
    assert {row[6][0] for row in read_tables(state_dir)["vault"]} == {2}
    with open_vault(state_dir, vault_key_file=SAMPLES_DIRECTORY / "2/sample-vault-key.txt") as vault:
        basic, certificate, header = (
            bindings.load_bound_secret(vault, entry) for entry in vault.list_entries("secret")
        )
    assert basic.header == ("Authorization", "Basic a2VlcGVyOnNhbXBsZS1wYXNzd29yZC3Dtg==")
    assert header.header == ("X-Api-Key", "sample-key")
    client_certificates.create_tls_context(certificate.content).check_privatekey()


def test_audit_log_verifies_and_every_record_is_readable(state_dir):
    result = verifier.verify_log(state_dir, [keys.read_public_key(state_dir / "public.pem")], [], False)
    assert {"ok": True} | result.model_dump() == EXPECTED["auditVerification"]
    records = list(reader.AuditReader(state_dir))
    assert len(records) == result.lines
    assert all(reader.get_record_id(record) in reader.format_summary(record) for record in records)


def test_attestation_verifies_and_keeps_its_field_names(state_dir):
    public_key = keys.read_public_key(state_dir / "public.pem")
    text = (state_dir / "attestation.json").read_text()
    fields = attestation.verify_attestation(text, public_key, "sample-nonce")
    del fields["keyId"], fields["signature"]
    assert attestation.Statement.model_validate(fields).model_dump(mode="json") == fields


def test_policy_signature_verifies(state_dir):
    settings = Settings(policy=state_dir / "sites.yaml", policy_public_key=state_dir / "public.pem")
    signatures.load_verified_bundle(settings)
    settings.policy.write_text("default: write\n")
    with pytest.raises(InputError):
        signatures.load_verified_bundle(settings)


def test_operator_key_authenticates(state_dir):
    settings = Settings(state_dir=state_dir)
    assert operator_keys.authenticate_operator(settings, EXPECTED["operatorKey"]) == "operator"

"""The proxy's access to labels through worker threads."""

import asyncio
import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from appliance.auth.labels import LabelScope, LabelStore
from appliance.storage.database import Database
from proxy_addons.state.labels import ThreadedLabelStore

pytestmark = pytest.mark.anyio
SCOPE = LabelScope(token_id=1, token_name="agent", clear_count=0)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path)) as database:
        yield database


@pytest.fixture
def audit():
    threads = []
    return SimpleNamespace(threads=threads, append=lambda *_: threads.append(threading.current_thread()))


async def test_locked_database_does_not_block_the_event_loop(tmp_path, database, audit):
    store = ThreadedLabelStore(tmp_path, audit)
    database.query("BEGIN EXCLUSIVE")
    calls = [
        asyncio.create_task(store.read_policy_data(SCOPE)),
        asyncio.create_task(store.add_label(SCOPE, "bank.test")),
    ]
    finished, _ = await asyncio.wait(calls, timeout=0.1)
    assert not finished
    database.query("COMMIT")
    await asyncio.gather(*calls)
    assert (await store.read_token(SCOPE)).labels == ["bank.test"]


async def test_waiting_write_does_not_delay_reads(tmp_path, database, audit):
    store = ThreadedLabelStore(tmp_path, audit)
    with database.transaction():
        write = asyncio.create_task(store.add_label(SCOPE, "bank.test"))
        await asyncio.sleep(0)
        assert (await store.read_token(SCOPE)).labels == [] and not write.done()
    await write


async def test_label_from_another_connection_is_read(tmp_path, database, audit):
    store = ThreadedLabelStore(tmp_path, audit)
    assert (await store.read_token(SCOPE)).labels == []
    LabelStore(database, audit).add_label(SCOPE, "bank.test")
    assert (await store.read_token(SCOPE)).labels == ["bank.test"]


async def test_label_is_audited_once_on_the_event_loop(tmp_path, audit):
    store = ThreadedLabelStore(tmp_path, audit)
    await asyncio.gather(*(store.add_label(SCOPE, "bank.test") for _ in range(2)))
    assert audit.threads == [threading.current_thread()]


async def test_audit_failure_rolls_back_the_label(tmp_path):
    def fail_append(*_):
        raise OSError("the disk is full")

    store = ThreadedLabelStore(tmp_path, SimpleNamespace(append=fail_append))
    with pytest.raises(OSError, match="disk is full"):
        await store.add_label(SCOPE, "bank.test")
    assert (await store.read_token(SCOPE)).labels == []

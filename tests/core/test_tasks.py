import asyncio
import gc
import logging

import pytest

from appliance.core import tasks


async def raise_error():
    raise ValueError("task error")


def run_unawaited(start, cancel=False):
    """Runs `raise_error` as a task whose result is never retrieved, and garbage-collects the task."""

    async def run_task():
        task = start(raise_error())
        if cancel:
            task.cancel()
        await asyncio.wait([task])

    asyncio.run(run_task())
    gc.collect()


def test_background_exception_is_logged_as_error(caplog):
    run_unawaited(tasks.start_background)
    (record,) = caplog.records
    assert record.levelno == logging.ERROR and "raise_error" in record.getMessage()
    assert record.exc_info[0] is ValueError


def test_background_cancellation_is_not_logged(caplog):
    run_unawaited(tasks.start_background, cancel=True)
    assert caplog.records == []


def test_unretrieved_task_exception_is_not_logged(caplog):
    run_unawaited(tasks.start_task)
    assert caplog.records == []


def test_task_exception_reaches_caller():
    async def await_task():
        await tasks.start_task(raise_error())

    with pytest.raises(ValueError, match="task error"):
        asyncio.run(await_task())


@pytest.mark.parametrize("start", [tasks.start_task, tasks.start_background])
def test_pending_task_is_not_garbage_collected(start):
    async def wait_forever():
        await asyncio.Future()

    async def count_tasks():
        start(wait_forever())
        await asyncio.sleep(0)
        gc.collect()
        return len(asyncio.all_tasks())

    assert asyncio.run(count_tasks()) == 2

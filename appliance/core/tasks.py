"""Background tasks, and child processes that cannot outlive the gateway."""

import asyncio
import ctypes
import logging
import os
import signal
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any

PING_TIMEOUT_SECONDS = 15
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_running_tasks: set[asyncio.Task[Any]] = set()


def start_task[T](work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Starts a task whose result or exception the caller retrieves. Its exception is never logged.

    The event loop references tasks weakly, so this keeps a reference until the task is done.
    """
    task = asyncio.create_task(work)
    _running_tasks.add(task)
    task.add_done_callback(_release_task)
    return task


def start_background[T](work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Starts a task that no caller awaits. Its exception is logged at ERROR."""
    task = start_task(work)
    task.add_done_callback(_log_exception)
    return task


def _release_task(task: asyncio.Task[Any]) -> None:
    _running_tasks.discard(task)
    if not task.cancelled():
        # Marks the exception as retrieved, so that asyncio does not log it.
        task.exception()


def _log_exception(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        name = getattr(task.get_coro(), "__qualname__", task.get_name())
        logging.getLogger(__name__).error("background task %s failed", name, exc_info=error)


async def wait_for_first(*futures: asyncio.Future[Any], timeout_seconds: float | None = None) -> None:
    """Waits until one of `futures` is done or `timeout_seconds` elapses. Cancels none of them."""
    await asyncio.wait(futures, timeout=timeout_seconds, return_when=asyncio.FIRST_COMPLETED)


async def run_unless[T](interrupt: Awaitable[object], work: Coroutine[Any, Any, T]) -> T | None:
    """Returns the result of `work`. If `interrupt` completes first, cancels `work` and returns None."""
    work_task, interrupt_task = asyncio.create_task(work), asyncio.ensure_future(interrupt)
    try:
        await wait_for_first(work_task, interrupt_task)
        return work_task.result() if work_task.done() else None
    finally:
        work_task.cancel()
        interrupt_task.cancel()


async def wait_until_unresponsive(ping: Callable[[], Coroutine[Any, Any, object]]) -> None:
    """Calls `ping` repeatedly, and returns when a call exceeds PING_TIMEOUT_SECONDS.

    It counts one-second sleeps, not elapsed time, so that suspending this process does not cause a timeout.
    """
    while True:
        ping_task = start_task(ping())
        for _ in range(PING_TIMEOUT_SECONDS):
            await asyncio.sleep(1)
            if ping_task.done():
                break
        else:
            ping_task.cancel()
            return


def resolve_future[T](future: asyncio.Future[T], value: T) -> None:
    if not future.done():
        future.set_result(value)


async def spawn_process(argv: Sequence[str | os.PathLike[str]], **options: Any) -> asyncio.subprocess.Process:
    """Starts a child that the kernel kills when the calling thread exits. Call it from the main thread."""
    parent_pid = os.getpid()

    def set_parent_death_signal() -> None:
        _prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent_pid:
            os._exit(1)

    default_streams: dict[str, Any] = {
        "stdin": asyncio.subprocess.DEVNULL,
        "stdout": asyncio.subprocess.DEVNULL,
    }
    return await asyncio.create_subprocess_exec(
        *argv, preexec_fn=set_parent_death_signal, start_new_session=True, **(default_streams | options)
    )


async def kill_process(process: asyncio.subprocess.Process | None) -> None:
    if process:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

"""In-process notifications, so that a lower layer need not know its listeners and nothing has to poll."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


class Signal[**P]:
    """Calls its listeners synchronously, in the order in which they were connected."""

    def __init__(self) -> None:
        self._listeners: list[Callable[P, object]] = []

    def connect(self, listener: Callable[P, object]) -> None:
        self._listeners.append(listener)

    @contextmanager
    def connect_temporarily(self, listener: Callable[P, object]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def emit(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for listener in tuple(self._listeners):
            listener(*args, **kwargs)


class ChangeNotifier:
    """Lets tasks wait for a predicate over some state. Whoever changes that state calls `notify`."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()

    def notify(self, *_: object) -> None:
        """Ignores its arguments, so that it can serve as any callback."""
        self._changed.set()
        self._changed.clear()

    async def wait_until(self, predicate: Callable[[], object], timeout_seconds: float | None = None) -> None:
        """Returns when `predicate` is true, or without an error after `timeout_seconds`."""
        if predicate():
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                while not predicate():
                    await self._changed.wait()

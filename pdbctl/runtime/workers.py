"""Workers that take keys off a queue."""

from collections.abc import Awaitable, Callable
from typing import Generic

import anyio
import structlog

from pdbctl.runtime.queue import K, WorkQueue

log = structlog.get_logger()


class RetryError(Exception):
    """A pass failed in a way that it has already reported."""

    def __init__(self, at_least: float = 0) -> None:
        self.at_least = at_least


class Workers(Generic[K]):
    """`handle` returns None when it is done, or the seconds after which to run again."""

    def __init__(self, queue: WorkQueue[K], handle: Callable[[K], Awaitable[float | None]]) -> None:
        self._queue = queue
        self._handle = handle
        self._stopping = False
        self._idle: set[anyio.CancelScope] = set()

    async def run(self, count: int) -> None:
        async with anyio.create_task_group() as tasks:
            for _ in range(count):
                tasks.start_soon(self._work)

    def stop(self) -> None:
        """Hands out no more keys. `run` returns when the passes in flight have ended."""
        self._stopping = True
        for scope in self._idle:
            scope.cancel()

    async def _work(self) -> None:
        while not self._stopping:
            with anyio.CancelScope() as idle:
                self._idle.add(idle)
                try:
                    key = await self._queue.get()
                finally:
                    self._idle.remove(idle)
            if not idle.cancelled_caught:
                await self._run_pass(key)

    async def _run_pass(self, key: K) -> None:
        try:
            again = await self._handle(key)
        except RetryError as retry:
            self._queue.retry(key, retry.at_least)
        except Exception:
            log.exception("pass_crashed", key=repr(key))
            self._queue.retry(key)
        else:
            self._queue.forget(key)
            if again is not None:
                self._queue.add_after(key, again)
        finally:
            self._queue.done(key)

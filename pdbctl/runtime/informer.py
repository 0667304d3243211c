"""Keeps a store in step with one kind of object: list, then watch from the list's version.

A watch that ends or is cut is resumed. An expired version, or an outage, means listing again.
Failures back off while the store keeps what it had: not knowing is never reported as a delete.
"""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import anyio
import anyio.lowlevel
import structlog

from pdbctl.runtime.backoff import Backoff

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

RECONNECT = Backoff(first=0.1, longest=10, jitter=0.3)
_SHORT_WATCH = 1.0  # an empty watch that ends sooner counts as a failure
_CHANGES_BETWEEN_YIELDS = 100

log = structlog.get_logger()


class ExpiredError(Exception):
    """The version to go on from is no longer available."""


@dataclass(frozen=True, slots=True)
class Batch(Generic[K, T]):
    """A page of a list or an event of a watch. None is a delete; a bookmark has no items."""

    version: int
    items: list[tuple[K, T | None]]


class Source(Protocol[K, T]):
    def list(self) -> AsyncGenerator[Batch[K, T], None]: ...
    def watch(self, version: int) -> AbstractAsyncContextManager[AsyncIterator[Batch[K, T]]]: ...


class Informer(Generic[K, T]):
    def __init__(
        self,
        source: Source[K, T],
        *,
        on_change: Callable[[K, T | None], None],
        on_state: Callable[[], None],
        on_failure: Callable[[Exception], float],
    ) -> None:
        """`on_failure` reports an error, and returns the least time to wait after it."""
        self._source = source
        self._on_change = on_change
        self._on_state = on_state
        self._on_failure = on_failure
        self._failures = 0
        self._had_outage = False  # an attempt to reconnect failed too
        self.store: dict[K, T] = {}
        self.version = 0  # the store holds every change up to this one
        self.lists = 0  # how many have been completed
        self.current = False  # listed, and no failure since the watch last opened

    async def run(self) -> None:
        must_list = True
        while True:
            wait = 0.0
            try:
                if must_list:
                    await self._list()
                    must_list = False
                if await self._watch():
                    continue
            except ExpiredError as error:
                log.info("watch_expired", source=str(self._source), cause=str(error))
                must_list = True
                self._set_current(False)
            except Exception as error:
                wait = self._on_failure(error)
                self._had_outage = not self.current
                self._set_current(False)
            await anyio.sleep(max(wait, RECONNECT.delay(self._failures)))
            self._failures += 1

    async def _list(self) -> None:
        listed: dict[K, T] = {}
        async with aclosing(self._source.list()) as pages:
            async for page in pages:
                version = page.version
                for key, item in page.items:
                    if item is not None:
                        # Keeping the old copy of what is unchanged halves the memory of a relist.
                        listed[key] = old if (old := self.store.get(key)) == item else item
        changes: list[tuple[K, T | None]] = [
            *((key, item) for key, item in listed.items() if self.store.get(key) is not item),
            *((key, None) for key in self.store if key not in listed),
        ]
        for count, (key, item) in enumerate(changes, 1):
            self._apply(key, item)
            if count % _CHANGES_BETWEEN_YIELDS == 0:
                await anyio.lowlevel.checkpoint()
        self.version = version
        self.lists += 1
        self._had_outage = False
        self._on_state()

    async def _watch(self) -> bool:
        """Whether the watch was sound enough to be resumed at once."""
        async with self._source.watch(self.version) as events:
            if self._had_outage:
                # A watch would catch up too, but gives no sign of when it has.
                raise ExpiredError("back after an outage")
            self._set_current(True)
            opened, first_version = anyio.current_time(), self.version
            try:
                async for event in events:
                    self.version = event.version
                    for key, item in event.items:
                        self._apply(key, item)
            finally:
                lasted = anyio.current_time() - opened >= _SHORT_WATCH
                if lasted or self.version != first_version:
                    self._failures = 0
        return lasted

    def _apply(self, key: K, item: T | None) -> None:
        if item == self.store.get(key):
            return
        if item is None:
            del self.store[key]
        else:
            self.store[key] = item
        self._on_change(key, item)

    def _set_current(self, current: bool) -> None:
        if current != self.current:
            self.current = current
            self._on_state()

"""Keeps a store in step with one kind of object: list, then watch from the list's version.

A watch that ends or is cut is resumed. An expired version, or an outage, means listing again.
Failures back off while the store keeps what it had: not knowing is never reported as a delete.
A server that is too busy for a watch is in contact, and a list would only add to its load.

A server that was restored from a backup accepts a watch from any version in silence, so a gap in
contact that is long enough for a restore means listing again too, as does `note_a_restore`.
"""

import math
import random
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from enum import Enum, auto
from typing import Generic, NamedTuple, Protocol, TypeVar

import anyio
import anyio.lowlevel
import structlog

from pdbctl.runtime.backoff import Backoff
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.turns import in_turns

K = TypeVar("K", bound=Hashable)
T = TypeVar("T")

RECONNECT = Backoff(first=0.1, longest=10, jitter=0.3)
_SHORT_WATCH = 1.0  # an empty watch that ends sooner counts as a failure
# Far shorter than client-go's minutes, since this is also how long a silent stall goes unnoticed.
_WATCH_SECONDS = (30, 50)
_QUICKEST_RESTORE = 3.0  # a gap in contact that is shorter than this cannot hide a restore
# The least time between lists that only a gap calls for, so a bad network is not met with many.
_BETWEEN_PRECAUTIONS = 60.0
_TIMEOUT_SLACK = 1.0  # a watch that ends this close to its timeout was ended by the server
_REPLAY_SECONDS = 1.0  # a new watch sends at once what it has missed, but does not mark the end
_TICK = 5.0

log = structlog.get_logger()


class ExpiredError(Exception):
    """The version to go on from is no longer available."""


class ThrottledError(Exception):
    """The server is there, but asks to be called later."""


class Batch(NamedTuple, Generic[K, T]):
    """A page of a list or an event of a watch. None is a delete; a bookmark has no items."""

    version: int
    items: Sequence[tuple[K, T | None]]


class ListerWatcher(Protocol[K, T]):
    def list(self) -> AsyncGenerator[Batch[K, T], None]: ...
    def watch(
        self, version: int, seconds: int
    ) -> AbstractAsyncContextManager[AsyncIterator[Batch[K, T]]]: ...


class State(Enum):
    MUST_LIST = auto()
    MUST_WATCH = auto()  # the store was current a moment ago, so a watch soon catches up
    REPLAYING = auto()  # a watch is open after a throttled one, and may still be catching up
    WATCHING = auto()
    OUTAGE = auto()  # a watch could not be opened either; list again once one can


_OPEN = (State.REPLAYING, State.WATCHING)


class Informer(Generic[K, T]):
    """`store` holds just what the subscribers to `changes` have taken without raising.

    A change that one of them fails on waits in `undelivered`, and is offered again.
    """

    def __init__(
        self,
        source: ListerWatcher[K, T],
        on_failure: Callable[[Exception], float],
        *,
        lists_after_a_gap: bool = True,
    ) -> None:
        """`on_failure` reports an error, and returns the least time to wait after it.

        A source that is costly to list, and that no write rests on, may skip the list after a gap.
        """
        self._lists_after_a_gap = lists_after_a_gap
        self._source = source
        self._on_failure = on_failure
        self._state = State.MUST_LIST
        self._failures = 0
        self._heard_at = -math.inf  # the last contact with the server
        self._listed_at = -math.inf
        self._list_at = math.inf  # when to list again, even if the watch works
        self._was_throttled = False  # since the store was last current
        self._replayed_at = math.inf  # when a replaying watch is taken to have caught up
        self._watching = anyio.CancelScope()
        self.store: dict[K, T] = {}
        self.undelivered: dict[K, T | None] = {}
        self.version = 0  # every change up to this one has been received
        self.has_listed = False
        self.lists_begun = 0
        self.changes: Feed[[K, T | None]] = Feed()
        self.listed: Feed[[]] = Feed()
        self.caught_up: Feed[[]] = Feed()  # the watch is open again, or a change was delivered late

    @property
    def is_current(self) -> bool:
        return self._state is State.WATCHING

    @property
    def is_listing(self) -> bool:
        """What a list shows comes in no order, and may have happened long before."""
        return self._state is State.MUST_LIST

    def note_a_restore(self) -> None:
        """Lists again at once. A list that has already begun does not count."""
        self._list_by(anyio.current_time())

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._tick)
            while True:
                await self._list_and_watch()

    async def _list_and_watch(self) -> None:
        began = anyio.current_time()
        wait = 0.0
        try:
            if self._state is State.MUST_LIST:
                await self._list()
            if await self._watch():
                return
        except ExpiredError as error:
            log.info("watch_expired", source=str(self._source), cause=str(error))
            self._state = State.MUST_LIST
        except ThrottledError as error:
            await self._wait_while_throttled(error, asked_at=began)
            return
        except Exception as error:
            wait = self._on_failure(error)
            if self._state in _OPEN:
                self._state = State.MUST_WATCH
            elif self._state is State.MUST_WATCH:
                self._state = State.OUTAGE
        await self._back_off(wait)

    async def _wait_while_throttled(self, error: ThrottledError, asked_at: float) -> None:
        """Neither the wait for that answer nor the wait that it asks for is a gap in contact."""
        self._note_a_gap(asked_at - self._heard_at)
        self._was_throttled = True
        if self._state in _OPEN:
            self._state = State.MUST_WATCH
        await self._back_off(self._on_failure(error))
        self._heard_at = anyio.current_time()

    async def _back_off(self, wait: float) -> None:
        await anyio.sleep(max(wait, RECONNECT.delay(self._failures)))
        self._failures += 1

    async def _list(self) -> None:
        self._list_at = math.inf
        self.lists_begun += 1
        # A key that the list does not show stays None, which is a delete.
        listed: dict[K, T | None] = dict.fromkeys((*self.store, *self.undelivered))
        async with aclosing(self._source.list()) as pages:
            async for page in pages:
                version = page.version
                for key, item in page.items:
                    # Keeping the old copy of what is unchanged halves the memory of a relist.
                    old = self.store.get(key)
                    listed[key] = old if old == item else item
        async for key, item in in_turns(listed.items()):
            self._deliver(key, item)
        self._listed_at = anyio.current_time()
        self._heard_at = self._listed_at
        self.version = version
        self.has_listed = True
        self._state = State.MUST_WATCH
        self._was_throttled = False
        self.listed.publish()

    async def _watch(self) -> bool:
        """Whether the watch was sound enough to be resumed at once."""
        seconds = random.randint(*_WATCH_SECONDS)
        asked_at = anyio.current_time()
        async with self._source.watch(self.version, seconds) as events:
            opened = anyio.current_time()
            first_version = self.version
            if self._state is State.OUTAGE:
                # A watch would catch up too, but gives no sign of when it has.
                raise ExpiredError("back after an outage")
            self._note_a_gap(opened - self._heard_at)
            self._heard_at = opened
            try:
                with anyio.CancelScope(deadline=self._list_at) as self._watching:
                    await self._follow(events)
            finally:
                lasted = anyio.current_time() - opened >= _SHORT_WATCH
                if lasted or self.version != first_version:
                    self._failures = 0
        if anyio.current_time() >= self._list_at:
            raise ExpiredError("the server may have been restored from a backup")
        if anyio.current_time() >= asked_at + seconds - _TIMEOUT_SLACK:
            self._heard_at = anyio.current_time()
        return lasted

    async def _follow(self, events: AsyncIterator[Batch[K, T]]) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()
        if self._was_throttled:
            self._state = State.REPLAYING
            self._replayed_at = anyio.current_time() + _REPLAY_SECONDS
        elif not self.is_current:
            self._become_current()
        async for event in events:
            if 0 < event.version < self.version:
                raise ExpiredError("the server's history went backwards")
            self.version = event.version
            self._heard_at = anyio.current_time()
            for key, item in event.items:
                self._deliver(key, item)

    def _become_current(self) -> None:
        self._state = State.WATCHING
        self._was_throttled = False
        self.caught_up.publish()

    def _note_a_gap(self, seconds: float) -> None:
        if self._lists_after_a_gap and seconds > _QUICKEST_RESTORE:
            self._list_by(self._listed_at + _BETWEEN_PRECAUTIONS)

    def _list_by(self, deadline: float) -> None:
        self._list_at = min(self._list_at, deadline)
        self._watching.deadline = self._list_at

    def _deliver(self, key: K, item: T | None) -> None:
        is_late = key in self.undelivered
        if item == self.store.get(key) and not is_late:
            return
        try:
            self.changes.publish(key, item)
        except Exception:
            if not is_late:
                log.exception("change_crashed", source=str(self._source), key=repr(key))
            self.undelivered[key] = item
            return
        if item is None:
            self.store.pop(key, None)
        else:
            self.store[key] = item
        if is_late:
            del self.undelivered[key]
            self.caught_up.publish()

    async def _tick(self) -> None:
        """Notices a pause of this process, ends a replay, and offers undelivered changes again."""
        while True:
            due = (anyio.current_time() // _TICK + 1) * _TICK  # so all informers wake as one
            await anyio.sleep_until(due)
            if self._state is not State.MUST_LIST:
                self._note_a_gap(anyio.current_time() - due)  # this process was paused
            if self._state is State.REPLAYING and due >= self._replayed_at:
                self._become_current()
            for key, item in list(self.undelivered.items()):
                self._deliver(key, item)

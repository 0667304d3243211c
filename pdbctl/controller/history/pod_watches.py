"""Following some pods from a given resourceVersion on, with a bounded number of open watches.

A watch replays every change since its version. So where there are too few watches to go round,
each takes a short turn, and learns of the same changes, only later.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import anyio
import structlog

from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import ObjectKey, Pod
from pdbctl.runtime.backoff import Backoff
from pdbctl.runtime.informer import ExpiredError

_LONG_WATCHES, _SHORT_WATCHES = 40, 8
_KEPT_FOR_THE_URGENT = 16  # of the long ones, so that idle cordoned nodes can't take them all
_LONG, _SHORT = 30, 1  # seconds
# The server sends a bookmark 2 s before a watch's timeout. Without one, a version grows too old.
_BOOKMARK_LEAD = 2
_AT_ONCE = 4  # lists
_NOTICEABLE_GAP = 2.0
_RETRY = Backoff(first=0.5, longest=30, jitter=0.3)

log = structlog.get_logger()


class Turns:
    def __init__(self) -> None:
        self._long, self._short = 0, anyio.Semaphore(_SHORT_WATCHES)
        self.listing, self._has_warned = anyio.Semaphore(_AT_ONCE), False

    @asynccontextmanager
    async def take(self, *, is_urgent: bool) -> AsyncIterator[int]:
        """Gives the seconds that the watch may last."""
        if self._long >= _LONG_WATCHES - _KEPT_FOR_THE_URGENT * (not is_urgent):
            async with self._short:
                yield _SHORT
            return
        self._long += 1
        try:
            yield _LONG
        finally:
            self._long -= 1

    def failed(self, error: KubeError) -> None:
        (log.debug if self._has_warned else log.warning)("drain_not_followed", error=str(error))
        self._has_warned = True


class Change(NamedTuple):
    key: ObjectKey
    pod: Pod | None  # None if it has gone
    version: int  # 0 if only a list showed the change
    is_late: bool  # it may have happened well before now


class PodWatch:
    def __init__(self, reader: Reader[Pod], turns: Turns, version: int, age: float) -> None:
        """`age` is how many seconds ago that version was the newest."""
        self._reader, self._turns, self.version = reader, turns, version
        self._failures, self._heard_at = 0, anyio.current_time() - age

    async def list(self) -> tuple[dict[ObjectKey, Pod], bool]:
        """As they were at `version`, or else as they are now. True for the former."""
        while True:
            try:
                async with self._turns.listing:
                    if self.version:
                        with suppress(ExpiredError):
                            return await self._list_at(self.version), True
                    return await self._list_at(0), False
            except KubeError as error:
                self.version *= error.is_transient
                await self._back_off(error)

    async def turn(
        self, take: Callable[[Change], bool], *, is_urgent: bool, is_last: bool = False
    ) -> bool:
        """Gives each change to `take`, until that says True. False if changes have been missed."""
        try:
            async with self._turns.take(is_urgent=is_urgent) as allowed:
                began = anyio.current_time()
                seconds = _SHORT if is_last else allowed
                async with self._reader.watch(self.version, seconds + _BOOKMARK_LEAD) as events:
                    opened = anyio.current_time()
                    # A replay comes at once, so whatever comes later has only just happened.
                    late_until = opened + _SHORT * (opened - self._heard_at > _NOTICEABLE_GAP)
                    try:
                        async for self.version, changed in events:
                            is_late = anyio.current_time() < late_until
                            if any(take(Change(*it, self.version, is_late)) for it in changed):
                                return True
                            if not changed and seconds == _SHORT:  # a bookmark: it has caught up
                                break
                    finally:
                        self._heard_at = anyio.current_time()
            self._failures = 0
            await anyio.sleep_until(began + _SHORT)  # in case the server ends each watch at once
        except ExpiredError:
            await anyio.sleep(_SHORT)
            return False
        except KubeError as error:
            await self._back_off(error)
            return error.is_transient and not is_last  # without the right to watch, it polls
        return True

    async def list_afresh(self) -> dict[ObjectKey, Pod]:
        self.version = 0
        return (await self.list())[0]

    async def _list_at(self, exactly: int) -> dict[ObjectKey, Pod]:
        found = dict[ObjectKey, Pod]()
        async for version, page in self._reader.list(at=exactly):
            found |= {key: pod for key, pod in page if pod}
            listed_at = version
        self.version = listed_at
        return found

    async def _back_off(self, error: KubeError) -> None:
        self._turns.failed(error)
        self._failures += 1
        await anyio.sleep(max(error.retry_after, _RETRY.delay(self._failures - 1)))

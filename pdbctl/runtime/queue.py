"""A deduplicating work queue.

- No key is handed out twice at once, and any number of adds during a pass give one more pass.
- Fresh keys go ahead of the backlog, but can't starve it. Each lane is first in, first out.
- A key has one timer, and the earliest wins.
- It does not promise that a key waits out its timer: an add makes it due at once.
"""

import heapq
import itertools
import math
from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Generic, Protocol, TypeVar

import anyio

from pdbctl.runtime.backoff import Backoff

K = TypeVar("K", bound=Hashable)

_FAILURE_BACKOFF = Backoff(first=0.005, longest=60)
_BACKLOG_GETS_ONE_IN = 8


class QueueObserver(Protocol):
    def added(self) -> None: ...
    def retried(self) -> None: ...
    def started(self, waited: float) -> None: ...
    def finished(self, took: float) -> None: ...


class WorkQueue(Generic[K]):
    def __init__(self, observer: QueueObserver, clock: Callable[[], float] = monotonic) -> None:
        self._observer = observer
        self._clock = clock
        self._fresh: OrderedDict[K, float] = OrderedDict()  # key -> when it was added
        self._backlog: OrderedDict[K, float] = OrderedDict()
        self._waiting = anyio.Semaphore(0)  # counts the keys in both lanes
        self._turn = itertools.cycle(range(_BACKLOG_GETS_ONE_IN))
        self._processing: dict[K, float] = {}
        self._dirty: set[K] = set()
        self._failures: dict[K, int] = {}
        self._due: dict[K, float] = {}
        self._timers: list[tuple[float, int, K]] = []
        self._tiebreak = itertools.count()
        self._timers_changed: anyio.Event | None = None

    def __len__(self) -> int:
        return len(self._fresh) + len(self._backlog)

    def running_for(self) -> list[float]:
        return [self._clock() - started for started in self._processing.values()]

    def add(self, key: K, *, backlog: bool = False) -> None:
        if key in self._processing:
            self._dirty.add(key)
        elif key in self._backlog:
            if not backlog:
                self._fresh[key] = self._backlog.pop(key)
        elif key not in self._fresh:
            (self._backlog if backlog else self._fresh)[key] = self._clock()
            self._observer.added()
            self._waiting.release()

    def add_after(self, key: K, delay: float) -> None:
        due = self._clock() + delay
        if due < self._due.get(key, math.inf):
            self._due[key] = due
            heapq.heappush(self._timers, (due, next(self._tiebreak), key))
            if self._timers_changed and self._timers[0][0] == due:
                self._timers_changed.set()

    def retry(self, key: K, at_least: float = 0) -> None:
        """Adds the key after a delay that doubles until `forget`."""
        failures = self._failures.get(key, 0)
        self._failures[key] = failures + 1
        self._observer.retried()
        self.add_after(key, max(at_least, _FAILURE_BACKOFF.delay(failures)))

    def forget(self, key: K) -> None:
        self._failures.pop(key, None)

    async def get(self) -> K:
        """The caller must call `done`. It yields to the loop, so no run of passes can hog it."""
        await self._waiting.acquire()
        backlogs_turn = next(self._turn) == _BACKLOG_GETS_ONE_IN - 1 and self._backlog
        lane = self._backlog if backlogs_turn or not self._fresh else self._fresh
        key, added = lane.popitem(last=False)
        self._processing[key] = now = self._clock()
        self._observer.started(now - added)
        return key

    def done(self, key: K) -> None:
        self._observer.finished(self._clock() - self._processing.pop(key))
        if key in self._dirty:
            self._dirty.remove(key)
            self.add(key)

    def fire_timers(self) -> float:
        """Adds the keys that are due, and returns the time until the next one is."""
        now = self._clock()
        while self._timers and self._timers[0][0] <= now:
            due, _, key = heapq.heappop(self._timers)
            if self._due.get(key) == due:
                del self._due[key]
                self.add(key)
        return self._timers[0][0] - now if self._timers else math.inf

    async def run_timers(self) -> None:
        while True:
            self._timers_changed = anyio.Event()
            with anyio.move_on_after(self.fire_timers()):
                await self._timers_changed.wait()

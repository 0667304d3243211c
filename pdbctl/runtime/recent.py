"""Sharing one load among all who ask for the same thing at about the same time."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import anyio

T = TypeVar("T")


@dataclass
class _Entry(Generic[T]):
    version: object
    started: float
    lock: anyio.Lock = field(default_factory=lambda: anyio.Lock(fast_acquire=True))
    loaded: tuple[T] | None = None


class Recent(Generic[T]):
    """It keeps one version for each key. A load that fails is left to the next who asks."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry[T]] = {}  # oldest first

    async def get(
        self, key: Hashable, version: object, since: float, load: Callable[[], Awaitable[T]]
    ) -> T:
        """The result of a load of that version which began after `since`."""
        entry = self._entries.get(key)
        if entry is None or entry.version != version or entry.started <= since:
            self._entries.pop(key, None)
            entry = self._entries[key] = _Entry(version, anyio.current_time())
        async with entry.lock:
            entry.loaded = entry.loaded or (await load(),)
        return entry.loaded[0]

    def forget_before(self, time: float) -> None:
        while self._entries and self._entries[oldest := next(iter(self._entries))].started < time:
            del self._entries[oldest]

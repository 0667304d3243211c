"""Delays between attempts."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

import anyio

T = TypeVar("T")

_MAX_EXPONENT = 64  # a float overflows at 2**1024


@dataclass(frozen=True)
class Backoff:
    first: float
    longest: float
    factor: float = 2
    jitter: float = 0  # the share of a delay that may be taken off at random

    def delay(self, earlier_failures: int) -> float:
        full = min(self.first * self.factor ** min(earlier_failures, _MAX_EXPONENT), self.longest)
        return full * (1 - self.jitter * random.random())


CONFLICT_ATTEMPTS = 5
_CONFLICT_BACKOFF = Backoff(first=0.01, longest=1, jitter=0.2)
_CONFLICT_DEADLINE = 30


async def retry_on_conflict(attempt: Callable[[], Awaitable[T]], conflict: type[Exception]) -> T:
    """Runs `attempt` again while it raises `conflict`. The last attempt's error is raised."""
    with anyio.fail_after(_CONFLICT_DEADLINE):
        for failures in range(CONFLICT_ATTEMPTS - 1):
            try:
                return await attempt()
            except conflict:
                await anyio.sleep(_CONFLICT_BACKOFF.delay(failures))
        return await attempt()

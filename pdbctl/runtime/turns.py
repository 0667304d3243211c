"""Keeping long work from stalling the other tasks."""

import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import anyio.lowlevel

T = TypeVar("T")

_LONGEST_TURN = 0.02


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets other tasks run whenever the work on these has taken a while."""
    turn_ends = time.perf_counter() + _LONGEST_TURN
    for item in items:
        yield item
        if time.perf_counter() > turn_ends:
            await anyio.lowlevel.checkpoint()
            turn_ends = time.perf_counter() + _LONGEST_TURN

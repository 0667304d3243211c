"""Keeping long work from stalling the other tasks."""

import time
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

import anyio.lowlevel

T = TypeVar("T")

_LONGEST_TURN = 0.02


class Turn:
    """One stretch of work with no other pause in it."""

    def __init__(self) -> None:
        self._ends = time.perf_counter() + _LONGEST_TURN

    async def pause_if_over(self) -> None:
        if time.perf_counter() > self._ends:
            await anyio.lowlevel.checkpoint()
            self._ends = time.perf_counter() + _LONGEST_TURN


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    turn = Turn()
    for item in items:
        yield item
        await turn.pause_if_over()

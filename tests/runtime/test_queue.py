from unittest.mock import Mock

import anyio
import pytest

from pdbctl.runtime.queue import WorkQueue

pytestmark = pytest.mark.anyio


@pytest.fixture
async def queue():
    queue = WorkQueue(Mock())
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(queue.run_timers)
        yield queue
        tasks.cancel_scope.cancel()


async def drain(queue):
    keys = []
    while len(queue):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys


async def time_to_next(queue):
    started = anyio.current_time()
    queue.done(await queue.get())
    return round(anyio.current_time() - started, 3)


async def test_adds_during_a_pass_give_one_more_pass_afterwards(queue):
    queue.add("a")
    assert await queue.get() == "a"
    for key in "aaba":
        queue.add(key)
    assert await drain(queue) == ["b"]
    queue.done("a")
    assert await drain(queue) == ["a"]


async def test_fresh_keys_go_first_without_starving_the_backlog(queue):
    for key in "abc":
        queue.add(key, backlog=True)
    for key in ("c", *range(9)):
        queue.add(key)
    assert await drain(queue) == ["c", 0, 1, 2, 3, 4, 5, "a", 6, 7, 8, "b"]


async def test_the_earliest_timer_wins_and_fires_once(queue):
    for delay in (5, 2, 9):
        queue.add_after("a", delay)
    assert await time_to_next(queue) == 2
    await anyio.sleep(60)
    assert not len(queue)


async def test_failures_back_off_until_a_success(queue):
    async def next_delay():
        queue.retry("a")
        return await time_to_next(queue)

    delays = [await next_delay() for _ in range(2000)]
    assert (delays[:3], delays[-1]) == ([0.005, 0.01, 0.02], 60)
    queue.forget("a")
    assert await next_delay() == 0.005


async def test_neither_an_add_nor_an_earlier_timer_cuts_a_hold_short(queue):
    queue.add_after("a", 1)
    queue.retry("a", hold_for=7)
    queue.add("a")
    assert await time_to_next(queue) == 7
    queue.add("a")
    assert await time_to_next(queue) == 0

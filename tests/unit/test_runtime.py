import math
from unittest.mock import Mock

import anyio
import pytest

from pdbctl.runtime.backoff import Backoff, retry_on_conflict
from pdbctl.runtime.queue import WorkQueue
from pdbctl.runtime.workers import RetryError, Workers

pytestmark = pytest.mark.anyio


@pytest.fixture
def clock():
    return Mock(return_value=0.0)


@pytest.fixture
async def queue(clock):
    return WorkQueue(Mock(), clock)


async def drain(queue):
    keys = []
    while len(queue):
        keys.append(await queue.get())
        queue.done(keys[-1])
    return keys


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


async def test_the_earliest_timer_wins_and_fires_once(queue, clock):
    for delay in (5, 2, 9):
        queue.add_after("a", delay)
    assert queue.fire_timers() == 2
    clock.return_value = 2
    queue.fire_timers()
    assert await drain(queue) == ["a"]
    clock.return_value = 10
    assert (queue.fire_timers(), len(queue)) == (math.inf, 0)


async def test_failures_back_off_until_a_success(queue, clock):
    def next_delay():
        queue.retry("a")
        delay = queue.fire_timers()
        clock.return_value += 100
        queue.fire_timers()
        return round(delay, 3)

    delays = [next_delay() for _ in range(2000)]
    assert (delays[:3], delays[-1]) == ([0.005, 0.01, 0.02], 60)
    queue.forget("a")
    assert next_delay() == 0.005


async def test_passes_that_never_wait_do_not_starve_other_tasks(queue):
    async def handle(key):
        queue.add(key)

    workers = Workers(queue, handle)
    queue.add("a")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(workers.run, 1)
        await anyio.sleep(0.01)
        workers.stop()
    assert len(queue) == 1


async def test_one_bad_key_stops_no_other(queue):
    seen = []

    async def handle(key):
        seen.append(key)
        if key == "last":
            return workers.stop()
        raise RetryError(at_least=7) if key == "reported" else KeyError(key)

    workers = Workers(queue, handle)
    for key in ("bug", "reported", "last", "too late"):
        queue.add(key)
    await workers.run(1)
    assert seen == ["bug", "reported", "last"]


async def test_a_conflict_is_tried_five_times():
    attempt = Mock(side_effect=KeyError)
    with pytest.raises(KeyError):
        await retry_on_conflict(attempt, KeyError)
    assert attempt.call_count == 5


async def test_jitter_only_shortens():
    assert all(4 <= Backoff(1, 8, jitter=0.5).delay(50) <= 8 for _ in range(100))

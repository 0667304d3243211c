"""The bound on the watches that following drains opens, in virtual time."""

from collections import Counter

import anyio
import pytest

from pdbctl.controller.history.pod_watches import Turns

pytestmark = pytest.mark.anyio


async def test_any_number_of_nodes_share_48_watches_and_an_active_one_gets_a_long_one():
    turns, open_now, most, taken = Turns(), set(), 0, Counter()

    async def follow(name, is_urgent):
        nonlocal most
        while True:
            async with turns.take(is_urgent=is_urgent) as seconds:
                open_now.add(name)
                most = max(most, len(open_now))
                taken[name, seconds] += 1
                await anyio.sleep(seconds)
                open_now.remove(name)

    with anyio.move_on_after(60):
        async with anyio.create_task_group() as tasks:
            for name in range(200):
                tasks.start_soon(follow, name, False)
            await anyio.sleep(1)
            tasks.start_soon(follow, "active", True)
            await anyio.sleep(1)
            for name in range(200, 250):
                tasks.start_soon(follow, name, True)
    assert most == 48
    assert len({name for name, _ in taken}) == 251
    assert (taken["active", 30], taken["active", 1]) == (2, 0)

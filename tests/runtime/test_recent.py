"""Sharing loads, in virtual time."""

import anyio
import pytest

from pdbctl.runtime.recent import Recent

pytestmark = pytest.mark.anyio


async def test_a_load_is_shared_until_it_is_too_old_or_its_version_changes():
    recent, loads, start = Recent(), [], anyio.current_time()

    async def load():
        loads.append(None)
        await anyio.sleep(1)
        return len(loads)

    async with anyio.create_task_group() as tasks:
        for _ in range(5):
            tasks.start_soon(recent.get, "key", 1, start - 1, load)
    assert await recent.get("key", 1, start - 1, load) == 1
    assert await recent.get("key", 2, start - 1, load) == 2
    assert await recent.get("key", 2, anyio.current_time(), load) == 3
    recent.forget_before(anyio.current_time())
    assert await recent.get("key", 2, start - 1, load) == 4


async def test_a_failure_is_not_kept():
    recent, results = Recent(), [LookupError(), "found"]

    async def load():
        if isinstance(result := results.pop(0), LookupError):
            raise result
        return result

    with pytest.raises(LookupError):
        await recent.get("key", 1, -1, load)
    assert await recent.get("key", 1, -1, load) == "found"

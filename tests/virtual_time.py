"""Helpers for tests on trio's mock clock, where a sleep takes no real time."""

from contextlib import asynccontextmanager

import anyio


def now():
    return round(anyio.current_time(), 3)


@asynccontextmanager
async def running(*jobs):
    """Starts the jobs, lets them do what they can at once, and cancels them at the end."""
    async with anyio.create_task_group() as tasks:
        for job in jobs:
            tasks.start_soon(job)
        await anyio.wait_all_tasks_blocked()
        yield tasks
        tasks.cancel_scope.cancel()

"""Waking a whole namespace, where working out whom a change affects would cost more."""

from collections.abc import Callable

import anyio

from pdbctl.controller.stores import Stores
from pdbctl.model.objects import WorkloadKey

_SHORTEST_PAUSE = 1.0
_SECONDS_FOR_A_KEY = 0.005


class NamespaceResync:
    """Each resync is followed by a pause that grows with the namespace, which bounds the CPU."""

    def __init__(self, stores: Stores, wake: Callable[[WorkloadKey], None]) -> None:
        self._stores = stores
        self._wake = wake
        self._asked = anyio.Event()
        self._wanted: set[str] = set()
        self._resting: set[str] = set()

    def ask(self, namespace: str) -> None:
        self._wanted.add(namespace)
        self._asked.set()

    async def run(self) -> None:
        self._resting.clear()  # The pauses of an earlier term as leader were cancelled with it.
        async with anyio.create_task_group() as tasks:
            while True:
                self._asked = anyio.Event()  # One that has been set cannot be cleared.
                for namespace in self._wanted - self._resting:
                    self._resting.add(namespace)
                    tasks.start_soon(self._resync, namespace)
                await self._asked.wait()

    async def _resync(self, namespace: str) -> None:
        while namespace in self._wanted:
            self._wanted.remove(namespace)
            keys = self._stores[namespace].workload_keys()
            for key in keys:
                self._wake(key)
            await anyio.sleep(_SHORTEST_PAUSE + len(keys) * _SECONDS_FOR_A_KEY)
        self._resting.remove(namespace)

"""Waking a whole namespace, where working out whom a change affects would cost more."""

from collections.abc import Callable

import anyio

from pdbctl.controller.stores import Stores
from pdbctl.model.objects import WorkloadKey

_SECONDS_FOR_A_KEY = 0.005


class Sweeper:
    """A sweep is followed by a rest in proportion, so constant changes cost a bounded share."""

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
        self._resting.clear()
        async with anyio.create_task_group() as sweeps:
            while True:
                self._asked = anyio.Event()
                for namespace in self._wanted - self._resting:
                    self._resting.add(namespace)
                    sweeps.start_soon(self._sweep, namespace)
                await self._asked.wait()

    async def _sweep(self, namespace: str) -> None:
        while namespace in self._wanted:
            self._wanted.remove(namespace)
            keys = self._stores[namespace].workload_keys()
            for key in keys:
                self._wake(key)
            await anyio.sleep(1 + len(keys) * _SECONDS_FOR_A_KEY)
        self._resting.remove(namespace)

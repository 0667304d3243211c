"""Finding the value of each PriorityClass that could make a Deployment expendable."""

import anyio

from pdbctl.budgets.lookups import REPEAT
from pdbctl.controller import failures
from pdbctl.controller.context import Context
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.loading import priorities
from pdbctl.model.objects import Workload, WorkloadKey


class Priorities:
    """A class is read once for all namespaces. Until then, its workloads count as any others."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._values: dict[str, int] = {}
        self._forbidden: set[str] = set()  # the namespaces whose pods may not be listed
        self._next_read: dict[WorkloadKey, float] = {}

    def forget_failures(self) -> None:
        self._forbidden.clear()
        self._next_read.clear()

    async def read(self, store: NamespaceStore, workload: Workload) -> float | None:
        """Tells the store the value of the workload's PriorityClass, reading it if need be.

        Returns the seconds until it is worth trying again, or None. A failed read stops no write.
        """
        name = workload.placeholder_class
        if name not in self._values:
            if workload.key.namespace in self._forbidden:
                return None
            await self._read_from_a_pod(workload)
        if name not in self._values:
            return REPEAT
        store.saw_priority(name, self._values[name])
        return None

    async def _read_from_a_pod(self, workload: Workload) -> None:
        key = workload.key
        now = anyio.current_time()
        if now < self._next_read.get(key, 0):
            return
        try:
            value = await priorities.of_workload(self._context.reads_in(key.namespace), workload)
        except ForbiddenError:
            self._forbidden.add(key.namespace)
        except KubeError as error:
            self._next_read[key] = now + max(failures.report("pass_failed", error), REPEAT)
        else:
            if value is not None:
                self._values[workload.placeholder_class] = value

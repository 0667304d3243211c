"""Reading the value of a PriorityClass from a pod, which takes no cluster-wide right."""

from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import codecs
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Workload


async def of_workload(reads: Reads, workload: Workload) -> int | None:
    """The value of the class that the workload's template names, or None if no pod shows it."""
    if workload.selector is None:
        return None
    async for pod in reads.each(codecs.PODS, workload.selector, within=workload.key.namespace):
        if pod.priority_class == workload.placeholder_class:
            return pod.priority
    return None


async def add_to(snapshot: Snapshot, reads: Reads) -> None:
    """Gives the values to a snapshot with no pods, trying workloads until a pod shows each."""
    values: dict[str, int] = {}
    for store in snapshot.stores.values():
        for workload in store.workloads.values():
            name = workload.placeholder_class
            if workload.replicas and store.lacks_priority_of(workload) and name not in values:
                value = await of_workload(reads, workload)
                if value is not None:
                    values[name] = value
    snapshot.saw_priorities(values)

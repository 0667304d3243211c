"""Which draining nodes a change bears on, going by what the last look at each one read."""

from collections.abc import Collection, Hashable

from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.changes import (
    Change,
    NamespaceChanged,
    OwnBudgetChanged,
    PriorityRead,
    UserBudgetChanged,
    WindowsChanged,
    WorkloadChanged,
)
from pdbctl.model.objects import Pod
from pdbctl.tracking.pods import WorkloadName


class Readers:
    """Which nodes' last looks read each *subject*: a namespace, a workload or a PDB.

    The two mappings hold the same pairs.
    """

    def __init__(self) -> None:
        self.subjects_of: dict[str, set[Hashable]] = {}  # by node
        self._nodes_of: dict[Hashable, set[str]] = {}

    def put(self, node: str, snapshot: Snapshot | None) -> None:
        subjects = _subjects_in(snapshot) if snapshot else set()
        for subject in self.subjects_of.pop(node, set()) - subjects:
            self._nodes_of[subject].remove(node)
            if not self._nodes_of[subject]:
                del self._nodes_of[subject]
        for subject in subjects:
            self._nodes_of.setdefault(subject, set()).add(node)
        if subjects:
            self.subjects_of[node] = subjects

    def of_pod(self, pod: Pod) -> Collection[str]:
        if not self._nodes_of:  # every change to any pod comes here, and mostly no node is draining
            return ()
        return self._nodes_of.get(WorkloadName.of(pod), ())

    def of(self, change: Change) -> Collection[str]:
        match change:
            case WorkloadChanged(key, _, _):
                return self._nodes_of.get(WorkloadName(*key), ())
            case OwnBudgetChanged(_, old, new) | UserBudgetChanged(old, new):
                if old and new and old.spec == new.spec:  # so it selects the same pods as before
                    return self._nodes_of.get(new.key, ())
                budget = new or old  # it may select any pod of its namespace
                return self._nodes_of.get(budget.namespace, ()) if budget else ()
            case NamespaceChanged(old, new):
                namespace = new or old
                return self._nodes_of.get(namespace.name, ()) if namespace else ()
            case WindowsChanged() | PriorityRead():
                return self.subjects_of.keys()
        return ()


def _subjects_in(snapshot: Snapshot) -> set[Hashable]:
    subjects: set[Hashable] = set(snapshot.stores)
    for namespace, store in snapshot.stores.items():
        subjects.update(budget.key for budget in store.budgets.values())
        subjects.update(WorkloadName(*key) for key in store.workloads)
        for group in snapshot.pods[namespace]:
            subjects.add(WorkloadName(namespace, group.kind, group.name))
    return subjects

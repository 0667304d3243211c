"""One namespace's PDBs that are someone else's, and the workloads whose pods they select.

A PDB is *stray* when it matches no workload's template. It is *in doubt* when templates don't
account for its pods: it is stray, it counts more pods than they explain, or it was last seen
selecting a pod of some other workload. Only a look at the live pods settles those.
"""

from collections.abc import Iterator, Set

from pdbctl.inventory.changes import Change, LivePodsChanged, UserBudgetChanged, UserBudgetRematched
from pdbctl.inventory.memory import Memory
from pdbctl.inventory.workloads import Workloads
from pdbctl.model import pods
from pdbctl.model.index import SelectorIndex
from pdbctl.model.objects import Budget, Workload, WorkloadKey
from pdbctl.model.selectors import Labels


class UserBudgets:
    """Read-only. A PDB with no selector selects nothing, so it is in no index."""

    def __init__(self, workloads: Workloads, memory: Memory) -> None:
        self._workloads = workloads
        self._memory = memory
        self._all: dict[str, Budget] = {}
        self._selectors: SelectorIndex[str] = SelectorIndex()
        self._strays: SelectorIndex[str] = SelectorIndex()
        self._with_extra_pods: set[str] = set()  # as of their last count

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def covering(self, workload: Workload) -> list[str]:
        """The names of those that select a pod of the workload."""
        return sorted(name for name in self._over(workload) if not self._all[name].unreadable)

    def possibly_covering(self, workload: Workload) -> list[str]:
        """Those that can't be read, and strays that a label set at run time would make match."""
        if not self._all:
            return []
        strays = self._strays.by_terms.agreeing(pods.pod_terms(workload)[0])
        selectors = self._strays.selectors
        names = {name for name in strays if pods.may_select_later(selectors[name], workload)}
        return sorted(names | {name for name in self._over(workload) if self._all[name].unreadable})

    def selecting_pod(self, labels: Labels) -> list[str]:
        return self._selectors.selecting_pod(labels)

    def is_stray(self, name: str) -> bool:
        return name in self._strays.selectors

    def is_in_doubt(self, name: str) -> bool:
        has_unexplained_pods = name in self._with_extra_pods or name in self._memory.workloads_under
        return has_unexplained_pods or self.is_stray(name)

    def any_in_doubt(self) -> bool:
        return bool(self._strays.selectors or self._with_extra_pods or self._memory.workloads_under)

    def _over(self, workload: Workload) -> set[str]:
        return self._matching(workload).union(self._memory.budgets_over.get(workload.key, ()))

    def _matching(self, workload: Workload | None) -> set[str]:
        """Those that match the workload's current template."""
        names = self._selectors.selecting(workload) if workload and workload.selector else ()
        selectors = self._selectors.selectors
        return {name for name in names if workload and pods.selects(selectors[name], workload)}


class UserBudgetStore(UserBudgets):
    def put(self, name: str, budget: Budget | None) -> list[Change]:
        old, selector = self._all.pop(name, None), budget.spec.selector if budget else None
        if budget:
            self._all[name] = budget
        changes: list[Change] = [UserBudgetChanged(old, budget)]
        before = old and (old.spec.selector, old.unreadable)
        if before != (budget and (selector, budget.unreadable)):
            self._selectors.put(name, selector)
            # Pods of a former template are taken to be there until a look-up says otherwise.
            selected = {each.key for each in self._workloads.selected_by(selector)}
            changes.append(self.saw_pods_of(name, selected, complete=True))
        if not (old and budget and old.counts_like(budget)):
            self.recount(name)
        return changes

    def rematch(self, key: WorkloadKey, old: Workload | None) -> list[Change]:
        """Follows a workload that came, went, or changed its pods' labels."""
        before, after = self._matching(old), self._matching(self._workloads.get(key))
        # Here too, old pods are taken to be there until a look-up says otherwise.
        for name in before.union(self._memory.budgets_over.get(key, ())):
            self.saw_pods_of(name, {key}, complete=False)
        rematched = (before - after) | set(filter(self.is_stray, after))
        for name in rematched:
            self.recount(name)
        return [UserBudgetRematched(self._all[name]) for name in rematched]

    def saw_pods_of(self, name: str, keys: Set[WorkloadKey], *, complete: bool) -> LivePodsChanged:
        """Records whose live pods a PDB selects: all of them if `complete`, otherwise some more."""
        selector = self._selectors.selectors.get(name)
        unexplained = {
            key
            for key in keys
            if (workload := self._workloads.get(key)) and not pods.selects(selector, workload)
        }
        others = set() if complete else self._memory.workloads_under.get(name, set()) - keys
        return LivePodsChanged(self._memory.set_workloads_under(name, unexplained | others))

    def recount(self, name: str) -> None:
        """Compares the pods that a PDB counts with the replicas of the workloads it matches."""
        selector = self._selectors.selectors.get(name)
        selected = self._workloads.selected_by(selector)
        replicas = [each.replicas for each in selected if pods.selects(selector, each)]
        self._strays.put(name, None if replicas else selector)
        self._with_extra_pods.discard(name)
        if selector and self._all[name].status.expected_pods > sum(replicas):
            self._with_extra_pods.add(name)

"""One namespace's PDBs that are pdbctl's, and the writes to them that may yet land."""

from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from pdbctl.inventory.memory import Memory, PendingWrite, Stranger
from pdbctl.model import pods
from pdbctl.model.index import LabelIndex, SelectorIndex
from pdbctl.model.objects import Budget, Workload, WorkloadKey
from pdbctl.model.selectors import Labels, Requirement, Selector, Terms


class Coverage(NamedTuple):
    """The pods that one of our PDBs selects, or will select when a pending write lands."""

    workload: WorkloadKey
    name: str
    selector: Selector
    pending: bool = False


class OwnBudgets:
    """Read-only. Each PDB with a selector, and each pending write, is indexed as a `Coverage`."""

    def __init__(self, memory: Memory) -> None:
        self._pending = memory.pending_writes
        self.strangers: Mapping[WorkloadKey, tuple[Stranger, ...]] = memory.strangers
        self.overreaching: Mapping[WorkloadKey, Set[Requirement]] = memory.overreaching
        self._of: dict[WorkloadKey, tuple[Budget, ...]] = {}
        self._workload_of: dict[str, WorkloadKey] = {}
        self._by_selector: SelectorIndex[Coverage] = SelectorIndex()
        self._by_exclusion: LabelIndex[Coverage] = LabelIndex()

    def __iter__(self) -> Iterator[WorkloadKey]:
        return iter(self._of.keys() | self._pending.keys())

    def of(self, workload: WorkloadKey) -> tuple[Budget, ...]:
        """The workload's PDBs, oldest first. More than one is a fault to repair."""
        return self._of.get(workload, ())

    def held_by(self, workload: WorkloadKey) -> Budget | None:
        """The workload's PDB: the oldest that is not being deleted."""
        for budget in self._of.get(workload, ()):
            if not budget.deleting:
                return budget
        return None

    def workload_of(self, name: str) -> WorkloadKey | None:
        return self._workload_of.get(name)

    def pending(self, workload: WorkloadKey) -> PendingWrite | None:
        return self._pending.get(workload)

    def selecting(self, workload: Workload) -> list[Coverage]:
        return self._by_selector.selecting(workload)

    def selecting_pod(self, labels: Labels) -> Iterator[Coverage]:
        return self._by_selector.selecting_pod(labels)

    def at_least_as_narrow_as(self, selector: Selector) -> set[Coverage]:
        return self._by_selector.by_terms.containing(pods.selector_terms(selector))

    def agreeing_with(self, terms: Terms) -> set[Coverage]:
        return self._by_selector.by_terms.agreeing(terms)

    def that_may_exclude(self, selector: Selector) -> set[Coverage]:
        """Those that may carry a `NotIn` on account of a workload with this selector."""
        return self._by_exclusion.agreeing(pods.selector_terms(selector))


class OwnBudgetStore(OwnBudgets):
    def put(self, workload: WorkloadKey, name: str, budget: Budget | None) -> None:
        budgets = {each.name: each for each in self._of.pop(workload, ())}
        old = budgets.pop(name, None)
        self._workload_of.pop(name, None)
        if budget:
            budgets[name], self._workload_of[name] = budget, workload
        if budgets:
            oldest_first = sorted(budgets.values(), key=lambda each: (each.created, each.name))
            self._of[workload] = tuple(oldest_first)
        before, after = (each.spec.selector if each else None for each in (old, budget))
        for selector in filter(None, (before, after) if before != after else ()):
            self._index(Coverage(workload, name, selector), present=selector is after)

    def put_pending(self, workload: WorkloadKey, write: PendingWrite | None) -> None:
        if old := self._pending.pop(workload, None):
            self._index(Coverage(workload, old.name, old.desired.selector, True), present=False)
        if write:
            self._pending[workload] = write
            self._index(Coverage(workload, write.name, write.desired.selector, True), present=True)

    def _index(self, coverage: Coverage, *, present: bool) -> None:
        selector = coverage.selector
        self._by_selector.put(coverage, selector if present else None)
        update = self._by_exclusion.add if present else self._by_exclusion.discard
        for exclusion in selector.exclusions():
            update(coverage, {**pods.selector_terms(selector), exclusion.key: exclusion.values})

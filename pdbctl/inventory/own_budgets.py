"""One namespace's PDBs that are pdbctl's, and the writes to them that may yet land."""

from collections.abc import Iterator, Mapping, Set
from operator import attrgetter
from typing import NamedTuple

from pdbctl.inventory.memory import ForeignPods, Memory, PendingWrite
from pdbctl.model import pods
from pdbctl.model.index import LabelIndex, SelectorIndex
from pdbctl.model.limits import WorkLimit
from pdbctl.model.objects import Budget, Workload, WorkloadKey
from pdbctl.model.selectors import Labels, Requirement, Selector, Terms

_AGE = attrgetter("created", "name")


class Coverage(NamedTuple):
    """The pods that one of our PDBs selects, or will select when a pending write lands."""

    workload: WorkloadKey
    name: str
    selector: Selector


class OwnBudgets:
    """Read-only. Each selector of a PDB or of a pending write is indexed as a `Coverage`."""

    def __init__(self, limit: WorkLimit, memory: Memory) -> None:
        self._pending = memory.pending_writes
        self.foreign_pods: Mapping[WorkloadKey, tuple[ForeignPods, ...]] = memory.foreign_pods
        self.overreaching: Mapping[WorkloadKey, Set[Requirement]] = memory.overreaching
        self._of: dict[WorkloadKey, tuple[Budget, ...]] = {}
        self._workload_of: dict[str, WorkloadKey] = {}
        self._by_selector: SelectorIndex[Coverage] = SelectorIndex(limit)
        self._by_exclusion: LabelIndex[Coverage] = LabelIndex(limit)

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

    def has_landed(self, coverage: Coverage) -> bool:
        """Whether the cluster has that PDB with that selector, so that it is no longer a plan."""
        for budget in self._of.get(coverage.workload, ()):
            if budget.name == coverage.name:
                return budget.spec.selector == coverage.selector
        return False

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
        by_name = {held.name: held for held in self._of.pop(workload, ())}
        old = by_name.pop(name, None)
        self._workload_of.pop(name, None)
        if budget:
            by_name[name] = budget
            self._workload_of[name] = workload
        if by_name:
            self._of[workload] = tuple(sorted(by_name.values(), key=_AGE))
        before = old.spec.selector if old else None
        after = budget.spec.selector if budget else None
        if before != after:
            self._reindex(workload, name, before)
            self._reindex(workload, name, after)

    def put_pending(self, workload: WorkloadKey, write: PendingWrite | None) -> None:
        old = self._pending.pop(workload, None)
        if write:
            self._pending[workload] = write
        for changed in (old, write):
            if changed:
                self._reindex(workload, changed.name, changed.desired.selector)

    def _reindex(self, workload: WorkloadKey, name: str, selector: Selector | None) -> None:
        """A pending write and the PDB that it becomes share one entry."""
        if selector is None:
            return
        coverage = Coverage(workload, name, selector)
        belongs = self._is_pending(coverage) or self.has_landed(coverage)
        is_indexed = coverage in self._by_selector.selectors
        if belongs == is_indexed:
            return
        self._by_selector.put(coverage, selector if belongs else None)
        for exclusion in selector.exclusions():
            terms = {**pods.selector_terms(selector), exclusion.key: exclusion.values}
            if belongs:
                self._by_exclusion.add(coverage, terms)
            else:
                self._by_exclusion.discard(coverage, terms)

    def _is_pending(self, coverage: Coverage) -> bool:
        write = self._pending.get(coverage.workload)
        if write is None:
            return False
        return write.name == coverage.name and write.desired.selector == coverage.selector

"""One namespace's PDBs that are pdbctl's, and the writes to them that may yet land."""

from collections.abc import Iterator
from typing import NamedTuple

from pdbctl.core import pods
from pdbctl.core.index import LabelIndex
from pdbctl.core.model import Budget, WorkloadKey
from pdbctl.core.selectors import Pins, Selector


class Footprint(NamedTuple):
    """The pods that one of our PDBs selects, or will when a write lands."""

    workload: WorkloadKey
    name: str
    selector: Selector
    pending: bool = False


class OwnBudgets:
    def __init__(self) -> None:
        self._of: dict[WorkloadKey, tuple[Budget, ...]] = {}
        self._workload_of: dict[str, WorkloadKey] = {}
        self._pending: dict[WorkloadKey, Footprint] = {}
        self._pending_names: set[str] = set()
        self._by_selector: LabelIndex[Footprint] = LabelIndex()
        self._by_exclusion: LabelIndex[Footprint] = LabelIndex()

    def __iter__(self) -> Iterator[WorkloadKey]:
        return iter(self._of.keys() | self._pending.keys())

    def of(self, workload: WorkloadKey) -> tuple[Budget, ...]:
        """Oldest first."""
        return self._of.get(workload, ())

    def held_by(self, workload: WorkloadKey) -> Budget | None:
        """The one that stays."""
        return next((budget for budget in self.of(workload) if not budget.deleting), None)

    def workload_of(self, name: str) -> WorkloadKey | None:
        return self._workload_of.get(name)

    def add(self, workload: WorkloadKey, budget: Budget) -> None:
        self._workload_of[budget.name] = workload
        self._keep(workload, [*self.of(workload), budget])
        if budget.spec.selector:
            self._file(Footprint(workload, budget.name, budget.spec.selector))

    def remove(self, budget: Budget) -> None:
        workload = self._workload_of.pop(budget.name)
        self._keep(workload, [each for each in self.of(workload) if each.name != budget.name])
        if budget.spec.selector:
            self._unfile(Footprint(workload, budget.name, budget.spec.selector))

    def refresh(self, budget: Budget) -> None:
        """Takes a new copy of a PDB whose workload and selector are unchanged."""
        workload = self._workload_of[budget.name]
        others = [each for each in self.of(workload) if each.name != budget.name]
        self._keep(workload, [*others, budget])

    def pending(self, workload: WorkloadKey) -> Footprint | None:
        return self._pending.get(workload)

    def is_name_pending(self, name: str) -> bool:
        return name in self._pending_names

    def add_pending(self, workload: WorkloadKey, name: str, selector: Selector) -> None:
        self._pending[workload] = Footprint(workload, name, selector, pending=True)
        self._pending_names.add(name)
        self._file(self._pending[workload])

    def remove_pending(self, workload: WorkloadKey) -> Footprint | None:
        if footprint := self._pending.pop(workload, None):
            self._pending_names.discard(footprint.name)
            self._unfile(footprint)
        return footprint

    def that_may_select(self, pod_pins: Pins) -> set[Footprint]:
        return self._by_selector.within(pod_pins)

    def at_least_as_narrow_as(self, pins: Pins) -> set[Footprint]:
        return self._by_selector.containing(pins)

    def agreeing_with(self, pins: Pins) -> set[Footprint]:
        return self._by_selector.agreeing(pins)

    def that_may_exclude(self, selector: Selector) -> set[Footprint]:
        """Those that may carry an exclusion on account of a workload with this selector."""
        return self._by_exclusion.agreeing(pods.selector_pins(selector))

    def _keep(self, workload: WorkloadKey, budgets: list[Budget]) -> None:
        if budgets:
            self._of[workload] = tuple(sorted(budgets, key=lambda each: (each.created, each.name)))
        else:
            del self._of[workload]

    def _file(self, footprint: Footprint) -> None:
        for index, pins in self._entries(footprint.selector):
            index.add(footprint, pins)

    def _unfile(self, footprint: Footprint) -> None:
        for index, pins in self._entries(footprint.selector):
            index.discard(footprint, pins)

    def _entries(self, selector: Selector) -> Iterator[tuple[LabelIndex[Footprint], Pins]]:
        pins = pods.selector_pins(selector)
        yield self._by_selector, pins
        for exclusion in selector.exclusions():
            yield self._by_exclusion, {**pins, exclusion.key: exclusion.values}

"""One namespace's PDBs that are someone else's, and the workloads whose pods they select.

A PDB is *stray* when it matches no workload's template. It is *in doubt* when templates don't
account for its pods: it is stray, it counts more pods than they explain, or it was last seen
selecting a pod of some other workload. Only a look at the live pods settles those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from pdbctl.core import pods
from pdbctl.core.index import LabelIndex
from pdbctl.core.model import Budget, ObjectKey, Workload, WorkloadKey
from pdbctl.core.selectors import Labels, Selector
from pdbctl.core.workloads import Workloads

# A workload to decide on again, or a PDB whose pods to look up.
Work = WorkloadKey | ObjectKey


@dataclass(slots=True)
class _Entry:
    budget: Budget
    selector: Selector
    by_template: set[WorkloadKey] = field(default_factory=set)
    by_live_pod: set[WorkloadKey] = field(default_factory=set)
    counts_more_pods: bool = False


class UserBudgets:
    def __init__(self, workloads: Workloads) -> None:
        self._workloads = workloads
        self._entries: dict[str, _Entry] = {}
        self._index: LabelIndex[str] = LabelIndex()
        self._strays: LabelIndex[str] = LabelIndex()
        self._names_covering: dict[WorkloadKey, set[str]] = {}
        self.in_doubt: set[str] = set()

    def covering(self, key: WorkloadKey) -> list[str]:
        """The names of those that select a pod of the workload."""
        names = self._names_covering.get(key, ())
        return sorted(name for name in names if not self._entries[name].budget.unreadable)

    def possibly_covering(self, workload: Workload) -> list[str]:
        strays = self._strays.agreeing(pods.workload_pins(workload)[0])
        names = {
            name for name in strays if pods.may_select_later(self._entries[name].selector, workload)
        }
        covering = self._names_covering.get(workload.key, ())
        return sorted(names | {name for name in covering if self._entries[name].budget.unreadable})

    def selecting_pod(self, labels: Labels) -> list[str]:
        names = self._index.within(pods.label_pins(labels))
        return [name for name in names if self._entries[name].selector.matches(labels)]

    def put(self, name: str, budget: Budget | None) -> set[Work]:
        """Stores or removes a PDB. Like the methods below, it returns the work that follows."""
        selector = budget and budget.spec.selector
        entry = self._entries.get(name)
        if (
            entry
            and budget
            and (entry.selector, entry.budget.unreadable) == (selector, budget.unreadable)
        ):
            unchanged = _spec_and_pod_count(entry.budget) == _spec_and_pod_count(budget)
            entry.budget = budget
            return set() if unchanged else self._recount(entry)
        work: set[Work] = set()
        if entry:
            work |= self._reach(entry)
            for key in entry.by_template | entry.by_live_pod:
                self._unlink(name, key)
            for index in (self._index, self._strays):
                index.discard(name, pods.selector_pins(entry.selector))
            self.in_doubt.discard(name)
            del self._entries[name]
        if budget and selector:
            entry = self._entries[name] = _Entry(budget, selector)
            self._index.add(name, pods.selector_pins(selector))
            for workload in self._workloads.selected_by(selector):
                matched = pods.selects(selector, workload)
                (entry.by_template if matched else entry.by_live_pod).add(workload.key)
                self._link(name, workload.key)
            self._file_as_stray(entry)
            work |= self._reach(entry) | self._recount(entry)
        return work

    def rematch(self, key: WorkloadKey) -> set[Work]:
        """Follows a workload that came, went, or changed its pods' labels."""
        workload = self._workloads.get(key)
        if workload and not workload.selector:
            workload = None
        candidates = set(self._names_covering.get(key, ()))
        if workload:
            candidates |= self._index.within(pods.workload_pins(workload)[0])
        work: set[Work] = set()
        for name in candidates:
            entry = self._entries[name]
            was_stray, matched = not entry.by_template, key in entry.by_template
            if workload and pods.selects(entry.selector, workload):
                entry.by_template.add(key)
                entry.by_live_pod.discard(key)
                self._link(name, key)
            elif workload is None:
                entry.by_template.discard(key)
                entry.by_live_pod.discard(key)
                self._unlink(name, key)
            elif matched:
                # Its old pods are taken to be selected until a look-up says otherwise.
                entry.by_template.remove(key)
                entry.by_live_pod.add(key)
                work.add(entry.budget.key)
            if was_stray != (not entry.by_template):
                self._file_as_stray(entry)
                work.update(each.key for each in self._workloads.selectable_later(entry.selector))
                work |= self._recount(entry)
            self._update_doubt(entry)
        return work

    def saw_pods_of(self, name: str, keys: Iterable[WorkloadKey], *, complete: bool) -> set[Work]:
        """Records whose live pods it selects: all of them if `complete`, otherwise some more."""
        entry = self._entries[name]
        before = entry.by_live_pod
        entry.by_live_pod = (set(keys) - entry.by_template) | (set() if complete else before)
        for key in before - entry.by_live_pod:
            self._unlink(name, key)
        for key in entry.by_live_pod - before:
            self._link(name, key)
        self._update_doubt(entry)
        return set(before ^ entry.by_live_pod)

    def recount_all(self) -> set[Work]:
        return {work for entry in self._entries.values() for work in self._recount(entry)}

    def at_risk_from(self, name: str) -> list[Workload]:
        """The workloads that a stray PDB could come to select through a label set at run time."""
        entry = self._entries.get(name)
        if entry is None or entry.by_template:
            return []
        return self._workloads.selectable_later(entry.selector)

    def _reach(self, entry: _Entry) -> set[Work]:
        at_risk = (workload.key for workload in self.at_risk_from(entry.budget.name))
        return {*entry.by_template, *entry.by_live_pod, *at_risk}

    def _recount(self, entry: _Entry) -> set[Work]:
        explained = sum(self._workloads[key].replicas for key in entry.by_template)
        entry.counts_more_pods = entry.budget.status.expected_pods > explained
        return {entry.budget.key} if self._update_doubt(entry) else set()

    def _update_doubt(self, entry: _Entry) -> bool:
        doubted = bool(not entry.by_template or entry.by_live_pod or entry.counts_more_pods)
        (self.in_doubt.add if doubted else self.in_doubt.discard)(entry.budget.name)
        return doubted

    def _file_as_stray(self, entry: _Entry) -> None:
        file = self._strays.discard if entry.by_template else self._strays.add
        file(entry.budget.name, pods.selector_pins(entry.selector))

    def _link(self, name: str, key: WorkloadKey) -> None:
        self._names_covering.setdefault(key, set()).add(name)

    def _unlink(self, name: str, key: WorkloadKey) -> None:
        self._names_covering[key].discard(name)
        if not self._names_covering[key]:
            del self._names_covering[key]


def _spec_and_pod_count(budget: Budget) -> tuple[object, ...]:
    return budget.spec, budget.status.expected_pods, budget.status.current_healthy

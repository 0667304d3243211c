"""One namespace's findings. Pods stream through; only the names of those in trouble are kept."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import ParamSpec, TypeVar

from msgspec import Struct

from pdbctl.drain import advice, eviction
from pdbctl.drain.advice import Advice, Severity
from pdbctl.drain.tally import Tally, maker_of
from pdbctl.inventory.view import MOST_BUDGETS_NAMED, NamespaceView
from pdbctl.model import limits, pods
from pdbctl.model.objects import Pod, WorkloadKey

P = ParamSpec("P")
T = TypeVar("T")


class Finding(Struct, frozen=True):
    advice: Advice
    namespace: str
    pdbs: list[str] = []
    workloads: list[str] = []
    pods: list[str] = []
    pod_count: int = 0

    @property
    def severity(self) -> Severity:
        return self.advice.code.severity


class Paced(Struct, frozen=True):
    """A budget that lets a node's pods go, but not all at once."""

    namespace: str
    pdb: str
    pods: list[str]
    at_a_time: int


@dataclass(slots=True)
class _Blocked:
    names: list[str] = field(default_factory=list)
    count: int = 0
    makers: set[str | None] = field(default_factory=set)
    any_unready: bool = False


class DrainCheck:
    def __init__(self, view: NamespaceView, namespace: str, node: str | None = None) -> None:
        self._view = view
        self._namespace = namespace
        self._node = node
        self._tallies = {name: Tally(budget) for name, budget in view.budgets.items()}
        self._blocked: defaultdict[tuple[str, ...], _Blocked] = defaultdict(_Blocked)
        self._leaving_node: defaultdict[str, list[str]] = defaultdict(list)
        self._seen: Counter[WorkloadKey] = Counter()
        self._uncovered: Counter[WorkloadKey] = Counter()
        self._uncovered_here: set[WorkloadKey] = set()
        self._has_crowded_pods = False  # some of whose PDBs went uncounted
        self._is_abandoned = False
        self.gaps: list[str] = []  # what was not checked, and why
        for budget in view.budgets.values():
            if budget.unreadable:
                self.abandon(f"PDB {budget.name} may select any pod, but {budget.unreadable}")
        for each in (view.workloads[key] for key in view.workloads):
            if each.unreadable:
                self.gaps.append(f"{each.key} in {namespace}: {each.unreadable}")

    def add(self, pod: Pod) -> None:
        if pod.unreadable:
            self.gaps.append(f"pod {self._namespace}/{pod.name}: {pod.unreadable}")
        else:
            self._try(self._add, pod)

    def findings(self) -> list[Finding]:
        """None from a namespace that could not be worked out; `gaps` then says why."""
        found = list(self._findings())
        return [] if self._is_abandoned else found

    def abandon(self, why: str) -> None:
        if not self._is_abandoned:
            self.gaps.append(f"namespace {self._namespace}: {why}")
        self._is_abandoned = True

    def _try(self, step: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            with limits.bounded():
                return None if self._is_abandoned else step(*args, **kwargs)
        except limits.TooComplexError as error:
            self.abandon(f"for some pod, {error}")
            return None

    def _add(self, pod: Pod) -> None:
        budgets = self._view.budgets_selecting(pod.labels)
        self._has_crowded_pods |= len(budgets) == MOST_BUDGETS_NAMED
        key = pods.workload_of(pod)
        workload = key and self._view.workloads.get(key)
        here = self._node in (None, pod.node)
        for budget in budgets:
            self._tallies[budget.name].add(pod, workload)
        if workload and eviction.is_alive(pod):
            self._seen[workload.key] += pod.count
            if not budgets:
                self._uncovered[workload.key] += pod.count
                if here:
                    self._uncovered_here.add(workload.key)
        if not (here and eviction.drain_would_evict(pod)):
            return
        if eviction.is_refused(pod, budgets):
            blocked = self._blocked[tuple(budget.name for budget in budgets)]
            blocked.names.append(pod.name)
            blocked.count += pod.count
            blocked.makers.add(maker_of(pod))
            blocked.any_unready |= not pod.ready
        elif self._node and budgets and pod.ready and eviction.budgets_apply_to(pod):
            self._leaving_node[budgets[0].name].append(pod.name)

    def _findings(self) -> Iterator[Finding]:
        for names, blocked in self._blocked.items():
            if found := self._try(self._blocked_finding, names, blocked):
                yield found
        for key in self._view.workloads:
            workload = self._view.workloads[key]
            if (
                workload.replicas >= 2
                and not workload.deleting
                and self._try(self._is_unprotected, key)
            ):
                warning = advice.unprotected(workload, self._uncovered[key], self._seen[key])
                yield Finding(warning, self._namespace, workloads=[str(key)])
        for name, tally in self._tallies.items():
            if not (tally.pods or self._node or self._has_crowded_pods):
                yield Finding(advice.selects_nothing(tally.budget), self._namespace, pdbs=[name])

    def paced(self) -> Iterator[Paced]:
        for name, leaving in self._leaving_node.items():
            allowed = self._view.budgets[name].status.disruptions_allowed
            if len(leaving) > allowed:
                yield Paced(self._namespace, name, sorted(leaving), allowed)

    def _blocked_finding(self, names: tuple[str, ...], blocked: _Blocked) -> Finding:
        why = advice.for_blocked_pods([self._tallies[name] for name in names], blocked.any_unready)
        makers, pod_names = sorted(filter(None, blocked.makers)), sorted(blocked.names)
        return Finding(why, self._namespace, list(names), makers, pod_names, blocked.count)

    def _is_unprotected(self, key: WorkloadKey) -> bool:
        if self._seen[key] or self._node:
            return key in self._uncovered_here
        workload = self._view.workloads[key]
        future_pod = pods.pod_labels(workload, workload.pod_labels)
        return workload.selector is not None and not self._view.budgets_selecting(future_pod)

"""One namespace's findings. Pods stream through; only the names of those in trouble are kept."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from pdbctl.drain import advice, eviction
from pdbctl.drain.advice import Advice, Severity
from pdbctl.drain.tally import Tally, maker_of
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Pod, WorkloadKey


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

    def add(self, pod: Pod) -> None:
        budgets = self._view.budgets_selecting(pod.labels)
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

    def findings(self) -> Iterator[Finding]:
        for names, blocked in self._blocked.items():
            tallies = [self._tallies[name] for name in names]
            yield Finding(
                advice.for_blocked_pods(tallies, blocked.any_unready),
                self._namespace,
                pdbs=list(names),
                workloads=sorted(filter(None, blocked.makers)),
                pods=sorted(blocked.names),
                pod_count=blocked.count,
            )
        for key in self._view.workloads:
            workload = self._view.workloads[key]
            if workload.replicas >= 2 and not workload.deleting and self._is_unprotected(key):
                warning = advice.unprotected(workload, self._uncovered[key], self._seen[key])
                yield Finding(warning, self._namespace, workloads=[str(key)])
        for name, tally in self._tallies.items():
            if not tally.pods and not self._node:
                yield Finding(advice.selects_nothing(tally.budget), self._namespace, pdbs=[name])

    def paced(self) -> Iterator[Paced]:
        for name, leaving in self._leaving_node.items():
            allowed = self._view.budgets[name].status.disruptions_allowed
            if len(leaving) > allowed:
                yield Paced(self._namespace, name, sorted(leaving), allowed)

    def _is_unprotected(self, key: WorkloadKey) -> bool:
        if self._seen[key] or self._node:
            return key in self._uncovered_here
        workload = self._view.workloads[key]
        future_pod = pods.pod_labels(workload, workload.pod_labels)
        return workload.selector is not None and not self._view.budgets_selecting(future_pod)

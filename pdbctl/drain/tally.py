"""What one PDB's pods add up to."""

from collections import Counter
from dataclasses import dataclass, field

from pdbctl.drain import eviction
from pdbctl.model import pods
from pdbctl.model.objects import Budget, Pod, Workload
from pdbctl.model.selectors import Selector

_EXAMPLES = 3


def maker_of(pod: Pod) -> str | None:
    """As Kind/name. A bare pod has none."""
    if key := pods.workload_of(pod):
        return str(key)
    return f"{pod.controller.kind}/{pod.controller.name}" if pod.controller else None


@dataclass(slots=True)
class Tally:
    budget: Budget
    pods: int = 0
    ready: int = 0
    alive: Counter[str | None] = field(default_factory=Counter)  # by maker
    workloads: dict[str, Workload] = field(default_factory=dict)  # the makers that we know
    unready_examples: list[str] = field(default_factory=list)

    def add(self, pod: Pod, workload: Workload | None) -> None:
        self.pods += pod.count
        self.ready += pod.count * (pod.ready and not pod.deleting)
        self.alive[maker_of(pod)] += pod.count * eviction.is_alive(pod)
        if workload:
            self.workloads[str(workload.key)] = workload
        if eviction.is_alive(pod) and not pod.ready and len(self.unready_examples) < _EXAMPLES:
            self.unready_examples.append(pod.name)

    @property
    def counts_pods(self) -> bool:
        """An integer minAvailable counts pods; other budgets count their controllers' replicas."""
        return isinstance(self.budget.spec.min_available, int)

    @property
    def expected(self) -> int:
        """The total that the budget is taken from."""
        budget = self.budget
        if self.counts_pods:
            return self.pods
        if budget.spec.min_available is None and budget.spec.max_unavailable is None:
            return 0
        if budget.status_is_current and budget.status.expected_pods:
            return budget.status.expected_pods
        return self._known_replicas() + self._pods_of_unknown_makers()

    @property
    def required(self) -> int:
        return self.budget.spec.required(self.expected)

    @property
    def capacity(self) -> int:
        """How many of its pods are healthy when all is well."""
        known = sum(
            workload.replicas if self._selects_all_of(workload) else self.alive[maker]
            for maker, workload in self.workloads.items()
        )
        unknown = self._pods_of_unknown_makers()
        if unknown and not self.counts_pods:
            unknown = max(unknown, self.expected - self._known_replicas())
        return known + unknown + self.alive[None]

    @property
    def never_allows(self) -> bool:
        return self.expected == 0 or self.required >= self.capacity

    @property
    def is_stale(self) -> bool:
        status = self.budget.status
        is_behind = status.current_healthy + status.being_evicted < self.ready
        return is_behind or not (self.budget.status_is_current and status.expected_pods)

    @property
    def holds_only_whole_workloads(self) -> bool:
        whole = all(map(self._selects_all_of, self.workloads.values()))
        return whole and self.alive.keys() == self.workloads.keys()

    def _known_replicas(self) -> int:
        return sum(workload.replicas for workload in self.workloads.values())

    def _pods_of_unknown_makers(self) -> int:
        return sum(
            self.alive[maker] for maker in self.alive.keys() - self.workloads.keys() if maker
        )

    def _selects_all_of(self, workload: Workload) -> bool:
        selector = self.budget.spec.selector or Selector()
        return all(map(selector.matches, pods.all_pods(workload, selector)))

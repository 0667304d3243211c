"""A snapshot of just what bears on one node's pods, made from the caches with no request.

One of the whole cluster would take half a second. This one has the node's pods, the other pods of
each PDB that refuses one of those, and all their siblings, workloads and PDBs.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from pdbctl.drain.snapshot import Objects, Snapshot
from pdbctl.inventory.view import NamespaceView
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Budget, Kind, Node, Pod, Workload, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.policy.config import Config
from pdbctl.tracking.pods import PodIndex, WorkloadName

Views = Callable[[str], NamespaceView]  # by namespace, in scope or not


def of_node(node: Node, pods: PodIndex, views: Views, config: Config, now: float) -> Snapshot:
    here: dict[str, list[Pod]] = {}
    for pod in pods.on_node(node.name):
        if pod.is_drainable:
            here.setdefault(pod.namespace, []).append(pod)
    related = {name: _Related(views(name), pods, own) for name, own in here.items()}
    return replace(_snapshot_of(related, config, now), nodes=[node])


def of_workload(
    workload: WorkloadName, pods: PodIndex, views: Views, config: Config, now: float
) -> Snapshot:
    """A snapshot of the workload's pods, and of all others that a refusing PDB links to them."""
    included: set[WorkloadName] = set()
    linked = {workload}
    related = _Related(views(workload.namespace), pods, [])
    while not linked <= included:
        included |= linked
        related = _Related(related.view, pods, [pod for name in included for pod in pods.of(name)])
        linked = set(map(WorkloadName.of, related.pods.values()))
    return _snapshot_of({workload.namespace: related}, config, now)


def _snapshot_of(related: dict[str, "_Related"], config: Config, now: float) -> Snapshot:
    # A drain meets a Rollout's pods and its PDB, whether or not pdbctl manages Rollouts.
    config = replace(config, kinds=tuple(Kind))
    namespaces = [part.view.namespace for part in related.values() if part.view.namespace]
    objects: Objects = []
    for part in related.values():
        objects += (*part.workloads.values(), *part.budgets.values())
    snapshot = Snapshot.of(config, now, namespaces, objects)
    pods = (pod for part in related.values() for pod in part.pods.values())
    snapshot = snapshot.with_pods(config, pods)
    for name, part in related.items():
        if part.too_complex:
            snapshot.pods[name].too_complex = part.too_complex
    return snapshot


class _Related:
    """What bears on some pods of one namespace."""

    def __init__(self, view: NamespaceView, index: PodIndex, here: list[Pod]) -> None:
        self.view = view
        self.pods = {pod.name: pod for pod in here}
        self.budgets: dict[str, Budget] = {}
        self.workloads: dict[WorkloadKey, Workload] = {}
        self.too_complex = ""  # why some pod's PDBs could not be found, if so
        self._index = index
        self._budgets_by_labels: dict[int, list[Budget]] = {}  # by `id`, which replicas share
        try:
            self._add_pods_under(self._refusing(here))
            self._add_siblings()
        except TooComplexError as error:
            self.too_complex = str(error)

    def _refusing(self, here: list[Pod]) -> list[Budget]:
        refusing = []
        for pod in here:
            budgets = self._budgets_over(pod)
            if len(budgets) > 1 or any(map(_is_shut, budgets)):
                refusing += budgets
        return refusing

    def _add_pods_under(self, waiting: list[Budget]) -> None:
        """Adds the pods of these PDBs, and of any that shares a pod, since a fix edits them all."""
        done = set[str]()
        while waiting:
            budget = waiting.pop()
            selector = budget.spec.selector
            if budget.name in done or selector is None:
                continue
            done.add(budget.name)
            self._add_workloads(self.view.workloads.each_selected_by(selector))
            for pod in self._index.selected_by(budget.namespace, selector):
                self.pods[pod.name] = pod
                waiting += (other for other in self._budgets_over(pod) if other.name not in done)

    def _add_siblings(self) -> None:
        one_of_each = {pod.controller: pod for pod in self.pods.values() if pod.controller}
        for pod in one_of_each.values():
            key = workload_of(pod)
            self._add_workloads([self.view.workloads.get(key) if key else None])
            for sibling in self._index.of(WorkloadName.of(pod)):
                self.pods[sibling.name] = sibling
                self._budgets_over(sibling)

    def _add_workloads(self, workloads: Iterable[Workload | None]) -> None:
        for workload in workloads:
            if workload is None:
                continue
            self.workloads[workload.key] = workload
            if workload.template_from:
                self._add_workloads([self.view.workloads.get(workload.template_from)])

    def _budgets_over(self, pod: Pod) -> list[Budget]:
        """The PDBs that select the pod, which are also added to `budgets`."""
        if id(pod.labels) not in self._budgets_by_labels:
            with self.view.limit:
                budgets = self.view.budgets_selecting(pod.labels)
            self._budgets_by_labels[id(pod.labels)] = budgets
            self.budgets |= {budget.name: budget for budget in budgets}
        return self._budgets_by_labels[id(pod.labels)]


def _is_shut(budget: Budget) -> bool:
    """Whether it would refuse an eviction now."""
    return budget.status.disruptions_allowed <= 0 or not budget.status_is_current

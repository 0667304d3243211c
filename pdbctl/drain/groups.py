"""A namespace's pods, grouped by their controller and by the PDBs that select them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Owner, Pod, Workload

_HELM_HOOK = "Hook"  # stands in for the kind of a Helm hook pod's controller, since it has none
# The API groups of the kinds that pdbctl knows by name. An old object may still name `extensions`.
_GROUPS_OF_KIND = {
    "CronJob": ("batch",),
    "DaemonSet": ("apps", "extensions"),
    "Deployment": ("apps",),
    "Job": ("batch",),
    "ReplicaSet": ("apps", "extensions"),
    "ReplicationController": (),
    "Rollout": ("argoproj.io",),
    "StatefulSet": ("apps",),
    _HELM_HOOK: (),
}


def controller_of(pod: Pod) -> tuple[str, str]:
    """The kind and name of its workload, or else of its owner. A bare pod has neither.

    A namesake of a kind that pdbctl knows, such as OpenKruise's StatefulSet, is Kind.group.
    """
    owner = pod.controller
    if owner is None:
        kind = _HELM_HOOK if pod.is_helm_hook else ""
        return kind, ""
    if group := _foreign_group(owner):
        return f"{owner.kind}.{group}", owner.name
    if key := pods.workload_of(pod):
        return key.kind, key.name
    return owner.kind, owner.name


def _foreign_group(owner: Owner) -> str:
    """The owner's API group if its kind is a namesake of a known one, or else nothing."""
    group, _, _ = owner.api_version.rpartition("/")
    if owner.kind in _GROUPS_OF_KIND and group not in _GROUPS_OF_KIND[owner.kind]:
        return group
    return ""


@dataclass(eq=False)
class PodGroup:
    """The pods of one controller that the same PDBs select. It counts them when first asked."""

    kind: str
    name: str
    budgets: tuple[str, ...]
    workload: Workload | None  # None if the controller is of a kind that pdbctl doesn't read
    pods: list[Pod] = field(default_factory=list)

    @property
    def controller(self) -> str | None:
        """As Kind/name, or None for bare pods."""
        return f"{self.kind}/{self.name}" if self.name else None

    @property
    def runs_to_completion(self) -> bool:
        """Whether it is a Helm hook or a Job, even of another API group such as Volcano's."""
        return self.kind == _HELM_HOOK or self.kind.partition(".")[0] in ("CronJob", "Job")

    @property
    def is_a_daemon_set(self) -> bool:
        """Whether it is one of any API group, since `Pod.is_drainable` goes by the kind alone."""
        return self.kind.partition(".")[0] == "DaemonSet"

    @property
    def is_replica(self) -> bool:
        """Whether its pods are what a PDB is for, unlike a Job's or a DaemonSet's."""
        return not self.runs_to_completion and not self.is_a_daemon_set

    @cached_property
    def active(self) -> int:
        return sum(pod.count for pod in self.pods if pod.is_active)

    @cached_property
    def ready(self) -> int:
        return sum(pod.count for pod in self.pods if pod.is_active and pod.ready)

    @cached_property
    def terminating(self) -> int:
        return sum(pod.count for pod in self.pods if pod.deleting)

    @cached_property
    def nodes_of_ready_pods(self) -> set[str]:
        return {pod.node for pod in self.pods if pod.is_active and pod.ready}

    @cached_property
    def labels_on_all(self) -> dict[str, str]:
        return dict(set.intersection(*(set(pod.labels.items()) for pod in self.pods)))


class PodGroups:
    """One namespace's groups. A loader adds every pod before anything reads them."""

    def __init__(self, view: NamespaceView) -> None:
        self.view = view
        self._groups: dict[tuple[str, str, tuple[str, ...]], PodGroup] = {}
        self._group_of: dict[int, PodGroup] = {}  # by `id`, since simulated pods share names
        self._budgets_by_labels: dict[int, tuple[str, ...]] = {}  # by `id` too
        self.by_controller: defaultdict[str | None, list[PodGroup]] = defaultdict(list)
        self.by_budget: defaultdict[str, list[PodGroup]] = defaultdict(list)
        self.unreadable: list[Pod] = []
        self.too_complex = ""  # why some pod's PDBs could not be found, if so

    def __iter__(self) -> Iterator[PodGroup]:
        return iter(self._groups.values())

    def add(self, pod: Pod) -> None:
        if pod.unreadable:
            self.unreadable.append(pod)
        elif not self.too_complex:
            try:
                self._add(pod, self._budgets_of_a_new(pod))
            except TooComplexError as error:
                self.too_complex = str(error)

    def regrouped(self) -> "PodGroups":
        """The same pods, for when the view's PDBs have changed."""
        groups = PodGroups(self.view)
        for pod in chain(self.unreadable, *(group.pods for group in self)):
            groups.add(pod)
        return groups

    def budgets_of(self, pod: Pod) -> tuple[str, ...]:
        """The names of the PDBs that select it. For a pod that was not added, this may raise."""
        group = self._group_of.get(id(pod))
        return group.budgets if group else self._budgets_selecting(pod)

    def _budgets_of_a_new(self, pod: Pod) -> tuple[str, ...]:
        """The pod's PDBs. Replicas share one mapping of labels, so they are matched only once."""
        if id(pod.labels) not in self._budgets_by_labels:
            self._budgets_by_labels[id(pod.labels)] = self._budgets_selecting(pod)
        return self._budgets_by_labels[id(pod.labels)]

    def _budgets_selecting(self, pod: Pod) -> tuple[str, ...]:
        with self.view.limit:
            return tuple(budget.name for budget in self.view.budgets_selecting(pod.labels))

    def _add(self, pod: Pod, budgets: tuple[str, ...]) -> None:
        kind, name = controller_of(pod)
        group = self._groups.get((kind, name, budgets))
        if group is None:
            owner = pods.workload_of(pod)
            workload = self.view.workloads.get(owner) if owner and owner.kind == kind else None
            group = PodGroup(kind, name, budgets, workload)
            self._groups[kind, name, budgets] = group
            self.by_controller[group.controller].append(group)
            for budget in budgets:
                self.by_budget[budget].append(group)
        group.pods.append(pod)
        self._group_of[id(pod)] = group

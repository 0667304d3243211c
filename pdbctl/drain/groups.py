"""A namespace's pods, grouped by their controller and by the PDBs that select them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod, Workload

_HELM_HOOK = "Hook"  # stands in for the kind of a Helm hook pod's controller, since it has none


def controller_of(pod: Pod) -> tuple[str, str]:
    """The kind and name of its workload, or else of its owner. A bare pod has neither."""
    if key := pods.workload_of(pod):
        return key.kind, key.name
    if pod.controller:
        return pod.controller.kind, pod.controller.name
    return _HELM_HOOK if pod.is_helm_hook else "", ""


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
        return self.kind in ("CronJob", "Job", _HELM_HOOK)

    @property
    def is_replica(self) -> bool:
        """Whether its pods are what a PDB is for, unlike a Job's or a DaemonSet's."""
        return not self.runs_to_completion and self.kind != "DaemonSet"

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
    """A loader adds every pod before anything reads the groups."""

    def __init__(self, view: NamespaceView) -> None:
        self.view = view
        self._groups: dict[tuple[str, str, tuple[str, ...]], PodGroup] = {}
        self._group_of: dict[int, PodGroup] = {}  # by `id`, since simulated pods share names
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
                self._add(pod, self._budgets_selecting(pod))
            except TooComplexError as error:
                self.too_complex = str(error)

    def budgets_of(self, pod: Pod) -> tuple[str, ...]:
        """The names of the PDBs that select it. For a pod that was not added, this may raise."""
        group = self._group_of.get(id(pod))
        return group.budgets if group else self._budgets_selecting(pod)

    def _budgets_selecting(self, pod: Pod) -> tuple[str, ...]:
        with self.view.limit:
            return tuple(each.name for each in self.view.budgets_selecting(pod.labels))

    def _add(self, pod: Pod, budgets: tuple[str, ...]) -> None:
        key = (*controller_of(pod), budgets)
        if (group := self._groups.get(key)) is None:
            owner = pods.workload_of(pod)
            group = self._groups[key] = PodGroup(*key, owner and self.view.workloads.get(owner))
            self.by_controller[group.controller].append(group)
            for name in budgets:
                self.by_budget[name].append(group)
        group.pods.append(pod)
        self._group_of[id(pod)] = group

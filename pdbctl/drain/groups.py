"""A namespace's pods, summed up by what made them and which PDBs select them."""

from dataclasses import dataclass, field

from pdbctl.drain import eviction
from pdbctl.model import pods
from pdbctl.model.objects import Pod, Workload
from pdbctl.model.selectors import Labels

_EXAMPLES = 3
_REVISION_LABELS = ("pod-template-hash", "rollouts-pod-template-hash", pods.REVISION_HASH)
# Their pods end by themselves.
_SHORT_LIVED = ("CronJob", "Job", "Hook")


def maker_of(pod: Pod) -> tuple[str, str]:
    """Its kind and name. A bare pod has neither."""
    if key := pods.workload_of(pod):
        return key.kind, key.name
    if pod.controller:
        return pod.controller.kind, pod.controller.name
    return "Hook" * pod.is_helm_hook, ""


@dataclass(slots=True, eq=False)
class Group:
    """Pods of one maker that are under the same PDBs."""

    kind: str
    name: str
    budgets: tuple[str, ...]
    workload: Workload | None
    common_labels: Labels  # those that all of them have
    other_labels: frozenset[tuple[str, str]] = frozenset()
    alive: int = 0
    ready: int = 0
    terminating: int = 0
    revisions: tuple[str, ...] = ()  # two at most
    ready_on: tuple[str, ...] = ()  # nodes; two at most
    unready_examples: tuple[str, ...] = ()
    unschedulable: Pod | None = None
    # Of those that the drain in question would evict:
    here: int = 0
    leaving: list[str] = field(default_factory=list)  # ready, and allowed to go
    blocked: list[str] = field(default_factory=list)
    blocked_count: int = 0
    has_blocked_unready: bool = False

    @property
    def maker(self) -> str | None:
        return f"{self.kind}/{self.name}" if self.name else None

    @property
    def is_short_lived(self) -> bool:
        return self.kind in _SHORT_LIVED

    @property
    def is_replica(self) -> bool:
        """Whether its pods are what a budget is for, unlike a Job's or a DaemonSet's."""
        return not self.is_short_lived and self.kind != "DaemonSet"

    def may_have(self, key: str, value: str) -> bool:
        return self.common_labels.get(key) == value or (key, value) in self.other_labels

    def add(self, pod: Pod) -> None:
        self._add_labels(pod.labels)
        revision = next((pod.labels[key] for key in _REVISION_LABELS if key in pod.labels), None)
        if revision and revision not in self.revisions:
            self.revisions = (*self.revisions, revision)[:2]
        self.terminating += pod.count * pod.deleting
        if not eviction.is_alive(pod):
            return
        self.alive += pod.count
        if pod.ready:
            self.ready += pod.count
            if pod.node not in self.ready_on:
                self.ready_on = (*self.ready_on, pod.node)[:2]
        else:
            self.unready_examples = (*self.unready_examples, pod.name)[:_EXAMPLES]
            self.unschedulable = self.unschedulable or (pod if pod.unschedulable else None)

    def _add_labels(self, labels: Labels) -> None:
        if labels != self.common_labels:
            differing = labels.items() ^ self.common_labels.items()
            self.common_labels = dict(labels.items() & self.common_labels.items())
            if lasting := {pair for pair in differing if pair[0] not in pods.SET_BY_CONTROLLERS}:
                self.other_labels |= lasting if len(self.other_labels) < 1000 else frozenset()

"""The causes that *pin* nodes, which is to keep them from being drained, and how long each has.

A cause is reported once, however many nodes it pins. Causes are looked for one workload at a time.
Several workloads may share one, such as a PDB over them all, so each keeps its own part of that
cause's nodes.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.pins import NodePins
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.view import NamespaceView
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod
from pdbctl.tracking.pods import WorkloadName

# A pin that no pod causes, such as a node's own annotation, is filed under this made-up workload.
NODES = WorkloadName("", "Node", "")


class CauseKey(NamedTuple):
    namespace: str
    pdbs: tuple[str, ...]
    workload: str  # only where no PDB is the cause
    code: Code

    @classmethod
    def of(cls, finding: Finding) -> "CauseKey":
        if finding.pdbs or not finding.pods:
            return cls(finding.namespace, finding.pdbs, "", finding.code)
        workload = next(iter(finding.workloads), f"Pod/{finding.pods[0]}")
        return cls(finding.namespace, (), workload, finding.code)


@dataclass(eq=False)
class PinCause:
    key: CauseKey
    finding: Finding  # as last seen
    since: float
    is_told: bool = False
    nodes_by_workload: dict[WorkloadName, set[str]] = field(default_factory=dict)

    @property
    def nodes(self) -> list[str]:
        return sorted(set[str]().union(*self.nodes_by_workload.values()))

    @property
    def pdb(self) -> str | None:
        return next(iter(self.key.pdbs), None)

    @property
    def workload(self) -> str | None:
        return self.key.workload or next(iter(self.finding.workloads), None)


class Changes(NamedTuple):
    pinned: list[PinCause]
    unpinned: list[PinCause]
    next_due: float


class Causes:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._by_key: dict[CauseKey, PinCause] = {}
        self._by_workload: dict[WorkloadName, set[PinCause]] = {}

    def told(self) -> Iterator[PinCause]:
        return (cause for cause in self._by_key.values() if cause.is_told)

    def looked(
        self,
        workloads: Collection[WorkloadName],
        owners: Mapping[str, WorkloadName],
        pins: NodePins,
        now: float,
    ) -> Changes:
        """Replaces these workloads' pins with `pins`, and returns what is to be reported.

        `owners` gives each pod's workload, by the pod's name.
        """
        before = {cause for workload in workloads for cause in self._forget(workload)}
        present: dict[PinCause, None] = {}  # This is a set that keeps its order.
        for node, own in pins.items():
            for pin in own:
                cause = self._cause_of(pin.finding, now)
                present[cause] = None
                for workload in {owners[pod] for pod in pin.finding.pods} or {NODES}:
                    cause.nodes_by_workload.setdefault(workload, set()).add(node)
                    self._by_workload.setdefault(workload, set()).add(cause)
        ended = [cause for cause in before if not cause.nodes_by_workload]
        for cause in ended:
            del self._by_key[cause.key]
        untold = [cause for cause in present if not cause.is_told]
        due = [cause for cause in untold if cause.since + self._patience <= now]
        for cause in due:
            cause.is_told = True
        next_due = min(
            (cause.since + self._patience for cause in untold if not cause.is_told),
            default=math.inf,
        )
        return Changes(due, [cause for cause in ended if cause.is_told], next_due)

    def _forget(self, workload: WorkloadName) -> set[PinCause]:
        causes = self._by_workload.pop(workload, set())
        for cause in causes:
            del cause.nodes_by_workload[workload]
        return causes

    def _cause_of(self, finding: Finding, now: float) -> PinCause:
        key = CauseKey.of(finding)
        cause = self._by_key.setdefault(key, PinCause(key, finding, since=now))
        cause.finding = finding
        return cause


def might_pin(view: NamespaceView, pods: Collection[Pod]) -> bool:
    """Whether one workload's pods are worth a full look. It needs no snapshot, and few are."""
    if any(pod.holds_karpenter_for == math.inf for pod in pods):
        return True
    distinct_labels = {id(pod.labels): pod.labels for pod in pods}  # Replicas share one dict.
    for labels in distinct_labels.values():
        with suppress(TooComplexError), view.limit:
            budgets = view.budgets_selecting(labels)
            is_refused = any(budget.status.disruptions_allowed <= 0 for budget in budgets)
            if len(budgets) > 1 or is_refused:
                return True
    return False


def owners_in(snapshot: Snapshot) -> dict[str, WorkloadName]:
    """For a snapshot of one namespace: each pod's workload, by the pod's name."""
    return {pod.name: WorkloadName.of(pod) for pod in snapshot.all_pods()}

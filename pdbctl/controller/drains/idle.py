"""The pods that stay on a draining node although no block names them."""

import math
from collections.abc import Container, Mapping
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.rules import stalls
from pdbctl.controller.drains.observer import Sight
from pdbctl.controller.drains.progress import NodeProgress
from pdbctl.controller.drains.timers import BlockKey, Observation


class IdleReport(NamedTuple):
    seconds: float
    pods: list[str]  # as namespace/name
    notices: list[Finding]  # about those pods
    notes: list[str]


class IdlePods:
    """Nothing is said of them while the drain moves, since a drainer may take pods in turns."""

    def __init__(self, progress: NodeProgress, patience: float) -> None:
        self._progress, self._patience = progress, patience
        self._sights: Mapping[str, Sight] = {}
        self._uids: set[str] = set()
        self._still_since = self._reported_at = -math.inf

    def update(self, sights: Mapping[str, Sight], now: float) -> None:
        uids = {pod.uid for each in sights.values() for pod in each.unexplained}
        # The drainer has yet to try again a pod whose block has only just ended.
        moved_at = self._progress.moved_at if uids <= self._uids else now
        self._sights, self._uids, self._still_since = sights, uids, max(self._still_since, moved_at)

    def next_due(self, now: float) -> float:
        return self._due_at if self._uids and now < self._due_at else math.inf

    def is_due(self, now: float) -> bool:
        return bool(self._uids) and self._reported_at < self._due_at <= now

    def not_evicted(self, known: Container[BlockKey], now: float) -> dict[BlockKey, Observation]:
        """Blocks for the pods that a drainer has passed over. Those that are `known` go on."""
        found, met = {}, self._progress.met_by_drainer or ()
        for namespace, sight in self._sights.items():
            staying = (it for it in sight.unexplained if it.uid in met and not it.deleting)
            pods = [each for each in staying if each.name not in sight.surging]
            key, age = BlockKey(namespace, code=Code.NOT_EVICTED), now - self._still_since
            if pods and (now >= self._due_at or key in known):
                finding, uids = stalls.not_evicted(pods, sight.notices), (it.uid for it in pods)
                found[key] = Observation(finding, frozenset(uids), notes=sight.notes, age=age)
        return found

    def take_report(self, blocks: Mapping[BlockKey, Observation], now: float) -> IdleReport | None:
        """The rest of them, once for each time that the drain comes to a stop."""
        if not self.is_due(now):
            return None
        self._reported_at = now
        notes = dict.fromkeys(note for each in self._sights.values() for note in each.notes)
        report = IdleReport(now - self._still_since, [], [], list(notes))
        for namespace, sight in sorted(self._sights.items()):
            block = blocks.get(BlockKey(namespace, code=Code.NOT_EVICTED))
            names = {it.name for it in sight.unexplained} - set(block.finding.pods if block else ())
            report.pods.extend(f"{namespace}/{name}" for name in sorted(names))
            report.notices.extend(each for each in sight.notices if names.issuperset(each.pods))
        return report if report.pods else None

    @property
    def _due_at(self) -> float:
        return self._still_since + self._patience

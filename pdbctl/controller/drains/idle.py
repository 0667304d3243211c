"""The pods that stay on a draining node although no block names them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.rules import stalls
from pdbctl.controller.drains.observer import Sight
from pdbctl.controller.drains.progress import NodeProgress
from pdbctl.controller.drains.timers import BlockKey, Blocks, Observation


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
        self._unexplained_since: dict[str, float] = {}  # by UID, with no break
        self._still_since = -math.inf
        # These two are UIDs since `_still_since`.
        self._seen: set[str] = set()
        self._reported: set[str] = set()

    def update(self, sights: Mapping[str, Sight], now: float) -> None:
        before, self._sights = self._unexplained_since, sights
        uids = {pod.uid for each in sights.values() for pod in each.unexplained}
        self._unexplained_since = {uid: before.get(uid, now) for uid in uids}
        if self._progress.moved_at > self._still_since:
            self._still_since, self._seen, self._reported = self._progress.moved_at, set(), set()
        # The drainer has yet to try again a pod whose block has only just ended. That counts once
        # for each pod, or a PDB that keeps opening and shutting would silence the node.
        if any(uid not in self._seen and uid not in before for uid in uids):
            self._still_since = now
        self._seen |= uids

    def next_due(self, now: float) -> float:
        times = [self._due_at, *map(self._passed_over_at, self._unexplained_since)]
        return min((it for it in times if it > now and self._unexplained_since), default=math.inf)

    def is_due(self, now: float) -> bool:
        return self._due_at <= now and not self._reported.issuperset(self._unexplained_since)

    def not_evicted(self, known: Blocks, now: float) -> dict[BlockKey, Observation]:
        """Blocks for the pods that a drainer has passed over. Those that are `known` go on."""
        found, met = {}, self._progress.met_by_drainer or ()
        for namespace, sight in self._sights.items():
            key = BlockKey(namespace, code=Code.NOT_EVICTED)
            named = known[key].latest.pods if key in known else ()
            staying = (it for it in sight.unexplained if it.uid in met and not it.deleting)
            late = (it for it in staying if it.uid in named or self._passed_over_at(it.uid) <= now)
            if pods := [each for each in late if each.name not in sight.surging]:
                finding, uids = stalls.not_evicted(pods, sight.notices), [it.uid for it in pods]
                age = now - min(map(self._passed_over_at, uids)) + self._patience
                found[key] = Observation(finding, frozenset(uids), notes=sight.notes, age=age)
        return found

    def take_report(self, blocks: Mapping[BlockKey, Observation], now: float) -> IdleReport | None:
        """The rest of them, each once for each time that the drain comes to a stop."""
        if not self.is_due(now):
            return None
        self._reported.update(self._unexplained_since)
        notes = dict.fromkeys(note for each in self._sights.values() for note in each.notes)
        report = IdleReport(now - self._still_since, [], [], list(notes))
        for namespace, sight in sorted(self._sights.items()):
            block = blocks.get(BlockKey(namespace, code=Code.NOT_EVICTED))
            names = {it.name for it in sight.unexplained} - set(block.finding.pods if block else ())
            report.pods.extend(f"{namespace}/{name}" for name in sorted(names))
            report.notices.extend(each for each in sight.notices if names.issuperset(each.pods))
        return report if report.pods else None

    def _passed_over_at(self, uid: str) -> float:
        return max(self._progress.moved_at, self._unexplained_since[uid]) + self._patience

    @property
    def _due_at(self) -> float:
        return self._still_since + self._patience

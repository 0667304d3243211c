"""The pods that stay on a draining node although no block names them.

Once the drain has stood still for the patience, each is one of two things. A pod that was there
when the drainer began to evict has been *passed over*, which is a block of its own. Any other is
only *idle*, as on a node that was cordoned and never drained, and is reported once.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.rules import stalls
from pdbctl.model.objects import Pod
from pdbctl.tracking.blocks import BlockKey, Blocks, Observation
from pdbctl.tracking.sight import Sight


@dataclass
class Progress:
    """Whether a node's drain is moving, and whether anyone has evicted a pod from it at all."""

    moved_at: float = -math.inf  # when a pod last went, or began to terminate
    # These are UIDs. kubectl skips any pod that comes to the node later.
    pods_at_first_eviction: frozenset[str] = frozenset()


class IdleReport(NamedTuple):
    seconds: float
    pods: list[str]  # as namespace/name
    notices: list[Finding]  # about those pods
    notes: list[str]


class IdlePods:
    """Times the unexplained pods. It is silent while the drain moves, as pods may go in turns."""

    def __init__(self, progress: Progress, patience: float) -> None:
        self._progress = progress
        self._patience = patience
        self._sight = Sight()
        self._unexplained_since: dict[str, float] = {}  # by UID, with no break
        self._still_since = -math.inf
        # The UIDs of the pods that were seen, and reported, since the drain last moved.
        self._seen: set[str] = set()
        self._reported: set[str] = set()

    def update(self, sight: Sight, now: float) -> None:
        before = self._unexplained_since
        uids = {pod.uid for pod in sight.unexplained}
        self._sight = sight
        self._unexplained_since = {uid: before.get(uid, now) for uid in uids}
        if self._progress.moved_at > self._still_since:
            self._still_since = self._progress.moved_at
            self._seen.clear()
            self._reported.clear()
        # The drainer has yet to try again a pod whose block has only just ended. That counts once
        # for each pod, or a PDB that keeps opening and shutting would silence the node.
        if uids - self._seen - before.keys():
            self._still_since = now
        self._seen |= uids

    def next_due(self, now: float) -> float:
        if not self._unexplained_since:
            return math.inf
        moments = [self._due_at, *map(self._passed_over_at, self._unexplained_since)]
        return min((moment for moment in moments if moment > now), default=math.inf)

    def not_evicted(self, blocks: Blocks, now: float) -> dict[BlockKey, Observation]:
        """A block for each namespace's passed-over pods, with any that `blocks` has as such."""
        passed_over: dict[BlockKey, list[Pod]] = {}
        for pod in self._sight.unexplained:
            key = BlockKey(pod.namespace, code=Code.NOT_EVICTED)
            is_in_the_block = key in blocks and pod.uid in blocks[key].latest.pods
            is_late = is_in_the_block or self._passed_over_at(pod.uid) <= now
            if is_late and self._is_the_drainers_to_evict(pod):
                passed_over.setdefault(key, []).append(pod)
        return {key: self._observe(pods, now) for key, pods in passed_over.items()}

    def take_report(self, blocks: Mapping[BlockKey, Observation], now: float) -> IdleReport | None:
        """The idle pods, if a report is due. Each is reported once whenever the drain stops."""
        if now < self._due_at or self._reported.issuperset(self._unexplained_since):
            return None
        self._reported.update(self._unexplained_since)
        in_a_block = {uid for key in blocks if not key.pdb for uid in blocks[key].pods}
        left = {pod.key for pod in self._sight.unexplained if pod.uid not in in_a_block}
        if not left:
            return None
        return IdleReport(
            seconds=now - self._still_since,
            pods=["/".join(key) for key in sorted(left)],
            notices=[
                notice for notice in self._sight.notices if (notice.namespace, *notice.pods) in left
            ],
            notes=self._sight.notes,
        )

    def _is_the_drainers_to_evict(self, pod: Pod) -> bool:
        if pod.deleting or pod.key in self._sight.surging:
            return False
        return pod.uid in self._progress.pods_at_first_eviction

    def _observe(self, pods: list[Pod], now: float) -> Observation:
        namespace = pods[0].namespace
        hints = [notice for notice in self._sight.notices if notice.namespace == namespace]
        first_passed_over = min(self._passed_over_at(pod.uid) for pod in pods)
        return Observation(
            stalls.not_evicted(pods, hints),
            pods=frozenset(pod.uid for pod in pods),
            notes=self._sight.notes,
            age=now - first_passed_over + self._patience,
        )

    def _passed_over_at(self, uid: str) -> float:
        return max(self._progress.moved_at, self._unexplained_since[uid]) + self._patience

    @property
    def _due_at(self) -> float:
        return self._still_since + self._patience

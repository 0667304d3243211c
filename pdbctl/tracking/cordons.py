"""One node, from the moment that it is marked as draining until it no longer is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from pdbctl.check.codes import Code
from pdbctl.model.objects import Node, Pod
from pdbctl.tracking import news
from pdbctl.tracking.blocks import Blocks, BlockTimers
from pdbctl.tracking.idle import IdlePods, Progress
from pdbctl.tracking.outages import Darkness
from pdbctl.tracking.record import BlockName, Drain
from pdbctl.tracking.sight import Sight

DRAINED = "drained"
CANCELLED = "cancelled"
NODE_DELETED = "node_deleted"
_RELEASED = "released"


@dataclass(eq=False)
class Departure:
    """One step of a pod's leaving: it is detached, it is deleted, or it has gone.

    A pod with no grace period takes the last two steps at once.
    """

    pod: Pod
    moment: float
    is_detached: bool = False  # in this step
    is_deleted: bool = False  # it has begun to terminate, in this step
    has_gone: bool = False
    is_late: bool = False  # only a list showed it
    was_surged: bool = False  # its replacement was serving by then
    darkness: Darkness | None = None  # if it was its workload's last serving pod


class Cordon:
    """One node's cordon. Its drain begins when it has a pod to evict, and ends when it has none.

    The node may stay cordoned after that, so its pods' blocks and outages are still followed.
    """

    def __init__(
        self,
        node: Node,
        timers: BlockTimers,
        patience: float,
        tell: Callable[[news.News], None],
        now: float,
    ) -> None:
        self.node = node
        self.seen_at = now
        self.drain: Drain | None = None
        self.pods: set[str] = set()  # the UIDs of those that a drain would evict
        self.timers = timers
        self.ended_at = math.inf
        self.ending = CANCELLED
        self.lost_at: dict[int, float] = {}  # when it last lost a pod, by that pod's priority
        self.surged_at: list[float] = []  # when each pod that surge moved began to terminate
        self.name_is_reused = False  # its node was deleted, and another has registered
        self._marked_at = node.marked_at  # a later taint moves the node's own
        self._progress = Progress()
        self._idle = IdlePods(self._progress, patience)
        self._first_left_at = math.inf
        self._tell = tell

    @property
    def is_under_way(self) -> bool:
        return self.drain is not None and self.drain.outcome is None

    @property
    def has_ended(self) -> bool:
        return self.ended_at < math.inf

    def came_before(self, departure: Departure) -> bool:
        """Whether the node was marked before the pod began to terminate, or that is not known.

        Both stamps come from the API server's own clock.
        """
        stamp = departure.pod.terminating_since
        return stamp is None or stamp >= self._marked_at

    def begin_drain(self, moment: float, *, approximate: bool) -> Drain:
        self.drain = Drain(
            node=self.node.name,
            node_uid=self.node.uid,
            started=round(moment, 3),
            pods_left=len(self.pods),
            approximate=approximate,
            waiting=True,
        )
        self._tell(news.DrainStarted(self.drain, len(self.pods)))
        return self.drain

    def arrive(self, pod: Pod) -> None:
        self.pods.add(pod.uid)
        if self.drain and self.is_under_way:
            self.drain.pods_left = len(self.pods)

    def depart(self, departure: Departure, now: float) -> None:
        pod = departure.pod
        moment = min(departure.moment, self.ended_at)
        if pod.was_evicted and not self._progress.pods_at_first_eviction:
            self._progress.pods_at_first_eviction = frozenset(self.pods)
        if departure.is_deleted or departure.is_detached:
            self.lost_at[pod.priority] = moment
        if departure.is_deleted:
            self._first_left_at = min(self._first_left_at, moment)
        if departure.is_deleted or departure.has_gone:
            self._progress.moved_at = max(self._progress.moved_at, moment)
            released = self.timers.release(pod.uid, has_gone=departure.has_gone)
            self._tell_ended(released, _RELEASED, now)
        if departure.has_gone:
            self.pods.discard(pod.uid)
        if self.drain and self.is_under_way:
            self._count(self.drain, departure, moment)

    def look(self, sight: Sight, now: float) -> bool:
        """Takes what a look has found. True if that changes the record."""
        self._idle.update(sight, now)
        seen = sight.blocks | self._idle.not_evicted(self.timers.blocks, now)
        for key, block in self.timers.blocks.items():
            if key.namespace in sight.not_checked and block.is_reported:
                seen.setdefault(key, block.latest)  # not knowing is no sign that it has ended
        due, ended = self.timers.update(seen, now)
        self._tell_ended(self._without_those_that_go_on(ended), _RELEASED, now)
        for key, block in due.items():
            self._tell(news.DrainBlocked(self.node, key, block))
        if report := self._idle.take_report(seen, now):
            self._tell(news.Idle(self.node, report))
        if not (self.drain and self.is_under_way):
            return False
        for block in due.values():
            self.drain.stop_waiting(block.since)
        blocks_have_changed = self.drain.note_blocks(self._blocks_to_record(), now)
        return blocks_have_changed or bool(due)

    def next_due(self, now: float) -> float:
        return min(self.timers.next_due(), self._idle.next_due(now))

    def close(self, now: float) -> None:
        """Ends the blocks and the drain, since the node was uncordoned or deleted at `ended_at`."""
        self._tell_ended(self.timers.end_all(), self.ending, now)
        if self.drain and self.is_under_way:
            finish(self.drain, self.ending, self.ended_at, self._tell)

    def _count(self, drain: Drain, departure: Departure, moment: float) -> None:
        drain.approximate |= departure.is_late
        if departure.is_deleted or departure.is_detached:
            drain.stop_waiting(moment)
        if departure.was_surged:
            drain.surged += 1
            self.surged_at.append(moment)
        if departure.has_gone:
            drain.pods_moved += 1
            drain.pods_left = len(self.pods)
            drain.seconds = round(max(moment - drain.started, drain.seconds), 1)
        drain.note_blocks(self._blocks_to_record(), moment)
        if not self.pods:
            finish(drain, DRAINED, drain.ended, self._tell)

    def _blocks_to_record(self) -> dict[BlockName, float]:
        """When each block that belongs in the record began.

        Until its first pod leaves, a node may only be waiting its turn behind a busy PDB.

        Every pod takes a moment to stop, so that counts only once it has outlasted the patience.
        """
        began = {}
        for key, block in self.timers.blocks.items():
            name = BlockName(key.namespace, key.pdb or None, str(block.latest.finding.code))
            if block.is_reported:
                began[name] = block.code_since
            elif self._first_left_at < math.inf and key.code != Code.STILL_STOPPING:
                began[name] = max(block.code_since, self._first_left_at)
        return began

    def _without_those_that_go_on(self, ended: Blocks) -> Blocks:
        """The ended blocks, less those whose pods have only gone from one stall to the next."""
        stalled = self.timers.stalled_pods()
        return {
            key: block
            for key, block in ended.items()
            if key.pdb or not block.latest.pods <= stalled
        }

    def _tell_ended(self, ended: Blocks, outcome: str, now: float) -> None:
        for key, block in ended.items():
            seconds = min(now, self.ended_at) - block.since
            seconds = round(max(seconds, 0), 1)
            self._tell(news.DrainUnblocked(self.node, key, block, outcome, seconds))


def finish(drain: Drain, outcome: str, moment: float, tell: Callable[[news.News], None]) -> None:
    drain.outcome = outcome
    drain.seconds = round(max(moment - drain.started, drain.seconds), 1)
    drain.stop_waiting(drain.ended)
    drain.note_blocks({}, drain.ended)
    tell(news.DrainFinished(drain))

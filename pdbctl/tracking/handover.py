"""Joining what a tracker has seen to the record that an earlier leader has stored.

A standby that saw all of a drain needs nothing from the record. One that started later lacks its
beginning, and the record lacks what came after its last write. If those two stretches meet, the
joined drain is exact. Otherwise it is marked approximate, and what can still be seen is added.

The record has no priorities. So a standby blames a preemption only on a pod that it saw leave.
"""

import math
from collections.abc import Mapping

from pdbctl.model.objects import Node
from pdbctl.tracking import causes, news
from pdbctl.tracking.cordons import CANCELLED, DRAINED, NODE_DELETED, finish
from pdbctl.tracking.outages import STAMP_RESOLUTION, moment_of
from pdbctl.tracking.pods import WorkloadName
from pdbctl.tracking.record import Block, Drain, Outage, Record
from pdbctl.tracking.tracker import Tracker

_CLOCK_SKEW = 5.0  # between two replicas, with the lag of their watches


class Handover:
    """Merges stored records into a tracker, and remembers which news they show as already told.

    Throughout, `ours` is the tracker's account of something, and `theirs` is the stored one.
    """

    def __init__(self, tracker: Tracker, now: float) -> None:
        self.has_read_a_record = False  # or has found that there is none yet
        self._tracker = tracker
        self._nodes: Mapping[str, Node] = {}
        self._now = now
        self._began_at = now
        self._written_at = 0.0
        self._begun: set[Drain | Outage] = set()
        self._ended: set[Drain | Outage] = set()
        self._taken_whole: set[Drain] = set()
        self._own_outages: dict[tuple[str, str], list[Outage]] = {}  # by namespace and workload
        self._dark_since: dict[WorkloadName, float] | None = None  # found once for each join

    def join(self, stored: Record, nodes: Mapping[str, Node], now: float) -> None:
        """Merges a stored record into the tracker's. Joining the same one again changes nothing."""
        self._nodes = nodes
        self._now = now
        self._written_at = stored.written
        self._dark_since = None
        own = self._tracker.record
        own.drains_dropped_until = max(own.drains_dropped_until, stored.drains_dropped_until)
        own.blocks_dropped_until = max(own.blocks_dropped_until, stored.blocks_dropped_until)
        has_no_gap = stored.written >= self._tracker.exact_since
        pairs = _pair(stored.drains, own.drains)
        self._own_outages = {}
        for drain in own.drains:
            for outage in drain.dark:
                self._own_outages.setdefault((outage.namespace, outage.workload), []).append(outage)
        for theirs in stored.drains:
            if theirs.node not in nodes and theirs.outcome == NODE_DELETED:
                self._tracker.outages.deleted_nodes.add(theirs.node)
            ours = pairs.get(theirs)
            if ours is None:
                self._take_whole(theirs)
                continue
            first_pods_seen = ours.pods_left + ours.pods_moved
            lost_pods_unseen = not has_no_gap and theirs.pods_left > first_pods_seen
            self._join_drain(ours, theirs, has_no_gap=has_no_gap)
            if lost_pods_unseen and not theirs.outcome:
                self._add_outages_of_the_gap(ours, since=max(stored.written, theirs.ended))
        self._tracker.outages.check_all(self._now)

    def add_outages_under_way(self, now: float) -> None:
        """Adds the outages of last pods that were already terminating when the tracker started."""
        tracker = self._tracker
        for cordon in tracker.cordons.values():
            for pod in tracker.pods.on_node(cordon.node.name):
                since = pod.terminating_since
                if not cordon.drain or since is None:
                    continue
                if since + STAMP_RESOLUTION < cordon.drain.started:
                    continue  # it was already going before the drain
                if since > tracker.exact_since or not pod.is_drainable:
                    continue
                cordon.drain.stop_waiting(moment_of(since, now))
                if self._written_at >= min(since + _CLOCK_SKEW, tracker.exact_since):
                    continue  # the earlier leader saw it go, and knew whether it was the last
                if pod.ready or pod.was_evicted:
                    darkness = tracker.outages.begin_if_last(pod, moment_of(since, now))
                    if darkness:
                        darkness.outage.approximate = True
                        tracker.outages.claim(darkness, cordon.drain)

    def was_told(self, item: news.News, moment: float) -> bool:
        """Whether an earlier leader has told what this tracker found at that moment."""
        if not self.has_read_a_record:
            return moment < self._began_at and not _lasts(item)
        match item:
            case news.DrainStarted():
                return item.drain in self._begun
            case news.DrainFinished():
                return item.drain in self._ended
            case news.WentDark():
                return item.outage in self._begun
            case news.Recovered():
                return item.outage in self._ended
        return moment <= self._written_at

    def _take_whole(self, drain: Drain) -> None:
        """Adopts a drain that the tracker never saw.

        If the record has it as under way, its node is empty, uncordoned or gone by now.
        """
        tracker = self._tracker
        tracker.record.drains.append(drain)
        self._taken_whole.add(drain)
        outages = drain.dark
        drain.dark = []
        for outage in outages:
            self._join_outage(drain, outage)
        if drain.outcome:
            return
        last_seen = max([drain.ended, *(block.since or 0 for block in drain.blocks)])
        node = self._nodes.get(drain.node)
        left = sum(pod.is_drainable for pod in tracker.pods.on_node(drain.node))
        left = min(left, drain.pods_left)
        outcome = CANCELLED if node and node.uid == drain.node_uid else NODE_DELETED
        if left < drain.pods_left:
            self._add_outages_of_the_gap(drain, since=last_seen)
        drain.pods_moved += drain.pods_left - left
        drain.pods_left = left
        drain.approximate = True
        finish(drain, outcome if left else DRAINED, last_seen, tracker.tell)

    def _join_drain(self, ours: Drain, theirs: Drain, *, has_no_gap: bool) -> None:
        self._begun.add(ours)
        for outage in theirs.dark:
            self._join_outage(ours, outage)
        if theirs.outcome:
            self._ended.add(ours)
            for field in set(Drain.__struct_fields__) - {"dark"}:
                setattr(ours, field, getattr(theirs, field))
            return
        later_by = ours.started - theirs.started
        began_moving = [
            drain.started + drain.waited for drain in (ours, theirs) if not drain.waiting
        ]
        our_seconds = ours.seconds + later_by if ours.outcome or ours.seconds else 0
        ours.started = theirs.started
        ours.seconds = round(max(our_seconds, theirs.seconds), 1)
        moved_since_the_write = theirs.pods_left - ours.pods_left
        ours.pods_moved = max(ours.pods_moved, theirs.pods_moved + moved_since_the_write)
        ours.surged = max(ours.surged, theirs.surged + self._surged_since_the_write(ours))
        if ours.approximate and ours not in self._taken_whole:
            ours.approximate = theirs.approximate or not has_no_gap
        moved_in_the_gap = ours.pods_moved > 0 and not has_no_gap
        if moved_in_the_gap and not began_moving:
            began_moving.append(theirs.ended)
        ours.waiting = True
        ours.waited = 0
        for moment in began_moving:
            ours.stop_waiting(moment)
        self._join_blocks(ours, theirs)

    def _surged_since_the_write(self, drain: Drain) -> int:
        """How many pods surge has moved since the record was stored.

        It is zero if the tracker saw the drain begin, since it then has its own full count.
        """
        for cordon in self._tracker.recent_cordons():
            if cordon.drain is drain and drain.approximate:
                return sum(moment > self._written_at for moment in cordon.surged_at)
        return 0

    def _join_blocks(self, ours: Drain, theirs: Drain) -> None:
        """Merges the blocks. Of two accounts of one it keeps the longer, which has missed less."""
        until = ours.ended if ours.outcome else self._now
        own = {block.name: block for block in ours.blocks}
        for block in theirs.blocks:
            our_block = own.get(block.name)
            if our_block and _has_ended_since(our_block, block):
                block.seconds = max(block.seconds, our_block.seconds)
                block.since = None
            if our_block is None or our_block.seconds_by(until) < block.seconds_by(until):
                own[block.name] = block
        ours.blocks = list(own.values())
        if ours.outcome:
            ours.note_blocks({}, until)

    def _join_outage(self, drain: Drain, theirs: Outage) -> None:
        ours = self._own_account_of(theirs, drain)
        if ours is None:
            drain.dark.append(theirs)
            if theirs.seconds is None:
                self._tracker.outages.carry_on(theirs, drain, self._now)
            return
        self._begun.add(ours)
        if theirs.seconds is not None:
            self._ended.add(ours)

    def _own_account_of(self, theirs: Outage, drain: Drain) -> Outage | None:
        """The tracker's account of a stored outage, if it has one.

        Two replicas may blame one preemption on different drains, so a match may also go by the
        cause, which names the pod.
        """

        def distance(ours: Outage) -> float:
            return abs(ours.started - theirs.started)

        def is_the_same(ours: Outage) -> bool:
            if distance(ours) > _CLOCK_SKEW:
                return False
            return ours.cause == theirs.cause or ours in drain.dark

        of_the_workload = self._own_outages.get((theirs.namespace, theirs.workload), ())
        likely = filter(is_the_same, of_the_workload)
        return min(likely, key=distance, default=None)

    def _add_outages_of_the_gap(self, drain: Drain, since: float) -> None:
        """Gives the drain an outage for each dark workload whose oldest pod was made unwatched."""
        tracker = self._tracker
        if self._dark_since is None:
            self._dark_since = _first_pods_of_the_dark(tracker)
        for workload, made in self._dark_since.items():
            if workload in tracker.outages.lasting:
                continue
            was_made_unseen = since - STAMP_RESOLUTION <= made <= tracker.exact_since
            if was_made_unseen and tracker.outages.had_a_pod(workload, since):
                darkness = tracker.outages.begin(workload, made, causes.UNSEEN)
                darkness.outage.approximate = True
                tracker.outages.claim(darkness, drain)


def _first_pods_of_the_dark(tracker: Tracker) -> dict[WorkloadName, float]:
    """For each workload that is dark, when its oldest pod was made."""
    return {
        workload: min(pod.started_at or 0 for pod in tracker.pods.of(workload))
        for workload in tracker.pods.workloads()
        if tracker.outages.is_dark(workload)
    }


def _pair(stored: list[Drain], own: list[Drain]) -> dict[Drain, Drain]:
    """For each stored drain, the tracker's own account of it, if it has one."""
    by_node: dict[str, list[Drain]] = {}
    for ours in own:
        by_node.setdefault(ours.node_uid, []).append(ours)
    likely = [
        (theirs, ours)
        for theirs in stored
        for ours in by_node.get(theirs.node_uid, ())
        if _may_be_one(theirs, ours)
    ]
    likely.sort(key=_seconds_between_starts)
    pairs: dict[Drain, Drain] = {}
    taken = set[Drain]()
    for theirs, ours in likely:
        if theirs not in pairs and ours not in taken:
            pairs[theirs] = ours
            taken.add(ours)
    return pairs


def _has_ended_since(ours: Block, theirs: Block) -> bool:
    """Whether the tracker saw the block end after the last write, which has it as lasting."""
    return ours.since is None and theirs.since is not None


def _seconds_between_starts(pair: tuple[Drain, Drain]) -> float:
    theirs, ours = pair
    return abs(theirs.started - ours.started)


def _may_be_one(theirs: Drain, ours: Drain) -> bool:
    """Whether the two may be accounts of one drain.

    They are if they began together. Where the start of one was not seen, an overlap is enough.
    """
    our_end = ours.ended if ours.outcome else math.inf
    their_end = theirs.ended if theirs.outcome else math.inf
    if theirs.started > our_end + _CLOCK_SKEW:
        return False
    if ours.approximate:
        return their_end >= ours.started
    if abs(theirs.started - ours.started) <= _CLOCK_SKEW:
        return True
    return theirs.approximate and their_end >= ours.started


def _lasts(item: news.News) -> bool:
    """Whether it tells of an outage or a drain that has yet to end."""
    if isinstance(item, news.WentDark):
        return item.outage.seconds is None
    return isinstance(item, news.DrainStarted) and item.drain.outcome is None

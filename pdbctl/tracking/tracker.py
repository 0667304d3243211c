"""The one follower of all drains. It is given each change, and keeps the record and the news.

The watches of nodes and of pods have no order between them. So a pod's departure is kept for a
while in case its node proves to have been cordoned, and a node's uncordon or deletion takes effect
only after a moment, in case its last pod had gone first. Neither changes a time that is recorded.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Node, ObjectKey, Pod
from pdbctl.policy.config import Config
from pdbctl.tracking import record
from pdbctl.tracking.blocks import BlockKey, BlockTimers
from pdbctl.tracking.cordons import CANCELLED, NODE_DELETED, Cordon, Departure
from pdbctl.tracking.news import News
from pdbctl.tracking.outages import Outages, moment_of
from pdbctl.tracking.pods import PodIndex, WorkloadName
from pdbctl.tracking.sight import Sight
from pdbctl.tracking.snapshots import Views

_NODES_MAY_LAG = 10.0
_PODS_MAY_LAG = 1.0
_PREEMPTS_AFTER_A_DRAIN = 60.0  # a replacement may look for its node this long after the end
_CHECK_OUTAGES_EVERY = 1.0


class Tracker:
    """The caller puts each change into `pods` before it gives that change to the tracker."""

    def __init__(self, pods: PodIndex, views: Views, config: Config, now: float) -> None:
        self.pods = pods
        self.record = record.empty()
        self.record_has_changed = False  # whoever stores it sets this back
        self.exact_since = now  # it has seen every change since then, as it happened
        self.cordons: dict[str, Cordon] = {}
        self.outages = Outages(pods, views, self.tell)
        self._views = views
        self._config = config
        self._news: list[News] = []
        self._unclaimed: deque[tuple[float, Departure]] = deque()  # with when each was seen
        self._closed: deque[Cordon] = deque()  # whose pods' replacements may yet preempt others
        self._progress_at: dict[ObjectKey, float] = {}  # by PDB, while any node is draining

    def tell(self, news: News) -> None:
        self._news.append(news)
        self.record_has_changed = True

    def take_news(self) -> list[News]:
        taken = self._news
        self._news = []
        return taken

    def node_changed(
        self, name: str, node: Node | None, now: float, *, is_late: bool = False
    ) -> None:
        """Takes a changed node, or None for a deleted one. It is late if only a list showed it."""
        cordon = self.cordons.get(name)
        is_draining = node is not None and node.is_draining(self._config.drain_taints)
        is_the_same_node = cordon is not None and node is not None and node.uid == cordon.node.uid
        if node:
            self.outages.deleted_nodes.discard(name)
        if cordon and node:
            goes_on = is_the_same_node and is_draining and not cordon.has_ended
            if goes_on:
                cordon.node = node
                return
        if cordon:
            if not cordon.has_ended:
                cordon.ended_at = now
                cordon.ending = CANCELLED if is_the_same_node else NODE_DELETED
            cordon.name_is_reused = node is not None and not is_the_same_node
            if is_late and cordon.drain and cordon.is_under_way:
                cordon.drain.approximate = True
        if node and is_draining:
            if cordon:
                self._close(cordon, now)
            self._open(node, now, is_late=is_late)

    def pod_changed(
        self, old: Pod | None, new: Pod | None, now: float, *, is_late: bool = False
    ) -> None:
        if is_late:
            self.exact_since = now
        if old and new and old.uid != new.uid:
            self.pod_changed(old, None, now, is_late=is_late)
            old = None
        if new:
            self.outages.saw(new, now, is_late=is_late)
            if new.is_drainable and new.node in self.cordons:
                self._arrive(self.cordons[new.node], new, now, is_late=is_late)
        if old and old.node and old.is_drainable:
            departure = self._departure(old, new, now, is_late=is_late)
            if departure:
                self._depart(departure, now)

    def looked(self, name: str, sight: Sight, now: float) -> float:
        """Takes a look at a draining node. Returns when the next one is due, if nothing changes."""
        cordon = self.cordons[name]
        self.record_has_changed |= cordon.look(sight, now)
        return min(cordon.next_due(now), sight.changes_at)

    def tick(self, now: float) -> None:
        """Does what only waits for time to pass. `next_tick` says when."""
        for cordon in list(self.cordons.values()):
            if cordon.ended_at + _PODS_MAY_LAG <= now:
                self._close(cordon, now)
        self._forget_old(now)
        self.outages.check_all(now)

    def next_tick(self, now: float) -> float:
        due = min((cordon.ended_at for cordon in self.cordons.values()), default=math.inf)
        if any(darkness.drain for darkness in self.outages.lasting.values()):
            return min(due + _PODS_MAY_LAG, now + _CHECK_OUTAGES_EVERY)
        return due + _PODS_MAY_LAG

    def recent_cordons(self) -> list[Cordon]:
        """The open cordons, and those that have closed within the last minute."""
        return [*self._closed, *self.cordons.values()]

    def _open(self, node: Node, now: float, *, is_late: bool) -> None:
        patience = self._config.drain_patience
        cordon = Cordon(node, BlockTimers(patience, self._progress_of), patience, self.tell, now)
        self.cordons[node.name] = cordon
        self._forget_old(now)
        earlier = [
            departure
            for _, departure in self._unclaimed
            if departure.pod.node == node.name and cordon.came_before(departure)
        ]
        cordon.pods = {pod.uid for pod in self.pods.on_node(node.name) if pod.is_drainable}
        cordon.pods.update(departure.pod.uid for departure in earlier)
        if not cordon.pods:
            return
        started = min([now, *(departure.moment for departure in earlier)])
        if is_late and node.marked_at:
            started = min(started, node.marked_at)
        self.record.drains.append(cordon.begin_drain(started, approximate=is_late))
        self._claim(earlier, cordon, now)

    def _claim(self, earlier: list[Departure], cordon: Cordon, now: float) -> None:
        """Gives the cordon the departures that came before the news of it.

        It goes through all unclaimed ones in order, since each may explain a later preemption.
        """
        unclaimed = self._unclaimed
        self._unclaimed = deque()
        for seen_at, departure in unclaimed:
            if departure in earlier:
                self._give_to(cordon, departure, now)
            elif not self._give_to_the_preemptor(departure):
                self._unclaimed.append((seen_at, departure))

    def _close(self, cordon: Cordon, now: float) -> None:
        name = cordon.node.name
        del self.cordons[name]
        self._closed.append(cordon)
        if cordon.ending == NODE_DELETED and not cordon.name_is_reused:
            self._lose_pods_with(cordon)
        cordon.close(now)
        if not self.cordons:
            self._progress_at.clear()

    def _lose_pods_with(self, cordon: Cordon) -> None:
        """Begins the outages of a deleted node, whose pods look ready until they are collected."""
        name = cordon.node.name
        lost = [pod for pod in self.pods.on_node(name) if self.outages.serves(pod)]
        self.outages.deleted_nodes.add(name)
        for pod in lost:
            darkness = self.outages.begin_if_last(pod, cordon.ended_at, node_was_deleted=True)
            if darkness and cordon.drain:
                self.outages.claim(darkness, cordon.drain)

    def _arrive(self, cordon: Cordon, pod: Pod, now: float, *, is_late: bool) -> None:
        if pod.uid in cordon.pods or cordon.has_ended:
            return
        cordon.arrive(pod)
        self.record_has_changed = True
        if cordon.drain is None:
            self.record.drains.append(cordon.begin_drain(now, approximate=is_late))

    def _departure(
        self, old: Pod, new: Pod | None, now: float, *, is_late: bool
    ) -> Departure | None:
        """The step towards leaving that this change to a pod shows, if it shows one."""
        pod = new or old
        departure = Departure(pod, now, has_gone=new is None, is_late=is_late)
        departure.is_detached = pod.is_detached and not old.is_detached
        departure.is_deleted = not old.deleting and (new is None or new.deleting)
        if departure.is_deleted:
            departure.was_surged = self._has_its_replacement(pod)
        # An outage's end is timed by our clock, so the API server's is used only for a late change.
        if is_late and departure.is_deleted:
            departure.moment = moment_of(pod.terminating_since, now)
        elif is_late and new is None:
            departure.moment = moment_of(pod.grace_ends_at, now)
        if self.outages.serves(old) and (new is None or _is_taken_down(new)):
            departure.darkness = self.outages.begin_if_last(pod, departure.moment)
        if departure.darkness:
            departure.darkness.outage.approximate = is_late
            return departure
        if departure.is_detached or departure.is_deleted or departure.has_gone:
            return departure
        return None

    def _has_its_replacement(self, pod: Pod) -> bool:
        if not (pod.is_detached and pod.detachment):
            return False
        return self.outages.count_serving(WorkloadName.of(pod)) >= pod.detachment.replicas

    def _depart(self, departure: Departure, now: float) -> None:
        is_claimed = self._give_to_the_preemptor(departure)
        cordon = self.cordons.get(departure.pod.node)
        if cordon and _belongs_to(departure, cordon, now):
            self._give_to(cordon, departure, now)
        elif not is_claimed:
            self._forget_old(now)
            self._unclaimed.append((now, departure))

    def _give_to(self, cordon: Cordon, departure: Departure, now: float) -> None:
        if departure.is_deleted:
            for budget in self._budgets_over(departure.pod):
                self._progress_at[budget] = now
        if departure.darkness and cordon.drain:
            self.outages.claim(departure.darkness, cordon.drain)
        cordon.depart(departure, now)
        self.record_has_changed = True

    def _give_to_the_preemptor(self, departure: Departure) -> bool:
        """Puts a preemption's outage down to the drain that last lost a pod of higher priority.

        Returns whether there is such a drain.
        """
        if not (departure.darkness and departure.pod.was_preempted):
            return False
        losses = list(self._losses_above(departure.pod.priority, departure.moment))
        if losses:
            _, drain = max(losses, key=lambda loss: loss[0])
            self.outages.claim(departure.darkness, drain)
        return bool(losses)

    def _losses_above(self, priority: int, moment: float) -> Iterator[tuple[float, record.Drain]]:
        for cordon in self.recent_cordons():
            drain = cordon.drain
            if drain is None:
                continue
            if cordon.is_under_way or moment <= drain.ended + _PREEMPTS_AFTER_A_DRAIN:
                for lost_priority, lost_at in cordon.lost_at.items():
                    if lost_priority > priority:
                        yield lost_at, drain

    def _budgets_over(self, pod: Pod) -> list[ObjectKey]:
        view = self._views(pod.namespace)
        with suppress(TooComplexError), view.limit:
            return [budget.key for budget in view.budgets_selecting(pod.labels)]
        return []

    def _progress_of(self, key: BlockKey) -> float:
        return self._progress_at.get(ObjectKey(key.namespace, key.pdb), -math.inf)

    def _forget_old(self, now: float) -> None:
        while self._unclaimed:
            seen_at, departure = self._unclaimed[0]
            if seen_at >= now - _NODES_MAY_LAG:
                break
            self._unclaimed.popleft()
            if departure.darkness:
                self.outages.forget_if_unclaimed(departure.darkness)
        while self._closed and self._closed[0].ended_at < now - _PREEMPTS_AFTER_A_DRAIN:
            self._closed.popleft()


def _is_taken_down(pod: Pod) -> bool:
    """Early schedulers of 1.29 to 1.31 wipe a victim's readiness just before they delete it."""
    return not pod.is_active or (pod.was_preempted and not pod.ready)


def _belongs_to(departure: Departure, cordon: Cordon, now: float) -> bool:
    return departure.pod.uid in cordon.pods and not _was_overtaken(departure, cordon, now)


def _was_overtaken(departure: Departure, cordon: Cordon, now: float) -> bool:
    """Whether the pod began to terminate before the cordon, and the news of that came second.

    A mark may bear a stamp from a wrong clock, so this is believed only for a moment.
    """
    if departure.has_gone or now > cordon.seen_at + _PODS_MAY_LAG:
        return False
    return not cordon.came_before(departure)

"""The drain of one batch of nodes in a trial.

Like kubectl, it asks for all pods at once, and only for those that are there at first. Until it is
deleted, each pod is in one of two lists: `_refused`, whose evictions are asked for again after
every event, or `_left_for_last`, which Karpenter has not turned to yet.
"""

import math

from pdbctl.placement.cluster import Host
from pdbctl.platforms.rows import KARPENTER, Ending
from pdbctl.rehearsal.evictions import EvictionApi
from pdbctl.rehearsal.observer import Observer
from pdbctl.rehearsal.outcomes import Loss, OutageCause
from pdbctl.rehearsal.replicas import Replica
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.upgrade import Upgrade

_CRITICAL_PRIORITY = 2_000_000_000  # of system-cluster-critical; system-node-critical is higher


class TrialDrain:
    def __init__(
        self,
        upgrade: Upgrade,
        simulation: Simulation,
        evictions: EvictionApi,
        observer: Observer,
        pods: list[Replica],
    ) -> None:
        self._upgrade = upgrade
        self._simulation = simulation
        self._evictions = evictions
        self._observer = observer
        self._started = simulation.now
        self._pods = pods
        self._not_gone = list(pods)
        self._left_for_last = [pod for pod in pods if self._goes_last(pod)]
        self._refused = [pod for pod in pods if not self._goes_last(pod)]
        self._stuck: set[Replica] = set()
        self._forced_at = {
            pod: self._deadline_of(pod)
            for pod in pods
            if upgrade.forces_at_the_limit(_node_of(pod))
        }
        # Only under a terminationGracePeriod does Karpenter begin to drain such a pod's node.
        self._undisrupted_until = {
            pod: pod.started_at + pod.template.pod.holds_karpenter_for
            for pod in self._forced_at
            if upgrade.platform is KARPENTER and _holds_karpenter(pod)
        }

    def go_on(self) -> bool:
        """Evicts until all pods have gone, which gives True, or until nothing more moves."""
        simulation = self._simulation
        while not self._is_over():
            self._turn_to_the_last()
            self._refused = [pod for pod in self._refused if not self._evict(pod)]
            self._force_those_overdue()
            deadline = min(self._evictions.next_deadline(self._refused), self._next_release())
            if deadline == math.inf and simulation.is_at_rest():
                return False
            simulation.advance(min(deadline, self._next_forcing()))
        return True

    def has_emptied(self, host: Host) -> bool:
        return not any(pod.host is host for pod in self._refused + self._left_for_last)

    def give_up(self) -> None:
        """Waits for the limit where the platform forces, or else deletes the pods as if by hand."""
        if self._next_forcing() < math.inf:
            self._simulation.advance(self._next_forcing())
            return
        self._delete(self._refused)

    def seconds_by_node(self) -> dict[str, float]:
        """How long each node took. It also reports each pod that was late but not stuck."""
        by_node: dict[str, float] = {}
        for pod in self._pods:
            node = _node_of(pod)
            seconds = (pod.gone_at or 0) - self._started
            by_node[node] = max(by_node.get(node, 0), seconds)
            is_cut_short = pod in self._forced_at and pod.deleted_at >= self._forced_at[pod]
            if self._upgrade.platform.limits_only_evictions:
                seconds = pod.deleted_at - self._started
            is_late = is_cut_short or seconds > self._upgrade.limit_on(node)
            if is_late and pod not in self._stuck:
                self._observer.late(pod.template, node, seconds)
        return by_node

    def _goes_last(self, pod: Replica) -> bool:
        """Whether the pod is critical, so that Karpenter evicts it after its node's others."""
        is_critical = pod.profile.placement.priority >= _CRITICAL_PRIORITY
        return is_critical and self._upgrade.platform is KARPENTER

    def _turn_to_the_last(self) -> None:
        if not self._left_for_last:
            return
        busy = {
            pod.host for pod in self._not_gone if pod.gone_at is None and not self._goes_last(pod)
        }
        self._refused += [pod for pod in self._left_for_last if pod.host not in busy]
        self._left_for_last = [pod for pod in self._left_for_last if pod.host in busy]

    def _is_over(self) -> bool:
        while self._not_gone and self._not_gone[-1].gone_at is not None:
            self._not_gone.pop()
        return not self._not_gone

    def _evict(self, pod: Replica) -> bool:
        if self._is_not_to_be_disrupted(pod):
            return False
        goes = self._evictions.evict(pod)
        self._simulation.let_the_scheduler_keep_up()
        return goes

    def _is_not_to_be_disrupted(self, pod: Replica) -> bool:
        return self._simulation.now < self._undisrupted_until.get(pod, -math.inf)

    def _next_release(self) -> float:
        """When the next do-not-disrupt duration ends."""
        now = self._simulation.now
        ends = (end for pod, end in self._undisrupted_until.items() if not pod.deleted)
        return min((end for end in ends if end > now), default=math.inf)

    def _deadline_of(self, pod: Replica) -> float:
        """When the pod is forced. Karpenter does so early enough to leave it its grace period."""
        limit = self._upgrade.limit_on(_node_of(pod))
        if self._upgrade.platform is KARPENTER:
            limit -= pod.template.pod.grace_seconds
        return self._started + max(limit, 0)

    def _next_forcing(self) -> float:
        if not self._forced_at:
            return math.inf
        return min((self._forced_at.get(pod, math.inf) for pod in self._refused), default=math.inf)

    def _force_those_overdue(self) -> None:
        now = self._simulation.now
        if self._next_forcing() <= now:
            overdue = [pod for pod in self._refused if self._forced_at.get(pod, math.inf) <= now]
            self._delete(overdue)

    def _delete(self, pods: list[Replica]) -> None:
        """Deletes the pods. All blocks are recorded first, since a deletion changes the counts."""
        causes = {pod: self._cause_of_the_loss(pod) for pod in pods}
        self._refused = [pod for pod in self._refused if pod not in causes]
        for pod, cause in causes.items():
            self._simulation.delete(pod, Loss(cause))

    def _cause_of_the_loss(self, pod: Replica) -> OutageCause:
        """The cause of any outage from deleting the pod. It also records the pod's block."""
        ending = self._upgrade.ending_on(_node_of(pod))
        if self._is_not_to_be_disrupted(pod):  # The block is reported as a pin of its node.
            self._stuck.add(pod)
            return OutageCause.FORCED
        if pod in self._forced_at and self._observer.is_only_slow(pod):
            return OutageCause.FORCED
        self._stuck.add(pod)
        is_reported = self._observer.stuck(pod, ending)
        if is_reported and ending is Ending.FORCED:
            return OutageCause.FORCED
        return OutageCause.UNTOLD


def _holds_karpenter(pod: Replica) -> bool:
    """Whether it has do-not-disrupt. A Job's pod is taken to end in time."""
    template = pod.template
    return bool(template.pod.holds_karpenter_for) and not template.group.runs_to_completion


def _node_of(pod: Replica) -> str:
    assert pod.host
    return pod.host.node.name

"""Which workloads are dark, and when each is back.

An outage is noted as soon as a last serving pod leaves any node, since the news of that node's
cordon may come a moment later. It is told and recorded only once a drain has claimed it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pdbctl.drain.groups import PodGroup
from pdbctl.model.objects import Kind, Pod, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.tracking import causes
from pdbctl.tracking.news import News, Recovered, WentDark
from pdbctl.tracking.pods import PodIndex, WorkloadName
from pdbctl.tracking.record import MOST_OUTAGES, Drain, Outage
from pdbctl.tracking.snapshots import Views

STAMP_RESOLUTION = 1  # second; Kubernetes cuts the fraction off its timestamps
# After this long with no pod, a controller that pdbctl can't read is taken to want none.
_LONGEST_WITH_NO_POD = 120.0


@dataclass(eq=False)
class Darkness:
    """An outage, with what it takes to follow it."""

    workload: WorkloadName
    outage: Outage
    had_a_pod_at: float
    last_pod: Pod | None = None
    drain: Drain | None = None  # until one claims it
    removed: bool = False  # it ended because the workload wants no pod any more


class Outages:
    def __init__(self, pods: PodIndex, views: Views, tell: Callable[[News], None]) -> None:
        self._pods = pods
        self._views = views
        self._tell = tell
        self.lasting: dict[WorkloadName, Darkness] = {}
        self.deleted_nodes: set[str] = set()  # whose pods have yet to be collected

    def serves(self, pod: Pod) -> bool:
        """Whether the pod is ready, is not terminating, and is not on a node that was deleted."""
        return pod.ready and pod.is_active and pod.node not in self.deleted_nodes

    def count_serving(self, workload: WorkloadName) -> int:
        return sum(map(self.serves, self._pods.of(workload)))

    def is_dark(self, workload: WorkloadName) -> bool:
        """Whether it has no pod that serves, and wants one. Jobs and DaemonSets never are."""
        is_replicated = PodGroup(workload.kind, workload.name, (), None).is_replica
        if not (workload.name and is_replicated):
            return False
        if self._wants_a_pod(workload) is False:
            return False
        return not any(map(self.serves, self._pods.of(workload)))

    def had_a_pod(self, name: WorkloadName, moment: float) -> bool:
        """Whether it is a workload that pdbctl reads and would miss, and was there by then."""
        pod = next(iter(self._pods.of(name)))
        key = workload_of(pod)
        workload = self._views(name.namespace).workloads.get(key) if key else None
        if workload is None or self._is_expendable(pod):
            return False
        return workload.created < moment

    def begin_if_last(
        self, pod: Pod, moment: float, *, node_was_deleted: bool = False
    ) -> Darkness | None:
        """`pod` has ceased to serve. Begins an outage if its workload has no other that does."""
        workload = WorkloadName.of(pod)
        if workload in self.lasting or self._is_expendable(pod) or not self.is_dark(workload):
            return None
        view = self._views(pod.namespace)
        cause = causes.of_outage(view, pod, moment, node_was_deleted=node_was_deleted)
        darkness = self.begin(workload, moment, cause)
        darkness.last_pod = pod
        return darkness

    def begin(self, workload: WorkloadName, moment: float, cause: str) -> Darkness:
        outage = Outage(workload.namespace, str(workload), round(moment, 1), cause)
        self.lasting[workload] = Darkness(workload, outage, had_a_pod_at=moment)
        return self.lasting[workload]

    def claim(self, darkness: Darkness, drain: Drain) -> None:
        """Puts the outage down to this drain, and makes it news, unless a drain has it already."""
        if darkness.drain:
            return
        darkness.drain = drain
        if len(drain.dark) < MOST_OUTAGES:
            drain.dark.append(darkness.outage)
        else:
            drain.approximate = True
        pod = darkness.last_pod
        if pod:
            self._tell(WentDark(drain, darkness.outage, pod.name, pod.controller))
        else:
            self._tell(WentDark(drain, darkness.outage, pod="", owner=None))
        if darkness.outage.seconds is not None:
            self._tell(Recovered(drain, darkness.outage, darkness.removed))

    def forget_if_unclaimed(self, darkness: Darkness) -> None:
        if darkness.drain is None and self.lasting.get(darkness.workload) is darkness:
            del self.lasting[darkness.workload]

    def carry_on(self, outage: Outage, drain: Drain, now: float) -> None:
        """Follows an outage that someone else has recorded, and that this tracker did not see."""
        kind, _, name = outage.workload.partition("/")
        workload = WorkloadName(outage.namespace, kind, name)
        outage.approximate = True
        later = self.lasting.pop(workload, None)
        self.lasting[workload] = Darkness(workload, outage, had_a_pod_at=now, drain=drain)
        if later and later.drain:  # a second outage has begun, so the first one had ended by then
            self._end(self.lasting[workload], later.outage.started)
            self.lasting[workload] = later

    def saw(self, pod: Pod, now: float, *, is_late: bool) -> None:
        """Takes any new or changed pod, which may end an outage."""
        darkness = self.lasting.get(WorkloadName.of(pod)) if self.lasting else None
        if darkness and self.serves(pod):
            darkness.outage.approximate |= is_late
            self._end(darkness, _when_ready(pod, darkness.outage, now) if is_late else now)

    def check_all(self, now: float) -> None:
        """Finds the ends that no change to a pod has shown."""
        self.deleted_nodes = {node for node in self.deleted_nodes if self._pods.on_node(node)}
        for darkness in list(self.lasting.values()):
            pods = self._pods.of(darkness.workload)
            wants_a_pod = self._wants_a_pod(darkness.workload)
            if pods or wants_a_pod is not None:
                darkness.had_a_pod_at = now
            if serving := list(filter(self.serves, pods)):
                darkness.outage.approximate = True
                self._end(darkness, min(_when_ready(pod, darkness.outage, now) for pod in serving))
            elif wants_a_pod is False or now > darkness.had_a_pod_at + _LONGEST_WITH_NO_POD:
                darkness.outage.approximate = True
                darkness.removed = True
                self._end(darkness, darkness.had_a_pod_at)

    def _end(self, darkness: Darkness, moment: float) -> None:
        del self.lasting[darkness.workload]
        darkness.outage.seconds = round(max(moment - darkness.outage.started, 0), 1)
        if darkness.drain:
            self._tell(Recovered(darkness.drain, darkness.outage, darkness.removed))

    def _wants_a_pod(self, name: WorkloadName) -> bool | None:
        """Whether the workload asks for any pod, or None if pdbctl does not read its kind."""
        if name.kind not in tuple(Kind):
            return None
        key = WorkloadKey(name.namespace, Kind(name.kind), name.name)
        workload = self._views(name.namespace).workloads.get(key)
        if workload is None:
            return None if key.kind is Kind.ROLLOUT else False  # Rollouts may not be cached
        return workload.replicas > 0 and not workload.deleting

    def _is_expendable(self, pod: Pod) -> bool:
        view = self._views(pod.namespace)
        key = workload_of(pod)
        workload = view.workloads.get(key) if key else None
        return workload is not None and view.is_expendable(workload, pod)


def _when_ready(pod: Pod, outage: Outage, now: float) -> float:
    """When the pod turned ready, or `now` if a wrong clock stamped that before the outage."""
    stamp = pod.ready_since
    if stamp is None or stamp + STAMP_RESOLUTION < outage.started:
        return now
    return moment_of(stamp, now)


def moment_of(stamp: float | None, now: float) -> float:
    """When a change happened that may be seen late. Its stamp was cut to a whole second."""
    if stamp is None or stamp < 0:  # a grace period of centuries overflows in the API server
        return now
    return min(now, stamp + STAMP_RESOLUTION)

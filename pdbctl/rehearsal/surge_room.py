"""Which Deployments' quotas have no room for the extra pod of a surge."""

from collections.abc import Iterator

from msgspec.structs import replace

from pdbctl.creation.objects import Admission
from pdbctl.creation.quotas import Ledger
from pdbctl.drain.groups import PodGroups
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import WorkloadKey
from pdbctl.placement.objects import PlacedPod


def added_to(snapshot: Snapshot, admission: Admission) -> Snapshot:
    """The snapshot with `full_quotas` filled in, if the quotas were read."""
    if admission.quotas is None:
        return snapshot
    full: dict[WorkloadKey, str] = {}
    for namespace, groups in snapshot.pods.items():
        for quota in admission.quotas_in(namespace):
            ledger = Ledger(quota, _lasting_pods(groups))
            for group in groups:
                pod = next((pod for pod in group.pods if pod.is_active), None)
                if not (group.workload and isinstance(pod, PlacedPod) and quota.covers(pod.usage)):
                    continue
                if words := ledger.words_against(pod.usage):
                    full.setdefault(group.workload.key, words)
    return replace(snapshot, full_quotas=full)


def _lasting_pods(groups: PodGroups) -> Iterator[PlacedPod]:
    """The pods that are neither terminating, nor detached and already replaced."""
    for group in groups:
        own = [pod for pod in group.pods if isinstance(pod, PlacedPod) and not pod.deleting]
        replicas = [pod for pod in own if not pod.is_detached]
        is_complete = group.workload is not None and len(replicas) >= group.workload.replicas
        yield from replicas if is_complete else own
